"""Split a table into what a model learns from and what it predicts."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from firmline._cli.inputs import named_columns
from firmline._cli.options import FitOptions
from firmline._features.schema import USED
from firmline._features.source import Source, as_source
from firmline._files.labels import as_text, read_labels
from firmline._files.libsvm import libsvm_source
from firmline._files.table import Table
from firmline._wording import counted, listed, quoted


@dataclass(frozen=True)
class Training:
    """A table's labelled rows, split into what a model learns from and what it predicts."""

    table: Table
    source: Source
    labels: pl.Series
    column_types: dict[str, str]
    unlabelled_rows: int
    groups: pl.Series | None


def target_column(table: Table, options: FitOptions) -> str:
    wanted = options.target or table.target
    if wanted is None:
        raise ValueError(
            "Say which column holds the classes, with --target. "
            f"The columns are {listed(table.frame.columns, 15)}."
        )
    return table.target if table.matrix is not None and table.target else table.column(wanted)


def feature_source(table: Table, target: str, dropped: list[str]) -> Source:
    if table.matrix is not None:
        return libsvm_source(table.matrix)
    if table.frame.width == 1:
        raise ValueError(
            f"The table has no column besides {quoted(target)}. If it should have, name its "
            "separator with --separator."
        )
    # What is dropped need not be readable.
    blanks = [pl.lit(None, pl.String).alias(name) for name in dropped]
    return as_source(table.frame.with_columns(blanks).drop(pl.selectors.by_name(target)))


def split_table(table: Table, options: FitOptions, notes: list[str]) -> Training:
    target = target_column(table, options)
    types = dict.fromkeys(table.categories, "category") | _given_types(table, options.types)
    dropped = named_columns(table, options.drop)
    if target in dropped:
        raise ValueError(f"Column {quoted(target)} is the target, so it cannot be dropped.")
    group = None if options.group is None else table.column(options.group)
    if group == target:
        raise ValueError(f"Column {quoted(target)} is the target, so it cannot be the group too.")
    types |= dict.fromkeys(filter(None, [*dropped, group]), "ignored")

    labels = read_labels(table.frame[target], declared=types.pop(target, None) == "category")
    notes += labels.notes
    unlabelled = table.lines[~labels.is_labelled].tolist()
    if unlabelled:
        cells = table.frame[target].filter(pl.Series(~labels.is_labelled)).cast(pl.String)
        spellings = sorted({cell.strip() for cell in cells.drop_nulls().unique()} - {""})
        spelled = f", counting {listed(spellings, 3)} as none" if spellings else ""
        notes.append(
            f"Set aside {counted(len(unlabelled), 'row')} with no label{spelled} "
            f"({table.line_word} {listed(unlabelled)})."
        )
        table = table.take(np.flatnonzero(labels.is_labelled))
    source = feature_source(table, target, dropped)
    groups = None if group is None else as_text(table.frame[group]).rename(group)
    return Training(table, source, labels.values, types, len(unlabelled), groups)


def _given_types(table: Table, entries: list[str]) -> dict[str, str]:
    types: dict[str, str] = {}
    for entry in entries:
        column, _, kind = entry.rpartition("=")
        if not column or kind not in USED:
            raise ValueError(
                "--type takes COLUMN=number, COLUMN=date, COLUMN=category or COLUMN=text; "
                f"got {quoted(entry)}."
            )
        types[table.column(column)] = kind
    return types
