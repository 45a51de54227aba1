"""The whole Mixup fit: choose the settings, solve, calibrate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from firmline._matrices.coordinates import Coordinates, coordinates_for
from firmline._objectives.choice import MOST_ALL_PAIRS_ROWS, mixup_objective
from firmline._objectives.mixing import BetaMixing, MixingLaw
from firmline._solvers.calibration import Calibration, calibrate
from firmline._solvers.descent import Solution, Stopping
from firmline._solvers.held_out import leave_one_out_scores
from firmline._solvers.linear import LinearPoint, LinearProblem
from firmline._solvers.minimise import minimise
from firmline._solvers.path import Candidate, Grid, penalty_grid, penalty_path
from firmline._solvers.rows import Rows, Sample
from firmline._types import Floats

MOST_TUNING_ROWS = 20_000
# A later mixing law must save this much summed log loss, in nats, to replace an earlier one.
_CLEAR_GAIN = 1.0


@dataclass(frozen=True)
class MixupSettings:
    """`mixings` are tried in order of preference. An `l2` of None is tuned."""

    mixings: Sequence[MixingLaw]
    l2: float | None
    calibrate: bool
    intercept: bool
    stopping: Stopping

    @property
    def tunes(self) -> bool:
        return self.l2 is None or len(self.mixings) > 1


@dataclass(frozen=True)
class MixupFit:
    """`coef` has shape (columns, width). `diverges` means that the loss has no minimum."""

    coef: Floats
    intercept: Floats
    mixing: MixingLaw
    l2: float
    mixes_all_pairs: bool
    n_iter: int
    converged: bool
    diverges: bool


@dataclass(frozen=True)
class _Choice:
    mixing: MixingLaw
    l2: float
    candidate: Candidate | None = None


def fit_mixup(sample: Sample, settings: MixupSettings) -> MixupFit:
    pairs_by_position = len(sample.class_weights) > 2 and settings.mixings != [BetaMixing(0)]
    holds_out = settings.tunes or settings.calibrate
    rows = sample.merged() if holds_out or pairs_by_position else sample.as_given()
    coordinates = _coordinates(rows, settings)
    choice = _choose(rows, coordinates, settings) if holds_out else _default(coordinates, settings)

    solution, diverges = _solve(rows, coordinates, choice, settings.stopping)
    coef, intercept = coordinates.model(solution.params)
    if settings.calibrate and rows.can_hold_out():
        calibration = _calibration(rows, choice, solution.point, settings)
        coef, intercept = calibration.slope * coef, calibration.apply(intercept)
    return MixupFit(
        coef,
        intercept,
        choice.mixing,
        choice.l2,
        mixes_all_pairs=not pairs_by_position or len(rows.observations) <= MOST_ALL_PAIRS_ROWS,
        n_iter=solution.n_iter,
        converged=solution.converged,
        diverges=diverges,
    )


def _coordinates(rows: Rows, settings: MixupSettings) -> Coordinates:
    return coordinates_for(
        rows.X, rows.targets.weights, intercept=settings.intercept, penalised=settings.l2 != 0
    )


def _default(coordinates: Coordinates, settings: MixupSettings) -> _Choice:
    """The given settings, with a light penalty if one is wanted and cannot be tuned."""
    light = 0.01 * float(np.mean(coordinates.moments.spread**2)) or 1.0
    return _Choice(settings.mixings[0], light if settings.l2 is None else settings.l2)


def _choose(rows: Rows, coordinates: Coordinates, settings: MixupSettings) -> _Choice:
    if not rows.can_hold_out():
        return _default(coordinates, settings)
    n_columns = coordinates.matrix.shape[1]
    tuning_rows = rows.subsample(max(MOST_TUNING_ROWS, 50 * n_columns))
    if tuning_rows is rows:
        return _best(rows, coordinates, settings)
    if not settings.tunes:
        return _default(coordinates, settings)
    # A penalty acts as a prior, whose weight against the mean loss falls as rows are added.
    ratio = tuning_rows.n_observations / rows.n_observations
    scaled = replace(settings, l2=settings.l2 and settings.l2 / ratio)
    choice = _best(tuning_rows, _coordinates(tuning_rows, settings), scaled)
    return _Choice(choice.mixing, choice.l2 * ratio if settings.l2 is None else settings.l2)


def _best(rows: Rows, coordinates: Coordinates, settings: MixupSettings) -> _Choice:
    if settings.l2 is None:
        grid = penalty_grid(coordinates.moments, rows.n_observations)
    else:
        grid = Grid(np.array([settings.l2]), settings.l2)
    best, best_loss = _default(coordinates, settings), np.inf
    for mixing in settings.mixings:
        objective = mixup_objective(rows.targets, mixing, rough=True)
        path = penalty_path(
            coordinates, objective, rows.observations, grid, intercept=settings.intercept
        )
        position = int(np.argmin([candidate.merit for candidate in path]))
        winner = path[position]
        loss = rows.n_observations * winner.calibration.loss
        if loss < best_loss - _CLEAR_GAIN:
            best, best_loss = _Choice(mixing, winner.l2, winner), loss
        # Less mixing wants about the same penalty, so the next path skips the heavy end.
        grid = replace(grid, penalties=grid.penalties[max(position - 2, 0) :])
    return best


def _solve(
    rows: Rows, coordinates: Coordinates, choice: _Choice, stopping: Stopping
) -> tuple[Solution[LinearPoint], bool]:
    """The solution, and whether it is only a stop on the way to infinity."""
    objective = mixup_objective(rows.targets, choice.mixing)
    problem = LinearProblem(coordinates.matrix, objective, choice.l2 * coordinates.penalty)
    start = None if choice.candidate is None else choice.candidate.params
    if choice.l2 > 0 or choice.mixing != BetaMixing(0):
        return minimise(problem, stopping, start), False
    # If classes separate, the loss flattens out while some scores go on growing.
    early = minimise(problem, replace(stopping, tol=1e-4), start)
    late = minimise(problem, replace(stopping, tol=min(stopping.tol, 1e-6)), early.params)
    before, after = early.point.scores, late.point.scores
    diverges = bool(np.any(np.abs(after - before) > 0.1 * (1 + np.abs(before))))
    return replace(late, n_iter=early.n_iter + late.n_iter), diverges


def _calibration(
    rows: Rows, choice: _Choice, point: LinearPoint, settings: MixupSettings
) -> Calibration:
    if choice.candidate is not None:
        return choice.candidate.calibration
    held_out = leave_one_out_scores(point, rows.observations, intercept=settings.intercept)
    return calibrate(held_out, rows.targets, rows.n_observations, intercept=settings.intercept)
