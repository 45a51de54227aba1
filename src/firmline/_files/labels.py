"""Read a table's column of classes."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from firmline._features.categories import level_keys, level_lookup, tally_levels
from firmline._features.numbers import NumberText, numbers_as_text
from firmline._features.text import without_gaps
from firmline._types import Flags, Floats, Integers
from firmline._wording import listed, quoted

MOST_CLASSES = 1000


@dataclass(frozen=True)
class TableLabels:
    """`values` has a label for each row where `is_labelled` holds."""

    values: pl.Series
    is_labelled: Flags
    notes: list[str]


def read_labels(
    column: pl.Series, *, declared: bool = False, counts: Floats | None = None
) -> TableLabels:
    """Merge the spellings of each class. `declared` vouches that numbers are classes.

    `counts` says how many rows each cell stands for.
    """
    cells = as_text(column)
    is_labelled = cells.is_not_null().to_numpy()
    cells = cells.drop_nulls()
    name = quoted(column.name)
    if cells.is_empty():
        raise ValueError(f"Column {name} is empty, so there are no classes to learn.")
    counts = np.ones(len(cells)) if counts is None else 1.0 * counts[is_labelled]
    tally = tally_levels(cells, counts)
    exact_case = len(tally) == 1 and len(tally["key"][0]) <= 2
    if exact_case:
        tally = tally_levels(cells, counts, exact_case)
    if len(tally) == 1:
        raise ValueError(
            f"Column {name} holds only one class, {quoted(tally['name'][0])}. "
            "A classifier needs at least two."
        )
    if not declared:
        _require_classes(name, tally)
    if len(tally) > MOST_CLASSES:
        raise ValueError(
            f"Column {name} has {len(tally):,} classes, and the limit is {MOST_CLASSES:,}."
        )

    notes = [
        f"In column {name}, spellings such as {listed(spellings[:2])} counted as one class."
        for spellings in tally.filter(pl.col("spellings").list.len() > 1)["spellings"][:1]
    ]
    values = level_keys(cells, exact_case).replace_strict(tally["key"], tally["name"])
    if column.dtype == pl.Boolean:
        values = values == "true"
    elif all(re.fullmatch("0|-?[1-9][0-9]{0,17}", label) for label in tally["name"]):
        values = values.cast(pl.Int64)
    return TableLabels(values.rename(column.name), is_labelled, notes)


def match_labels(column: pl.Series, classes: np.ndarray) -> Integers:
    """Each row's position among a model's classes: -1 for a gap, and -2 for any other label."""
    names = as_text(pl.Series(classes.tolist())).fill_null("")
    exact_case = level_keys(names).n_unique() < len(names)
    codes = level_lookup(names, exact_case)
    unsigned = {key.removeprefix("+"): code for key, code in codes.items()}
    keys = level_keys(as_text(column), exact_case)
    lookup = {
        key: codes.get(key, unsigned.get(key.removeprefix("+"), -2)) if key else -1
        for key in keys.unique()
    }
    return keys.replace_strict(lookup, return_dtype=pl.Int64).to_numpy()


def as_text(column: pl.Series) -> pl.Series:
    """Tidy text, with null for gaps."""
    if column.dtype.is_float():
        return numbers_as_text(column.to_numpy())
    return without_gaps(writable(column).cast(pl.String))


def writable(column: pl.Series) -> pl.Series:
    """The column itself, or as text if CSV has no form for its type."""
    if column.dtype.is_nested():
        raise ValueError(f"Column {quoted(column.name)} holds lists or records, not single values.")
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    return column.dt.to_string("iso") if column.dtype == pl.Duration else column


def _require_classes(name: str, tally: pl.DataFrame) -> None:
    values = NumberText.of(tally["name"]).values(".")
    counts = tally["count"].to_numpy()
    is_numeric = np.isfinite(values).mean() > 0.9
    is_fractional = is_numeric and bool((np.nan_to_num(values, posinf=0, neginf=0) % 1).any())
    mostly_unique = len(counts) > counts.sum() / 2
    if is_fractional:
        is_continuous = mostly_unique or len(counts) > 10
    else:
        is_continuous = is_numeric and len(counts) > 20 and (counts <= 2).sum() >= 3
    advice = f"If they really are classes, add --type {name}=category."
    if is_continuous:
        raise ValueError(
            f"Column {name} looks continuous: it has {len(counts):,} different numbers. firmline "
            f"predicts classes, so group them first (low and high, say). {advice}"
        )
    if mostly_unique and len(counts) > 20:
        raise ValueError(
            f"Column {name} has {len(counts):,} different values in {int(counts.sum()):,} rows, "
            f"so it does not look like classes. {advice}"
        )
