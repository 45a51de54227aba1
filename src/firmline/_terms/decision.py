"""From scores to predicted classes."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import logit

from firmline._base.errors import InputError
from firmline._base.types import Floats, Integers
from firmline._base.wording import listed, quoted


@dataclass(frozen=True)
class Decision:
    """Of two classes, the one at position `positive` is predicted from `threshold` up.

    With no threshold, the most probable class is.
    """

    positive: int = 1
    threshold: float | None = None

    @classmethod
    def as_asked(cls, classes: np.ndarray, positive: Any, threshold: Any) -> "Decision":
        if len(classes) > 2 and (positive is not None or threshold is not None):
            raise InputError(
                f"A positive class and a threshold need two classes, and there are {len(classes)}."
            )
        names = classes.tolist()
        if positive is not None and positive not in names:
            raise InputError(f"positive must be one of {listed(names)}; got {quoted(positive)}.")
        if threshold is not None and not (isinstance(threshold, Real) and 0 < float(threshold) < 1):
            raise InputError(f"threshold must be between 0 and 1; got {threshold!r}.")
        position = 1 if positive is None else names.index(positive)
        return cls(position, None if threshold is None else float(threshold))

    @property
    def sign(self) -> float:
        """Turns a score into the log odds of the positive class."""
        return 2.0 * self.positive - 1

    @property
    def least_log_odds(self) -> float | None:
        return None if self.threshold is None else float(logit(self.threshold))

    def decide(self, scores: Floats) -> Integers:
        """Positions among the classes, for scores of shape (rows, width)."""
        if scores.shape[1] > 1:
            return scores.argmax(axis=1)
        if (least := self.least_log_odds) is None:
            return (scores[:, 0] > 0).astype(int)
        return np.where(self.sign * scores[:, 0] >= least, self.positive, 1 - self.positive)
