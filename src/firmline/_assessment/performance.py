"""Measures of a classifier, from its answers on rows it has not seen."""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from sklearn.metrics import roc_auc_score

from firmline._types import Floats, Integers


@dataclass(frozen=True)
class Interval:
    """An estimate of a share, with its 95% interval."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Answers:
    """True and predicted classes, as positions among the model's, and log probabilities."""

    truth: Integers
    predicted: Integers
    log_probabilities: Floats


@dataclass(frozen=True)
class Performance:
    """`confusion` has a row per true class. `auc` averages each class against the rest.

    `guessing_error` is the error of always naming the commonest class.
    """

    error: Interval
    guessing_error: float
    balanced_accuracy: float
    auc: float | None
    log_loss: float
    confusion: list[list[int]]


def measure(answers: Answers, effective_rows: float | None = None) -> Performance:
    """`effective_rows` is how many independent rows the answers are worth; by default, all."""
    n_rows, n_classes = answers.log_probabilities.shape
    cells = answers.truth * n_classes + answers.predicted
    confusion = np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)
    counts = confusion.sum(axis=1)
    present = np.flatnonzero(counts)
    areas = [
        roc_auc_score(answers.truth == label, answers.log_probabilities[:, label])
        for label in (present if len(present) > 1 else [])
    ]
    return Performance(
        error=wilson_interval(1 - confusion.trace() / n_rows, effective_rows or n_rows),
        guessing_error=float(1 - counts.max() / n_rows),
        balanced_accuracy=float(np.mean(confusion.diagonal()[present] / counts[present])),
        auc=float(np.mean(areas)) if areas else None,
        log_loss=float(-answers.log_probabilities[np.arange(n_rows), answers.truth].mean()),
        confusion=confusion.tolist(),
    )


def wilson_interval(share: float, n_rows: float) -> Interval:
    spread = stats.norm.ppf(0.975) ** 2 / n_rows
    middle = (share + spread / 2) / (1 + spread)
    half = np.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    low, high = np.clip([min(middle - half, share), max(middle + half, share)], 0, 1).tolist()
    return Interval(float(share), low, high)
