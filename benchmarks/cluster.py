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
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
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
    table, test = dd.read_parquet(folder), _part(0, 500_000)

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

    ours = MixupClassifier()
    for model in (ours, MixupClassifier(1.0, 0.0), RobuCoPClassifier(), FirmClassifier()):
        yield row(f"`{model}`", model, table[COLUMNS], table["y"])
    lengths = [PART_ROWS] * table.npartitions
    arrays = table[COLUMNS].to_dask_array(lengths), table["y"].to_dask_array(lengths)
    goal = log_loss(test["y"], _chances(ours, test)) + EQUAL_LOSS
    for solver in ("newton", "lbfgs"):
        peer = _soonest_equal(solver, test, goal)
        yield row(f"dask-ml {solver}, `max_iter={peer.max_iter}`", peer, *arrays)
    yield row("dask-ml newton, to its own tolerance", LogisticRegression(solver="newton"), *arrays)


def _chances(model: Any, test: pd.DataFrame) -> np.ndarray:
    if isinstance(model, LogisticRegression):
        return expit(test[COLUMNS].to_numpy() @ model.coef_ + model.intercept_)
    return model.predict_proba(test[COLUMNS])[:, 1]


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
