"""Check training data, and say where it is wrong."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, validate_data

from firmline._estimators import parameters
from firmline._features.source import as_source
from firmline._matrices.base import rows_per_block
from firmline._matrices.moments import LARGEST_VALUE
from firmline._matrices.parts import is_dask
from firmline._solvers.rows import Sample
from firmline._threads import map_blocks
from firmline._types import Floats, Integers, Numbers
from firmline._wording import listed

_AS_FLOATS = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "ensure_all_finite": False}


class TableWarning(UserWarning):
    """Something about a table, or how it was read, that its owner should know of.

    `setting` names the argument that settles the matter, if there is one.
    """

    def __init__(self, text: str, setting: str | None = None) -> None:
        super().__init__(text, setting)
        self.text, self.setting = text, setting

    def __str__(self) -> str:
        return f"{self.text} Set {self.setting} to settle it." if self.setting else self.text


class LoneRowWarning(TableWarning):
    """A class has only one row."""


@dataclass(frozen=True)
class Labels:
    """The rows that carry weight: their positions (None for all), classes and weights."""

    classes: np.ndarray
    kept: Integers | None
    codes: Integers
    sample_weights: Floats
    class_weights: Floats

    def sample(self, X: Numbers) -> Sample:
        """`X` must hold only the kept rows."""
        return Sample(X, self.codes, self.sample_weights, self.class_weights)


def require_labels(y: Any) -> None:
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")


def label_array(y: Any) -> np.ndarray:
    require_labels(y)
    if is_dask(y):
        raise TypeError("y is a Dask collection, but X is in memory. Pass y.compute().")
    if type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biufU":
        return y
    if type(getattr(y, "dtype", None)).__module__.startswith("pandas"):
        y = y.to_numpy(dtype=object)  # scikit-learn would turn nullable types into floats.
    return column_or_1d(y, warn=True)


def check_labels(y: Any, n_rows: int, sample_weight: Any, class_weight: Any) -> Labels:
    y = label_array(y)
    if len(y) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: X has {n_rows} and y has {len(y)}."
        )
    classes, codes = number_classes(y)
    weights = parameters.sample_weights(sample_weight, n_rows)
    class_weights = _class_weights(class_weight, classes, y, weights)

    is_present = (np.bincount(codes, weights) > 0) & (class_weights > 0)
    if is_present.sum() < 2:
        found = (
            f"one class, {classes[is_present].tolist()[0]!r}" if is_present.any() else "no class"
        )
        counting = "" if is_present.all() else " with a weight above zero"
        raise ValueError(f"y holds {found}{counting}. A classifier needs at least two.")
    kept = None
    if not is_present.all() or weights.min() == 0:
        kept = np.flatnonzero((weights > 0) & is_present[codes])
        codes, weights = (np.cumsum(is_present) - 1)[codes[kept]], weights[kept]
    return Labels(classes[is_present], kept, codes, weights, class_weights[is_present])


def warn_of_lone_rows(labels: Labels) -> None:
    counts = np.bincount(labels.codes)
    is_lone = (counts == 1) & (np.bincount(labels.codes, labels.sample_weights) < 2)
    if is_lone.any():
        lone = labels.classes[is_lone].tolist()
        names = listed(lone)
        subject = f"Class {names} has" if len(lone) == 1 else f"Classes {names} each have"
        warnings.warn(
            f"{subject} only one row. The model keeps such a class, but cannot check how well "
            "it predicts it.",
            LoneRowWarning,
            stacklevel=3,
        )


def check_numbers(estimator: Any, X: Any, *, reset: bool) -> Numbers:
    """X as an array of floats or a CSR array, with every value finite."""
    # scikit-learn's conversions would be a tenth of a small fit.
    is_ready = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype == np.float64
    with _naming_text_columns(X):
        X = validate_data(estimator, X, reset=reset, skip_check_array=is_ready, **_AS_FLOATS)
    limit = LARGEST_VALUE if reset else np.finfo(float).max
    return _within(X, limit, getattr(estimator, "feature_names_in_", None))


def check_part_numbers(X: Any) -> Numbers:
    """The same for one part of a training table."""
    names = getattr(X, "columns", None)
    with _naming_text_columns(X):
        X = check_array(X, input_name="X", **_AS_FLOATS)
    return _within(X, LARGEST_VALUE, names)


@contextmanager
def _naming_text_columns(X: Any) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if "could not convert" not in str(error) or not hasattr(X, "columns"):
            raise
        raise ValueError(
            f"X holds text in {listed(as_source(X).texts)} ({error}). Encode such columns as "
            "numbers, or use FirmClassifier."
        ) from None


def _within(X: Numbers, limit: float, names: Any) -> Numbers:
    if sparse.issparse(X):
        X = sparse.csr_array(X, dtype=float)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    values = X.data[:, None] if sparse.issparse(X) else X
    if _is_within(values, limit):
        return X
    row, column = np.argwhere(~(np.abs(values, dtype=float) <= limit))[0]
    value = values[row, column]
    if sparse.issparse(X):
        row, column = np.searchsorted(X.indptr, row, side="right") - 1, X.indices[row]
    place = f"row {row}, column {column if names is None else repr(names[column])}"
    if np.isnan(value):
        raise ValueError(f"X contains NaN in {place}. Fill the gaps, or use FirmClassifier.")
    if np.isinf(value):
        raise ValueError(f"X contains infinity in {place}. Replace it with a finite number.")
    raise ValueError(f"X contains {value:g} in {place}, too large to fit. Rescale that column.")


def _is_within(values: Floats, limit: float) -> bool:
    if values.flags.forc:
        values = values.ravel(order="K")[:, None]

    def of_block(rows: slice) -> bool:
        block = values[rows]
        # One quick pass clears nearly every block. It fails on NaN, and if it overflows.
        if float(np.vdot(block, block)) < limit:
            return True
        return -limit <= float(block.min()) and float(block.max()) <= limit

    return all(map_blocks(of_block, len(values), rows_per_block(values.shape[1])))


def require_one_kind(labels: Iterable[Any]) -> None:
    if len({isinstance(label, str) for label in labels}) > 1:
        raise ValueError("y mixes text with other labels. Convert them all to one type.")


def number_classes(y: np.ndarray) -> tuple[np.ndarray, Integers]:
    if y.dtype.kind in "fO":
        for row in np.flatnonzero(_is_gap(y))[:1]:
            raise ValueError(f"y contains NaN or None in row {row}. Drop the rows with no label.")
    if y.dtype.kind == "O":
        require_one_kind(y)
    if y.dtype.kind == "O" and not isinstance(y[0], str):
        y = np.array(y.tolist())
        if y.dtype.kind == "O":
            raise ValueError(
                f"Unknown label type: y holds {type(y[0]).__name__} objects, such as {y[0]}. "
                "Convert them to text, with y.astype(str)."
            )
    if y.dtype.kind in "iu" and y.min() >= 0 and y.max() < len(y):
        # Counting is several times as fast as sorting.
        is_used = np.bincount(y.astype(np.intp, copy=False)) > 0
        return np.flatnonzero(is_used).astype(y.dtype), (np.cumsum(is_used) - 1)[y]
    classes = np.unique(y)
    if y.dtype.kind == "f" and not np.isfinite(classes).all():
        raise ValueError(f"y contains infinity in row {np.argmax(np.isinf(y))}.")
    if y.dtype.kind == "f" and (classes % 1).any():
        example = classes[classes % 1 != 0][0]
        raise ValueError(
            f"Unknown label type: y is continuous, with values such as {example:g}. A classifier "
            "needs classes: group the values, or convert them to text if they are class names."
        )
    if y.dtype.kind not in "biufUSO":
        check_classification_targets(y)
    return classes, np.searchsorted(classes, y)


def _is_gap(y: np.ndarray) -> np.ndarray:
    if y.dtype.kind == "f":
        return np.isnan(y)
    # pandas' NA is known by its name, since comparing it gives neither true nor false.
    return np.array([v is None or type(v).__name__ == "NAType" or v != v for v in y])


def _class_weights(class_weight: Any, classes: np.ndarray, y: Any, weights: Floats) -> Floats:
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(np.searchsorted(classes, y), weights)
        return np.divide(totals.mean(), totals, out=np.zeros(len(totals)), where=totals > 0)
    if not isinstance(class_weight, dict):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}.")
    class_weights: Floats = compute_class_weight(class_weight, classes=classes, y=y)
    if not (np.isfinite(class_weights).all() and class_weights.min() >= 0):
        raise ValueError(
            f"class_weight must hold finite numbers of at least 0; got {class_weight}."
        )
    return class_weights
