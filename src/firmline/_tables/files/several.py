"""A table kept in several files, named by a folder or by a pattern such as parts/*.parquet."""

import glob
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl

from firmline._base.errors import InputError
from firmline._base.wording import listed
from firmline._tables.files.common_types import stacked_frames
from firmline._tables.files.table import Table

_PARTITION, _NO_VALUE = re.compile(r"([^=]+)=(.*)"), "__HIVE_DEFAULT_PARTITION__"
_WILDCARD = re.compile(r"[*?[]")
# Such as _SUCCESS and .crc files, and what `fit` itself writes.
_NOT_DATA = re.compile(r"[._].*|.*\.(model\.json|report\.html)")


def names_several(path: Path) -> bool:
    return path.is_dir() or (not path.exists() and _WILDCARD.search(str(path)) is not None)


def files_named(path: Path) -> list[Path]:
    """In the order of their names, with part 2 before part 10."""
    if not names_several(path):
        return [path]
    found = _within(path) if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    files = [file for file in found if file.is_file() and not _NOT_DATA.fullmatch(file.name)]
    if not files:
        raise InputError(
            f"{path} is a folder with no files." if path.is_dir() else f"No file matches {path}."
        )
    return sorted(files, key=lambda file: re.sub("[0-9]+", lambda n: n[0].zfill(20), str(file)))


def _within(folder: Path) -> Iterator[Path]:
    for entry in folder.iterdir():
        is_partition = entry.is_dir() and _PARTITION.fullmatch(entry.name)
        yield from _within(entry) if is_partition else [entry]


def partition_columns(named: Path, file: Path) -> dict[str, str | None]:
    """The columns that Spark and pandas keep in the names of folders, such as site=east."""
    if not names_several(named):
        return {}
    matches = (_PARTITION.fullmatch(part) for part in reversed(file.parent.parts))
    pairs = reversed(list(takewhile(bool, matches)))
    return {unquote(m[1]): None if m[2] == _NO_VALUE else unquote(m[2]) for m in pairs if m}


def with_constants(table: Table, constants: dict[str, str | None]) -> Table:
    columns = [
        pl.lit(value, pl.String).alias(name)
        for name, value in constants.items()
        if name not in table.frame.columns
    ]
    return replace(table, frame=table.frame.with_columns(columns))


def common_folder(path: Path) -> Path:
    """The part of a pattern before its first wildcard."""
    folder = next(each for each in (path, *path.parents) if each.is_dir())
    return folder.resolve() if folder.name in ("", "..") else folder


def require_same_columns(table: Table, columns: list[str]) -> Table:
    """The table with its columns in that order."""
    if table.matrix is not None:
        raise InputError("A LIBSVM file must be read whole, by itself.")
    if odd := sorted(set(columns) ^ set(table.frame.columns)):
        raise InputError(f"Its columns differ from those of the first file: see {listed(odd)}.")
    return replace(table, frame=table.frame.select(pl.selectors.by_name(columns)))


def joined(tables: list[Table]) -> Table:
    """One below the other, with the rows numbered straight through."""
    frame = stacked_frames([table.frame for table in tables])
    notes = list(dict.fromkeys(note for table in tables for note in table.notes))
    return replace(
        tables[0], frame=frame, lines=np.arange(1, len(frame) + 1), line_word="row", notes=notes
    )
