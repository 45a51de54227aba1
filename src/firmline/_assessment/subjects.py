"""An estimator with its table, ready to be fitted on some rows and tested on others."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from firmline._assessment.copies import copy_groups
from firmline._base.errors import InputError, refusals_as_input_errors
from firmline._base.notes import Note, Topic, without
from firmline._base.types import Integers
from firmline._estimators.base import LinearClassifier, ScoreClassifier, decision_of, fit_quietly
from firmline._estimators.firm import FirmClassifier, holding, settings_of, table_model_of
from firmline._learners.table_fit import fit_table
from firmline._solvers.rows import Rows
from firmline._tables.cells import USED, Reading
from firmline._tables.labels import check_labels, target_name
from firmline._tables.prepared import PreparedTable, prepare
from firmline._tables.source import as_source


class Subject(ABC):
    """`notes` grows with what the fits have to tell."""

    def __init__(self, rows: Rows[Any]) -> None:
        self.classes, self.truth = rows.classes, rows.labels
        self.notes: list[Note] = []

    @abstractmethod
    def copies(self) -> Integers:
        """A number for each row, which it shares with its copies."""

    @abstractmethod
    def fit(self, rows: Integers) -> Any: ...

    @abstractmethod
    def predict(self, fitted: Any, rows: Integers) -> np.ndarray: ...

    @abstractmethod
    def predict_new(self, fitted: Any, X: Any) -> np.ndarray: ...

    def _note(self, notes: list[Note]) -> None:
        # The split is ours, so what it does to a small class is not the caller's to fix.
        self.notes += without(Topic.LONE_CLASS, notes)


class TableSubject(Subject):
    """Copies are judged on the columns that the model sees."""

    def __init__(self, estimator: FirmClassifier, table: PreparedTable) -> None:
        super().__init__(table.rows)
        self._estimator, self._settings, self._table = estimator, settings_of(estimator), table
        self._copies: Integers | None = None

    def copies(self) -> Integers:
        if self._copies is None:
            self._copies = _copies_in(self._table)
        return self._copies

    def fit(self, rows: Integers) -> FirmClassifier:
        fit = fit_table(self._table.take(rows, self._settings.class_weight), self._settings)
        self._note(fit.notes)
        return holding(self._estimator, fit.model)

    def predict(self, fitted: FirmClassifier, rows: Integers) -> np.ndarray:
        scores = table_model_of(fitted).cell_scores(self._table.rows.X[rows])
        return fitted.classes_[decision_of(fitted).decide(scores)]

    def predict_new(self, fitted: FirmClassifier, X: Any) -> np.ndarray:
        model = table_model_of(fitted)
        encoded, notes = model.encode(as_source(X), self._settings.reading)
        self._note(notes)
        return model.classes[decision_of(fitted).decide(model.formula.scores(encoded))]


class _OtherSubject(Subject):
    """Any classifier, which gets X as it was given."""

    def __init__(self, estimator: Any, X: Any, y: Any) -> None:
        self._placed = check_labels(y, int(X.shape[0]) if hasattr(X, "shape") else len(X))
        super().__init__(self._placed)
        self._estimator, self._X = estimator, X.tocsr() if sparse.issparse(X) else X
        self._y = y if hasattr(y, "name") else self.classes[self.truth]

    def copies(self) -> Integers:
        X = self._X
        try:
            with refusals_as_input_errors():
                if not hasattr(X, "columns") and np.ndim(X) == 1:
                    X = np.asarray(X, dtype=object)[:, None]  # Such as documents for a pipeline.
            return _copies_in(prepare(as_source(X), self._placed, Reading()))
        except (InputError, TypeError):
            # The estimator will say what is wrong, or may know how to read it.
            return np.arange(len(self.truth))

    def fit(self, rows: Integers) -> Any:
        # Despite its name, _safe_indexing is in scikit-learn's documented API.
        X, y = _safe_indexing(self._X, rows), _safe_indexing(self._y, rows)
        estimator = clone(self._estimator)
        if not (isinstance(estimator, LinearClassifier) and fits_as_ours(estimator)):
            return estimator.fit(X, y)
        self._note(fit_quietly(estimator, X, y))
        return estimator

    def predict(self, fitted: Any, rows: Integers) -> np.ndarray:
        return self.predict_new(fitted, _safe_indexing(self._X, rows))

    def predict_new(self, fitted: Any, X: Any) -> np.ndarray:
        return fitted.predict(X)


def subject_for(estimator: Any, X: Any, y: Any) -> Subject:
    if not (isinstance(estimator, FirmClassifier) and fits_as_ours(estimator)):
        return _OtherSubject(estimator, X, y)
    source = as_source(X)
    # Every row is tested, whatever weight its class has in training.
    placed = check_labels(y, source.n_rows)
    table = prepare(source, placed, settings_of(estimator).reading, target_name(y))
    return TableSubject(estimator, table)


def fits_as_ours(estimator: ScoreClassifier) -> bool:
    """A subclass may have a `fit` of its own, which must then be what runs."""
    return type(estimator).fit is ScoreClassifier.fit


def _copies_in(table: PreparedTable) -> Integers:
    if not table.schema.of(*USED):
        return np.arange(len(table.rows))
    return copy_groups(table.encoded.comparable(), table.rows.labels)
