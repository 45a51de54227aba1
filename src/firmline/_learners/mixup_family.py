"""Exact Mixup as a member of the blend."""

from dataclasses import dataclass, replace

import numpy as np

from firmline._base.types import Floats, Numbers
from firmline._learners.family import Family, heaviest_penalty
from firmline._matrices.coordinates import Coordinates, coordinates_for
from firmline._objectives.choice import mixup_objective
from firmline._objectives.mixing import BetaMixing
from firmline._solvers.descent import Stopping
from firmline._solvers.folds import Folds
from firmline._solvers.in_parts import ProblemInParts
from firmline._solvers.linear import LinearProblem
from firmline._solvers.minimise import minimise
from firmline._solvers.path import Grid, penalty_path
from firmline._solvers.rows import Rows, RowsInParts
from firmline._solvers.tuning import Candidate, Tuner

# With more than two classes, the sum over pairs is quadratic in the rows.
_MOST_SOFTMAX_MIXUP_ROWS = 300
# Above this penalty a path may still turn for the better, as columns of unit variance come free.
_PATIENT_ABOVE = 0.1
_REFIT = Stopping(1e-3, 200)


@dataclass(frozen=True)
class MixupFamily(Family):
    alpha: float = 0.2
    works_in_parts = True

    def name(self, rows: Rows[Numbers]) -> str:
        return "Mixup" if self._mixing(rows).alpha else "logistic"

    def path(self, rows: Rows[Numbers], folds: Folds, *, whole: bool) -> list[Candidate]:
        coordinates, top = _coordinates(rows), heaviest_penalty(rows)
        objective = mixup_objective(rows.targets, self._mixing(rows), rough=True)
        decades = np.arange(0, np.log10(100 * top * rows.n_observations), 0.5)
        grid = Grid(top * 10**-decades, 0 if whole else _PATIENT_ABOVE)
        return [
            replace(each, params=np.vstack(coordinates.model(each.params)))
            for each in penalty_path(Tuner(rows), folds, coordinates, objective, grid)
        ]

    def params(self, rows: Rows[Numbers], l2: float, parts: RowsInParts | None = None) -> Floats:
        if parts is not None:
            in_parts = ProblemInParts(parts, rows, self._mixing(rows), l2, intercept=True)
            return np.vstack(in_parts.coordinates.model(in_parts.solve(_REFIT).params))
        coordinates = _coordinates(rows)
        objective = mixup_objective(rows.targets, self._mixing(rows), rough=True)
        problem = LinearProblem(coordinates.matrix, objective, l2 * coordinates.penalty)
        return np.vstack(coordinates.model(minimise(problem, _REFIT).params))

    def _mixing(self, rows: Rows[Numbers]) -> BetaMixing:
        is_costly = len(rows.classes) > 2 and len(rows) > _MOST_SOFTMAX_MIXUP_ROWS
        return BetaMixing(0 if is_costly else self.alpha)


def _coordinates(rows: Rows[Numbers]) -> Coordinates:
    return coordinates_for(rows.X, rows.targets.weights, intercept=True, penalised=True)
