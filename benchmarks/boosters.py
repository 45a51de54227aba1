"""Boosting as people run it: default settings, here on one thread."""

from typing import Any

import numpy as np
import pandas as pd


class CatBoost:
    """It must be told which columns are categories, and wants no gaps in them."""

    def __init__(self) -> None:
        from catboost import CatBoostClassifier

        self._model = CatBoostClassifier(thread_count=1, verbose=0, allow_writing_files=False)

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> None:
        self._categories = X.select_dtypes(exclude=["number", "bool"]).columns.tolist()
        self._model.fit(self._without_gaps(X), y, cat_features=self._categories)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self._model.predict_proba(self._without_gaps(X))

    def _without_gaps(self, X: pd.DataFrame) -> pd.DataFrame:
        return X.assign(**{name: X[name].fillna("").astype(object) for name in self._categories})


def explainable_boosting() -> Any:
    from interpret.glassbox import ExplainableBoostingClassifier

    return ExplainableBoostingClassifier(n_jobs=1)
