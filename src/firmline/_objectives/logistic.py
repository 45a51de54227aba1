"""The plain logistic and softmax losses, and the step from scores to probabilities."""

import numpy as np
from scipy.special import expit, log_expit

from firmline._base.types import Floats
from firmline._objectives.base import Loss, Targets


def log_probabilities(scores: Floats) -> Floats:
    """One column per class. Finite wherever the scores and their differences are."""
    if scores.shape[1] == 1:
        return np.hstack([log_expit(-scores), log_expit(scores)])
    shifted: Floats = scores - scores.max(axis=1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return shifted


def softmax_curvature(variances: Floats) -> Floats:
    """A diagonal stand-in for diag(p) - ppᵀ, given that matrix's diagonal.

    The matrix is singular along a common shift of the scores. The factor makes up for that,
    so that the stand-in is exact on the other directions when the classes are equally likely.
    """
    n_classes = variances.shape[1]
    return np.maximum(variances, 0) * (n_classes / (n_classes - 1))


class Logistic:
    """The weighted mean of -log P(label | scores)."""

    def __init__(self, targets: Targets) -> None:
        self.targets = targets
        self._indicators = targets.indicators()

    def on(self, targets: Targets) -> "Logistic":
        return Logistic(targets)

    def evaluate(self, scores: Floats) -> Loss:
        weights = self.targets.weights[:, None]
        if self.targets.width == 1:
            # Working from the margin keeps tiny residuals accurate for both classes.
            signs = 2 * self._indicators - 1
            margins = signs * scores
            residuals = expit(-margins)
            return Loss(
                value=-float(np.vdot(weights, log_expit(margins))),
                gradient=-weights * signs * residuals,
                curvature=lambda: weights * residuals * expit(margins),
            )
        logs = log_probabilities(scores)
        probabilities = np.exp(logs)
        return Loss(
            value=-float(np.vdot(weights * self._indicators, logs)),
            gradient=weights * (probabilities - self._indicators),
            curvature=lambda: softmax_curvature(weights * probabilities * (1 - probabilities)),
        )
