"""Fit a falling sequence of penalties, and judge each fit on rows it has not seen."""

from dataclasses import dataclass

import numpy as np

from firmline._matrices.coordinates import Coordinates, can_factorise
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


def penalty_grid(coordinates: Coordinates, n_observations: float, width: int) -> Grid:
    """From a penalty that flattens every column to one that leaves them all free."""
    spreads = coordinates.spread()
    variances = spreads[spreads > 0] ** 2
    if variances.size == 0:
        return Grid(np.ones(1), 1.0)
    top = variances.sum() / min(len(variances), n_observations) ** 0.5
    # A column of small numbers only comes into play once the penalty is as small as it is.
    # In the span of the rows, the same goes for the thinnest direction instead.
    firm = max(variances.min(), 1 / coordinates.penalty.max()) / 10
    # With more than two classes each penalty costs a fit per fold, so the steps are longer.
    step, depth = 0.5 if width == 1 else 1.0, np.log10(1000 * n_observations)
    # In decades below the top. Far from every column's variance, the fit does not change.
    columns = np.sort(np.log10(top / np.maximum(variances, 10 * firm)))
    while True:
        decades = np.arange(0, columns[-1] + depth + step / 2, step)
        n_free = np.searchsorted(columns, decades - depth - step / 2)
        is_in_play = np.searchsorted(columns, decades + 1) > n_free
        decades = decades[is_in_play | (decades <= columns[0])]
        if len(decades) <= _LONGEST_GRID:
            return Grid(top * 10**-decades, firm)
        step *= 1.1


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
        if l2 <= grid.firm and _has_levelled_off(path):
            break
    return path


def _has_levelled_off(path: list[Candidate]) -> bool:
    """Whether the last tenfold fall in the penalty gained nothing worthwhile."""
    recent = [candidate.merit for candidate in path if candidate.l2 <= 9 * path[-1].l2]
    earlier = [candidate.merit for candidate in path[: -len(recent)]]
    return bool(earlier) and min(recent) > min(earlier) - _WORTHWHILE
