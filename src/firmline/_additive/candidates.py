"""The fits that compete for a place in the blend, and the weights that they earn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from firmline._additive.views import View
from firmline._matrices.coordinates import coordinates_for
from firmline._objectives.choice import mixup_objective
from firmline._objectives.mixing import BetaMixing
from firmline._solvers.calibration import Calibration, calibrate
from firmline._solvers.descent import Stopping
from firmline._solvers.discriminant import discriminant_held_out, discriminant_models
from firmline._solvers.linear import LinearProblem
from firmline._solvers.minimise import minimise
from firmline._solvers.path import Grid, penalty_path
from firmline._solvers.rows import Rows, Spread
from firmline._solvers.spread import SpreadProblem
from firmline._types import Floats

Learner = Literal["Mixup", "logistic", "discriminant"]

_ALPHAS = {"Mixup": 0.2, "logistic": 0.0}
# A discriminant's scores have a fixed spread, so clean classes need a steep slope.
DISCRIMINANT_SLOPES = (0.05, 12.0)
_REFIT = Stopping(1e-3, 200)


class Family(NamedTuple):
    """A learner on a view. Its fits differ only in their penalty."""

    learner: Learner
    view: View


@dataclass(frozen=True)
class Fit:
    """Uncalibrated weights on a view's columns. `merit` is summed held-out loss, in nats."""

    l2: float
    coef: Floats
    intercept: Floats
    calibration: Calibration
    merit: float
    held_out_errors: int


def family_fits(learner: Learner, rows: Rows, *, whole_path: bool = False) -> list[Fit]:
    """`rows` hold the view's columns, whose variances are about 1.

    Without `whole_path`, lighter penalties are tried only while they gain something worthwhile.
    """
    n_columns, n_observations = rows.X.shape[1], rows.n_observations
    top = n_columns / min(n_columns, n_observations) ** 0.5

    def errors(held_out: Floats, calibration: Calibration) -> int:
        scores = calibration.apply(held_out)
        predicted = scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(axis=1)
        return int((predicted != rows.targets.labels).sum())

    fits = []
    if learner == "discriminant":
        penalties = 4 * top * 10 ** -np.arange(0, 4.1, 0.5)
        models = discriminant_models(rows.X, rows.targets, n_observations, penalties)
        for l2, coef, intercept, held_out in zip(
            penalties, *models, discriminant_held_out(rows, penalties), strict=True
        ):
            found = calibrate(held_out, rows.targets, n_observations, limits=DISCRIMINANT_SLOPES)
            merit = n_observations * found.loss
            fits.append(Fit(float(l2), coef, intercept, found, merit, errors(held_out, found)))
        return fits

    coordinates = coordinates_for(rows.X, rows.targets.weights, intercept=True, penalised=True)
    objective = mixup_objective(rows.targets, BetaMixing(_ALPHAS[learner]), rough=True)
    grid = Grid(
        top * 10 ** -np.arange(0, np.log10(100 * top * n_observations), 0.5),
        firm=0 if whole_path else 0.1,
    )
    for candidate in penalty_path(coordinates, objective, rows.observations, grid, intercept=True):
        found = candidate.calibration
        model = coordinates.model(candidate.params)
        fits.append(
            Fit(candidate.l2, *model, found, candidate.merit, errors(candidate.held_out, found))
        )
    return fits


def refit(learner: str, rows: Rows, l2: float) -> tuple[Floats, Floats]:
    """One uncalibrated fit, at a penalty already chosen."""
    if learner == "discriminant":
        coefs, intercepts = discriminant_models(
            rows.X, rows.targets, rows.n_observations, np.array([l2])
        )
        return coefs[0], intercepts[0]
    coordinates = coordinates_for(rows.X, rows.targets.weights, intercept=True, penalised=True)
    objective = mixup_objective(rows.targets, BetaMixing(_ALPHAS[learner]), rough=True)
    problem = LinearProblem(coordinates.matrix, objective, l2 * coordinates.penalty)
    return coordinates.model(minimise(problem, _REFIT).params)


def refit_spread(learner: str, spread: Spread, pilot: Rows, l2: float) -> tuple[Floats, Floats]:
    problem = SpreadProblem(spread, pilot, BetaMixing(_ALPHAS[learner]), l2, intercept=True)
    return problem.coordinates.model(problem.solve(_REFIT).params)


def soft_minimum(losses: Sequence[float], temperature: float) -> Floats:
    """Weights that fall by a factor of e for each `temperature` of loss above the least."""
    weights = np.exp((min(losses) - np.array(losses)) / temperature)
    return weights / weights.sum()
