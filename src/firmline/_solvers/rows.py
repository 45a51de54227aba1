"""The training rows, as every fit takes them. A large table is tuned on a sample, its pilot."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from firmline._matrices.distinct import distinct_rows
from firmline._matrices.hashes import row_hashes
from firmline._matrices.moments import Moments, column_moments
from firmline._matrices.parts import OnePart, Parts
from firmline._objectives.base import Targets
from firmline._solvers.minimise import stratified_rows
from firmline._solvers.pilot_rows import by_priority, plan_pilot, sketch
from firmline._types import Floats, Integers, Numbers

# With this many rows per column, fitted scores are as good as held-out ones for calibration.
AMPLE_ROWS_PER_COLUMN = 50
_PILOT_ROWS = 20_000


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
        hashes, weights = row_hashes(self.X), self.sample_weights
        members = (self.labels == label for label in range(self.n_classes))
        plan = plan_pilot([sketch(hashes[own], weights[own], size) for own in members], size)
        if plan.takes_all:
            return Pilot(self)
        if plan.is_even:
            rows: Integers = np.flatnonzero(hashes <= plan.limits[self.labels])
            weights = weights[rows]
        else:
            rows, weights = by_priority(plan, hashes, self.labels, weights)
        drawn = Sample(self.X[rows], self.labels[rows], weights, self.class_weights)
        return drawn.standing_for(self.class_totals())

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
