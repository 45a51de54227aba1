"""What every classifier shares: the step from scores to predictions."""

import operator
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from firmline._display import notebook_html
from firmline._estimators.distributed.chunks import Chunk, as_chunked, converted, errors_in_part
from firmline._estimators.distributed.survey import Survey
from firmline._estimators.validation import (
    Labels,
    check_labels,
    check_numbers,
    check_part_numbers,
    number_classes,
)
from firmline._matrices.parts import is_dask
from firmline._objectives.logistic import log_probabilities
from firmline._solvers.rows import Sample, Spread
from firmline._types import Floats, Integers, Numbers

# Differences between two such scores are still finite.
_LARGEST_SCORE = 1e300


class ScoreClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier whose probabilities are the logistic or softmax of its scores."""

    classes_: np.ndarray
    class_weight: Any

    def _scores(self, X: Any) -> Floats:
        """Scores of shape (rows, width)."""
        raise NotImplementedError

    def decision_function(self, X: Any) -> Floats:
        """The log odds of ``classes_[1]`` for two classes, and a score per class for more."""
        check_is_fitted(self)
        if is_dask(X):
            return self._lazily("decision_function", X)
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        if is_dask(X):
            return self._lazily("predict", X)
        scores = self.decision_function(X)
        return self.classes_[self._decide(scores)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The weighted share of the rows that are predicted right."""
        table = as_chunked(X, y, sample_weight)
        if table is None:
            return float(super().score(X, y, sample_weight))
        check_is_fitted(self)
        right, total = table.chunks.reduce(self._weigh_answers, operator.add)
        return float(right / total)

    def _weigh_answers(self, chunk: Chunk) -> Floats:
        with errors_in_part(chunk.place):
            classes, codes = number_classes(chunk.y)
            share = self.score(chunk.X, classes[codes], chunk.weights)
        return chunk.weights.sum() * np.array([share, 1])

    def _lazily(self, method: str, X: Any) -> Any:
        from firmline._estimators.distributed.dask_input import lazily

        check_is_fitted(self)
        return lazily(self, method, X)

    def _decide(self, scores: Floats) -> Integers:
        """Positions among the classes, for the output of `decision_function`."""
        return (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)

    def _answers(self, X: Any) -> tuple[Integers, Floats]:
        """Predicted positions among the classes, and log probabilities, from one pass."""
        scores = self.decision_function(X)
        return self._decide(scores), log_probabilities(scores.reshape(len(scores), -1))

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`. It is finite even where a probability rounds to 0."""
        return self._lazily("predict_log_proba", X) if is_dask(X) else self._answers(X)[1]

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each class, in the order of ``classes_``."""
        return np.exp(self.predict_log_proba(X))

    def _learnt_html(self) -> str:
        raise NotImplementedError

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        """scikit-learn's diagram, followed by what the fit found."""
        bundle: dict[str, str] = super()._repr_mimebundle_(**kwargs)
        if "text/html" in bundle and self.__sklearn_is_fitted__():
            bundle["text/html"] += self._learnt_html()
        return bundle

    @property
    def _repr_html_(self) -> Callable[[], str]:
        if get_config()["display"] != "diagram":
            raise AttributeError("scikit-learn is set to display estimators as text.")
        return lambda: self._repr_mimebundle_()["text/html"]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LinearClassifier(ScoreClassifier):
    """A classifier whose scores are ``X @ coef_.T + intercept_``."""

    coef_: Floats
    intercept_: Floats

    def _training_data(self, X: Any, y: Any, sample_weight: Any) -> tuple[Sample | Spread, Labels]:
        table = as_chunked(X, y, sample_weight)
        if table is None:
            return self._sample(X, y, sample_weight)
        n_columns = check_numbers(self, table.columns, reset=True).shape[1]
        chunks = table.chunks.map(partial(converted, check_part_numbers))
        survey = Survey(chunks, n_columns, self.class_weight)
        return survey.spread(), survey.labels

    def _sample(self, X: Any, y: Any, sample_weight: Any) -> tuple[Sample, Labels]:
        if is_dask(X):
            raise TypeError(
                f"{type(self).__name__} needs its rows in memory. Call X.compute(), or use "
                "MixupClassifier, RobuCoPClassifier or FirmClassifier, which take Dask data."
            )
        X = check_numbers(self, X, reset=True)
        labels = check_labels(y, X.shape[0], sample_weight, self.class_weight)
        return labels.sample(X if labels.kept is None else X[labels.kept]), labels

    def _set_model(self, classes: np.ndarray, coef: Floats, intercept: Floats) -> None:
        self.classes_, self.coef_, self.intercept_ = (
            classes,
            np.ascontiguousarray(coef.T),
            intercept,
        )

    def _scores(self, X: Any) -> Floats:
        return linear_scores(check_numbers(self, X, reset=False), self.coef_.T, self.intercept_)

    def _learnt_html(self) -> str:
        names = getattr(self, "feature_names_in_", range(self.n_features_in_))
        order = np.argsort(-np.abs(self.coef_).max(axis=0), kind="stable")
        return notebook_html(
            "The coefficients, largest first, in the units of X.",
            ["Column", *(f"For class {label}" for label in self.classes_[-len(self.coef_) :])],
            ([names[column], *self.coef_[:, column].tolist()] for column in order),
        )


def linear_scores(X: Numbers, coef: Floats, intercept: Floats) -> Floats:
    """X @ coef + intercept, with rows that would overflow shrunk along their own direction."""
    with np.errstate(over="ignore", invalid="ignore"):
        scores: Floats = X @ coef + intercept
    for row in np.flatnonzero(~(np.abs(scores) <= _LARGEST_SCORE).all(axis=1)):
        values = X[[row]].toarray()[0] if sparse.issparse(X) else X[row].astype(float)
        direction = (values / np.abs(values).max()) @ coef
        scores[row] = direction / max(np.abs(direction).max(), 1e-300) * _LARGEST_SCORE
    return scores


def warn_of_divergence() -> None:
    warnings.warn(
        "The classes separate, so with no mixing and l2=0 no estimate exists: the coefficients "
        "would grow without end, and these are where the fit stopped. Use alpha > 0 or l2 > 0.",
        ConvergenceWarning,
        stacklevel=3,
    )


def warn_not_converged(n_iter: int) -> None:
    warnings.warn(
        f"The fit stopped after {n_iter} iterations, short of its tolerance. "
        "Raise max_iter or tol, or use a stronger penalty.",
        ConvergenceWarning,
        stacklevel=3,
    )
