"""Find a model's columns in a file's table, by name or by position, and read them."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from firmline._base.errors import CellError, InputError
from firmline._base.types import Floats
from firmline._base.wording import counted, listed, quoted
from firmline._tables.cells import USED, Reading
from firmline._tables.class_column import as_text
from firmline._tables.columns.numbers import NumberText
from firmline._tables.files.libsvm import libsvm_matrix_for
from firmline._tables.files.table import Table
from firmline._tables.matrix import check_part_numbers
from firmline._tables.schema import Encoded
from firmline._tables.source import as_source, position_name
from firmline._terms.model import Model, TableModel
from firmline._terms.new_rows import NewRows
from firmline._workflow.date_orders import DateOrders


def needed_names(model: Model) -> list[str]:
    if model.feature_names is None:
        return []
    return model.schema.of(*USED) if isinstance(model, TableModel) else model.feature_names


def read_rows(
    model: Model,
    table: Table,
    reading: Reading,
    target: str | None = None,
    date_orders: DateOrders | None = None,
) -> NewRows:
    if table.matrix is not None:
        matrix = libsvm_matrix_for(table.matrix, model.feature_names, model.n_features)
        if isinstance(model, TableModel):
            return NewRows.read(model, as_source(matrix), reading)
        return NewRows(Encoded.of_numbers(check_part_numbers(matrix)), None, [])
    frame = _by_position(model, table, target) if _goes_by_position(model, table) else table.frame
    if not isinstance(model, TableModel):
        named = replace(table, frame=frame, has_header=True)
        names = needed_names(model) or frame.columns
        columns = [_numbers(frame[named.column(name)], reading) for name in names]
        return NewRows(Encoded.of_numbers(np.array(columns).T), None, [])
    # What the model does not use need not be readable.
    unused = set(model.schema.of("ignored")).intersection(frame.columns)
    frame = frame.with_columns(pl.lit(None, pl.String).alias(name) for name in unused)
    if date_orders is not None and reading.day_first is None:
        model = replace(model, schema=date_orders.follow(model.schema, frame))
    return NewRows.read(model, as_source(frame), reading)


def _goes_by_position(model: Model, table: Table) -> bool:
    names = model.feature_names or []
    if all(re.fullmatch("column [0-9]+", name) for name in names):
        return True
    if not table.has_header:
        raise InputError(
            f"The model finds its columns by name ({listed(needed_names(model))}), and the file "
            "has no header with those names."
        )
    return False


def _by_position(model: Model, table: Table, target: str | None) -> pl.DataFrame:
    """Without names to go by, the columns must be those of training, with or without labels."""
    width, frame = model.n_features, table.frame
    given = model.feature_names
    names = [position_name(i) for i in range(width)] if given is None else list(given)
    if frame.width == width + 1:
        skipped = next((i for i, name in enumerate(names) if name != position_name(i)), None)
        if skipped is None and given is not None:
            skipped = width
        if label := target or (frame.columns[skipped] if skipped is not None else None):
            frame = frame.drop(pl.selectors.by_name(label))
    if frame.width != width:
        raise InputError(
            f"The model was fitted on {counted(width, 'column')} without names, and the table "
            f"has {frame.width}."
        )
    return frame.rename(dict(zip(frame.columns, names, strict=True)))


def _numbers(column: pl.Series, reading: Reading) -> Floats:
    text = NumberText.of(as_text(column))
    values = text.values(reading.decimal or text.evident_decimal() or ".")
    for row in np.flatnonzero(~np.isfinite(values))[:1].tolist():
        raise CellError(
            f"column {quoted(column.name)} holds {quoted(column[row] or '')}, and this model "
            "needs a finite number there.",
            row,
        )
    return values
