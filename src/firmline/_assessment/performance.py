"""Measures of a classifier, from its answers on rows it has not seen."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from sklearn.metrics import roc_auc_score

from firmline._base.display import notebook_html
from firmline._base.types import Flags, Floats, Integers
from firmline._base.wording import percent, percent_span
from firmline._terms.decision import Decision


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
class Detection:
    """How well the `positive` class is found. A share with no rows to rest on is None."""

    positive: Any
    threshold: float
    sensitivity: Interval | None
    specificity: Interval | None
    positive_predictive_value: Interval | None
    negative_predictive_value: Interval | None


@dataclass(frozen=True)
class Performance:
    """`confusion` has a row per true class. `auc` averages each class against the rest.

    `guessing_error` is the error of always naming the commonest class. `detection` is None
    for more than two classes.
    """

    error: Interval
    guessing_error: float
    balanced_accuracy: float
    auc: float | None
    log_loss: float
    confusion: list[list[int]]
    detection: Detection | None

    def _repr_html_(self) -> str:
        def shown(share: Interval) -> str:
            return f"{percent(share.estimate)} ({percent_span(share.low, share.high)})"

        rows = [
            ("Error", shown(self.error)),
            ("Error of guessing", percent(self.guessing_error)),
            ("Balanced accuracy", percent(self.balanced_accuracy)),
            ("AUC", self.auc),
            ("Log loss", self.log_loss),
        ]
        if detection := self.detection:
            rows += [
                (f"{name.replace('_', ' ').capitalize()} for {detection.positive}", shown(share))
                for name, share in vars(detection).items()
                if isinstance(share, Interval)
            ]
        return notebook_html("", ("Measure", "Value (95% interval)"), rows)


def measure(
    answers: Answers, classes: np.ndarray, decision: Decision, worth: float = 1
) -> Performance:
    """`worth` is the share of an independent row that each answer counts for."""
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
        error=wilson_interval(1 - confusion.trace() / n_rows, worth * n_rows),
        guessing_error=float(1 - counts.max() / n_rows),
        balanced_accuracy=float(np.mean(confusion.diagonal()[present] / counts[present])),
        auc=float(np.mean(areas)) if areas else None,
        log_loss=float(-answers.log_probabilities[np.arange(n_rows), answers.truth].mean()),
        confusion=confusion.tolist(),
        detection=_detection(confusion, classes.tolist(), decision, worth)
        if n_classes == 2
        else None,
    )


def _detection(
    confusion: Integers, classes: list[Any], decision: Decision, worth: float
) -> Detection:
    positive, threshold = decision.positive, decision.threshold

    def share(label: int, counts: Integers) -> Interval | None:
        total = int(counts.sum())
        return wilson_interval(counts[label] / total, worth * total) if total else None

    order = (positive, 1 - positive)
    return Detection(
        classes[positive],
        0.5 if threshold is None else threshold,
        *(share(label, confusion[label]) for label in order),
        *(share(label, confusion[:, label]) for label in order),
    )


def row_worth(mistakes: Flags, groups: Integers) -> float:
    """The share of an independent row that each counts for, if a group's rows err together."""
    sizes, n_rows = np.bincount(groups), len(groups)
    # A whole group as one row is the most that dependence can cost.
    least = n_rows / float(sizes @ sizes)
    residuals = np.bincount(groups, mistakes - mistakes.mean())
    if len(sizes) < 2 or not residuals.any():
        return least
    design_effect = (
        len(sizes) / (len(sizes) - 1) * (residuals @ residuals) / (n_rows * mistakes.var())
    )
    few_groups = (stats.t.ppf(0.975, len(sizes) - 1) / stats.norm.ppf(0.975)) ** 2
    return float(np.clip(1 / (design_effect * few_groups), least, 1))


def wilson_interval(share: float, n_rows: float) -> Interval:
    pull = stats.norm.ppf(0.975) ** 2 / n_rows
    middle = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    low, high = np.clip([min(middle - half, share), max(middle + half, share)], 0, 1).tolist()
    return Interval(float(share), low, high)
