"""RobuCoP: the Laplace posterior that minimises KL plus a convex bound on the Gibbs error.

The weights have mean σμ and scale σ. With S = Σ(|μₖ| + exp(-|μₖ|)) over the d features, the
best σ is d/S, which leaves

    F(μ) = d·log(S/d) + Σᵢ cᵢ·ℓ(yᵢ μ·xᵢ)

The first term is the KL divergence from the Laplace(0, 1) prior. ℓ is the row's Gibbs error
T for a margin above 0, and T's tangent below. The paper alternates between σ and μ; Newton's
method on F reaches the same point sooner. A row's length cancels out of ℓ, which is why
outliers do little harm.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from firmline._laplace.learner import MOST_NEWTON_FEATURES, Posterior, scaled_rows, weighted_gram
from firmline._laplace.row_tails import RowTails, row_lengths
from firmline._solvers.descent import Inverse, Line, Solution, Stopping, newton, quasi_newton
from firmline._solvers.factorise import invert, invert_if_definite
from firmline._types import Floats, Numbers


@dataclass(frozen=True)
class RobuCoPPoint:
    """F and its derivatives, divided by the total cost so that tolerances mean the same."""

    problem: "RobuCoPProblem"
    params: Floats
    value: float
    scale: float
    pushes: Floats
    curvature: Floats

    @property
    def shrinkage(self) -> Floats:
        """The gradient of S."""
        return -np.sign(self.params) * np.expm1(-np.abs(self.params))

    @cached_property
    def gradient(self) -> Floats:
        problem = self.problem
        return problem.kl_weight * self.scale * self.shrinkage - problem.features.T @ self.pushes


class RobuCoPProblem:
    """With `gibbs`, the loss is T itself, which is bounded but not convex."""

    def __init__(self, learner: "RobuCoP", signs: Floats, costs: Floats, *, gibbs: bool) -> None:
        self.features, self._learner = learner.features, learner
        self.kl_weight = 1 / costs.sum()
        self._signs, self._weights, self._gibbs = signs, costs / costs.sum(), gibbs

    def at(self, mean: Floats) -> RobuCoPPoint:
        margins = self._signs * (self.features @ mean)
        is_wrong = margins < 0
        if self._gibbs:
            tail, density, bend = self._learner.tails.at(margins)
            losses, bend = np.where(is_wrong, 1 - tail, tail), np.where(is_wrong, -bend, bend)
        else:
            tail, density, bend = self._learner.tails.at(np.maximum(margins, 0))
            losses, bend = tail - density * np.minimum(margins, 0), bend * (margins > 0)
        scale = 1 / float(np.mean(np.abs(mean) + np.exp(-np.abs(mean))))
        value = float(self._weights @ losses - self.kl_weight * len(mean) * np.log(scale))
        pushes = self._weights * self._signs * density
        return RobuCoPPoint(self, mean, value, scale, pushes, self._weights * bend)

    def along(self, point: RobuCoPPoint, step: Floats) -> Line[RobuCoPPoint]:
        # At the origin the loss has no curvature, so an uncapped step would fly off.
        allowed = max(2.0, float(np.linalg.norm(point.params)))
        return Line(
            lambda fraction: self.at(point.params + fraction * step),
            first_try=allowed / max(float(np.linalg.norm(step)), allowed),
        )

    def solve(self, start: Floats, stopping: Stopping) -> Solution[RobuCoPPoint]:
        if len(start) <= MOST_NEWTON_FEATURES:
            return newton(self, self.at(start), self._hessian_inverse, stopping)
        return quasi_newton(self, self.at(start), self._diagonal_inverse, stopping, patience=10)

    def _prior_curvature(self, point: RobuCoPPoint) -> Floats:
        return self.kl_weight * point.scale * (np.exp(-np.abs(point.params)) + 1e-12)

    def _hessian_inverse(self, point: RobuCoPPoint) -> Inverse:
        """The Hessian where it is positive definite, and otherwise its convex part."""
        convex = weighted_gram(self.features, np.maximum(point.curvature, 0))
        pull = point.scale * point.shrinkage
        concave = self.kl_weight / len(pull) * np.outer(pull, pull)
        if self._gibbs:
            concave += weighted_gram(self.features, np.maximum(-point.curvature, 0))
        prior = self._prior_curvature(point)
        return invert_if_definite(convex - concave + np.diag(prior)) or invert(convex, prior)

    def _diagonal_inverse(self, point: RobuCoPPoint) -> Inverse:
        data = (self.features * self.features).T @ np.abs(point.curvature)
        # A weight far from 0 has almost no curvature, until a step takes it back.
        prior = self.kl_weight * point.scale / (1 + np.abs(point.params))
        return lambda gradient: gradient / (prior + 0.1 * data)


class RobuCoP:
    def __init__(self, features: Numbers, stopping: Stopping, *, gibbs: bool = False) -> None:
        lengths = row_lengths(features)
        self._typical_length = float(np.median(lengths))
        self.features = scaled_rows(features, 1 / lengths)
        self.tails = RowTails(self.features)
        self._stopping, self._gibbs = stopping, gibbs

    def fit(self, signs: Floats, costs: Floats) -> Posterior:
        mean, n_iter = np.zeros(self.features.shape[1]), 0
        for gibbs in (False, True) if self._gibbs else (False,):
            solution = RobuCoPProblem(self, signs, costs, gibbs=gibbs).solve(mean, self._stopping)
            mean, n_iter = solution.point.params, n_iter + solution.n_iter
        scale = solution.point.scale
        return Posterior(scale * mean, np.full(len(mean), scale), n_iter, solution.converged)

    def to_log_odds(self, posterior: Posterior) -> float:
        # Z is close to a normal variable of variance 2, and that to a logistic one.
        return 1.2 / (float(posterior.scale[0]) * self._typical_length)
