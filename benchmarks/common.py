"""Timing, tables and printing for every benchmark."""

import platform
import statistics
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_info

from firmline._experiments.journal import Journal

# Long enough for the BLAS threads of the last run to stop spinning.
_PAUSE_SECONDS = 0.15


@dataclass(frozen=True)
class Settings:
    tables: Path | None
    repeats: int
    journal: Journal
    every_peer: bool


def median_seconds(runs: Mapping[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """Warm each run up once, then time them in turns, so that drift touches all alike."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    with warnings.catch_warnings(action="ignore"):
        # Very short runs are timed in batches.
        batches = {name: max(1, int(0.05 / seconds(run))) for name, run in runs.items()}
        for _ in range(repeats):
            for name, run in runs.items():
                time.sleep(_PAUSE_SECONDS)
                times[name].append(seconds(run, batches[name]))
    return {name: statistics.median(values) for name, values in times.items()}


def seconds(run: Callable[[], object], batch: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(batch):
        run()
    return (time.perf_counter() - start) / batch


def read_table(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """A CSV file of numbers whose last column holds the classes."""
    values = pl.read_csv(path, infer_schema=False).cast(pl.Float64).to_numpy(order="c")
    return np.ascontiguousarray(values[:, :-1]), values[:, -1].astype(int)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, a row at a time, since rows can take a while to arrive."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def describe_machine() -> str:
    threads = max(
        (e["num_threads"] for e in threadpool_info() if e["user_api"] == "blas"), default=1
    )
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "scikit-learn"))
    return (
        f"{platform.machine()}, {threads} threads, Python {platform.python_version()}, {packages}"
    )
