"""Find rows that are copies of each other, and so must never be split between fit and test."""

from typing import Any

import numpy as np

from firmline._features.inference import Reading, infer_schema
from firmline._features.schema import USED
from firmline._features.source import Source, as_source
from firmline._matrices.distinct import distinct_rows
from firmline._types import Integers, Numbers


def copy_groups(rows: Numbers, truth: Integers) -> Integers:
    """A number per row, shared by copies. Rows that chance alone could make equal stay apart.

    The numbers follow the rows' contents, not their order.
    """
    distinct = distinct_rows(rows, truth, np.ones(len(truth)))
    order = np.argsort(distinct.merged_into, kind="stable")
    merged = distinct.merged_into[order]
    position = np.arange(len(order)) - np.searchsorted(merged, merged)
    n_groups = np.round(distinct.observations).astype(int)
    groups = np.empty_like(order)
    groups[order] = (np.cumsum(n_groups) - n_groups)[merged] + position % n_groups[merged]
    return groups


def table_rows(X: Any) -> Numbers | None:
    """Comparable rows of any table, without its identifiers. None if X is not a table."""
    try:
        if not hasattr(X, "columns") and not isinstance(X, Source) and np.ndim(X) == 1:
            X = np.asarray(X, dtype=object)[:, None]  # Such as documents for a pipeline.
        source = as_source(X)
        schema = infer_schema(source, np.ones(source.n_rows), Reading()).schema
        return schema.encode(source).comparable() if schema.of(*USED) else None
    except (ValueError, TypeError):
        return None  # The estimator will say what is wrong, or may know how to read it.
