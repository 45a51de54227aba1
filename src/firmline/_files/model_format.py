"""What a model file holds. The field names here and in the fitted records are the format.

Changing any of them needs a new `FORMAT_VERSION`, a step in `model_file` that upgrades the
older documents, and a fixture of the new version.
"""

from collections.abc import Mapping
from typing import Any, Literal

import msgspec
import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from firmline._additive.model import Additive
from firmline._estimators.base import LinearClassifier, ScoreClassifier
from firmline._estimators.firm import FirmClassifier
from firmline._estimators.laplace import BaLaBoostClassifier, RobuCoPClassifier
from firmline._estimators.masking import MaskMixupClassifier
from firmline._estimators.mixup import MixupClassifier
from firmline._features.schema import Schema
from firmline._objectives.mixing import Mixing, mixing_from_nodes
from firmline._types import Floats

FORMAT_VERSION = 1

Scalar = bool | int | float | str | None


class Classes(msgspec.Struct, frozen=True):
    """`dtype` is NumPy's name for the labels' type, with "str" for text of any length."""

    values: list[Scalar]
    dtype: str

    @classmethod
    def of(cls, classes: np.ndarray) -> "Classes":
        if classes.dtype.kind not in "biufUO":
            raise TypeError(f"Labels of type {classes.dtype} cannot be saved; use text or numbers.")
        name = "str" if classes.dtype.kind == "U" else classes.dtype.name
        return cls([_plain(label) for label in classes], name)

    def array(self) -> np.ndarray:
        classes = np.array(self.values, dtype=self.dtype)
        if classes.tolist() != self.values or not 2 <= len(set(self.values)) == len(classes):
            raise ValueError("the classes must be two or more distinct labels of one type")
        return classes


class Linear(msgspec.Struct, frozen=True, tag="linear"):
    """`attributes` has the estimator's other fitted values, arrays apart in `arrays`."""

    coef: Floats
    intercept: Floats
    attributes: dict[str, Scalar]
    arrays: dict[str, Floats]


class Firm(msgspec.Struct, frozen=True, tag="firm"):
    target: str | None
    schema: Schema
    additive: Additive


class Model(msgspec.Struct, frozen=True):
    estimator: Literal[
        "FirmClassifier",
        "MixupClassifier",
        "MaskMixupClassifier",
        "RobuCoPClassifier",
        "BaLaBoostClassifier",
    ]
    parameters: dict[str, Any]
    classes: Classes
    n_features: int
    feature_names: list[str] | None
    fitted: Linear | Firm


_ESTIMATORS: dict[str, type[ScoreClassifier]] = {
    estimator.__name__: estimator
    for estimator in (
        FirmClassifier,
        MixupClassifier,
        MaskMixupClassifier,
        RobuCoPClassifier,
        BaLaBoostClassifier,
    )
}
_SHARED_ATTRIBUTES = {"classes_", "coef_", "intercept_", "n_features_in_", "feature_names_in_"}


def foreign_model_error(model: Any, done: str) -> TypeError:
    advice = " FirmClassifier(method='mixup') does its own scaling." * isinstance(model, Pipeline)
    return TypeError(
        f"Only firmline's own classifiers can be {done}; got {type(model).__name__}.{advice}"
    )


def describe(estimator: Any) -> Model:
    name: Any = type(estimator).__name__
    if _ESTIMATORS.get(name) is not type(estimator):
        raise foreign_model_error(estimator, "saved")
    check_is_fitted(estimator)
    names = getattr(estimator, "feature_names_in_", None)
    return Model(
        name,
        _describe_parameters(estimator),
        Classes.of(estimator.classes_),
        int(estimator.n_features_in_),
        None if names is None else [str(name) for name in names],
        _describe_linear(estimator)
        if isinstance(estimator, LinearClassifier)
        else Firm(estimator._target, estimator._schema, estimator._additive),
    )


def rebuild(model: Model) -> ScoreClassifier:
    """Raises ValueError or TypeError if the parts do not fit together."""
    estimator = _construct(model.estimator, model.parameters)
    estimator.classes_ = model.classes.array()
    estimator.n_features_in_ = model.n_features
    if model.feature_names is not None:
        if len(model.feature_names) != model.n_features:
            raise ValueError("the number of column names is wrong")
        estimator.feature_names_in_ = np.array(model.feature_names, dtype=object)
    width = 1 if len(estimator.classes_) == 2 else len(estimator.classes_)
    fitted = model.fitted
    if isinstance(fitted, Linear) and isinstance(estimator, LinearClassifier):
        if (fitted.coef.shape, fitted.intercept.shape) != ((width, model.n_features), (width,)):
            raise ValueError("the coefficients do not match the columns and classes")
        estimator.coef_, estimator.intercept_ = fitted.coef, fitted.intercept
        for name, value in {**fitted.attributes, **fitted.arrays}.items():
            if not _is_own_attribute(name):
                raise ValueError(f"{name!r} is not a fitted attribute")
            setattr(estimator, name, value)
    elif isinstance(fitted, Firm) and isinstance(estimator, FirmClassifier):
        fitted.additive.require_fit(fitted.schema, width)
        estimator._decision_rule(estimator.classes_)
        estimator._target, estimator._schema = fitted.target, fitted.schema
        estimator._additive = fitted.additive
    else:
        raise ValueError("the fitted values belong to another kind of estimator")
    return estimator


def _is_own_attribute(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_") and name not in _SHARED_ATTRIBUTES


def _describe_linear(estimator: LinearClassifier) -> Linear:
    own = {name: value for name, value in vars(estimator).items() if _is_own_attribute(name)}
    arrays = {name: value for name, value in own.items() if isinstance(value, np.ndarray)}
    scalars = {name: _plain(value) for name, value in own.items() if name not in arrays}
    return Linear(estimator.coef_, estimator.intercept_, scalars, arrays)


def _describe_parameters(estimator: ScoreClassifier) -> dict[str, Any]:
    """Scalars stand as they are. Anything else is an object whose one key says what it is."""

    def described(value: Any) -> Any:
        if isinstance(value, Mixing):
            return {"mixing": value.nodes().tolist()}
        if isinstance(value, Mapping):  # JSON's own objects would turn keys into text.
            return {"pairs": [[_plain(key), _plain(item)] for key, item in value.items()]}
        return _plain(value)

    return {name: described(value) for name, value in estimator.get_params(deep=False).items()}


def _construct(name: str, parameters: dict[str, Any]) -> ScoreClassifier:
    def restored(value: Any) -> Any:
        match value:
            case {"mixing": [list(), list(), list()] as nodes}:
                return mixing_from_nodes(np.array(nodes, dtype=float))
            case {"pairs": list(pairs)}:
                return dict(pairs)
        return _plain(value)

    return _ESTIMATORS[name](**{key: restored(value) for key, value in parameters.items()})


def _plain(value: Any) -> Scalar:
    plain = value.item() if isinstance(value, np.generic) else value
    if not isinstance(plain, Scalar):
        raise TypeError(f"A model file cannot hold a value of type {type(value).__name__}.")
    return plain
