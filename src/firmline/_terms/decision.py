"""From scores to predicted classes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from firmline._base import arguments
from firmline._base.errors import InputError
from firmline._base.types import Floats, Integers
from firmline._base.wording import listed, quoted
from firmline._terms.held_out import HeldOut

# Beyond these log odds, a threshold would round to 0 or 1.
_MOST_LOG_ODDS = 30.0


@dataclass(frozen=True)
class Decision:
    """Of two classes, the one at position `positive` is predicted from `threshold` up.

    With no threshold, the most probable class is.
    """

    positive: int = 1
    threshold: float | None = None

    @property
    def sign(self) -> float:
        """Turns a score into the log odds of the positive class."""
        return 2.0 * self.positive - 1

    @property
    def least_log_odds(self) -> float | None:
        return None if self.threshold is None else math.log(self.threshold / (1 - self.threshold))

    def decide(self, scores: Floats) -> Integers:
        """Positions among the classes, for scores of shape (rows, width)."""
        if scores.shape[1] > 1:
            return scores.argmax(axis=1)
        if (least := self.least_log_odds) is None:
            return (scores[:, 0] > 0).astype(int)
        return np.where(self.sign * scores[:, 0] >= least, self.positive, 1 - self.positive)


@dataclass(frozen=True)
class Aim:
    """What a user asks of the decision: at most one of the last three."""

    positive: Any = None
    threshold: Any = None
    miss_cost: Any = None
    sensitivity: Any = None

    def check(self, classes: np.ndarray) -> None:
        given = [name for name, value in vars(self).items() if value is not None]
        if len(classes) > 2 and given:
            raise InputError(
                f"A positive class and a threshold need two classes, and there are {len(classes)}."
            )
        if len(rules := [name for name in given if name != "positive"]) > 1:
            raise InputError(f"{listed(rules, quote=False)} each set the threshold. Give only one.")
        if self.positive is not None and self.positive not in classes.tolist():
            raise InputError(
                f"positive must be one of {listed(classes.tolist())}; got {quoted(self.positive)}."
            )
        for name in rules:
            if name == "miss_cost":
                arguments.number(name, self.miss_cost, positive=True)
            else:
                arguments.share(name, getattr(self, name))

    def position(self, classes: np.ndarray) -> int:
        return 1 if self.positive is None else int(classes.tolist().index(self.positive))

    def decision(self, classes: np.ndarray, held_out: HeldOut | None = None) -> Decision:
        self.check(classes)
        position = self.position(classes)
        if self.miss_cost is not None:
            # Here a miss and a false alarm have the same expected cost.
            return Decision(position, float(np.clip(1 / (1 + self.miss_cost), 1e-13, 1 - 1e-13)))
        if self.sensitivity is None:
            return Decision(position, None if self.threshold is None else float(self.threshold))
        held_out = required(held_out, "sensitivity")
        least = max(held_out.cutoff(position, self.sensitivity), held_out.quantiles[position, 0])
        least = float(np.clip(least, -_MOST_LOG_ODDS, _MOST_LOG_ODDS))
        return Decision(position, 1 / (1 + math.exp(-least)))


def required(held_out: HeldOut | None, setting: str) -> HeldOut:
    if held_out is None:
        raise InputError(
            f"A {setting} rests on held-out scores, and this model has none. Fit it again, with "
            "FirmClassifier or firmline fit."
        )
    return held_out
