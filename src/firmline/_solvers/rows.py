"""The training rows, as every fit takes them. A large table is tuned on a sample, its pilot."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, Self, TypeVar, cast

import numpy as np

from firmline._base.types import Floats, Integers, Numbers
from firmline._matrices.distinct import distinct_rows
from firmline._matrices.hashes import row_hashes
from firmline._matrices.moments import Moments, column_moments
from firmline._matrices.parts import OnePart, Parts
from firmline._objectives.base import Targets
from firmline._solvers.minimise import stratified_rows
from firmline._solvers.pilot_rows import by_priority, plan_pilot, sketch

# With this many rows per column, fitted scores are as good as held-out ones for calibration.
_AMPLE_ROWS_PER_COLUMN = 50
_PILOT_ROWS = 20_000

# Anything from which X[positions] takes rows.
Held = TypeVar("Held", bound=Any)
Other = TypeVar("Other", bound=Any)


@dataclass(frozen=True)
class Rows(Generic[Held]):
    """Labelled rows in memory. Every class has a row, and every weight is positive.

    `labels` are positions among `classes`. A row's `count` is its sample weight, and
    `observations` says how many independent cases it stands for. Rows that are not the whole
    table hold `share` of its weight, and their `class_weights` restore its class shares.
    """

    X: Held
    classes: np.ndarray
    labels: Integers
    counts: Floats
    class_weights: Floats
    observations: Floats
    share: float = 1.0
    is_whole: bool = True

    @classmethod
    def of(
        cls, X: Held, classes: np.ndarray, labels: Integers, counts: Floats, class_weights: Floats
    ) -> Self:
        """A whole table, with one observation in each row."""
        return cls(X, classes, labels, counts, class_weights, np.broadcast_to(1.0, len(labels)))

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def targets(self) -> Targets:
        weights = self.class_weights[self.labels]
        weights *= self.counts
        weights /= weights.sum()
        return Targets(self.labels, weights, len(self.classes))

    @property
    def n_observations(self) -> float:
        return float(self.observations.sum())

    @property
    def total_count(self) -> float:
        return float(self.counts.sum())

    def class_counts(self) -> Floats:
        return np.bincount(self.labels, self.counts, len(self.classes)).astype(float)

    def can_hold_out(self) -> bool:
        """Whether two classes would each survive the loss of a row."""
        return bool((np.bincount(self.labels, self.observations) >= 2).sum() >= 2)

    def is_table_ample(self, n_columns: int) -> bool:
        return self.n_observations / self.share >= _AMPLE_ROWS_PER_COLUMN * n_columns

    def with_columns(self, X: Other) -> "Rows[Other]":
        return replace(cast("Rows[Other]", self), X=X)

    def merged(self, comparable: Numbers | None = None, places: Integers | None = None) -> Self:
        """Distinct rows in a canonical order, which holding out and pairing rely on.

        `comparable` stands in for an X that is not a matrix. `places` stand in for the positions
        of its columns.
        """
        found = distinct_rows(
            self.X if comparable is None else comparable, self.labels, self.counts, places
        )
        return replace(
            self,
            X=found.X if comparable is None else self.X[found.originals],
            labels=found.labels,
            counts=found.weights,
            observations=found.observations,
        )

    def take(self, rows: Integers) -> Self:
        """Those rows in place of all, with the same class shares. Every class must keep one."""
        labels, counts = self.labels[rows], self.counts[rows]
        kept = np.bincount(labels, counts, len(self.classes))
        return replace(
            self,
            X=self.X[rows],
            labels=labels,
            counts=counts,
            class_weights=self.class_weights * self.class_counts() / kept,
            observations=self.observations[rows],
        )

    def sample(self, rows: Integers) -> Self:
        """Those rows, standing for all. Every class must keep one."""
        if len(rows) == len(self):
            return self
        share = self.share * self.observations[rows].sum() / self.n_observations
        return replace(self.take(rows), share=float(share), is_whole=False)

    def at_most(self, size: int) -> Self:
        return self if len(self) <= size else self.sample(stratified_rows(self.targets, size))

    def pilot(self) -> Self:
        size = pilot_size(self.X.shape[1])
        if len(self) <= size:
            return self
        hashes = row_hashes(self.X)
        members = (self.labels == label for label in range(len(self.classes)))
        plan = plan_pilot([sketch(hashes[own], self.counts[own], size) for own in members], size)
        if plan.takes_all:
            return self
        if plan.is_even:
            rows: Integers = np.flatnonzero(hashes <= plan.limits[self.labels])
            counts = self.counts[rows]
        else:
            rows, counts = by_priority(plan, hashes, self.labels, self.counts)
        drawn = self.of(self.X[rows], self.classes, self.labels[rows], counts, self.class_weights)
        return drawn.standing_for(self.class_counts())

    def standing_for(self, class_counts: Floats) -> Self:
        """These rows as the pilot of a larger table, whose class shares they are given."""
        return replace(
            self,
            class_weights=self.class_weights * class_counts / self.class_counts(),
            share=self.total_count / float(class_counts.sum()),
            is_whole=False,
        )

    def in_parts(self) -> "RowsInParts":
        moments = column_moments(self.X, self.targets.weights)
        part = OnePart((self.X, self.targets))
        return RowsInParts(part, self.classes, moments, len(self), self.total_count, self.pilot)


@dataclass(frozen=True)
class RowsInParts:
    """Labelled rows that may not fit in memory. The weights of all the targets sum to 1."""

    parts: Parts[tuple[Numbers, Targets]]
    classes: np.ndarray
    moments: Moments
    n_rows: int
    total_count: float
    pilot: Callable[[], Rows[Numbers]]

    def in_parts(self) -> "RowsInParts":
        return self


def pilot_size(n_columns: int) -> int:
    return max(_PILOT_ROWS, _AMPLE_ROWS_PER_COLUMN * n_columns)
