"""Are the error estimate, its interval and the certificates honest? Are bad labels found?"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import StandardScaler

from benchmarks.common import Settings, print_table, read_table
from benchmarks.folds import held_out_answers, held_out_performance
from benchmarks.peers import tuned_logistic
from benchmarks.problems import problems
from firmline import FirmClassifier, certify

# Rows, columns, and the distance between the classes' means.
ESTIMATES = ((40, 2000, 0.0), (40, 5, 0.0), (40, 5, 2.0), (100, 20, 2.0))
ESTIMATE_DRAWS = 100
CERTIFICATES = ((6, 2, 3.0), (20, 300, 0.0), (60, 5, 4.0), (200, 10, 2.0), (1000, 5, 3.0))
CERTIFICATE_DRAWS = 100


def run(settings: Settings) -> None:
    print_table(
        f"The error estimate against the true error of the final model, {ESTIMATE_DRAWS} data sets",
        ["size", "classes", "true error", "bias ± s.e., points", "interval covers"],
        (_estimates(*setting) for setting in [*ESTIMATES, (*ESTIMATES[0], True)]),
    )
    print_table(
        f"Certificates at δ = 0.05: mean true error, mean bound, failures in {CERTIFICATE_DRAWS}",
        ["size", "holdout", "pac-bayes"],
        (
            [
                f"{s[0]:,} × {s[1]}",
                *(_certificates(*s, method) for method in ("holdout", "pac-bayes")),
            ]
            for s in CERTIFICATES
        ),
    )
    if settings.tables is not None:
        print_table(
            "spambase, 1,000 rows, 10 draws", ["method", "mean bound"], _spambase(settings.tables)
        )
        print_table(
            "Ranking a tenth of flipped labels in two-class tables of 100 rows, 2 splits",
            ["method", "mean average precision", "paired s.e. of the difference"],
            _flips(settings.tables),
        )


def _draw(generator: np.random.Generator, n_rows: int, n_columns: int, distance: float) -> tuple:
    y = generator.integers(2, size=n_rows)
    while y.min() == y.max():
        y = generator.integers(2, size=n_rows)
    return generator.standard_normal((n_rows, n_columns)) + y[
        :, None
    ] * distance / n_columns**0.5, y


def _true_error(model: object, n_columns: int, distance: float) -> float:
    """Exactly ½ on noise; otherwise from 20,000 fresh rows, so within about 0.003."""
    if distance == 0:
        return 0.5
    return 1 - model.score(*_draw(np.random.default_rng(1), 20_000, n_columns, distance))


def _estimates(n_rows: int, n_columns: int, distance: float, equal: bool = False) -> list[str]:
    generator, results, n_draws = np.random.default_rng(0), [], ESTIMATE_DRAWS
    for _ in range(n_draws):
        X, y = _draw(generator, n_rows, n_columns, distance)
        y = np.arange(n_rows) % 2 if equal else y  # Only for noise, where X ignores y.
        model = FirmClassifier().fit(X, y)
        error, truth = (
            held_out_performance(X, y).error,
            _true_error(model, n_columns, distance),
        )
        results.append((truth, error.estimate - truth, error.low <= truth <= error.high))
    truths, biases, covered = np.array(results).T
    bias = f"{100 * biases.mean():+.1f} ± {100 * biases.std(ddof=1) / np.sqrt(n_draws):.1f}"
    return [
        f"{n_rows} × {n_columns:,}",
        "equal" if equal else "by chance",
        f"{truths.mean():.1%}",
        bias,
        f"{covered.mean():.0%}",
    ]


def _certificates(n_rows: int, n_columns: int, distance: float, method: str) -> str:
    generator, results = np.random.default_rng(0), []
    for _ in range(CERTIFICATE_DRAWS):
        certificate = certify(*_draw(generator, n_rows, n_columns, distance), method=method)
        results.append(
            (_true_error(certificate.model, n_columns, distance), certificate.error_bound)
        )
    truths, bounds = np.array(results).T
    return f"{truths.mean():.1%}, {bounds.mean():.1%}, {(truths > bounds).sum()}"


def _spambase(tables: Path) -> Iterator[list[str]]:
    X, y = read_table(tables / "spambase.csv.gz")
    draws = [np.random.default_rng(seed).permutation(len(y))[:1000] for seed in range(10)]
    for method in ("holdout", "pac-bayes"):
        yield [
            method,
            f"{np.mean([certify(X[r], y[r], method=method).error_bound for r in draws]):.1%}",
        ]


def _flips(tables: Path) -> list[list[str]]:
    results = []
    for problem in problems(tables, range(2)):
        if (problem.size, problem.damage, problem.n_classes) == (100, "flips", 2):
            X, y, *_ = problem.data()
            is_flipped = y != replace(problem, damage="clean").data()[1]
            logs = held_out_answers(X, y).log_probabilities
            folds = StratifiedKFold(5, shuffle=True, random_state=0)
            chances = cross_val_predict(
                tuned_logistic(y, StandardScaler()), X, y, cv=folds, method="predict_proba"
            )
            qualities = (logs[np.arange(len(y)), y], get_label_quality_scores(y, chances))
            results.append([average_precision_score(is_flipped, -quality) for quality in qualities])
    ours, theirs = np.array(results).T
    error = np.std(ours - theirs, ddof=1) / np.sqrt(len(ours))
    return [
        ["firmline", f"{ours.mean():.3f}", f"{error:.3f}"],
        ["cleanlab on tuned logistic regression", f"{theirs.mean():.3f}", ""],
    ]
