"""Answers for every row from a model that has not seen it, with the whole fit repeated."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from firmline._assessment.performance import Answers, Performance, measure, row_worth
from firmline._base.threads import row_threads
from firmline._base.types import Floats, Integers
from firmline._learners.table_fit import TableSettings, blend_for
from firmline._objectives.logistic import log_probabilities
from firmline._solvers.folds import Fold, Folds, held_out_scores
from firmline._tables.prepared import PreparedTable
from firmline._terms.decision import Decision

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
    table: PreparedTable,
    settings: TableSettings,
    decision: Decision,
    groups: Integers,
    progress: Progress = lambda done, total: None,
) -> CrossValidation:
    """Rows of one group stay in one fold."""
    truth, n_folds = table.rows.labels, fold_count(len(table.rows))
    folds = Folds(_deal_folds(truth, groups, n_folds), np.zeros(len(truth))).split(n_folds)

    def answer(fold: Fold) -> Floats:
        progress(fold.number, len(folds))
        return _log_probabilities(table, settings, fold)

    logs = held_out_scores(folds, answer)
    progress(len(folds), len(folds))
    answers = Answers(truth, decision.decide(np.diff(logs) if logs.shape[1] == 2 else logs), logs)
    worth = row_worth(answers.predicted != truth, groups) / _VARIANCE_INFLATION
    return CrossValidation(
        answers, measure(answers, table.rows.classes, decision, worth), len(folds)
    )


def fold_count(n_rows: int) -> int:
    """Few rows need nearly all of them in each fit; with many, a third makes no difference."""
    return 10 if n_rows <= 300 else 5 if n_rows <= 20_000 else 3


def _deal_folds(truth: Integers, groups: Integers, n_folds: int) -> Integers:
    """Deal whole groups into folds, largest first.

    Groups are numbered from 0. Their numbers decide the deal, not the order of the rows.
    """
    # Folds with the table's own class shares would reward a model for learning a chance
    # imbalance, by five points at 40 rows. So only rare classes are dealt out evenly,
    # unless the classes are equal in size and so evidently by design.
    counts, sizes = np.bincount(truth), np.bincount(groups)
    is_dealt_evenly = (counts < n_folds) | (np.ptp(counts) <= 1)
    classes = np.zeros(len(sizes), dtype=int)
    np.maximum.at(classes, groups, np.where(is_dealt_evenly[truth], truth, -1) + 1)
    shuffled = np.random.RandomState(0).permutation(len(sizes))
    folds = np.empty(len(sizes), dtype=int)
    folds[np.lexsort((shuffled, -sizes, classes))] = np.arange(len(sizes)) % n_folds
    return folds[groups]


def _log_probabilities(table: PreparedTable, settings: TableSettings, fold: Fold) -> Floats:
    truth = table.rows.labels
    # A class absent from a fold's training rows gets the chance of half a row.
    logs = np.full((len(fold.held), len(table.rows.classes)), np.log(0.5 / len(truth)))
    seen = np.unique(truth[fold.training] if len(fold.training) else truth[:1])
    if len(seen) == 1:
        logs[:, seen] = 0
    else:
        # Whatever is odd about the table was noted when the model saw all of it.
        training = table.take(fold.training, settings.class_weight)
        with row_threads():
            formula = blend_for(training, settings).formula
        scores = formula.scores(training.schema.encode(table.rows.X[fold.held]))
        logs[:, seen] = log_probabilities(scores)
    return logs - np.log(np.exp(logs).sum(axis=1, keepdims=True))
