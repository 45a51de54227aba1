"""From a prepared table to a model of it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from firmline._base.notes import Note
from firmline._base.threads import row_threads
from firmline._base.types import Floats
from firmline._learners.blend import Blend, NearParts, Recipe, fit_blend
from firmline._learners.single_method import Method, fit_single_method
from firmline._matrices.moments import column_moments
from firmline._tables.cells import USED, Reading
from firmline._tables.labels import lone_class_notes
from firmline._tables.prepared import PreparedTable
from firmline._terms.model import Account, TableModel, column_shares

_MOST_SUMMARY_ROWS = 5000


@dataclass(frozen=True)
class TableSettings:
    """A `method` of None stands for the blend."""

    reading: Reading = field(default_factory=Reading)
    class_weight: Any = None
    method: Method | None = None
    recipe: Recipe = field(default_factory=Recipe)


@dataclass(frozen=True)
class TableFit:
    model: TableModel
    blend: Blend
    notes: list[Note]


def fit_table(
    table: PreparedTable, settings: TableSettings, parts: NearParts | None = None
) -> TableFit:
    """With `parts`, the table is their pilot."""
    rows = table.rows.with_columns(table.encoded)
    with row_threads():
        if settings.method is None or not table.schema.of(*USED):
            blend = fit_blend(rows, settings.recipe, parts)
        else:
            blend = fit_single_method(settings.method, rows, parts)
        means, importances = _summary(table, blend)
    choices = [ingredient.choice for ingredient in blend.ingredients]
    model = TableModel(
        rows.classes,
        table.source.width,
        table.source.given_names,
        blend.formula,
        table.target,
        table.schema,
        Account(choices, blend.reason, means, importances, table.positions[blend.is_far].tolist()),
    )
    return TableFit(model, blend, [*table.notes, *lone_class_notes(rows), *blend.notes])


def _summary(table: PreparedTable, blend: Blend) -> tuple[Floats, Floats]:
    """The mean of each column's share of each score, and its spread over all the scores."""
    rows = np.flatnonzero(~blend.is_far)
    rows = rows[:: -(-len(rows) // _MOST_SUMMARY_ROWS)]
    counts = table.rows.counts[rows]
    means, spreads = np.zeros((2, len(table.schema.of(*USED)), len(blend.formula.intercept)))
    if len(means):
        shares = column_shares(blend.formula, table.schema, table.encoded[rows])
        for score, share in enumerate(shares):
            means[:, score], spreads[:, score] = column_moments(share, counts / counts.sum())
    return means, np.sqrt((spreads**2).mean(axis=1))
