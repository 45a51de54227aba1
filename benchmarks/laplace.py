"""The Laplace learners' speed and recall of a rare class."""

import tracemalloc
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from benchmarks.common import Settings, duration, median_seconds, print_table, read_table, seconds
from benchmarks.peers import tuned_logistic
from benchmarks.speed import correlated_table
from firmline import BaLaBoostClassifier, FirmClassifier, RobuCoPClassifier


def run(settings: Settings) -> None:
    print_table(
        "10,000 × 50",
        ["columns", "RobuCoPClassifier()", "LogisticRegressionCV()", "ratio"],
        (_against_logistic(correlation, settings.repeats) for correlation in (0.0, 0.9)),
    )
    print_table(
        "Growth with the rows, at 20 columns: time, and peak memory ÷ X",
        ["estimator", "100,000 rows", "1,000,000 rows"],
        (
            [type(model).__name__, *(_cost(model, rows) for rows in (100_000, 1_000_000))]
            for model in (RobuCoPClassifier(), FirmClassifier())
        ),
    )
    if settings.tables is not None:
        X, y = read_table(settings.tables / "oil_spill.csv.gz")
        models = {
            "tuned logistic regression": tuned_logistic(y, StandardScaler()),
            "RobuCoP": RobuCoPClassifier(),
            "BaLaBoost": BaLaBoostClassifier(),
        }
        print_table(
            "oil_spill (4% positive), 400 training rows, mean of 10 splits",
            ["method", "AUC"],
            ([name, f"{_mean_auc(model, X, y):.3f}"] for name, model in models.items()),
        )


def _against_logistic(correlation: float, repeats: int) -> list[str]:
    X, y = correlated_table(10_000, 50, correlation)
    models = {"ours": RobuCoPClassifier(), "peer": LogisticRegressionCV()}
    times = median_seconds({name: partial(m.fit, X, y) for name, m in models.items()}, repeats)
    name = "correlated" if correlation else "independent"
    return [name, *map(duration, times.values()), f"{times['ours'] / times['peer']:.2f}"]


def _cost(model: object, n_rows: int) -> str:
    X, y = correlated_table(n_rows, 20)
    tracemalloc.start()  # This also serves as the warm-up.
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{duration(seconds(partial(model.fit, X, y)))}, {peak / X.nbytes:.1f}"


def _mean_auc(model: object, X: np.ndarray, y: np.ndarray) -> float:
    splits = (train_test_split(X, y, train_size=400, stratify=y, random_state=s) for s in range(10))
    return np.mean(
        [roc_auc_score(y2, model.fit(X1, y1).decision_function(X2)) for X1, X2, y1, y2 in splits]
    )
