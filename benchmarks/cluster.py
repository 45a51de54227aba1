"""Parquet files three times the size of the workers' memory, against dask-ml."""

import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import psutil
from dask import delayed
from dask_ml.linear_model import LogisticRegression
from distributed import Client, LocalCluster, SchedulerPlugin
from scipy.special import expit
from sklearn.metrics import log_loss

from benchmarks.common import Settings, duration, print_table
from firmline import FirmClassifier, MixupClassifier, RobuCoPClassifier

WORKERS, WORKER_BYTES = 2, 700e6
N_COLUMNS, PART_ROWS = 50, 50_000
COLUMNS = [f"x{number}" for number in range(N_COLUMNS)]
N_PARTS = int(np.ceil(3 * WORKERS * WORKER_BYTES / (8 * N_COLUMNS * PART_ROWS)))
EQUAL_LOSS = 2e-4
PRELOADED = ("dask.dataframe", "dask_ml.linear_model", "firmline._estimators.firm")


def run(settings: Settings) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number in range(N_PARTS):
            _part(number).to_parquet(folder / f"{number}.parquet", use_dictionary=False)
        size = sum(path.stat().st_size for path in folder.iterdir())
        print_table(
            f"{N_PARTS * PART_ROWS:,} × {N_COLUMNS} in {N_PARTS} files of {size / 1e9:.1f} GB in "
            f"all, on {WORKERS} workers of {WORKER_BYTES / 1e9} GB",
            ["method", "time", "reads of the data", "sent per partition", "test error", "log loss"],
            _fits(folder, size),
        )


def _part(number: int, n_rows: int = PART_ROWS) -> pd.DataFrame:
    """Neighbouring columns have correlation 0.5, and the true log odds a spread of 2."""
    generator = np.random.default_rng([number, n_rows])
    covariance = 0.5 ** np.abs(np.subtract.outer(*[np.arange(N_COLUMNS)] * 2))
    coef = np.random.default_rng(0).standard_normal(N_COLUMNS)
    X = generator.standard_normal((n_rows, N_COLUMNS)) @ np.linalg.cholesky(covariance).T
    chances = expit(2 * X @ coef / np.sqrt(coef @ covariance @ coef))
    return pd.DataFrame(X, columns=COLUMNS).assign(y=1 * (generator.random(n_rows) < chances))


def _fits(folder: Path, size: int) -> Iterator[list[str]]:
    test = _part(0, 500_000)

    def row(name: str, model: Any, *data: Any) -> list[str]:
        seconds, read, sent = _on_cluster(partial(model.fit, *data))
        chances = _chances(model, test)
        return [
            name,
            duration(seconds),
            f"{read / size:.1f}",
            f"{sent / 1000:.0f} kB" if sent else "",
            f"{np.mean((chances > 0.5) != test['y']):.2%}",
            f"{log_loss(test['y'], chances):.4f}",
        ]

    arrays = _arrays(folder)
    ours = MixupClassifier()
    yield row("`MixupClassifier()`", ours, *arrays)
    yield row("dask-ml, Newton", LogisticRegression(solver="newton"), *arrays)

    goal = log_loss(test["y"], _chances(ours, test)) + EQUAL_LOSS
    yield row("`MixupClassifier(tol=0.1)`", MixupClassifier(tol=0.1), *arrays)
    for solver, name in (("newton", "Newton"), ("lbfgs", "L-BFGS")):
        peer = _soonest_equal(solver, test, goal)
        yield row(f"dask-ml, {name}, `max_iter={peer.max_iter}`", peer, *arrays)

    yield row("`RobuCoPClassifier()`", RobuCoPClassifier(), *arrays)
    yield row("`FirmClassifier(interactions=False)`", FirmClassifier(interactions=False), *arrays)


def _arrays(folder: Path) -> list[da.Array]:
    """dask-ml takes arrays, and fails on those of `read_parquet(...).to_dask_array()`."""

    def read(path: Path, names: list[str]) -> np.ndarray:
        return pd.read_parquet(path, columns=names).to_numpy()

    X, y = (
        da.concatenate(
            [
                da.from_delayed(delayed(read)(path, names), (PART_ROWS, len(names)), dtype)
                for path in sorted(folder.iterdir())
            ]
        )
        for names, dtype in ((COLUMNS, float), (["y"], int))
    )
    return [X, y[:, 0]]


def _chances(model: Any, test: pd.DataFrame) -> np.ndarray:
    X = test[COLUMNS].to_numpy()
    if isinstance(model, LogisticRegression):
        return expit(X @ model.coef_ + model.intercept_)
    return model.predict_proba(X)[:, 1]


def _soonest_equal(solver: str, test: pd.DataFrame, goal: float) -> LogisticRegression:
    """The fewest iterations that reach our log loss, found beforehand on the test rows."""
    arrays = [da.from_array(test[name].to_numpy(), PART_ROWS) for name in (COLUMNS, "y")]
    for max_iter in range(1, 100):
        model = LogisticRegression(solver=solver, max_iter=max_iter).fit(*arrays)
        if log_loss(test["y"], _chances(model, test)) <= goal:
            break
    return model


class _ResultSizes(SchedulerPlugin):
    def __init__(self) -> None:
        self.sizes: list[int] = []

    def transition(self, key: Any, start: str, finish: str, *_: Any, **details: Any) -> None:
        if finish == "memory" and "firmline-pass" in str(key):
            self.sizes.append(details["nbytes"])


def _on_cluster(fit: Callable[[], object]) -> tuple[float, int, int]:
    """Seconds, the bytes that workers read, and what a partition returned in our last pass."""

    def bytes_read() -> int:
        return sum(client.run(lambda: psutil.Process().io_counters().read_chars).values())

    with (
        LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            memory_limit=WORKER_BYTES,
            dashboard_address=None,
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster) as client,
    ):
        cluster.scheduler.add_plugin(results := _ResultSizes())
        client.run(lambda: [bool(import_module(name)) for name in PRELOADED])
        before, start = bytes_read(), time.perf_counter()
        fit()
        seconds = time.perf_counter() - start
        return seconds, bytes_read() - before, results.sizes[-1] if results.sizes else 0
