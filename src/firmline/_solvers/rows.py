"""The training rows, as every fit takes them.

A large table is tuned on a pilot: the distinct rows of each class whose hashes are least. Such a
sample can be drawn from a table in parts, and is the same for any order or split of the rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from firmline._matrices.distinct import distinct_rows
from firmline._matrices.hashes import Hashes, row_hashes
from firmline._matrices.moments import Moments, column_moments
from firmline._matrices.parts import OnePart, Parts
from firmline._objectives.base import Targets
from firmline._solvers.minimise import stratified_rows
from firmline._types import Floats, Numbers

# With this many rows per column, fitted scores are as good as held-out ones for calibration.
AMPLE_ROWS_PER_COLUMN = 50
_PILOT_ROWS = 20_000
EVERY_HASH = np.iinfo(np.uint64).max


@dataclass(frozen=True)
class Rows:
    """Rows with positive weight, and how many independent observations each stands for."""

    X: Numbers
    targets: Targets
    observations: Floats

    @property
    def n_observations(self) -> float:
        return float(self.observations.sum())

    def class_observations(self) -> Floats:
        counts = np.bincount(self.targets.labels, self.observations, self.targets.n_classes)
        return counts.astype(float)

    def can_hold_out(self) -> bool:
        """Whether two classes would each survive the loss of a row."""
        return bool((self.class_observations() >= 2).sum() >= 2)

    def subsample(self, size: int) -> "Rows":
        if len(self.observations) <= size:
            return self
        rows = stratified_rows(self.targets, size)
        return Rows(self.X[rows], self.targets.take(rows), self.observations[rows])

    def with_columns(self, X: Numbers) -> "Rows":
        return replace(self, X=X)


@dataclass(frozen=True)
class Sample:
    """Validated training data. Every class has a row, and every weight is positive."""

    X: Numbers
    labels: np.ndarray
    sample_weights: Floats
    class_weights: Floats

    def as_given(self) -> Rows:
        ones = np.broadcast_to(1.0, self.labels.shape)
        return Rows(self.X, self.targets_for(self.labels, self.sample_weights), ones)

    def merged(self) -> Rows:
        """Distinct rows in a canonical order, which holding out and pairing rely on."""
        distinct = distinct_rows(self.X, self.labels, self.sample_weights)
        targets = self.targets_for(distinct.labels, distinct.weights)
        return Rows(distinct.X, targets, distinct.observations)

    def targets_for(self, labels: np.ndarray, sample_weights: Floats) -> Targets:
        weights = self.class_weights[labels]
        weights *= sample_weights
        weights /= weights.sum()
        return Targets(labels, weights, len(self.class_weights))

    @property
    def n_classes(self) -> int:
        return len(self.class_weights)

    @property
    def total_weight(self) -> float:
        return float(self.sample_weights.sum())

    def class_totals(self) -> Floats:
        return np.bincount(self.labels, self.sample_weights, self.n_classes).astype(float)

    def pilot(self) -> "Pilot":
        size = pilot_size(self.X.shape[1])
        if len(self.labels) <= size:
            return Pilot(self)
        hashes, totals = row_hashes(self.X), self.class_totals()
        least = [
            least_hashes(hashes[self.labels == label], size) for label in range(self.n_classes)
        ]
        rows = np.flatnonzero(hashes <= hash_limits(least, totals, size)[self.labels])
        if len(rows) == len(hashes):
            return Pilot(self)
        drawn = Sample(
            self.X[rows], self.labels[rows], self.sample_weights[rows], self.class_weights
        )
        return drawn.standing_for(totals)

    def standing_for(self, class_totals: Floats) -> "Pilot":
        """These rows as the pilot of a larger table, whose class shares they are given."""
        class_weights = self.class_weights * class_totals / self.class_totals()
        share = self.total_weight / float(class_totals.sum())
        return Pilot(replace(self, class_weights=class_weights), share, is_whole=False)

    def spread(self) -> "Spread":
        rows = self.as_given()
        moments = column_moments(self.X, rows.targets.weights)
        return Spread(
            OnePart(rows), moments, len(self.labels), self.n_classes, self.total_weight, self.pilot
        )


@dataclass(frozen=True)
class Pilot:
    """`share` is the sample's part of the table's weight."""

    sample: Sample
    share: float = 1.0
    is_whole: bool = True

    @cached_property
    def rows(self) -> Rows:
        return self.sample.merged()

    def is_table_ample(self, n_columns: int) -> bool:
        return self.rows.n_observations / self.share >= AMPLE_ROWS_PER_COLUMN * n_columns


@dataclass(frozen=True)
class Spread:
    """Training data in parts. The weights of all the parts' targets sum to 1."""

    parts: Parts[Rows]
    moments: Moments
    n_rows: int
    n_classes: int
    total_weight: float
    pilot: Callable[[], Pilot]

    def spread(self) -> "Spread":
        return self


def pilot_size(n_columns: int) -> int:
    return max(_PILOT_ROWS, AMPLE_ROWS_PER_COLUMN * n_columns)


def least_hashes(hashes: Hashes, size: int) -> Hashes:
    """Distinct and in order. One more than `size` shows that some had to be left out."""
    ordered = np.sort(hashes)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])][: size + 1]


def hash_limits(least: Sequence[Hashes], class_totals: Floats, size: int) -> Hashes:
    """Each class's greatest hash in the pilot. Rare classes get more than their share."""
    limits = np.full(len(least), EVERY_HASH, dtype=np.uint64)
    if sum(map(len, least)) > size:
        shares = np.maximum(class_totals / class_totals.sum(), 1 / (4 * len(least)))
        # The small addition keeps rounding in the totals from changing a count.
        for label, count in enumerate(np.maximum(size * shares + 1e-6, 2).astype(int)):
            if count < len(least[label]):
                limits[label] = least[label][count - 1]
    return limits
