"""Eight columns, chosen by firmline, by an L1 penalty, and by scikit-learn's forward selection."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression

from benchmarks.common import Settings, duration, print_table, seconds
from benchmarks.real_tables import AUC_SHORTFALL, SECONDS, Split, run_trial
from firmline import FirmClassifier

N_COLUMNS, FEWEST_COLUMNS, MOST_ROWS, N_SPLITS = 8, 20, 1000, 3
# Forward selection refits for every column at every step.
MOST_FORWARD_COLUMNS = 100


class Peer:
    """Logistic regression on standardised, one-hot columns, of which it keeps eight."""

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> None:
        coded = pd.get_dummies(X, dtype=float)
        self._means, self._spreads = coded.mean(), coded.std().replace(0, 1)
        self._fit(self._scaled(X), y)

    def _scaled(self, X: pd.DataFrame) -> np.ndarray:
        coded = pd.get_dummies(X, dtype=float).reindex(columns=self._means.index, fill_value=0)
        return ((coded - self._means) / self._spreads).fillna(0).to_numpy()

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self._model.predict_proba(self._scaled(X)[:, self._kept])


class Lasso(Peer):
    def __init__(self, *, refit: bool) -> None:
        self._refit = refit

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        """The lightest penalty that leaves few enough, by bisection."""
        low, high, self._kept = -9.0, 3.0, np.arange(X.shape[1])
        for _ in range(14):
            middle = (low + high) / 2
            model = LogisticRegression(
                C=np.exp(middle),
                l1_ratio=1,
                solver="liblinear",
                intercept_scaling=100,
                random_state=0,
            ).fit(X, y)
            if np.count_nonzero(model.coef_) > N_COLUMNS:
                high = middle
            else:
                low, self._model = middle, model
        if self._refit:
            self._kept = np.flatnonzero(self._model.coef_)
            self._model = LogisticRegression().fit(X[:, self._kept], y)


class Forward(Peer):
    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        selector = SequentialFeatureSelector(
            LogisticRegression(), n_features_to_select=N_COLUMNS, scoring="neg_log_loss"
        )
        self._kept = selector.fit(X, y).get_support()
        self._model = LogisticRegression().fit(X[:, self._kept], y)


METHODS: dict[str, Callable[[], object]] = {
    "firmline": partial(FirmClassifier, max_columns=N_COLUMNS),
    "firmline, no interactions": partial(FirmClassifier, max_columns=N_COLUMNS, interactions=False),
    "L1": partial(Lasso, refit=False),
    "L1, refitted": partial(Lasso, refit=True),
    "forward selection": Forward,
}


def run(settings: Settings) -> None:
    X = np.random.default_rng(0).standard_normal((100, 12_600))
    wide = seconds(partial(METHODS["firmline"]().fit, X, X[:, :3].sum(axis=1) > 0))
    print(f"\nChoosing {N_COLUMNS} of 100 × 12,600 takes {duration(wide)}.")
    if settings.tables is None:
        return
    paths = [*settings.tables.glob("*.csv.gz"), *settings.tables.with_name("mixed").glob("*.gz")]
    groups: dict[bool, list[Split]] = {True: [], False: []}
    for path in sorted(paths):
        X, y, *_ = Split(path, MOST_ROWS, 0).data()
        if y.max() == 1 and X.shape[1] >= FEWEST_COLUMNS:
            groups[X.shape[1] <= MOST_FORWARD_COLUMNS] += [
                Split(path, MOST_ROWS, n) for n in range(N_SPLITS)
            ]
    for is_narrow, splits in groups.items():
        print_table(
            f"{len(splits) // N_SPLITS} tables of {'up to' if is_narrow else 'over'} "
            f"{MOST_FORWARD_COLUMNS} columns",
            ["method", "mean AUC", "time"],
            (_row(settings, name, splits) for name in list(METHODS)[: None if is_narrow else -1]),
        )


def _row(settings: Settings, name: str, splits: list[Split]) -> list[str]:
    results = np.array(
        [
            settings.journal.recall(
                split.key(f"eight by {name}"), partial(run_trial, split, METHODS[name])
            )
            for split in splits
        ]
    )
    return [
        name,
        f"{1 - results[:, AUC_SHORTFALL].mean():.3f}",
        duration(np.exp(np.log(results[:, SECONDS]).mean())),
    ]
