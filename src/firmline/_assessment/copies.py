"""Find rows that are copies of each other, and so must never be split between fit and test."""

from typing import Any

import numpy as np

from firmline._features.encoding import encode
from firmline._features.inference import Reading, infer_schema
from firmline._features.schema import USED
from firmline._features.source import Source, as_source
from firmline._matrices.distinct import distinct_rows
from firmline._types import Integers, Numbers


def copy_groups(rows: Numbers, truth: Integers) -> Integers:
    """A number per row, shared by copies. The numbers follow the rows' contents, not their order.

    Equal rows are separate cases if chance alone could make them equal, if their labels differ,
    or if they are one common state among rows that are otherwise distinct, such as all blank.
    """
    distinct = distinct_rows(rows, np.zeros_like(truth), np.ones(len(truth)))
    same, sizes = distinct.merged_into, distinct.weights
    order = np.lexsort((truth, same))
    merged = same[order]
    starts = np.searchsorted(merged, np.arange(len(sizes)))
    is_mixed = truth[order][starts] != truth[order][starts + sizes.astype(int) - 1]
    is_state = sizes > max(len(truth) / 10, 5 * float(np.median(sizes)))
    n_groups = np.round(np.where(is_mixed | is_state, sizes, distinct.observations)).astype(int)
    position = np.arange(len(order)) - starts[merged]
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
        return encode(schema, source).comparable() if schema.of(*USED) else None
    except (ValueError, TypeError):
        return None  # The estimator will say what is wrong, or may know how to read it.
