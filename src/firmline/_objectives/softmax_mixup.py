"""The Mixup loss for more than two classes.

A pair's loss is log Σₖ exp(g·sᵢₖ + (1 - g)·sⱼₖ) less a term linear in the scores. The sum is
a product of exp(g·sᵢ) and exp((1 - g)·sⱼ), so one matrix product gives it for all pairs. The
logarithm does not factor, though, so the cost is quadratic in the rows. `BalancedPairs`
estimates the same loss in linear time.

Both orders of a pair occur, so only the input shares above ½ are evaluated, at twice their
probability. The row with the larger share is called the lead, and the other its partner.
"""

import math

import numpy as np

from firmline._objectives.base import Loss, Targets
from firmline._objectives.logistic import log_probabilities, softmax_curvature
from firmline._objectives.mixing import MixingLaw, Rule
from firmline._objectives.mixup import mixed_indicators
from firmline._threads import map_blocks
from firmline._types import Floats, Integers

_BALANCED_NODES = 8
_BLOCK_PAIRS = 2**15
# Balanced pairs are drawn in rounds until each quadrature node has about this many.
_PAIRS_PER_NODE = 2**13
# The square of a smaller sum of exponentials would leave the range of a float.
_SMALLEST_SUM = 1e-140


def _upper_half(mixing: MixingLaw, size: int) -> Rule:
    shares, probabilities = mixing.rule(size)
    middle = len(shares) // 2
    doubled = 2 * probabilities[middle:]
    if len(shares) % 2:
        doubled[0] /= 2
    return Rule(shares[middle:], doubled)


