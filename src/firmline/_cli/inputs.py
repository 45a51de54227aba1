"""What the commands share: opening tables, guarding outputs, and placing errors in a file."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from firmline._cli.console import progress
from firmline._cli.options import FileOptions
from firmline._estimators.validation import TableWarning
from firmline._features.source import CellError
from firmline._files.batches import read_batches
from firmline._files.reading import read_table
from firmline._files.several import (
    files_named,
    joined,
    names_several,
    partition_columns,
    require_same_columns,
    with_constants,
)
from firmline._files.table import Hints, NoRowsError, Table
from firmline._wording import counted, quoted

_SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_FLAGS = {"decimal": "--decimal point or comma", "day_first": "--dates day-first or month-first"}


def file_hints(file: FileOptions, names: Iterable[str]) -> Hints:
    separator = file.separator and _SEPARATOR_WORDS.get(file.separator, file.separator)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise ValueError(f"--separator takes one character, or 'tab'; got {quoted(separator)}.")
    return Hints(tuple(names), file.header, separator, file.encoding, file.sheet)


def open_table(file: FileOptions, names: Iterable[str]) -> Table:
    hints = file_hints(file, names)
    if not names_several(file.path):
        with errors_in(file.name), progress("Reading"):
            return read_table(file.path, hints)
    tables: list[Table] = []
    with progress("Reading"):
        for name, table in _each_table(file, lambda path: [read_table(path, hints)]):
            with errors_in(name):
                table = require_same_columns(table, (tables[0] if tables else table).frame.columns)
            tables.append(replace(table, notes=[f"{name}: {note}" for note in table.notes]))
    with errors_in(file.name):
        description = f"{tables[0].description}, in {counted(len(tables), 'file')}"
        return replace(joined(tables), description=description)


def open_batches(file: FileOptions, names: Iterable[str]) -> Iterator[tuple[str, Table]]:
    """The rows a batch at a time, each with the name of its file."""
    return _each_table(file, partial(read_batches, hints=file_hints(file, names)))


def _each_table(
    file: FileOptions, read: Callable[[Path], Iterable[Table]]
) -> Iterator[tuple[str, Table]]:
    """Among several files, those with no rows are passed over."""
    paths, is_empty = files_named(file.path), True
    for path in paths:
        name = replace(file, path=path).name
        with errors_in(name), suppress(*[NoRowsError] * (len(paths) > 1)):
            for table in read(path):
                is_empty = False
                yield name, with_constants(table, partition_columns(file.path, path))
    if is_empty:
        raise ValueError(f"{file.name}: There are no rows.")


def named_columns(table: Table, wanted: list[str]) -> list[str]:
    """Each entry is one column, or several with commas between."""
    parts = (
        part for entry in wanted for part in ([entry] if table.has(entry) else entry.split(","))
    )
    return list(dict.fromkeys(table.column(part.strip()) for part in parts))


def require_writable(output: Path, *others: Path) -> None:
    """Refuse a bad destination before the work, not after it."""
    for other in others:
        if output.resolve() == other.resolve() or (
            output.exists() and other.exists() and output.samefile(other)
        ):
            raise ValueError(f"Writing to {output} would overwrite {other}. Choose another name.")
    if output.is_dir():
        raise ValueError(f"{output} is a folder. Give the name of a file.")
    if output.exists() and not output.is_file():
        return
    folder = output.resolve().parent
    if not folder.is_dir():
        raise ValueError(f"Cannot write {output}: the folder {output.parent} does not exist.")
    if not os.access(folder, os.W_OK):
        raise ValueError(f"Cannot write {output}: its folder is read-only.")


@contextmanager
def errors_in(name: str, table: Table | None = None) -> Iterator[None]:
    """Put the file's name, and the line if known, before the message of an error."""
    try:
        yield
    except ValueError as error:
        if isinstance(error, CellError) and table is not None:
            place = f"{name}, {table.line_word} {table.lines[error.row]}"
            raise ValueError(f"{place}: {error.problem}") from None
        raise ValueError(f"{name}: {error}") from None


@contextmanager
def collecting_warnings(notes: list[str]) -> Iterator[None]:
    """Add the library's warnings to `notes`, in the command line's terms."""
    with warnings.catch_warnings(record=True, action="ignore") as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    for warning in (entry.message for entry in caught):
        text = str(warning)
        if isinstance(warning, TableWarning) and warning.setting:
            text = f"{warning.text} To settle it, pass {_FLAGS[warning.setting]}."
        if text not in notes:
            notes.append(text)
