"""A loss of scores, a matrix and a ridge penalty, put together as one problem.

    F(params) = loss(Z @ params) + ½ Σⱼ penaltyⱼ·‖paramsⱼ‖²

`params` has one row per column of Z, the intercept's last, and one column per score.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from firmline._matrices.base import Matrix
from firmline._objectives.base import Loss, Objective
from firmline._solvers.descent import Inverse, Line
from firmline._solvers.factorise import InverseRoot, invert
from firmline._threads import map_blocks
from firmline._types import Floats, Integers

_COUPLING_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class LinearPoint:
    problem: "LinearProblem"
    params: Floats
    scores: Floats
    loss: Loss

    @cached_property
    def value(self) -> float:
        return self.loss.value + float(np.vdot(self.params, self._penalty_gradient)) / 2

    @cached_property
    def gradient(self) -> Floats:
        return self.problem.matrix.transpose_times(self.loss.gradient) + self._penalty_gradient

    @cached_property
    def curvature(self) -> Floats:
        return self.loss.curvature()

    @cached_property
    def class_inverses(self) -> list[InverseRoot]:
        """For each score, the inverse Hessian without the terms between rows or classes."""
        matrix, penalty = self.problem.matrix, self.problem.penalty
        return [invert(matrix.gram(column), penalty) for column in self.curvature.T]

    def under(self, problem: "LinearProblem") -> "LinearPoint":
        """The same point in a problem that differs only in its penalty."""
        return LinearPoint(problem, self.params, self.scores, self.loss)

    @property
    def _penalty_gradient(self) -> Floats:
        return self.problem.penalty[:, None] * self.params


@dataclass(frozen=True)
class LinearProblem:
    matrix: Matrix
    objective: Objective
    penalty: Floats

    def at(self, params: Floats, scores: Floats | None = None) -> LinearPoint:
        scores = self.matrix.times(params) if scores is None else scores
        return LinearPoint(self, params, scores, self.objective.evaluate(scores))

    def origin(self) -> LinearPoint:
        n_rows, n_columns = self.matrix.shape
        width = self.objective.targets.width
        return self.at(np.zeros((n_columns, width)), np.zeros((n_rows, width)))

    def take(self, rows: Integers, fractions: Floats | float = 1.0) -> "LinearProblem":
        objective = self.objective.on(self.objective.targets.take(rows, fractions))
        return LinearProblem(self.matrix.take(rows), objective, self.penalty)

    def along(self, point: LinearPoint, step: Floats) -> Line[LinearPoint]:
        moves = self.matrix.times(step)
        # Huge trial scores would be rejected anyway, after building a huge pair table.
        allowed = 16 + 2 * _largest(point.scores)
        return Line(
            lambda fraction: self.at(
                point.params + fraction * step, point.scores + fraction * moves
            ),
            first_try=allowed / max(_largest(moves), allowed),
        )


def exact_inverse(point: LinearPoint) -> InverseRoot:
    """The inverse of the whole Hessian, for two classes."""
    if point.loss.coupling is None:
        return point.class_inverses[0]
    matrix, coupling = point.problem.matrix, point.loss.coupling()
    thin = np.add.reduce(
        map_blocks(
            lambda block: matrix.take(block).transpose_times(coupling.factor(block)),
            matrix.shape[0],
            _COUPLING_BLOCK_ROWS,
        )
    )
    hessian = matrix.gram(point.curvature[:, 0]) + thin @ coupling.core @ thin.T
    return invert(hessian, point.problem.penalty)


def blockwise_inverse(point: LinearPoint) -> Inverse:
    """A preconditioner that treats each class by itself."""
    inverses = point.class_inverses
    return lambda gradient: _without_common_shift(
        np.column_stack(
            [inverse(column) for inverse, column in zip(inverses, gradient.T, strict=True)]
        )
    )


def diagonal_inverse(point: LinearPoint) -> Inverse:
    """A preconditioner for too many columns to factorise. It relies on their unit variance."""
    diagonal = point.curvature.sum(axis=0) + point.problem.penalty[:, None] + 1e-12
    return lambda gradient: _without_common_shift(gradient / diagonal)


def _without_common_shift(step: Floats) -> Floats:
    """Adding the same to every class's score changes no probability, so steps leave it out."""
    return step if step.shape[1] == 1 else step - step.mean(axis=1, keepdims=True)


def _largest(values: Floats) -> float:
    return float(max(values.max(), -values.min()))
