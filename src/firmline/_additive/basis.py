"""The functions of each column that a curve is made from.

A number has a softly clipped standard score and a rank, and perhaps their squares. All are
bounded, so no value, however wild, can move a prediction far. Each is measured from its value
at 0, which keeps sparse data sparse.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import numpy as np
from scipy import sparse

from firmline._additive.scale import N_KNOTS, deciles_and_spreads
from firmline._features.schema import Encoded
from firmline._matrices.entries import ALL_COLUMNS, Columns, gap_flags, map_entries, side_by_side
from firmline._types import Floats, Integers, Numbers

SOFT_LIMIT = 4.0
HARD_LIMIT = 1e12
_MOST_CURVED = 300
_MOST_DENSE_INDICATORS = 300
_BLOCK_VALUES = 2**20


@dataclass(frozen=True)
class Layout:
    """The positions of each kind of function among the expanded columns."""

    scores: Integers
    score_squares: Integers
    ranks: Integers
    rank_squares: Integers
    indicators: Integers


class Basis(msgspec.Struct, frozen=True):
    """`curved` and `gapped` list the numbers that get squares, and an indicator of a gap.

    A `straight` basis has only standard scores, which level off a little past the training range.
    """

    knots: Floats
    spreads: Floats
    curved: list[int]
    gapped: list[int]
    straight: bool

    def __post_init__(self) -> None:
        n_measures = self.spreads.size
        if self.knots.shape != (N_KNOTS, n_measures) or self.spreads.ndim != 1:
            raise ValueError("the knots do not match the columns")
        if (self.spreads <= 0).any() or (np.diff(self.knots, axis=0) < 0).any():
            raise ValueError("a column's spread or knots are impossible")
        if not all(0 <= column < n_measures for column in self.curved + self.gapped):
            raise ValueError("a curve belongs to no column")

    def layout(self, n_indicators: int) -> Layout:
        n_measures, n_curved = len(self.spreads), len(self.curved)
        sizes = [n_measures, n_curved, 0 if self.straight else n_measures, n_curved]
        everything = np.arange(sum(sizes) + len(self.gapped) + n_indicators)
        return Layout(*np.split(everything, np.cumsum(sizes)))

    def measure_of_function(self) -> Integers:
        """The number behind each expanded column, up to the table's own indicators."""
        every = list(range(len(self.spreads)))
        ranked = [] if self.straight else every
        return np.array(every + self.curved + ranked + self.curved + self.gapped, dtype=int)

    def expand(self, encoded: Encoded) -> Numbers:
        values = encoded.measures
        scores = map_entries(values, self.scores)
        blocks = [scores]
        if not self.straight:
            ranks = map_entries(values, self.ranks)
            blocks += [scores[:, self.curved] ** 2, ranks, ranks[:, self.curved] ** 2]
        gaps = gap_flags(values[:, self.gapped])
        as_sparse = sparse.issparse(values) or encoded.indicators.shape[1] > _MOST_DENSE_INDICATORS
        return side_by_side([*blocks, gaps, encoded.indicators], as_sparse=as_sparse)

    def expand_times(self, encoded: Encoded, matrix: Numbers) -> Numbers:
        """expand(encoded) @ matrix, without holding all of the expansion."""
        parts = [self.expand(block) @ matrix for block in _blocks(encoded)]
        return sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.vstack(parts)

    @property
    def medians(self) -> Floats:
        return self.knots[N_KNOTS // 2]

    def straight_range(self) -> tuple[Floats, Floats]:
        low, high = self.knots[0], self.knots[-1]
        return low - (high - low) / 4, high + (high - low) / 4

    def rank_steps(self) -> Iterator[tuple[Floats, Floats, Floats]]:
        """The start, width and slope of the ranks between each two knots."""
        widths = np.diff(self.knots, axis=0)
        return zip(
            self.knots, widths, _rises(widths > 0) / np.where(widths > 0, widths, 1), strict=False
        )

    def scores(self, entries: Floats, columns: Columns = ALL_COLUMNS) -> Floats:
        entries = self._filled(entries, columns)
        if self.straight:
            entries = np.clip(entries, *(end[columns] for end in self.straight_range()))
        with np.errstate(over="ignore"):
            scores = (entries - self.medians[columns]) / self.spreads[columns]
        scores = np.clip(scores, -HARD_LIMIT, HARD_LIMIT)
        return scores if self.straight else scores / np.sqrt(1 + (scores / SOFT_LIMIT) ** 2)

    def ranks(self, entries: Floats, columns: Columns = ALL_COLUMNS) -> Floats:
        """Straight between the knots, and level beyond them."""
        entries = self._filled(entries, columns)
        ranks = np.zeros_like(entries)
        for start, width, slope in self.rank_steps():
            ranks += slope[columns] * np.clip(entries - start[columns], 0, width[columns])
        return ranks

    def _filled(self, entries: Floats, columns: Columns) -> Floats:
        return np.where(np.isnan(entries), self.medians[columns], entries)


def learn_basis(values: Numbers, weights: Floats, *, straight: bool = False) -> Basis:
    knots, spreads = deciles_and_spreads(values, weights)
    # Two values make a straight line, whatever is done to them.
    curved = np.flatnonzero((np.diff(knots, axis=0) > 0).sum(axis=0) > 1)
    if straight or len(curved) > _MOST_CURVED:
        curved = curved[:0]
    gaps = gap_flags(values).sum(axis=0)
    return Basis(knots, spreads, curved.tolist(), np.flatnonzero(gaps).tolist(), straight)


def _rises(is_wide: np.ndarray) -> Floats:
    """The rise in rank between knots. Tied knots share theirs with the steps on either side."""
    rises = 1.0 * is_wide
    for order in (range(len(rises)), reversed(range(len(rises)))):
        tied = np.zeros(rises.shape[1])
        for step in order:
            rises[step] += is_wide[step] * tied / 2
            tied = np.where(is_wide[step], 0, tied + 1)
    return rises / len(rises)


def _blocks(encoded: Encoded) -> Iterator[Encoded]:
    n_rows = encoded.measures.shape[0]
    step = max(1, _BLOCK_VALUES * n_rows // max(encoded.measures.size + 16 * n_rows, 1))
    if step >= n_rows:
        yield encoded
    else:
        yield from (encoded.take(slice(start, start + step)) for start in range(0, n_rows, step))
