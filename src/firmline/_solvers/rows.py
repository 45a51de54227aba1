"""The training rows, as every fit takes them."""

from dataclasses import dataclass, replace

import numpy as np

from firmline._matrices.distinct import distinct_rows
from firmline._objectives.base import Targets
from firmline._solvers.minimise import stratified_rows
from firmline._types import Floats, Numbers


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
