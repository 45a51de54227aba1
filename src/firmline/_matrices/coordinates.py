"""Well-conditioned coordinates for a linear model, and the way back to the units of X.

Solvers work on standardised columns, and the penalty on the original coefficients becomes a
different weight on each parameter. With more columns than rows the solution lies in the span
of the rows, so they work in that smaller space.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from firmline._matrices.base import Matrix, rows_per_block
from firmline._matrices.implicit import ImplicitMatrix
from firmline._matrices.moments import Moments, column_moments
from firmline._matrices.stored import StoredMatrix
from firmline._threads import map_blocks
from firmline._types import Floats, Numbers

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
    """‖coef‖² equals Σ penalty·params². `to_coef` maps all but the last parameter to coef."""

    matrix: Matrix
    penalty: Floats
    to_coef: Callable[[Floats], Floats]
    moments: Moments

    def model(self, params: Floats) -> tuple[Floats, Floats]:
        """Coefficients of shape (columns, width) and intercepts, in the units of X."""
        coef = self.to_coef(params[:-1])
        return coef, params[-1] - self.moments.centre @ coef


def can_factorise(matrix: Matrix) -> bool:
    return matrix.shape[1] <= _MOST_FACTORISED + 1


def coordinates_for(
    X: Numbers, weights: Floats, *, intercept: bool, penalised: bool
) -> Coordinates:
    moments = column_moments(X, weights)
    if not intercept:
        moments = moments.about_zero()
    n_rows, n_columns = X.shape
    if n_rows < n_columns and n_rows <= _MOST_FACTORISED:
        # Of the many unpenalised solutions, the shortest in standardised units is the one
        # that does not depend on the units of X.
        metric = (moments.spread > 0).astype(float) if penalised else moments.inverse_spread()
        scales = (moments.spread * metric)[moments.spread > 0]
        similar = scales.size > 0 and scales.max() < _WIDEST_GRAM_SCALES * np.median(scales)
        if similar or not sparse.issparse(X):
            return _row_space(X, moments, metric, intercept, by_gram=bool(similar))
    return column_space(X, moments, intercept)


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
        moments=moments,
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


def _row_space(
    X: Numbers, moments: Moments, metric: Floats, intercept: bool, *, by_gram: bool
) -> Coordinates:
    """Coordinates from the singular value decomposition of (X - centre)·diag(metric)."""
    if by_gram:
        gram, transpose_times = (_sparse_rows if sparse.issparse(X) else _dense_rows)(
            X, moments, metric
        )
        squares, left = linalg.eigh(gram, driver="evd")
        kept = squares > 1e-13 * squares[-1]
        left, singular = left[:, kept], np.sqrt(squares[kept])

        def combine_rows(amounts: Floats) -> Floats:
            return transpose_times(left @ (amounts / singular[:, None]))
    else:
        left, singular, right = linalg.svd((X - moments.centre) * metric, full_matrices=False)
        kept = singular > 1e-14 * singular[0]
        left, singular, right = left[:, kept], singular[kept], right[kept]

        def combine_rows(amounts: Floats) -> Floats:
            combined: Floats = right.T @ amounts
            return combined

    n_rows = len(left)
    factors = np.sqrt(n_rows) / singular
    return Coordinates(
        StoredMatrix(np.c_[left * np.sqrt(n_rows), np.full(n_rows, float(intercept))]),
        penalty=np.append(factors**2, 0),
        to_coef=lambda params: metric[:, None] * combine_rows(params * factors[:, None]),
        moments=moments,
    )


_Product = Callable[[Floats], Floats]


def _dense_rows(X: Floats, moments: Moments, metric: Floats) -> tuple[Floats, _Product]:
    """R·Rᵀ and the product with Rᵀ, for the centred and scaled rows R, which are never held."""
    centre, spread = moments
    is_plain = bool((metric == (spread > 0)).all() and centre @ centre <= 10 * spread @ spread)

    def in_blocks(work: _Product) -> list[Floats]:
        def of_columns(block: slice) -> Floats:
            return work(X[:, block] if is_plain else (X[:, block] - centre[block]) * metric[block])

        return map_blocks(of_columns, X.shape[1], max(rows_per_block(len(X)), 2 * len(X)))

    def transpose_times(per_row: Floats) -> Floats:
        return np.vstack(in_blocks(lambda rows: rows.T @ per_row))

    gram = np.add.reduce(in_blocks(lambda rows: rows @ rows.T))
    if is_plain:  # Centring afterwards then loses under a digit, and saves copying X twice.
        return _centred(gram, transpose_times, X @ centre, centre)
    return gram, transpose_times


def _sparse_rows(X: Numbers, moments: Moments, metric: Floats) -> tuple[Floats, _Product]:
    X, centre = _centre_far_columns(X, moments)
    rows, shift = X @ sparse.diags_array(metric), centre * metric
    return _centred((rows @ rows.T).toarray(), rows.T.dot, rows @ shift, shift)


def _centred(
    gram: Floats, transpose_times: _Product, overlap: Floats, shift: Floats
) -> tuple[Floats, _Product]:
    """The same for the rows less `shift`. `overlap` is each row's product with it."""
    return (
        gram - overlap - overlap[:, None] + shift @ shift,
        lambda per_row: transpose_times(per_row) - np.outer(shift, per_row.sum(axis=0)),
    )
