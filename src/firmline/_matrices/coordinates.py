"""Well-conditioned coordinates for a linear model, and the way back to the units of X.

Solvers work on standardised columns, and the penalty on the original coefficients becomes a
different weight on each parameter. With more columns than rows the solution lies in the span
of the rows, so they work in that smaller space.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse

from firmline._base.types import Floats, Numbers
from firmline._matrices.base import Matrix
from firmline._matrices.implicit import ImplicitMatrix
from firmline._matrices.moments import Moments, column_moments
from firmline._matrices.row_space import (
    RowSpace,
    dense_row_space,
    row_space_by_svd,
    sparse_row_space,
    unscaled_row_space,
)
from firmline._matrices.stored import StoredMatrix

# The most parameters per class for which a Hessian is formed and factorised.
_MOST_FACTORISED = 1000
# Beyond these, a standardised copy costs more than it saves.
_MOST_STORED_VALUES = 2**21
_MOST_STORED_ROWS = 12_000
# Implicit centring loses the digits by which a column's mean exceeds its spread.
_FARTHEST_IMPLICIT_CENTRE = 100
# A Gram matrix squares the ratio of the columns' scales, and so loses the small ones.
_WIDEST_GRAM_SCALES = 1e4


@dataclass(frozen=True)
class Coordinates:
    """‖coef‖² equals Σ penalty·params². `to_coef` maps all but the last parameter to coef.

    The columns' `spread` is found on request, because a wide fit can do without it.
    """

    matrix: Matrix
    penalty: Floats
    to_coef: Callable[[Floats], Floats]
    centre: Floats
    spread: Callable[[], Floats]

    def model(self, params: Floats) -> tuple[Floats, Floats]:
        """Coefficients of shape (columns, width) and intercepts, in the units of X."""
        coef = self.to_coef(params[:-1])
        return coef, params[-1] - self.centre @ coef


def can_factorise(matrix: Matrix) -> bool:
    return matrix.shape[1] <= _MOST_FACTORISED + 1


def coordinates_for(
    X: Numbers, weights: Floats, *, intercept: bool, penalised: bool
) -> Coordinates:
    @cache
    def about_means() -> Moments:
        return column_moments(X, weights)

    def moments() -> Moments:
        return about_means() if intercept else about_means().about_zero()

    space = None
    if X.shape[0] < X.shape[1] and X.shape[0] <= _MOST_FACTORISED:
        if penalised and not sparse.issparse(X):
            space = unscaled_row_space(X, weights, centred=intercept)
        space = space or _scaled_row_space(X, moments(), about_means().spread, penalised)
    if space is None:
        return column_space(X, moments(), intercept)
    return _row_coordinates(space, intercept, lambda: moments().spread)


def column_space(X: Numbers, moments: Moments, intercept: bool) -> Coordinates:
    inverse_spread = moments.inverse_spread()
    factors = np.append(inverse_spread, float(intercept))
    X, centre = _centre_far_columns(X, moments)
    matrix: Matrix
    if sparse.issparse(X) or X.size > _MOST_STORED_VALUES or len(X) > _MOST_STORED_ROWS:
        matrix = ImplicitMatrix(X, centre, factors)
    else:
        values = np.ones((len(X), len(factors)))
        np.subtract(X, centre, out=values[:, :-1])
        values *= factors
        matrix = StoredMatrix(values)
    return Coordinates(
        matrix,
        penalty=np.append(inverse_spread**2, 0),
        to_coef=lambda params: params * inverse_spread[:, None],
        centre=moments.centre,
        spread=lambda: moments.spread,
    )


def _centre_far_columns(X: Numbers, moments: Moments) -> tuple[Numbers, Floats]:
    """X with its far columns centred, and the centre that is left to subtract."""
    is_far = np.abs(moments.centre) * moments.inverse_spread() > _FARTHEST_IMPLICIT_CENTRE
    if not is_far.any():
        return X, moments.centre
    shift = np.where(is_far, moments.centre, 0)
    if not sparse.issparse(X):
        return X - shift, moments.centre - shift
    # A column so far from zero has almost no zeros, so this adds almost no entries.
    ones = sparse.csr_array(np.ones((X.shape[0], 1)))
    return X - ones @ sparse.csr_array(shift[None]), moments.centre - shift


def _scaled_row_space(
    X: Numbers, moments: Moments, deviations: Floats, penalised: bool
) -> RowSpace | None:
    """`deviations` are about the columns' means, even if `moments` are about zero."""
    # Of the many unpenalised solutions, the shortest in standardised units is the one that does
    # not depend on the units of X.
    scales = (moments.spread > 0).astype(float) if penalised else moments.inverse_spread()
    largest, sizes = (moments.spread * scales).max(), (deviations * scales)[deviations > 0]
    are_similar = sizes.size > 0 and largest < _WIDEST_GRAM_SCALES * np.median(sizes)
    if not sparse.issparse(X):
        return (dense_row_space if are_similar else row_space_by_svd)(X, moments.centre, scales)
    if are_similar:
        return sparse_row_space(*_centre_far_columns(X, moments), moments.centre, scales)
    return None


def _row_coordinates(space: RowSpace, intercept: bool, spread: Callable[[], Floats]) -> Coordinates:
    n_rows = len(space.left)
    factors = np.sqrt(n_rows) / space.singular
    return Coordinates(
        StoredMatrix(np.c_[space.left * np.sqrt(n_rows), np.full(n_rows, float(intercept))]),
        penalty=np.append(factors**2, 0),
        to_coef=lambda params: space.to_coef(params * factors[:, None]),
        centre=space.centre,
        spread=spread,
    )
