"""The classifier for any table."""

import warnings
from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from sklearn.utils import Tags

from firmline._estimators.additive import fit_additive
from firmline._estimators.base import ScoreClassifier
from firmline._estimators.validation import check_labels, warn_of_lone_rows
from firmline._features.inference import Reading, infer_schema
from firmline._features.schema import Encoded
from firmline._features.source import as_source
from firmline._threads import row_threads
from firmline._types import Floats


class TableWarning(UserWarning):
    """Something in a table was read in a way that its owner should know of.

    `setting` names the argument that settles the matter, if there is one.
    """

    def __init__(self, text: str, setting: str | None = None) -> None:
        super().__init__(text, setting)
        self.text, self.setting = text, setting

    def __str__(self) -> str:
        return f"{self.text} Set {self.setting} to settle it." if self.setting else self.text


class FirmClassifier(ScoreClassifier):
    """A tuned and calibrated classifier for a table as it comes. It needs no settings.

    Parameters
    ----------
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

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    column_types_ : dict
        Each column's type. Those typed "identifier", "constant" or "ignored" are not used,
        and need not be present at prediction.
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

    def __init__(
        self,
        *,
        column_types: Mapping[str, str] | None = None,
        decimal: Literal[".", ","] | None = None,
        day_first: bool | None = None,
        class_weight: dict[Any, float] | Literal["balanced"] | None = None,
    ) -> None:
        self.column_types = column_types
        self.decimal = decimal
        self.day_first = day_first
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a data frame, array or sparse matrix. Weights act as repeated rows."""
        reading = self._reading()
        source = as_source(X)
        labels = check_labels(y, source.n_rows, sample_weight, self.class_weight)
        if labels.kept is not None:
            source = source.take(labels.kept)
        inferred = infer_schema(source, labels.sample_weights, reading)
        encoded = inferred.schema.encode(source, inferred.schema.decimal, self.day_first)
        with row_threads():
            self._additive = fit_additive(encoded, labels)
        for note in [*inferred.notes, *encoded.notes]:
            warnings.warn(TableWarning(note), stacklevel=2)
        for doubt in inferred.doubts:
            warnings.warn(TableWarning(doubt.text, doubt.setting), stacklevel=2)
        warn_of_lone_rows(labels)

        self._schema = inferred.schema
        name = getattr(y, "name", None)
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

    def _reading(self) -> Reading:
        if not isinstance(self.column_types, Mapping | None):
            raise ValueError(f"column_types must map names to types; got {self.column_types!r}.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.', ',' or None; got {self.decimal!r}.")
        if self.day_first not in (None, True, False):
            raise ValueError(f"day_first must be True, False or None; got {self.day_first!r}.")
        return Reading(self.column_types or {}, self.decimal, self.day_first)

    def _encode(self, X: Any) -> Encoded:
        encoded = self._schema.encode(as_source(X), self.decimal, self.day_first)
        for note in encoded.notes:
            warnings.warn(TableWarning(note), stacklevel=4)
        return encoded

    def _scores(self, X: Any) -> Floats:
        return self._additive.scores(self._encode(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags
