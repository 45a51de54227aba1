"""Merge identical rows into weights, and put the rows in an order set by their contents.

After this, nothing can depend on the order that the rows came in, or on whether a row was
repeated or weighted.

Merging also matters for leave-one-out scores. If one copy of a row is left out and the others
stay, the model has still seen the row, and noise looks learnable. But in a table of a few
yes/no columns equal rows are separate observations, and leaving them all out hides real
signal. The two cases differ in how many equal rows chance alone would give.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from firmline._base.types import Flags, Floats, Integers, Numbers
from firmline._matrices.moments import column_moments


@dataclass(frozen=True)
class DistinctRows:
    """`observations` says how many independent rows each merged row stands for, at least 1.

    `merged_into` gives the merged row of each original one, and `originals` the reverse.
    """

    X: Numbers
    labels: Integers
    weights: Floats
    observations: Floats
    merged_into: Integers
    originals: Integers


def distinct_rows(
    X: Numbers, labels: Integers, weights: Floats, places: Integers | None = None
) -> DistinctRows:
    """The order is the one that the rows would have with each column moved to its place."""
    keys = _sort_keys(X, weights, places)
    order = np.lexsort((labels, keys))
    is_repeat = np.zeros(len(order), dtype=bool)
    tied = 1 + np.flatnonzero((np.diff(keys[order]) == 0) & (np.diff(labels[order]) == 0))
    is_repeat[tied] = _rows_equal(X[order[tied]], X[order[tied - 1]])
    starts = np.flatnonzero(~is_repeat)
    merged_into = np.empty_like(order)
    merged_into[order] = np.cumsum(~is_repeat) - 1
    originals = order[starts]
    X, weights = X[originals], np.add.reduceat(weights[order], starts)
    observations = _observations(X, weights)
    return DistinctRows(X, labels[originals], weights, observations, merged_into, originals)


def _sort_keys(X: Numbers, weights: Floats, places: Integers | None) -> Floats:
    """A fixed projection of the standardised rows, so the order ignores the columns' units."""
    moments = column_moments(X, weights / weights.sum())
    factors = np.random.RandomState(0).uniform(1, 2, X.shape[1])
    direction = (factors if places is None else factors[places]) * moments.inverse_spread()
    # BLAS may round equal rows differently, depending on where they stand.
    keys: Floats = X @ direction if sparse.issparse(X) else np.einsum("ij,j->i", X, direction)
    return keys


def _rows_equal(first: Numbers, second: Numbers) -> Flags:
    equal: Flags = np.asarray((first != second).sum(axis=1)).ravel() == 0
    return equal


def _observations(X: Numbers, weights: Floats) -> Floats:
    """How many copies of each row independent columns would give, up to the number seen."""
    if weights.max() <= 1:
        return np.ones_like(weights)
    total = weights.sum()
    log_chance = _sparse_log_chance if sparse.issparse(X) else _dense_log_chance
    expected = total * np.exp(log_chance(X, weights / total, -np.log(total)))
    return np.maximum(1, np.minimum(expected, weights))


def _dense_log_chance(X: Floats, shares: Floats, negligible: float) -> Floats:
    log_chance = np.zeros_like(shares)
    for column in X.T:
        value = np.unique(column, return_inverse=True)[1]
        log_chance += np.log(np.bincount(value, shares))[value]
        if log_chance.max() < negligible:
            break
    return log_chance


def _sparse_log_chance(X: Numbers, shares: Floats, negligible: float) -> Floats:
    entries = X.tocoo()
    stored = entries.data != 0
    rows, columns = entries.row[stored], entries.col[stored]
    value = np.unique(columns + 1j * entries.data[stored], return_inverse=True)[1]
    zero_shares = 1 - np.bincount(columns, shares[rows], X.shape[1])
    log_zero = np.log(np.maximum(zero_shares, np.exp(negligible) * 1e-3))
    log_value = np.log(np.bincount(value, shares[rows]))[value]
    log_chance: Floats = log_zero.sum() + np.bincount(
        rows, log_value - log_zero[columns], len(shares)
    )
    return log_chance
