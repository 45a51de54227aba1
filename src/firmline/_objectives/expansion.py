"""Chebyshev series at the rows' positions: weighted sums over rows, and values per row."""

from typing import Protocol

import numpy as np

from firmline._types import Floats

# Loading Numba takes about half a second, which only a fit this tall wins back.
FEWEST_FUSED_ROWS = 400_000


class Expansion(Protocol):
    """The first few polynomials at some positions in [-1, 1]."""

    def moments(self, weights: Floats) -> Floats: ...

    def values(self, series: Floats) -> Floats: ...


def chebyshev_basis(positions: Floats, size: int) -> Floats:
    """One row per polynomial."""
    basis = np.empty((size, len(positions)))
    basis[0], basis[1] = 1, positions
    known = 1
    while known < size - 1:
        # T[m + k] = 2·T[m]·T[k] - T[m - k] doubles the known degrees in each round.
        count = min(known, size - 1 - known)
        new = basis[known + 1 : known + 1 + count]
        np.multiply(basis[1 : count + 1], 2 * basis[known], out=new)
        new -= basis[known - count : known][::-1]
        known += count
    return basis


class ArrayExpansion:
    """In NumPy. With `keep`, the basis is held between calls instead of being built again."""

    def __init__(self, positions: Floats, size: int, *, keep: bool) -> None:
        self._positions, self._size = positions, size
        self._kept = chebyshev_basis(positions, size) if keep else None

    def basis(self) -> Floats:
        return chebyshev_basis(self._positions, self._size) if self._kept is None else self._kept

    def moments(self, weights: Floats) -> Floats:
        return self.basis() @ weights

    def values(self, series: Floats) -> Floats:
        return series @ self.basis()


class FusedExpansion:
    def __init__(self, positions: Floats, size: int) -> None:
        from firmline._objectives import fused

        self._loops, self._positions, self._size = fused, positions, size

    def moments(self, weights: Floats) -> Floats:
        return self._loops.moments(self._positions, weights, self._size)

    def values(self, series: Floats) -> Floats:
        return self._loops.series_values(self._positions, series)
