"""A table kept in several files, named by a folder or by a pattern such as parts/*.parquet."""

import glob
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from firmline._files.table import Table
from firmline._wording import listed

_WILDCARD = re.compile(r"[*?[]")
# Such as _SUCCESS and .crc files, and what `fit` itself writes.
_NOT_DATA = re.compile(r"[._].*|.*\.(model\.json|report\.html)")


def names_several(path: Path) -> bool:
    return path.is_dir() or (not path.exists() and _WILDCARD.search(str(path)) is not None)


def files_named(path: Path) -> list[Path]:
    """In the order of their names, with part 2 before part 10."""
    if not names_several(path):
        return [path]
    found = path.iterdir() if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    files = [file for file in found if file.is_file() and not _NOT_DATA.fullmatch(file.name)]
    if not files:
        raise ValueError(
            f"{path} is a folder with no files." if path.is_dir() else f"No file matches {path}."
        )
    return sorted(files, key=lambda file: re.sub("[0-9]+", lambda n: n[0].zfill(20), str(file)))


def common_folder(path: Path) -> Path:
    """The part of a pattern before its first wildcard."""
    folder = next(each for each in (path, *path.parents) if each.is_dir())
    return folder.resolve() if folder.name in ("", "..") else folder


def require_same_columns(table: Table, columns: list[str]) -> Table:
    """The table with its columns in that order."""
    if table.matrix is not None:
        raise ValueError("A LIBSVM file must be read whole, by itself.")
    if odd := sorted(set(columns) ^ set(table.frame.columns)):
        raise ValueError(f"Its columns differ from those of the first file: see {listed(odd)}.")
    return replace(table, frame=table.frame.select(pl.selectors.by_name(columns)))


def joined(tables: list[Table]) -> Table:
    """One below the other, with the rows numbered straight through."""
    try:
        frame = pl.concat([table.frame for table in tables], how="vertical_relaxed")
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"The files' columns are of types that do not mix: {error}") from None
    notes = list(dict.fromkeys(note for table in tables for note in table.notes))
    return replace(
        tables[0], frame=frame, lines=np.arange(1, len(frame) + 1), line_word="row", notes=notes
    )
