"""The training data of one part, and how an estimator tells that its data comes in parts."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from firmline._features.source import Source
from firmline._matrices.parts import Parts, is_dask
from firmline._types import Flags, Floats, Integers


@dataclass(frozen=True)
class Chunk:
    """`place` names the part in errors."""

    X: Any
    y: np.ndarray
    weights: Floats
    place: str

    def take(self, rows: Integers) -> "Chunk":
        X = self.X.take(rows) if isinstance(self.X, Source) else self.X[rows]
        return replace(self, X=X, y=self.y[rows], weights=self.weights[rows])

    def where(self, is_kept: Flags) -> "Chunk | None":
        """None if no row is left."""
        if is_kept.all():
            return self
        return self.take(np.flatnonzero(is_kept)) if is_kept.any() else None


@dataclass(frozen=True)
class ChunkedTable:
    """`columns` is a frame or array with the table's columns. Its rows mean nothing."""

    chunks: Parts[Chunk]
    columns: Any
    target: str | None = None


def as_chunked(X: Any, y: Any, sample_weight: Any) -> ChunkedTable | None:
    """None for a table in memory."""
    if not is_dask(X):
        return X if isinstance(X, ChunkedTable) else None
    from firmline._estimators.distributed.dask_input import chunked_table

    return chunked_table(X, y, sample_weight)


def converted(convert: Callable[[Any], Any], chunk: Chunk) -> Chunk:
    with errors_in_part(chunk.place):
        return replace(chunk, X=convert(chunk.X))


@contextmanager
def errors_in_part(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
