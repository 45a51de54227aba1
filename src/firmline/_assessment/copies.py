"""Find rows that are copies of each other, and so must never be split between fit and test."""

from typing import Any

import numpy as np
from scipy import sparse

from firmline._features.inference import Reading, infer_schema
from firmline._features.schema import Encoded
from firmline._features.source import Source, as_source
from firmline._matrices.distinct import distinct_rows
from firmline._types import Integers, Numbers


def comparable_rows(encoded: Encoded) -> Numbers:
    """A matrix without gaps, whose rows are equal exactly when the table's are."""
    measures = encoded.measures
    if sparse.issparse(measures):
        gaps, measures = measures.copy(), measures.copy()
        gaps.data, measures.data = np.isnan(gaps.data).astype(float), np.nan_to_num(measures.data)
        return sparse.hstack([measures, gaps, encoded.indicators], format="csr")
    gaps = np.isnan(measures)
    if gaps.any():
        measures = np.hstack([np.nan_to_num(measures), gaps[:, gaps.any(axis=0)]])
    if encoded.indicators.shape[1] == 0:
        return measures
    return sparse.hstack([sparse.csr_array(measures), encoded.indicators], format="csr")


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
        rows = comparable_rows(schema.encode(source))
    except (ValueError, TypeError):
        return None  # The estimator will say what is wrong, or may know how to read it.
    return rows if rows.shape[1] else None
