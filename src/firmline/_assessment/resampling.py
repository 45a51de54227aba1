"""Answers for every row from a model that has not seen it, with the whole fit repeated."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone

from firmline._assessment.performance import Answers
from firmline._features.source import Source
from firmline._types import Integers

# Called with the number of steps done and the number in all.
Progress = Callable[[int, int], None]


def fold_count(n_rows: int) -> int:
    """Few rows need nearly all of them in each fit; with many, a third makes no difference."""
    return 10 if n_rows <= 300 else 5 if n_rows <= 20_000 else 3


def deal_folds(truth: Integers, groups: Integers, n_folds: int) -> Integers:
    """Deal whole groups into folds, largest first and class by class.

    Groups are numbered from 0. Their numbers decide the deal, not the order of the rows.
    """
    sizes = np.bincount(groups)
    classes = np.round(np.bincount(groups, truth) / sizes)
    shuffled = np.random.RandomState(0).permutation(len(sizes))
    folds = np.empty(len(sizes), dtype=int)
    folds[np.lexsort((shuffled, -sizes, classes))] = np.arange(len(sizes)) % n_folds
    return folds[groups]


def held_out_answers(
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