class AllPairs:
    """Every ordered pair of rows, with λ integrated by a Gauss rule."""

    def __init__(self, targets: Targets, mixing: MixingLaw, nodes: int = 16) -> None:
        self.targets = targets
        self._mixing, self._nodes = mixing, nodes
        self._rule = _upper_half(mixing, nodes)
        self._pull = mixed_indicators(targets, mixing)

    def on(self, targets: Targets) -> "AllPairs":
        return AllPairs(targets, self._mixing, self._nodes)

    def evaluate(self, scores: Floats) -> Loss:
        # The loss ignores a common shift of a row's scores, and this one prevents overflow.
        shifted = scores - scores.max(axis=1, keepdims=True)
        value, gradient = -float(np.vdot(self._pull, shifted)), -self._pull
        for share, probability in zip(*self._rule, strict=True):
            log_sum, as_lead, as_partner = self._sum_pairs(shifted, share, power=1)
            value += probability * log_sum
            gradient += probability * (share * as_lead + (1 - share) * as_partner)
        return Loss(value, gradient, lambda: self._curvature(shifted))

    def _curvature(self, shifted: Floats) -> Floats:
        variances = np.zeros_like(shifted)
        for share, probability in zip(*_upper_half(self._mixing, min(self._nodes, 4)), strict=True):
            for power, sign in ((1, 1), (2, -1)):
                _, as_lead, as_partner = self._sum_pairs(shifted, share, power)
                variances += (
                    sign * probability * (share**2 * as_lead + (1 - share) ** 2 * as_partner)
                )
        return softmax_curvature(variances)

    def _sum_pairs(self, shifted: Floats, share: float, power: int) -> tuple[float, Floats, Floats]:
        """The mean log partition, and each row's weighted sums of pᵖᵒʷᵉʳ as lead and as partner."""
        weights = self.targets.weights
        lead, partner = np.exp(share * shifted), np.exp((1 - share) * shifted)
        lead_terms, partner_terms = (weights[:, None] * part**power for part in (lead, partner))

        def of_block(block: slice) -> tuple[float, Floats, Floats]:
            sums = lead[block] @ partner.T
            if sums.min() < _SMALLEST_SUM:
                return self._sum_pairs_by_logs(shifted, share, power, block)
            log_sum = weights[block] @ np.log(sums) @ weights
            inverse = np.reciprocal(sums if power == 1 else sums * sums, out=sums)
            return (
                log_sum,
                lead_terms[block] * (inverse @ partner_terms),
                partner_terms * (inverse.T @ lead_terms[block]),
            )

        block_rows = max(32, _BLOCK_PAIRS // len(weights))
        log_sums, as_lead, as_partner = zip(
            *map_blocks(of_block, len(weights), block_rows), strict=True
        )
        return sum(log_sums), np.vstack(as_lead), np.add.reduce(as_partner)

    def _sum_pairs_by_logs(
        self, shifted: Floats, share: float, power: int, block: slice
    ) -> tuple[float, Floats, Floats]:
        weights = self.targets.weights
        log_sum, as_lead, as_partner = 0.0, [], np.zeros_like(shifted)
        for weight, row in zip(weights[block], shifted[block], strict=True):
            mixed = share * row + (1 - share) * shifted
            logs = log_probabilities(mixed)
            terms = weight * weights[:, None] * np.exp(power * logs)
            log_sum += weight * float(weights @ (mixed[:, 0] - logs[:, 0]))
            as_lead.append(terms.sum(axis=0))
            as_partner += terms
        return log_sum, np.array(as_lead), as_partner


class BalancedPairs:
    """A fixed sample of pairs, in rounds. Each row leads once and partners once in a round.

    The pairing goes by position, so the rows must come in an order set by their contents.
    """

    def __init__(self, targets: Targets, mixing: MixingLaw) -> None:
        self.targets = targets
        self._mixing = mixing
        shares, probabilities = _upper_half(mixing, _BALANCED_NODES)
        # The label share that is linear in the input share and reproduces c₂; λ itself when
        # g is the identity.
        offsets = shares - 0.5
        gain = (0.5 - mixing.crossover) / (2 * probabilities @ offsets**2)
        label_shares = np.clip(0.5 + gain * offsets, 0, 1)

        n_rows = len(targets.labels)
        repeats = max(2, math.ceil(_PAIRS_PER_NODE / n_rows))
        generator = np.random.RandomState(0)  # The one generator whose stream NumPy has frozen.
        indicators = targets.indicators().T
        self._rounds: list[tuple[float, Integers, Integers, Floats]] = []
        self._pull = np.zeros(indicators.shape)
        for share, label_share, probability in zip(
            shares, label_shares, probabilities, strict=True
        ):
            for _ in range(repeats):
                partners = generator.permutation(n_rows)
                leads = np.argsort(partners)
                weights = targets.weights * targets.weights[partners]
                weights *= probability / (repeats * weights.sum())
                mixed = label_share * indicators + (1 - label_share) * indicators[:, partners]
                self._pull += _to_both_rows(weights * mixed, share, 1 - share, leads)
                self._rounds.append((share, partners, leads, weights))

    def on(self, targets: Targets) -> "BalancedPairs":
        return BalancedPairs(targets, self._mixing)

    def evaluate(self, scores: Floats) -> Loss:
        # With one row per class, the sums over classes run along contiguous memory.
        by_class = np.ascontiguousarray(scores.T)
        log_sum, pushes = self._sum_rounds(by_class, second_order=False)
        return Loss(
            value=log_sum - float(np.vdot(self._pull, by_class)),
            gradient=(pushes - self._pull).T,
            curvature=lambda: softmax_curvature(self._sum_rounds(by_class, second_order=True)[1].T),
        )

    def _sum_rounds(self, by_class: Floats, second_order: bool) -> tuple[float, Floats]:
        """The mean log partition, and its first or second derivatives in each score."""

        def of_rounds(rounds: slice) -> tuple[float, Floats]:
            log_sum, derivatives = 0.0, np.zeros_like(by_class)
            for share, partners, leads, weights in self._rounds[rounds]:
                mixed = by_class.take(partners, axis=1)
                mixed *= 1 - share
                mixed += share * by_class
                largest = mixed.max(axis=0)
                mixed -= largest
                terms = np.exp(mixed, out=mixed)
                sums = terms.sum(axis=0)
                log_sum += float(weights @ (largest + np.log(sums)))
                if second_order:
                    terms *= 1 - terms / sums
                terms *= weights / sums
                power = 2 if second_order else 1
                derivatives += _to_both_rows(terms, share**power, (1 - share) ** power, leads)
            return log_sum, derivatives

        n_rounds = len(self._rounds)
        log_sums, derivatives = zip(
            *map_blocks(of_rounds, n_rounds, -(-n_rounds // 4)), strict=True
        )
        return sum(log_sums), np.add.reduce(derivatives)


def _to_both_rows(terms: Floats, to_lead: float, to_partner: float, leads: Integers) -> Floats:
    """Hand each pair's terms to its two rows. `leads[j]` is the row that j partners."""
    return to_lead * terms + to_partner * terms.take(leads, axis=1)
