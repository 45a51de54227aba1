"""Dask arrays and data frames, partition by partition."""

import copy
import operator
import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed

from firmline._estimators import parameters
from firmline._estimators.distributed.chunks import Chunk, ChunkedTable, errors_in_part
from firmline._estimators.validation import TableWarning, label_array, require_labels
from firmline._matrices.dask_parts import DaskParts, sent_once
from firmline._matrices.parts import is_dask

# The tasks of Dask's shuffles that leave a partition's rows in a new order on every run.
_UNORDERED = ("diskshuffle-", "p2pshuffle-", "hashjoinp2p-")


def chunked_table(X: Any, y: Any, sample_weight: Any) -> ChunkedTable:
    require_labels(y)
    rows = _Partitions(_table(X))
    labels = _matched(y, rows, "y")
    if sample_weight is None or np.isscalar(sample_weight):
        make, inputs = partial(_chunk, sample_weight=sample_weight), [labels]
    else:
        make, inputs = partial(_chunk), [labels, _matched(sample_weight, rows, "sample_weight")]
    name = getattr(y, "name", None) if hasattr(y, "index") else None
    return ChunkedTable(rows.parts(make, *inputs), _columns(X), name)


def lazily(model: Any, method: str, X: Any) -> da.Array:
    """That method's answers for each partition, as a Dask array."""
    width, classes = len(model.classes_), model.classes_
    empty = {
        "predict": classes[:0],
        "decision_function": np.zeros((0,) if width == 2 else (0, width)),
        "predict_log_proba": np.zeros((0, width)),
    }[method]
    rows = _Partitions(_table(X))
    # A copy, so that a later fit cannot change answers that are yet to be computed.
    answers = rows.parts(partial(_answer, getattr(copy.copy(model), method), empty))
    name, rest = f"{method}-{uuid4().hex}", [(size,) for size in empty.shape[1:]]
    keys = [(name, number, *[0] * len(rest)) for number in range(len(answers))]
    lengths = tuple(rows.known_lengths or [np.nan] * len(answers))
    return da.Array(answers.graph_with(keys), name, (lengths, *rest), meta=empty)


def _answer(
    method: Callable[[Any], np.ndarray], empty: np.ndarray, number: int, X: Any
) -> np.ndarray:
    with errors_in_part(f"Partition {number}"):
        return method(X) if X.shape[0] else empty


def _table(X: Any) -> Any:
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, rows and columns; it has {X.ndim}.")
    return X


def _columns(X: Any) -> Any:
    if isinstance(X, da.Array):
        return np.zeros((1, X.shape[1]))
    import pandas as pd

    return pd.DataFrame(np.zeros((1, len(X.columns))), columns=X.columns)


class _Partitions:
    def __init__(self, collection: Any) -> None:
        self.known_lengths: list[int] | None = None
        if isinstance(collection, da.Array):
            if collection.numblocks[1:] not in ((), (1,)):
                collection = collection.rechunk({1: -1})
            if not np.isnan(collection.chunks[0]).any():
                self.known_lengths = list(collection.chunks[0])
        # Optimising would merge the partitions of X and of y differently, and read each file
        # once for each of them.
        tasks = collection.to_delayed(optimize_graph=False)
        self.tasks: list[Delayed] = list(tasks.ravel() if isinstance(tasks, np.ndarray) else tasks)

    def parts(self, make: Callable[..., Any], *inputs: list[Delayed]) -> DaskParts[Any]:
        """`make` takes a partition's number, its rows, and its entry in each of `inputs`."""
        makers = [partial(make, number) for number in range(len(self.tasks))]
        return DaskParts.of(makers, self.tasks, *inputs)

    def shuffles(self) -> set[str]:
        names = {str(key[0]) for key in self.tasks[0].dask if isinstance(key, tuple)}
        return {name for name in names if name.startswith(_UNORDERED)}

    def lengths(self) -> list[int]:
        if self.known_lengths is None:
            self.known_lengths = self.parts(_length).reduce(list, operator.add)
        return self.known_lengths


def _length(_: int, part: Any) -> list[int]:
    return [int(part.shape[0])]


def _matched(values: Any, rows: _Partitions, name: str) -> list[Delayed]:
    """The values of each partition of X, by position."""
    own = _Partitions(values) if is_dask(values) else None
    if rows.shuffles() != (own.shuffles() if own else set()):
        message = (
            f"X and {name} do not come through the same Dask shuffle, so their rows may not line "
            "up. Pass columns of one frame, without .values, or persist() the frame first."
        )
        warnings.warn(TableWarning(message), stacklevel=2)
    # If neither knows its lengths, they are taken for columns of one frame, to save a pass.
    if own and (len(own.tasks), own.known_lengths) == (len(rows.tasks), rows.known_lengths):
        return own.tasks
    edges = np.cumsum([0, *rows.lengths()])
    own_edges = np.cumsum([0, *([len(values)] if own is None else own.lengths())])
    if edges[-1] != own_edges[-1]:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: X has {edges[-1]} and "
            f"{name} has {own_edges[-1]}."
        )
    if own is None:
        return sent_once(np.split(label_array(values), edges[1:-1]))
    pieces = []
    for start, stop in pairwise(edges.tolist()):
        first = min(int(np.searchsorted(own_edges, start, side="right")) - 1, len(own.tasks) - 1)
        last = max(int(np.searchsorted(own_edges, stop)), first + 1)
        skipped = int(own_edges[first])
        pieces.append(delayed(_cut)(start - skipped, stop - skipped, *own.tasks[first:last]))
    return pieces


def _cut(start: int, stop: int, *parts: Any) -> np.ndarray:
    return np.concatenate([label_array(part) for part in parts])[start:stop]


def _chunk(number: int, X: Any, y: Any, sample_weight: Any) -> Chunk | None:
    place, n_rows = f"Partition {number}", X.shape[0]
    with errors_in_part(place):
        if len(y) != n_rows:
            raise ValueError(
                f"X has {n_rows} rows and y has {len(y)}. Give them the same partitions, "
                "as the columns of one data frame have."
            )
        if n_rows == 0 or not (sample_weight is None or np.any(sample_weight)):
            return None
        weights = parameters.sample_weights(sample_weight, n_rows)
        return Chunk(X, label_array(y), weights, place)
