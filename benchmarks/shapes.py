"""Speed on sparse, wide and many-class data, against scikit-learn's fastest solver."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.preprocessing import normalize

from benchmarks.common import Settings, duration, median_seconds, print_table, seconds
from benchmarks.speed import GRADIENT_LIMIT, correlated_table
from firmline import MixupClassifier
from firmline._objectives.base import Targets
from firmline._objectives.choice import mixup_objective
from firmline._objectives.mixing import BetaMixing

Data = tuple[Any, np.ndarray]


def run(settings: Settings) -> None:
    print_table(
        "One fit at C = 1, against the fastest plain logistic fit",
        ["data", "firmline", "its gradient", "peers", "ratio to the fastest", "target"],
        (_one_fit(case, settings.repeats) for case in CASES),
    )
    X, y = few_shot()
    models = {"ours": MixupClassifier(), "peer": LogisticRegressionCV()}
    times = median_seconds({k: partial(m.fit, X, y) for k, m in models.items()}, settings.repeats)
    ratio = f"{times['ours'] / times['peer']:.2f}"
    print_table(
        "Automatic tuning",
        ["data", "MixupClassifier()", "LogisticRegressionCV()", "ratio", "target"],
        [["160 × 384, 20 classes", *map(duration, times.values()), ratio, 1.0]],
    )


def _labelled(X: Any, n_classes: int = 2) -> Data:
    """Labels from a random linear model whose scores have a spread of 2."""
    generator = np.random.default_rng(1)
    scores = X @ generator.standard_normal((X.shape[1], n_classes))
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0) * (2 if n_classes > 2 else 2**0.5)
    return X, np.argmax(scores + generator.gumbel(size=scores.shape), axis=1)


def sparse_text(skew: float) -> Data:
    """TF-IDF of 50 distinct words a row. The word of rank r has frequency (r + 10) ** -skew."""
    size, generator = 100_000, np.random.default_rng(0)
    chances = (np.arange(size) + 10.0) ** -skew
    drawn = generator.choice(size, (size, 80), p=chances / chances.sum())
    words = np.array([list(dict.fromkeys(row))[:50] for row in drawn.tolist()], dtype=np.int32)
    starts = np.arange(0, words.size + 1, 50, dtype=np.int32)
    counts = sparse.csr_array((np.ones(words.size), np.sort(words).ravel(), starts), (size, size))
    return _labelled(TfidfTransformer().fit_transform(counts))


def few_shot() -> Data:
    """Like sentence embeddings: unit rows with a shared offset and a falling spectrum."""
    generator = np.random.default_rng(0)
    y, spreads = np.arange(160) % 20, np.arange(1, 385) ** -0.4
    offset, centres, noise = (generator.standard_normal((n, 384)) for n in (1, 20, 160))
    return normalize((0.5 * offset + 0.5 * centres[y] + noise) * spreads), y


@dataclass(frozen=True)
class Case:
    name: str
    make: Callable[[], Data]
    solvers: tuple[str, ...]
    target: float


# The solvers left out of a case would need a Hessian of gigabytes, or take many times as long.
_WIDE = ("lbfgs", "newton-cg", "liblinear", "dual")
_TALL = ("lbfgs", "newton-cg", "newton-cholesky")
CASES = [
    Case("sparse 100,000 × 100,000, Zipf's law", partial(sparse_text, 1), _WIDE, 1.0),
    Case("the same, words equally common", partial(sparse_text, 0), _WIDE, 1.0),
    Case("wide, 100 × 12,600", lambda: correlated_table(100, 12_600), _WIDE, 0.5),
    Case(
        "10 classes, 50,000 × 100",
        lambda: _labelled(correlated_table(50_000, 100)[0], 10),
        _TALL,
        2.0,
    ),
    Case(
        "the same, uncorrelated",
        lambda: _labelled(correlated_table(50_000, 100, 0)[0], 10),
        _TALL,
        2.0,
    ),
]


def _one_fit(case: Case, repeats: int) -> list[object]:
    X, y = case.make()
    ours = MixupClassifier(alpha=1.0, l2=1 / len(y), calibrate=False)
    peers = {name: peer for name in case.solvers if (peer := loosest_peer(name, X, y))}
    # Only the peers within reach of the fastest are worth timing again.
    first = {name: seconds(partial(peer.fit, X, y)) for name, peer in peers.items()}
    models = {name: peers[name] for name in peers if first[name] < 4 * min(first.values())}
    times = median_seconds(
        {k: partial(m.fit, X, y) for k, m in (models | {"": ours}).items()}, repeats
    )
    our_time, fastest = times.pop(""), sorted(times, key=times.__getitem__)[:2]
    # With more classes the fit is to its own sample of pairs, which this check cannot rebuild.
    gradient = f"{largest_gradient(ours, X, y):.0e}" if ours.pairs_ == "all" else ""
    return [
        case.name,
        duration(our_time),
        gradient,
        ", ".join(f"{name} {duration(times[name])}" for name in fastest),
        f"{our_time / times[fastest[0]]:.2f}",
        case.target,
    ]


def loosest_peer(solver: str, X: Any, y: np.ndarray) -> Any:
    """The solver at the loosest tolerance that brings its gradient under the limit, if any."""
    is_liblinear = solver in ("liblinear", "dual")
    settings = {"solver": "liblinear" if is_liblinear else solver, "dual": solver == "dual"}
    for tol in 10.0 ** np.arange(0 if is_liblinear else -5, -10, -1):
        model = LogisticRegression(**settings, tol=tol, max_iter=10_000).fit(X, y)
        if largest_gradient(model, X, y) < GRADIENT_LIMIT:
            return model
    return None


def largest_gradient(model: Any, X: Any, y: np.ndarray) -> float:
    """Of the model's own objective. liblinear's penalises the intercept too."""
    n_rows, scores = len(y), model.decision_function(X).reshape(len(y), -1)
    targets = Targets(y, np.full(n_rows, 1 / n_rows), y.max() + 1)
    slopes = (
        mixup_objective(targets, BetaMixing(getattr(model, "alpha_", 0))).evaluate(scores).gradient
    )
    penalised = model.intercept_ * (getattr(model, "solver", None) == "liblinear")
    parts = (X.T @ slopes + model.coef_.T / n_rows, slopes.sum(axis=0) + penalised / n_rows)
    return max(float(np.abs(part).max()) for part in parts)
