"""What the joint terms make of one column, or of two, on average over some rows."""

from dataclasses import dataclass

import numpy as np

from firmline._base.types import Floats, Integers
from firmline._tables.schema import Encoded, Schema
from firmline._terms.formula import Formula
from firmline._terms.joint import Joint


@dataclass(frozen=True)
class _Seen:
    """A term, its inputs in each row, and each input's position among the used columns."""

    term: Joint
    inputs: Floats
    columns: Integers


class Background:
    """Rows in which some columns are replaced. Columns go by their position among those used."""

    def __init__(self, formula: Formula, schema: Schema, rows: Encoded) -> None:
        owners, self.width = schema.owners(), len(formula.intercept)
        self._seen = [
            _Seen(term, term.inputs.of(rows), owners[term.inputs.sources(len(schema.ranges))])
            for term in formula.terms
            if isinstance(term, Joint)
        ]

    @property
    def columns(self) -> list[int]:
        """Those that a joint term reads."""
        return sorted({column for seen in self._seen for column in seen.columns.tolist()})

    def swapped(self, columns: list[int], *, reverse: bool = False) -> Floats:
        """The scores of the first half of the rows, with those columns from the second half."""
        parts = []
        for seen in self._seen:
            own, other = np.split(seen.inputs, 2)[:: -1 if reverse else 1]
            parts.append(seen.term.of_inputs(np.where(np.isin(seen.columns, columns), other, own)))
        return np.sum(parts, axis=0)

    def averaged(self, columns: list[int], probes: Encoded, n_rows: int) -> Floats:
        """For each probe, the mean score of the first rows with its values in those columns."""
        parts = []
        for seen in self._seen:
            placed = seen.term.inputs.of(probes)[:, None]
            rows = np.where(np.isin(seen.columns, columns), placed, seen.inputs[:n_rows])
            scores = seen.term.of_inputs(rows.reshape(-1, rows.shape[2]))
            parts.append(scores.reshape(*rows.shape[:2], -1).mean(axis=1))
        return np.sum(parts, axis=0)
