"""The whole fit of a Laplace learner: scale, learn each class against the rest, calibrate."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from firmline._laplace.learner import Learner, Posterior
from firmline._laplace.scaling import Scaling, trimmed_scaling
from firmline._laplace.spread import SpreadRobuCoP
from firmline._objectives.base import Targets
from firmline._solvers.calibration import calibrate
from firmline._solvers.held_out import fold_numbers, staying_shares
from firmline._solvers.rows import Pilot, Rows, Sample, Spread
from firmline._types import Flags, Floats, Integers, Numbers

_FOLDS = 4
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
    sample: Sample | Spread,
    make_learner: Callable[[Numbers], Learner],
    c: float | None,
    *,
    calibrated: bool,
    make_finisher: Callable[[Spread, Scaling], SpreadRobuCoP] | None = None,
) -> LaplaceFit:
    """With a finisher, a large table is scaled and calibrated by its pilot."""
    pilot = (
        Pilot(sample) if isinstance(sample, Sample) and make_finisher is None else sample.pilot()
    )
    rows = pilot.rows
    targets = rows.targets
    scaling, is_near = trimmed_scaling(rows.X, targets.weights)
    finisher = None
    if make_finisher is not None and not pilot.is_whole:
        spread = sample.spread()
        # A rare column may be constant in the pilot alone.
        scaling = replace(
            scaling, spread=np.where(scaling.used, scaling.spread, spread.moments.spread)
        )
        finisher = make_finisher(spread, scaling)
    features = scaling.features(rows.X)
    learner = make_learner(features)
    # Weights act as repeats, but scaling them all below 1 must not hand the fit to the prior.
    total = max(sample.total_weight, len(targets.labels) / pilot.share)
    c = default_c(features.shape[1], total) if c is None else c
    calibrated = calibrated and rows.can_hold_out()

    posteriors, factors, held_out = [], [], []
    for label in range(targets.n_classes)[-targets.width :]:
        is_member = np.arange(targets.n_classes) == label
        class_signs, class_costs = 2.0 * is_member - 1, np.full(targets.n_classes, c * total)
        if calibrated:
            # These losses give up on a rare class. Calibration restores the true shares.
            share = targets.class_shares()[label]
            class_costs *= np.where(is_member, 0.5 / share, 0.5 / (1 - share))
        signs, costs = class_signs[targets.labels], class_costs[targets.labels] * targets.weights
        posterior = learner.fit(signs, costs)
        if finisher is not None:
            posterior = finisher.finish(posterior, class_signs, class_costs, c * total)
        posteriors.append(posterior)
        factors.append(factor := learner.to_log_odds(posterior))
        if calibrated and pilot.is_table_ample(features.shape[1]):
            held_out.append(factor * (features @ posterior.mean))
        elif calibrated:
            held_out.append(_held_out_scores(learner, features, rows, signs, costs))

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
