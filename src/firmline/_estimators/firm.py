"""The classifier for any table."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from msgspec import structs
from scipy.special import logit
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from firmline._additive.blend import Recipe, Rest, fit_blend
from firmline._additive.model import additive_model
from firmline._estimators.base import ScoreClassifier
from firmline._estimators.distributed.chunks import as_chunked
from firmline._estimators.distributed.encoded import EncodedParts, with_source
from firmline._estimators.distributed.survey import Survey
from firmline._estimators.explanation import Effect, Explanation, effect_of, explanation_of
from firmline._estimators.single_method import METHODS, fit_single_method
from firmline._estimators.validation import TableWarning, check_labels, warn_of_lone_rows
from firmline._features.encoding import encode
from firmline._features.inference import Reading, infer_schema
from firmline._features.schema import USED, Encoded
from firmline._features.source import as_source
from firmline._solvers.rows import Pilot
from firmline._threads import row_threads
from firmline._types import Floats, Integers
from firmline._wording import listed, quoted


class FirmClassifier(ScoreClassifier):
    """A tuned and calibrated classifier for a table as it comes. It needs no settings.

    It types and encodes the columns, leaves out rows that are far from all the rest, fits
    several kinds of model, calibrates each on rows it has not seen, and averages them by how
    well they did. The result is additive: one bounded curve per column.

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
    ) -> None:
        self.method = method
        self.column_types = column_types
        self.decimal = decimal
        self.day_first = day_first
        self.class_weight = class_weight
        self.positive = positive
        self.threshold = threshold

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a data frame, array or sparse matrix. Weights act as repeated rows."""
        reading = self._reading()
        if self.method not in ("auto", *METHODS):
            raise ValueError(
                f"method must be 'auto', 'mixup', 'robucop' or 'balaboost'; got {self.method!r}."
            )
        table = as_chunked(X, y, sample_weight)
        survey = None
        if table is None:
            source, name = as_source(X), getattr(y, "name", None)
            labels = check_labels(y, source.n_rows, sample_weight, self.class_weight)
            pilot = Pilot(
                labels.sample(source if labels.kept is None else source.take(labels.kept))
            )
        elif self.method == "balaboost":
            raise TypeError("method='balaboost' needs the rows in memory. Use another method.")
        else:
            survey = Survey(
                table.chunks.map(with_source), table.columns.shape[1], self.class_weight
            )
            labels, pilot, name = survey.labels, survey.pilot(), table.target
        self._decision_rule(labels.classes)
        source, sample = pilot.sample.X, pilot.sample
        inferred = infer_schema(source, sample.sample_weights, reading, pilot.share)
        read = partial(encode, inferred.schema, decimal=self.decimal, day_first=self.day_first)
        encoded, parts = read(source), None
        if survey is not None and not pilot.is_whole:
            parts = EncodedParts(survey.numbered, read, labels.class_weights)
        with row_threads():
            if self.method == "auto" or not inferred.schema.of(*USED):
                rest = None if parts is None else Rest(pilot.share, parts.spread)
                blend = fit_blend(encoded, sample, self._recipe, rest)
            else:
                blend = fit_single_method(self.method, encoded, sample, parts)
            additive = additive_model(blend, inferred.schema, encoded, sample.sample_weights)
        if survey is not None:
            additive = structs.replace(additive, far_rows=[])
        elif labels.kept is not None:
            additive = structs.replace(additive, far_rows=labels.kept[blend.far_rows].tolist())
        for note in [*inferred.notes, *encoded.notes]:
            warnings.warn(TableWarning(note), stacklevel=2)
        for doubt in inferred.doubts:
            warnings.warn(TableWarning(doubt.text, doubt.setting), stacklevel=2)
        warn_of_lone_rows(labels)

        self._schema, self._additive = inferred.schema, additive
        self._target = name if isinstance(name, str) and name else None
        self.classes_ = labels.classes
        self.n_features_in_ = source.width
        if source.given_names is None:
            self.__dict__.pop("feature_names_in_", None)
        else:
            self.feature_names_in_ = np.array(source.given_names, dtype=object)
        return self

    @property
    def column_types_(self) -> dict[str, str]:
        return dict(zip(self._schema.names, self._schema.kinds, strict=True))

    @property
    def feature_importances_(self) -> Floats:
        spreads = self._for_every_column(self._additive.spreads, axis=0)
        return spreads / (spreads.sum() or 1)

    @property
    def baseline_(self) -> Floats:
        return self._additive.intercept + self._additive.means.sum(axis=0)

    def explain(self) -> Explanation:
        """What was chosen and why, and how much each column matters."""
        check_is_fitted(self)
        return explanation_of(self._schema, self._additive)

    def effect(self, column: str) -> Effect:
        """One column's curve, in its own units."""
        check_is_fitted(self)
        return effect_of(self._schema, self._additive, column)

    def contributions(self, X: Any) -> Floats:
        """What each column adds to each row's score, in the order of ``column_types_``.

        The shape is (rows, columns), with a last axis of classes if there are more than two.
        Summing over the columns and adding ``baseline_`` gives `decision_function`.
        """
        check_is_fitted(self)
        parts = self._additive.contributions(self._schema, self._encode(X))
        parts = self._for_every_column(parts, axis=1)
        return parts[..., 0] if parts.shape[2] == 1 else parts

    def _for_every_column(self, of_used: Floats, axis: int) -> Floats:
        is_used = np.isin(self._schema.kinds, USED)
        places: Integers = (np.cumsum(is_used) - is_used)[~is_used]
        return np.insert(of_used, places, 0, axis=axis)

    def _decision_rule(self, classes: np.ndarray) -> tuple[int, float | None]:
        """The position of the positive class, and the log odds from which it is predicted."""
        if len(classes) > 2 and (self.positive is not None or self.threshold is not None):
            raise ValueError(
                f"A positive class and a threshold need two classes, and there are {len(classes)}."
            )
        names = classes.tolist()
        if self.positive is not None and self.positive not in names:
            raise ValueError(
                f"positive must be one of {listed(names)}; got {quoted(self.positive)}."
            )
        position = 1 if self.positive is None else names.index(self.positive)
        if self.threshold is None:
            return position, None
        if not isinstance(self.threshold, Real) or not 0 < self.threshold < 1:
            raise ValueError(f"threshold must be between 0 and 1; got {self.threshold!r}.")
        return position, float(logit(self.threshold))

    def _decide(self, scores: Floats) -> Integers:
        positive, least = self._decision_rule(self.classes_)
        if least is None:
            return super()._decide(scores)
        return np.where((scores if positive else -scores) >= least, positive, 1 - positive)

    def _reading(self) -> Reading:
        if not isinstance(self.column_types, Mapping | None):
            raise ValueError(f"column_types must map names to types; got {self.column_types!r}.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.', ',' or None; got {self.decimal!r}.")
        if self.day_first not in (None, True, False):
            raise ValueError(f"day_first must be True, False or None; got {self.day_first!r}.")
        return Reading(self.column_types or {}, self.decimal, self.day_first)

    def _encode(self, X: Any) -> Encoded:
        source = as_source(X)
        if not hasattr(self, "feature_names_in_"):  # Then only positions can match.
            source = replace(source, given_names=None)
        encoded = encode(self._schema, source, self.decimal, self.day_first, is_new=True)
        for note in encoded.notes:
            warnings.warn(TableWarning(note), stacklevel=4)
        return encoded

    def _scores(self, X: Any) -> Floats:
        return self._additive.scores(self._encode(X))

    def _learnt_html(self) -> str:
        return self.explain()._repr_html_()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags
