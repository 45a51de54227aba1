"""The whole fit of a Laplace learner: scale, learn each class against the rest, calibrate."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from firmline._laplace.learner import Learner, Posterior
from firmline._laplace.scaling import Scaling, trimmed_scaling
from firmline._objectives.base import Targets
from firmline._solvers.calibration import calibrate
from firmline._solvers.held_out import fold_numbers, staying_shares
from firmline._solvers.rows import Rows, Sample
from firmline._types import Flags, Floats, Integers, Numbers

_FOLDS = 4
# With this many rows per feature, fitted scores are as good as held-out ones for calibration.
_AMPLE_ROWS_PER_FEATURE = 50
# These learners' scores are only roughly log odds, so calibration needs more room.
SLOPE_LIMITS = (0.02, 10.0)


@dataclass(frozen=True)
class LaplaceFit:
    """The model's scores are features @ (means · slopes) + offsets."""

    scaling: Scaling
    posteriors: list[Posterior]
    slopes: Floats
    offsets: Floats
    c: float

    def model(self) -> tuple[Floats, Floats]:
        means = np.column_stack([posterior.mean for posterior in self.posteriors])
        coef, intercept = self.scaling.model(means * self.slopes)
        return coef, intercept + self.offsets


def default_c(n_features: int, total_weight: float) -> float:
    """Wide data needs more weight on its few rows."""
    return 1 + n_features / total_weight


def fit_laplace(
    sample: Sample, make_learner: Callable[[Numbers], Learner], c: float | None, *, calibrated: bool
) -> LaplaceFit:
    rows = sample.merged()
    targets = rows.targets
    scaling, is_near = trimmed_scaling(rows.X, targets.weights)
    features = scaling.features(rows.X)
    learner = make_learner(features)
    # Weights act as repeats, but scaling them all below 1 must not hand the fit to the prior.
    total = max(float(sample.sample_weights.sum()), len(targets.labels))
    c = default_c(features.shape[1], total) if c is None else c
    calibrated = calibrated and rows.can_hold_out()

    posteriors, factors, held_out = [], [], []
    for is_member in targets.indicators().T.astype(bool):
        signs, costs = 2.0 * is_member - 1, c * total * targets.weights
        if calibrated:
            # These losses give up on a rare class. Calibration restores the true shares.
            share = targets.weights @ is_member
            costs = costs * np.where(is_member, 0.5 / share, 0.5 / (1 - share))
        posteriors.append(posterior := learner.fit(signs, costs))
        factors.append(factor := learner.to_log_odds(posterior))
        if calibrated:
            scores = factor * (features @ posterior.mean)
            if rows.n_observations < _AMPLE_ROWS_PER_FEATURE * features.shape[1]:
                scores = _held_out_scores(learner, features, rows, signs, costs)
            held_out.append(scores)

    slopes: Floats = np.array(factors)
    offsets: Floats = np.zeros(targets.width)
    if calibrated:
        stretch, offsets = _calibrate(np.column_stack(held_out), rows, is_near)
        slopes = slopes * stretch
    return LaplaceFit(scaling, posteriors, slopes, offsets, c)


def _held_out_scores(
    learner: Learner, features: Numbers, rows: Rows, signs: Floats, costs: Floats
) -> Floats:
    folds, staying = (
        fold_numbers(rows.targets, _FOLDS),
        staying_shares(rows.targets, rows.observations),
    )
    scores = np.empty(len(signs))
    for fold in np.unique(folds):
        kept = costs * np.where(folds == fold, staying, 1)
        posterior = learner.fit(signs, kept * costs.sum() / kept.sum())
        held = np.flatnonzero(folds == fold)
        scores[held] = learner.to_log_odds(posterior) * (features[held] @ posterior.mean)
    return scores


def _calibrate(scores: Floats, rows: Rows, is_near: Flags) -> tuple[Floats, Floats]:
    """Each score by itself, then all together. Far rows would bend this, so they sit out."""
    labels = rows.targets.labels
    has_near_rows = np.bincount(labels, is_near)[labels] > 0
    kept: Integers = np.flatnonzero(is_near | ~has_near_rows)
    scores, targets = scores[kept], rows.targets.take(kept)
    n_observations = float(rows.observations[kept].sum())

    slopes, offsets = np.empty(targets.width), np.empty(targets.width)
    for column, is_member in enumerate(targets.indicators().T):
        single = Targets(is_member.astype(int), targets.weights, 2)
        share = single.class_shares()
        # The learner saw balanced classes, so the true odds are added back first.
        prior = float(np.log(share[1] / share[0]))
        found = calibrate(scores[:, [column]] + prior, single, n_observations, limits=SLOPE_LIMITS)
        slopes[column], offsets[column] = found.slope, found.apply(np.array([prior]))[0]
    if targets.width == 1:
        return slopes, offsets
    joint = calibrate(scores * slopes + offsets, targets, n_observations)
    return joint.slope * slopes, joint.apply(offsets)
