"""Fit a falling sequence of penalties, and judge each fit on rows it has not seen."""

from dataclasses import dataclass

import numpy as np

from firmline._matrices.coordinates import Coordinates, can_factorise
from firmline._matrices.moments import Moments
from firmline._objectives.base import Objective
from firmline._solvers.calibration import Calibration, calibrate
from firmline._solvers.held_out import Folds, LeaveOneOut
from firmline._solvers.linear import LinearProblem
from firmline._types import Floats

_LONGEST_GRID = 24
_OWN_LOSS_SHARE = 0.05
# The least gain in summed log loss, in nats, that keeps a path going.
_WORTHWHILE = 0.1


@dataclass(frozen=True)
class Candidate:
    """One fit on the path, with its rows' held-out scores and the calibration they give.

    `merit` ranks the fits of one path, in nats summed over the rows; lower is better.
    """

    l2: float
    params: Floats
    held_out: Floats
    calibration: Calibration
    merit: float


@dataclass(frozen=True)
class Grid:
    """Penalties in falling order. Above `firm`, a path goes on even if it is getting worse."""

    penalties: Floats
    firm: float


def penalty_grid(moments: Moments, n_observations: float, width: int) -> Grid:
    """From a penalty that flattens every column to one that leaves them all free."""
    variances = moments.spread[moments.spread > 0] ** 2
    if variances.size == 0:
        return Grid(np.ones(1), 1.0)
    top = variances.sum() / min(len(variances), n_observations) ** 0.5
    # A column of small numbers only comes into play once the penalty is as small as it is.
    firm = variances.min() / 10
    decades = np.log10(top / firm) + np.log10(100 * n_observations)
    # With more than two classes each penalty costs a fit per fold, so the steps are longer.
    step = max(0.5 if width == 1 else 1.0, decades / (_LONGEST_GRID - 1))
    return Grid(top * 10 ** -np.arange(0, decades + step / 2, step), firm)


def penalty_path(
    coordinates: Coordinates,
    objective: Objective,
    observations: Floats,
    grid: Grid,
    *,
    intercept: bool,
) -> list[Candidate]:
    """Walk down the grid until lighter penalties have stopped helping."""
    n_observations = float(observations.sum())
    problem = LinearProblem(coordinates.matrix, objective, coordinates.penalty)
    walker = (
        LeaveOneOut(problem, observations, intercept=intercept)
        if can_factorise(coordinates.matrix) and objective.targets.width == 1
        else Folds(problem, observations)
    )
    path: list[Candidate] = []
    for l2 in grid.penalties:
        params, held_out = walker.advance(l2 * coordinates.penalty)
        near = path[-1].calibration if path else None
        calibration = calibrate(
            held_out, objective.targets, n_observations, intercept=intercept, near=near
        )
        # Once the classes separate, every calibrated loss is near 0. The Mixup loss never
        # saturates, so a little of it still tells the fits apart.
        loss = calibration.loss + _OWN_LOSS_SHARE * objective.evaluate(held_out).value
        path.append(Candidate(float(l2), params, held_out, calibration, n_observations * loss))
        losses = [candidate.merit for candidate in path]
        if l2 <= grid.firm and len(path) > 2 and min(losses[-2:]) > min(losses[:-2]) - _WORTHWHILE:
            break
    return path
