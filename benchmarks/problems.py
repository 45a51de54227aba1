"""Small training sets cut from real tables, clean or damaged, with clean test rows."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.common import read_table

DAMAGES = ("clean", "rows", "cells", "flips")
MOST_TEST_ROWS = 2000
# Several peers need a columns × columns matrix.
MOST_COLUMNS = 2500


@dataclass(frozen=True)
class Problem:
    """`size` is a number of rows, or such as "8 per class"."""

    path: Path
    size: int | str
    damage: str
    split: int

    @property
    def table(self) -> str:
        return self.path.name.removesuffix(".csv.gz")

    @property
    def n_classes(self) -> int:
        return int(_load(self.path)[1].max()) + 1

    @property
    def group(self) -> str:
        X, _ = _load(self.path)
        if self.table.startswith("emb_"):
            return "embedding"
        return "wide" if X.shape[1] > len(X) else "multiclass" if self.n_classes > 2 else "binary"

    def data(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Training rows and labels, then test rows and labels."""
        X, y = _load(self.path)
        generator = np.random.default_rng([zlib.crc32(self.table.encode()), self.split])
        order = generator.permutation(len(y))
        counts = np.bincount(y)
        if isinstance(self.size, str):
            wanted = np.full(len(counts), int(self.size.split()[0]))
        else:
            wanted = np.maximum(np.round(self.size * counts / len(y)), 2).astype(int)
        wanted = np.minimum(wanted, counts * 3 // 4 if self.size == 1000 else counts * 2 // 3)
        is_training = np.zeros(len(y), dtype=bool)
        for label, count in enumerate(wanted):
            is_training[np.flatnonzero(y[order] == label)[:count]] = True
        training, test = order[is_training], order[~is_training][:MOST_TEST_ROWS]
        return *_damaged(X[training], y[training], self.damage, generator), X[test], y[test]


def problems(tables: Path, splits: range) -> Iterator[Problem]:
    for path in sorted(tables.glob("*.csv.gz")):
        sizes: list[int | str] = [40, 100] + [1000] * (len(_load(path)[1]) > 1340)
        example = Problem(path, 40, "clean", 0)
        if example.n_classes > 2 or example.group == "embedding":
            sizes += ["8 per class", "24 per class"]
        yield from (Problem(path, s, d, split) for s in sizes for d in DAMAGES for split in splits)


@cache
def _load(path: Path) -> tuple[np.ndarray, np.ndarray]:
    X, y = read_table(path)
    if X.shape[1] > MOST_COLUMNS:
        X = X[:, np.sort(np.random.default_rng(0).permutation(X.shape[1])[:MOST_COLUMNS])]
    return X, y


def _damaged(
    X: np.ndarray, y: np.ndarray, damage: str, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    tenth = generator.permutation(len(y))[: round(len(y) / 10)]
    if damage == "rows":
        X[tenth] += 10 * X.std(axis=0) * generator.standard_normal((len(tenth), X.shape[1]))
    elif damage == "cells":
        X[generator.random(X.shape) < 0.01] *= 100
    elif damage == "flips":
        flipped = y.copy()
        flipped[tenth] = (y[tenth] + generator.integers(1, y.max() + 1, len(tenth))) % (y.max() + 1)
        # A class that flipping would all but empty keeps its rows.
        is_emptied = np.bincount(flipped, minlength=y.max() + 1) < 2
        y = np.where(is_emptied[y], y, flipped)
    return X, y
