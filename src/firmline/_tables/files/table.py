"""A table as read from a file, and what a reader may be told about it."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import polars as pl

from firmline._base.errors import InputError, errors_in
from firmline._base.types import Integers, Numbers
from firmline._base.wording import listed, quoted
from firmline._tables.columns.text import find_name, name_key
from firmline._tables.source import position_name

MOST_BYTES = 4 * 2**30
MOST_COLUMNS = 200_000
MOST_SPARSE_COLUMNS = 5_000_000


class NoRowsError(InputError):
    pass


@dataclass(frozen=True)
class Hints:
    """`names` are columns that the file should have; they help to find its header."""

    names: tuple[str, ...] = ()
    header: bool | None = None
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Table:
    """`lines` gives each row's line in the file, or its row number in a format without lines.

    A LIBSVM file keeps its features in `matrix`, and only its labels in `frame`. `target` is
    the column of classes, in a format that says which it is.
    """

    frame: pl.DataFrame
    lines: Integers
    description: str
    has_header: bool = True
    line_word: str = "line"
    notes: list[str] = field(default_factory=list)
    categories: tuple[str, ...] = ()
    matrix: Numbers | None = None
    target: str | None = None

    def take(self, rows: Integers) -> "Table":
        matrix = None if self.matrix is None else self.matrix[rows]
        return replace(self, frame=self.frame[rows], lines=self.lines[rows], matrix=matrix)

    def has(self, name: str) -> bool:
        return find_name(name, self.frame.columns) is not None

    def columns(self, wanted: list[str]) -> list[str]:
        """Each entry is one column, or several with commas between."""
        parts = (
            part for entry in wanted for part in ([entry] if self.has(entry) else entry.split(","))
        )
        return list(dict.fromkeys(self.column(part.strip()) for part in parts))

    def placing_errors(self, name: str) -> AbstractContextManager[None]:
        return errors_in(name, self.line_word, self.lines)

    def column(self, wanted: str) -> str:
        """The column with that name, or that number counted from 1."""
        names = self.frame.columns
        if (name := find_name(wanted, names)) is not None:
            return name
        if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            return names[int(wanted) - 1]
        if not self.has_header:
            raise InputError(
                f"There is no column {quoted(wanted)}. The file seems to have no header, so "
                f"give a number from 1 to {len(names)}, or pass --header if it has one."
            )
        by_key = {name_key(name): name for name in names}
        close = get_close_matches(name_key(wanted), by_key, n=1)
        guess = f" Did you mean {quoted(by_key[close[0]])}?" if close else ""
        raise InputError(
            f"There is no column {quoted(wanted)}.{guess} The columns are {listed(names, 15)}."
        )


def is_rereadable(path: Path) -> bool:
    """Standard input and pipes can be read only once."""
    return str(path) != "-" and path.is_file()


def numbered_rows(frame: pl.DataFrame, description: str) -> Table:
    return Table(frame, np.arange(1, len(frame) + 1), description, line_word="row")


def unnamed_columns(width: int) -> list[str]:
    return [position_name(position) for position in range(width)]


def require_few_columns(width: int, limit: int = MOST_COLUMNS) -> None:
    if width > limit:
        raise InputError(f"The table has {width:,} columns, and the limit is {limit:,}.")
