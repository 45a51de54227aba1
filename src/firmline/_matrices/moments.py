"""Weighted means and spreads of columns."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from firmline._matrices.base import rows_per_block
from firmline._threads import map_blocks
from firmline._types import Floats, Numbers

# Squares of larger numbers, summed, would overflow.
LARGEST_VALUE = 1e150


class Moments(NamedTuple):
    """`spread` is the root mean square about `centre`, and exactly 0 for a constant column."""

    centre: Floats
    spread: Floats

    def inverse_spread(self) -> Floats:
        """0 for a constant column, which takes it out of the model."""
        return np.divide(1, self.spread, out=np.zeros_like(self.spread), where=self.spread > 0)

    def about_zero(self) -> "Moments":
        return Moments(np.zeros_like(self.centre), np.hypot(self.centre, self.spread))


def column_moments(X: Numbers, weights: Floats) -> Moments:
    """`weights` sum to 1."""
    mean, variance = (_sparse_moments if sparse.issparse(X) else _dense_moments)(X, weights)
    spread = np.sqrt(np.maximum(variance, 0))
    # Scaling up what differs only by rounding would hand the model a column of noise.
    spread[spread <= 1e-14 * np.abs(mean)] = 0
    return Moments(mean, spread)


def _dense_moments(X: Floats, weights: Floats) -> tuple[Floats, Floats]:
    # Measuring from a real row avoids cancellation in a column far from zero.
    origin = X[np.argmax(weights)].astype(float)

    def of_block(block: slice) -> Floats:
        offsets = X[block] - origin
        first = weights[block] @ offsets
        return np.array([first, weights[block] @ np.square(offsets, out=offsets)])

    first, second = np.add.reduce(map_blocks(of_block, len(X), rows_per_block(X.shape[1])))
    return origin + first, second - first**2


def _sparse_moments(X: Numbers, weights: Floats) -> tuple[Floats, Floats]:
    n_rows, n_columns = X.shape
    entry_weights = np.repeat(weights, np.diff(X.indptr))

    def column_sums(values: Floats | float) -> Floats:
        return np.bincount(X.indices, entry_weights * values, n_columns).astype(float)

    mean = column_sums(X.data)
    is_full = np.bincount(X.indices, minlength=n_columns) == n_rows
    weight_of_zeros = np.where(is_full, 0, 1 - column_sums(1.0))
    offsets = X.data - mean[X.indices]
    # The second pass removes the rounding in the mean, so a constant column has no variance.
    error = column_sums(offsets) - weight_of_zeros * mean
    return mean + error, column_sums(offsets**2) + weight_of_zeros * mean**2 - error**2
