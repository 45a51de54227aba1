"""Scores for each row from a model that has not seen it.

Two-class fits get leave-one-out scores from their leverages, without refitting. With more
classes or very many columns, leverages cost more than refitting does, so those use folds.
"""

from dataclasses import replace

import numpy as np

from firmline._objectives.base import Targets
from firmline._solvers.linear import LinearPoint, LinearProblem
from firmline._solvers.minimise import follow
from firmline._types import Floats, Integers

_FOLDS = 4


def leave_one_out_scores(point: LinearPoint, observations: Floats, *, intercept: bool) -> Floats:
    """One Newton step towards the fit without each row, from the fit at `point`.

    With leverage h = zᵀH⁻¹z, the score moves by g·h / (1 - D·h), where g and D are the
    gradient and the curvature of one of the row's `observations`.
    """
    leverages = point.problem.matrix.squared_lengths(point.row_inverse.root)[:, None]
    share = 1 / observations[:, None]
    remaining = np.maximum(1 - share * point.curvature * leverages, 1e-9)
    if intercept:
        # Leaving a row out tilts the intercept against its class. Under a heavy penalty that
        # tilt is all there is, and it would make a weak model look worse than guessing.
        leverages = np.maximum(leverages - 1 / (point.curvature.sum(axis=0) + 1e-300), 0)
    return point.scores + share * point.loss.gradient * leverages / remaining


def fold_numbers(targets: Targets, n_folds: int) -> Integers:
    """Deal each class's rows out in turn."""
    # Classes take their turns in order of first appearance, so that their names do not matter.
    turns = np.unique(targets.labels, return_index=True)[1][targets.labels]
    folds = np.empty(len(turns), dtype=int)
    folds[np.argsort(turns, kind="stable")] = np.arange(len(folds)) % n_folds
    return folds


def staying_shares(targets: Targets, observations: Floats) -> Floats:
    """How much of a held-out row stays in training: all but one of its observations."""
    return np.where(_is_lone(targets, observations), 1, 1 - 1 / observations)


class LeaveOneOut:
    """Follows falling penalties on one problem."""

    def __init__(self, problem: LinearProblem, observations: Floats, *, intercept: bool) -> None:
        self._problem, self._observations, self._intercept = problem, observations, intercept
        self._is_lone = _is_lone(problem.objective.targets, observations)
        self._point: LinearPoint | None = None

    def advance(self, penalty: Floats) -> tuple[Floats, Floats]:
        """Rough parameters under the next penalty, and their held-out scores."""
        point = self._point = follow(replace(self._problem, penalty=penalty), self._point)
        scores = leave_one_out_scores(point, self._observations, intercept=self._intercept)
        return point.params, np.where(self._is_lone[:, None], point.scores, scores)


class Folds:
    """Follows falling penalties on each fold of one problem."""

    def __init__(self, problem: LinearProblem, observations: Floats) -> None:
        targets = problem.objective.targets
        folds = fold_numbers(targets, _FOLDS)
        staying = staying_shares(targets, observations)
        self._shape = (len(folds), targets.width)
        self._parts = []
        for fold in np.unique(folds):
            fractions = np.where(folds == fold, staying, 1)
            training, held = np.flatnonzero(fractions), np.flatnonzero(folds == fold)
            self._parts.append(
                (problem.take(training, fractions[training]), held, problem.matrix.take(held))
            )
        self._points: list[LinearPoint | None] = [None] * len(self._parts)

    def advance(self, penalty: Floats) -> tuple[Floats, Floats]:
        """The folds' mean parameters under the next penalty, and their held-out scores."""
        scores, params = np.empty(self._shape), []
        for fold, (training, held, matrix) in enumerate(self._parts):
            point = follow(replace(training, penalty=penalty), self._points[fold])
            self._points[fold], scores[held] = point, matrix.times(point.params)
            params.append(point.params)
        return np.mean(params, axis=0), scores


def _is_lone(targets: Targets, observations: Floats) -> np.ndarray:
    """Nothing could predict the only row of a class without it, so it is never held out."""
    return np.bincount(targets.labels, observations)[targets.labels] < 2
