"""Everything that is said about a model and its training table, as one record."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from firmline._assessment.copies import copy_groups
from firmline._assessment.performance import Answers, Performance, measure
from firmline._assessment.resampling import Progress, deal_folds, fold_count, held_out_answers
from firmline._estimators.firm import FirmClassifier
from firmline._features.source import as_source

# The folds' models share most of their rows, so their errors vary more than independent ones.
_VARIANCE_INFLATION = 1.5


@dataclass(frozen=True)
class Assessment:
    n_folds: int
    answers: Answers
    performance: Performance


def assess(
    model: FirmClassifier, X: Any, y: Any, progress: Progress = lambda done, total: None
) -> Assessment:
    source = as_source(X)
    truth = np.searchsorted(model.classes_, np.asarray(y))
    encoded = model._schema.encode(source, model._schema.decimal, model.day_first)
    groups = copy_groups(encoded.comparable(), truth)
    folds = deal_folds(truth, groups, fold_count(len(truth)))
    # A fold must not take up a row counter that is plainer in the whole table.
    unused = dict.fromkeys(model._schema.of("identifier"), "ignored")
    template = clone(model).set_params(column_types={**(model.column_types or {}), **unused})
    answers = held_out_answers(template, model.classes_, source, truth, folds, progress)
    sizes = np.bincount(groups)
    effective_rows = sizes.sum() ** 2 / (sizes**2).sum() / _VARIANCE_INFLATION
    return Assessment(len(np.unique(folds)), answers, measure(answers, effective_rows))
