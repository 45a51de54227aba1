"""From a prepared table to a model of it."""

from dataclasses import dataclass, field, replace
from typing import Any

from firmline._base.notes import Note
from firmline._base.threads import row_threads
from firmline._learners.account import account_of, held_out_of
from firmline._learners.blend import Blend, NearParts, Recipe, fit_blend
from firmline._learners.single_method import Method, fit_single_method
from firmline._tables.cells import USED, Reading
from firmline._tables.labels import lone_class_notes
from firmline._tables.prepared import PreparedTable
from firmline._terms.census import take_census
from firmline._terms.model import TableModel

_MOST_CENSUS_ROWS = 50_000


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
    table: PreparedTable
    blend: Blend
    notes: list[Note]


def fit_table(
    table: PreparedTable, settings: TableSettings, parts: NearParts | None = None
) -> TableFit:
    """With `parts`, the table is their pilot."""
    with row_threads():
        blend = blend_for(table, settings, parts)
        account = account_of(blend, table.schema, table.positions[blend.is_far].tolist())
        held_out = held_out_of(blend)
    rows, source = table.rows, table.source
    step = -(-len(rows) // _MOST_CENSUS_ROWS)
    model = TableModel(
        rows.classes,
        source.width,
        source.given_names,
        blend.formula,
        table.target,
        table.schema,
        account,
        take_census(table.schema, table.encoded[::step], rows.counts[::step]),
        held_out,
    )
    return TableFit(model, table, blend, [*table.notes, *lone_class_notes(rows), *blend.notes])


def blend_for(
    table: PreparedTable, settings: TableSettings, parts: NearParts | None = None
) -> Blend:
    """The fit, without the account of it that only a model to be kept needs."""
    rows, n_used = table.rows.with_columns(table.encoded), len(table.schema.of(*USED))
    if settings.method is not None and n_used:
        return fit_single_method(settings.method, rows, parts)
    recipe = settings.recipe if n_used > 1 else replace(settings.recipe, joint=())
    return fit_blend(rows, recipe, parts, table.groups)
