"""The classifier for any table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from firmline._base.arguments import flag, is_dask
from firmline._base.errors import InputError
from firmline._base.notes import Note, warn_of
from firmline._base.types import Floats, Integers
from firmline._estimators.base import ScoreClassifier, describe_columns
from firmline._learners.blend import Recipe
from firmline._learners.single_method import METHODS
from firmline._learners.table_fit import TableSettings, fit_table
from firmline._tables.cells import USED, Reading
from firmline._tables.labels import check_labels, target_name
from firmline._tables.prepared import PreparedTable, prepare
from firmline._tables.schema import Encoded
from firmline._tables.source import as_source
from firmline._terms.decision import Decision
from firmline._terms.explanation import Effect, Explanation, effect_of, explanation_of
from firmline._terms.model import TableModel


class FirmClassifier(ScoreClassifier):
    """A tuned and calibrated classifier for a table as it comes. It needs no settings.

    It types and encodes the columns, leaves out rows that are far from all the rest, fits
    several kinds of model, calibrates each on rows it has not seen, and blends them by how
    well they did. The result is one bounded curve per column, plus trees and other members that
    let columns interact if those predict held-out rows better.

    Parameters
    ----------
    method : "auto", "mixup", "robucop" or "balaboost", default="auto"
        Anything but "auto" fits that one linear classifier to the encoded columns.
    column_types : mapping, optional
        Overrules the type of the named columns: "number", "date", "category", "text" or
        "ignored". The columns of an array are named "column 1", "column 2" and so on.
    decimal : "." or ",", optional
        The decimal mark of numbers written as text, if the table does not show it.
    day_first : bool, optional
        Whether a date such as 03/04/2020 starts with the day, if the table does not show it.
    class_weight : dict or "balanced", optional
        Multiplies the weights of each class's rows. Probabilities then describe the
        reweighted classes.
    positive : label, optional
        For two classes, the one that `threshold` is about. The default is ``classes_[1]``.
    threshold : float, optional
        For two classes, `predict` gives the positive class when its probability is at least
        this. Probabilities and scores do not change.
    interactions : bool, default=True
        Whether columns may interact. False always gives one curve per column.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    column_types_ : dict
        Each column's type. Those typed "identifier", "constant" or "ignored" are not used,
        and need not be present at prediction.
    feature_importances_ : ndarray of shape (len(column_types_),)
        Each column's share of the importance that `explain` reports.
    baseline_ : ndarray of shape (1,), or (n_classes,) for more than two
        The score of an average training row, which `contributions` add to.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if X had column names. Prediction then finds columns by name.

    Examples
    --------
    >>> import polars as pl
    >>> from firmline import FirmClassifier
    >>> table = pl.DataFrame({"size": [1.0, 2.0, None, 8.0, 9.0, 7.0], "site": list("aabbba")})
    >>> model = FirmClassifier().fit(table, ["low"] * 3 + ["high"] * 3)
    >>> model.predict(pl.DataFrame({"size": [8.5], "site": ["b"]})).tolist()
    ['high']
    """

    _recipe = Recipe()

    def __init__(
        self,
        *,
        method: Literal["auto", "mixup", "robucop", "balaboost"] = "auto",
        column_types: Mapping[str, str] | None = None,
        decimal: Literal[".", ","] | None = None,
        day_first: bool | None = None,
        class_weight: dict[Any, float] | Literal["balanced"] | None = None,
        positive: Any = None,
        threshold: float | None = None,
        interactions: bool = True,
    ) -> None:
        self.method = method
        self.column_types = column_types
        self.decimal = decimal
        self.day_first = day_first
        self.class_weight = class_weight
        self.positive = positive
        self.threshold = threshold
        self.interactions = interactions

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> list[Note]:
        settings, notes = settings_of(self), list[Note]()
        if not is_dask(X):
            fit = fit_table(prepare_for(self, X, y, sample_weight), settings)
        elif settings.method is not None and not settings.method.works_in_parts:
            raise TypeError(f"method={self.method!r} needs the rows in memory. Use another method.")
        else:
            from firmline._cluster.dask_input import dask_chunks
            from firmline._cluster.table_fit import fit_table_in_parts

            chunks, notes = dask_chunks(X, y, sample_weight)
            # A Dask array's name is that of its task.
            target = target_name(y) if hasattr(y, "index") else None
            fit = fit_table_in_parts(chunks, X.shape[1], target, settings)
        self._adopt(fit.model)
        return notes + fit.notes

    def _adopt(self, model: TableModel) -> None:
        Decision.as_asked(model.classes, self.positive, self.threshold)
        self._model, self.classes_ = model, model.classes
        describe_columns(self, model.n_features, model.feature_names)

    @property
    def column_types_(self) -> dict[str, str]:
        return dict(zip(self._model.schema.names, self._model.schema.kinds, strict=True))

    @property
    def feature_importances_(self) -> Floats:
        importances = self._for_every_column(self._model.account.importances, axis=0)
        return importances / (importances.sum() or 1)

    @property
    def baseline_(self) -> Floats:
        return self._model.baseline

    def explain(self) -> Explanation:
        """What was chosen and why, and how much each column matters."""
        check_is_fitted(self)
        return explanation_of(self._model)

    def effect(self, column: str) -> Effect:
        """One column's curve in its own units: its average effect, where columns interact."""
        check_is_fitted(self)
        return effect_of(self._model, column)

    def contributions(self, X: Any) -> Floats:
        """What each column adds to each row's score, in the order of ``column_types_``.

        The shape is (rows, columns), with a last axis of classes if there are more than two.
        Summing over the columns and adding ``baseline_`` gives `decision_function`.
        """
        check_is_fitted(self)
        encoded, notes = self._encode(X)
        warn_of(notes)
        parts = self._for_every_column(self._model.contributions(encoded), axis=1)
        return parts[..., 0] if parts.shape[2] == 1 else parts

    def _for_every_column(self, of_used: Floats, axis: int) -> Floats:
        is_used = np.isin(self._model.schema.kinds, USED)
        places: Integers = (np.cumsum(is_used) - is_used)[~is_used]
        return np.insert(of_used, places, 0, axis=axis)

    def _fitted_model(self) -> TableModel:
        return self._model

    def _decision(self) -> Decision:
        return Decision.as_asked(self.classes_, self.positive, self.threshold)

    def _reading(self) -> Reading:
        if not isinstance(self.column_types, Mapping | None):
            raise InputError(f"column_types must map names to types; got {self.column_types!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.', ',' or None; got {self.decimal!r}.")
        if self.day_first not in (None, True, False):
            raise InputError(f"day_first must be True, False or None; got {self.day_first!r}.")
        return Reading(self.column_types or {}, self.decimal, self.day_first)

    def _encode(self, X: Any) -> tuple[Encoded, list[Note]]:
        return self._model.encode(as_source(X), self._reading())

    def _learnt_html(self) -> str:
        return self.explain()._repr_html_()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags


