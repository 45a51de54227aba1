"""Answers for every row from a model that has not seen it, with the whole fit repeated."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from firmline._assessment.copies import copy_groups
from firmline._assessment.performance import Answers, Performance, measure, row_worth
from firmline._estimators.firm import FirmClassifier
from firmline._estimators.validation import check_labels
from firmline._features.encoding import encode
from firmline._features.source import Source, as_source
from firmline._types import Integers

# Called with the number of steps done and the number in all.
Progress = Callable[[int, int], None]


# The folds' models share most of their rows, so their errors vary more than independent ones.
_VARIANCE_INFLATION = 1.5


@dataclass(frozen=True)
class CrossValidation:
    answers: Answers
    performance: Performance
    n_folds: int


def cross_validate(
    model: FirmClassifier,
    X: Any,
    y: Any,
    groups: Integers | None = None,
    progress: Progress = lambda done, total: None,
) -> CrossValidation:
    """`model` is already fitted to X and y. Without `groups`, copies are kept together."""
    source, schema = as_source(X), model._schema
    truth = check_labels(y, source.n_rows, None, None).codes
    if groups is None:
        groups = copy_groups(
            encode(schema, source, model.decimal, model.day_first).comparable(), truth
        )
    # Types owe nothing to the labels, and a fold has less to tell them by than the whole table.
    types = {name: kind for name, kind in model.column_types_.items() if name in source.texts}
    settled = types | dict.fromkeys(schema.of("identifier"), "ignored")
    template = clone(model).set_params(column_types={**(model.column_types or {}), **settled})
    folds = _deal_folds(truth, groups, fold_count(len(truth)))
    answers = _held_out_answers(template, model.classes_, source, truth, folds, progress)
    worth = row_worth(answers.predicted != truth, groups) / _VARIANCE_INFLATION
    return CrossValidation(answers, measure(answers, model, worth), len(np.unique(folds)))


def fold_count(n_rows: int) -> int:
    """Few rows need nearly all of them in each fit; with many, a third makes no difference."""
    return 10 if n_rows <= 300 else 5 if n_rows <= 20_000 else 3


def _deal_folds(truth: Integers, groups: Integers, n_folds: int) -> Integers:
    """Deal whole groups into folds, largest first.

    Groups are numbered from 0. Their numbers decide the deal, not the order of the rows.
    """
    # Folds with the table's own class shares would reward a model for learning a chance
    # imbalance, by five points at 40 rows. So only rare classes are spread out on purpose,
    # unless the classes are equal in size and so evidently by design.
    counts, sizes = np.bincount(truth), np.bincount(groups)
    is_spread = (counts < n_folds) | (np.ptp(counts) <= 1)
    classes = np.zeros(len(sizes), dtype=int)
    np.maximum.at(classes, groups, np.where(is_spread[truth], truth, -1) + 1)
    shuffled = np.random.RandomState(0).permutation(len(sizes))
    folds = np.empty(len(sizes), dtype=int)
    folds[np.lexsort((shuffled, -sizes, classes))] = np.arange(len(sizes)) % n_folds
    return folds[groups]


def _held_out_answers(
    template: Any,
    classes: np.ndarray,
    source: Source,
    truth: Integers,
    folds: Integers,
    progress: Progress,
) -> Answers:
    # A class absent from a fold's training rows gets the chance of half a row.
    logs = np.full((len(truth), len(classes)), np.log(0.5 / len(truth)))
    predicted = np.empty_like(truth)
    numbers = np.unique(folds)
    for done, fold in enumerate(numbers):
        progress(done, len(numbers))
        training, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        seen = np.unique(truth[training] if len(training) else truth[:1])
        if len(seen) == 1:
            logs[held, seen[0]], predicted[held] = 0, seen[0]
            continue
        # Whatever is odd about the table was said when the model saw all of it.
        with warnings.catch_warnings(action="ignore"):
            refit = clone(template).fit(source.take(training), classes[truth[training]])
            decided, part = refit._answers(source.take(held))
        logs[np.ix_(held, seen)], predicted[held] = part, seen[decided]
    progress(len(numbers), len(numbers))
    logs -= np.log(np.exp(logs).sum(axis=1, keepdims=True))
    return Answers(truth, predicted, logs)
