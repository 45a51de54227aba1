"""What the blend asks of a learner, and what it gives one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse

from firmline._base.types import Floats, Integers, Numbers
from firmline._matrices.entries import side_by_side, stacked
from firmline._solvers.folds import Folds
from firmline._solvers.rows import Rows, RowsInParts
from firmline._tables.schema import Encoded
from firmline._terms.basis import Basis, row_blocks
from firmline._terms.formula import Formula, Term
from firmline._terms.linear import Curves, Lookup

_MOST_DENSE_INDICATORS = 300


@dataclass(frozen=True)
class Features:
    """A table's numbers and indicators, with the scales that all learners share."""

    encoded: Encoded
    basis: Basis

    def __getitem__(self, rows: Integers) -> "Features":
        return Features(self.encoded[rows], self.basis)

    @cached_property
    def expanded(self) -> Numbers:
        """The basis's functions of the numbers, then the indicators."""
        measures, indicators = self.encoded.measures, self.encoded.indicators
        as_sparse = sparse.issparse(measures) or indicators.shape[1] > _MOST_DENSE_INDICATORS
        return side_by_side([self.basis.expand(measures), indicators], as_sparse=as_sparse)

    def formula(self, coef: Floats, intercept: Floats) -> Formula:
        """For coefficients on the expanded columns."""
        of_curves, of_indicators = np.split(coef, [len(self.basis.measure_of_function())])
        terms: list[Term] = [Curves(of_curves, self.basis)] if len(of_curves) else []
        return Formula(terms + [Lookup(of_indicators)] * (len(of_indicators) > 0), intercept)


def expanded_times(basis: Basis, matrix: Numbers, encoded: Encoded) -> Numbers:
    """The expanded columns times a matrix, without holding all of the former."""
    blocks = (Features(encoded[rows], basis).expanded for rows in row_blocks(encoded.measures))
    return stacked(*(block @ matrix for block in blocks))


# Gives every row of a table in parts, with the columns that a function makes of it.
AllParts = Callable[[Callable[[Encoded], Numbers]], RowsInParts]
# Fits again, with each row's weight multiplied by a number.
Refit = Callable[[Floats], Formula]


@dataclass(frozen=True)
class Member:
    """What a learner made of some rows. Its scores are calibrated.

    `loss` is the mean log loss of the `held_out` scores, or None if no row could be held out.
    `finish` fits the whole table that the rows were a sample of, with the same settings.
    `refitter` prepares other rows for a bootstrap.
    """

    method: str
    formula: Formula
    held_out: Floats
    loss: float | None
    finish: Callable[[Rows[Features], AllParts | None], Formula]
    refitter: Callable[[Rows[Features]], Refit]


class Learner(Protocol):
    @property
    def works_in_parts(self) -> bool: ...

    def learn(self, rows: Rows[Features], folds: Folds) -> Member | None:
        """None if the table's shape rules this learner out."""