def settings_of(estimator: FirmClassifier) -> TableSettings:
    if estimator.method not in ("auto", *METHODS):
        raise InputError(
            f"method must be 'auto', 'mixup', 'robucop' or 'balaboost'; got {estimator.method!r}."
        )
    recipe = estimator._recipe
    return TableSettings(
        estimator._reading(),
        estimator.class_weight,
        METHODS.get(estimator.method),
        recipe if flag("interactions", estimator.interactions) else replace(recipe, joint=()),
    )


def prepare_for(
    estimator: FirmClassifier, X: Any, y: Any, sample_weight: Any = None
) -> PreparedTable:
    """The table as that estimator reads it."""
    reading, source = estimator._reading(), as_source(X)
    placed = check_labels(y, source.n_rows, sample_weight, estimator.class_weight)
    # A slip in these should not wait for the fit.
    Decision.as_asked(placed.classes, estimator.positive, estimator.threshold)
    return prepare(source, placed, reading, target_name(y))


def holding(template: FirmClassifier, model: TableModel) -> FirmClassifier:
    """A fitted estimator with the template's settings."""
    estimator: FirmClassifier = clone(template)
    estimator._adopt(model)
    return estimator


def table_model_of(estimator: FirmClassifier) -> TableModel:
    check_is_fitted(estimator)
    return estimator._model
