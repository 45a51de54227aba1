"""Weigh the curves and the joint members by their held-out scores.

Unlike members make up for each other's mistakes, so the weights are fitted together.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import optimize

from firmline._base.types import Floats
from firmline._learners.learner import Member
from firmline._objectives.logistic import Logistic
from firmline._solvers.rows import Rows
from firmline._terms.decision import Decision
from firmline._terms.formula import Formula, weighted_sum
from firmline._terms.model import Gain

# Of the squared distance from equal weights, against the summed log loss.
_PULL = 4.0
_LEAST_WEIGHT = 0.03


@dataclass(frozen=True)
class Stack:
    """`shares` sum to 1, and the curves' comes first."""

    formula: Formula
    shares: list[float]
    gain: Gain | None
    held_out: Floats


def stack(rows: Rows[Any], curves: Member, joint: list[Member], least_nats: float) -> Stack:
    """Joint members are left out unless they save `least_nats` of summed log loss."""
    members, pivot = [curves, *joint], rows.targets.prior_scores()
    alone = Stack(curves.formula, [1.0, *[0.0] * len(joint)], None, curves.held_out)
    if not joint:
        return alone
    scores = np.array([member.held_out - pivot for member in members])

    def fitted(is_in: list[bool]) -> tuple[Floats, Floats, float, float]:
        weights, offsets = _weights(rows, scores, np.array(is_in))
        blended = np.tensordot(weights, scores, 1) + pivot + offsets
        error = rows.targets.weights @ (Decision().decide(blended) != rows.labels)
        return weights, offsets, Logistic(rows.targets).evaluate(blended).value, float(error)

    *_, curves_loss, curves_error = fitted([True] + [False] * len(joint))
    weights, offsets, loss, error = fitted([True] * len(members))
    if ((weights > 0) & (weights < _LEAST_WEIGHT)).any() and weights.max() >= _LEAST_WEIGHT:
        weights, offsets, loss, error = fitted((weights >= _LEAST_WEIGHT).tolist())
    gain = Gain(curves_loss, loss, curves_error, error)
    if rows.n_observations * (curves_loss - loss) < least_nats or not weights[1:].any():
        return replace(alone, gain=gain)
    parts = [(w, member.formula) for w, member in zip(weights.tolist(), members, strict=True) if w]
    constant = Formula([], (1 - weights.sum()) * pivot + offsets)
    formula, shares = weighted_sum([*parts, (1.0, constant)]), (weights / weights.sum()).tolist()
    return Stack(formula, shares, gain, np.tensordot(weights, scores, 1) + pivot + offsets)


def _weights(rows: Rows[Any], scores: Floats, is_in: np.ndarray) -> tuple[Floats, Floats]:
    """None below 0, and then an offset for each score."""
    objective, pivot, n = Logistic(rows.targets), rows.targets.prior_scores(), rows.n_observations
    centre = np.r_[is_in / is_in.sum(), np.zeros(len(pivot))]
    pulls = np.r_[np.full(len(scores), _PULL), np.ones(len(pivot))] / n

    def loss_and_slope(params: Floats) -> tuple[float, Floats]:
        weights, offsets = np.split(params, [len(scores)])
        loss = objective.evaluate(np.tensordot(weights, scores, 1) + pivot + offsets)
        slope = np.r_[np.tensordot(scores, loss.gradient, 2), loss.gradient.sum(axis=0)]
        gap = params - centre
        return loss.value + float(pulls @ gap**2), slope + 2 * pulls * gap

    bounds = [(0, None if each else 0) for each in is_in] + [(None, None)] * len(pivot)
    found = optimize.minimize(
        loss_and_slope, centre, jac=True, bounds=bounds, options={"ftol": 1e-15, "gtol": 1e-9}
    )
    return found.x[: len(scores)], found.x[len(scores) :]
