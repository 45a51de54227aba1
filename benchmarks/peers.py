"""The classifiers that FirmClassifier is compared with. Each is made for its training set."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import VarianceThreshold
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, SplineTransformer, StandardScaler

Maker = Callable[[np.ndarray, np.ndarray], Any]


def tuned_logistic(y: np.ndarray, *steps: Any) -> Any:
    """Five folds, or as many as the rarest class can fill."""
    folds = int(np.clip(np.bincount(y).min(), 2, 5))
    return make_pipeline(*steps, LogisticRegressionCV(scoring="neg_log_loss", cv=folds))


def _firth(X: np.ndarray, y: np.ndarray) -> Any:
    """It needs two classes, and more rows than columns."""
    from firthmodels import FirthLogisticRegression

    if y.max() > 1 or X.shape[1] >= len(X):
        return None
    return make_pipeline(VarianceThreshold(), StandardScaler(), FirthLogisticRegression())


PEERS: dict[str, Maker] = {
    "baseline": lambda X, y: tuned_logistic(y, StandardScaler()),
    "ranks": lambda X, y: tuned_logistic(
        y, QuantileTransformer(n_quantiles=min(len(X), 1000)), StandardScaler()
    ),
    "splines": lambda X, y: tuned_logistic(y, SplineTransformer(n_knots=4)),
    "Firth": _firth,
    "shrinkage LDA": lambda X, y: make_pipeline(
        StandardScaler(), LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    ),
    "random forest": lambda X, y: RandomForestClassifier(random_state=0),
    "gradient boosting": lambda X, y: HistGradientBoostingClassifier(
        min_samples_leaf=int(np.clip(len(X) // 20, 2, 20)), random_state=0
    ),
}
