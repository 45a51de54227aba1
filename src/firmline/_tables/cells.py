"""What each column of a table is, and its cells once they are parsed."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import polars as pl
from scipy import sparse

from firmline._base.errors import CellError
from firmline._base.notes import Note
from firmline._base.types import Floats, Integers, Numbers
from firmline._base.wording import counted, listed, quoted
from firmline._tables.columns.categories import Spellings
from firmline._tables.columns.numbers import Decimal
from firmline._tables.columns.vocabulary import Words

Kind = Literal[
    "number", "date", "category", "text", "identifier", "constant", "ignored", "unchosen"
]
MEASURED: tuple[Kind, ...] = ("number", "date")
USED: tuple[Kind, ...] = (*MEASURED, "category", "text")


@dataclass(frozen=True)
class Reading:
    """A user's word on how to read a table. None leaves a choice to the evidence."""

    kinds: Mapping[str, str] = field(default_factory=dict)
    decimal: Decimal | None = None
    day_first: bool | None = None
    missing: tuple[str, ...] | None = None


@dataclass(frozen=True)
class ColumnTypes:
    """Each column's kind, and the conventions of those that were written as text."""

    names: list[str]
    kinds: list[Kind]
    percentages: list[str]
    decimal: Decimal
    day_first: dict[str, bool]
    units: dict[str, str]

    def of(self, *kinds: Kind) -> list[str]:
        return [name for name, kind in zip(self.names, self.kinds, strict=True) if kind in kinds]


@dataclass(frozen=True)
class Cells:
    """The used columns, parsed. `measures` holds the numbers and dates, with NaN for gaps."""

    types: ColumnTypes
    measures: Numbers
    categories: dict[str, Spellings]
    texts: dict[str, Words]

    def __getitem__(self, rows: Integers | slice) -> "Cells":
        return Cells(
            self.types,
            self.measures[rows],
            {name: column[rows] for name, column in self.categories.items()},
            {name: column[rows] for name, column in self.texts.items()},
        )

    def only(self, names: Collection[str]) -> "Cells":
        """The other used columns become "unchosen"."""
        types, kept = self.types, set(names)
        kinds: list[Kind] = [
            "unchosen" if kind in USED and name not in kept else kind
            for name, kind in zip(types.names, types.kinds, strict=True)
        ]
        day_first = {name: order for name, order in types.day_first.items() if name in kept}
        return Cells(
            replace(types, kinds=kinds, day_first=day_first),
            self.measures[:, [i for i, name in enumerate(types.of(*MEASURED)) if name in kept]],
            {name: column for name, column in self.categories.items() if name in kept},
            {name: column for name, column in self.texts.items() if name in kept},
        )


def require_usable(measures: Numbers, names: list[str], limit: float) -> None:
    values = measures.data if sparse.issparse(measures) else measures
    if (
        values.size == 0
        or not max(np.fmax.reduce(values, None), -np.fmin.reduce(values, None)) > limit
    ):
        return
    rows, columns = (abs(measures) > limit).nonzero()
    row, column = int(rows[0]), int(columns[0])
    value = measures[row, column]
    problem = "infinity" if np.isinf(value) else f"{value:g}, which is too large"
    raise CellError(
        f"column {quoted(names[column])} holds {problem}. Give a finite number, or leave a gap.",
        row,
    )


def strays_in(cells: pl.Series, values: Floats) -> pl.Series:
    """The cells that are not gaps, and yet gave no value."""
    return cells.filter(pl.Series(np.isnan(values))).drop_nulls()


def stray_notes(name: str, strays: pl.Series, expected: str) -> list[Note]:
    if strays.is_empty():
        return []
    text = (
        f"Column {quoted(name)} holds {expected}, so {counted(len(strays), 'other cell')} "
        f"({listed(strays.unique().sort(), 3)}) counted as missing."
    )
    return [Note(text)]
