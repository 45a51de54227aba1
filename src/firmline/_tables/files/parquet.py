"""Read Parquet, whole or a slice of rows at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl

from firmline._base.errors import InputError
from firmline._tables.files.table import (
    NoRowsError,
    Table,
    is_rereadable,
    numbered_rows,
    require_few_columns,
)

_MARK = b"PAR1"
_SLICE_VALUES = 2**22


def is_parquet(data: bytes) -> bool:
    return data.startswith(_MARK) and b"\x00" in data


def is_parquet_file(path: Path) -> bool:
    if not is_rereadable(path):
        return False
    with path.open("rb") as stream:
        return is_parquet(stream.read(2**16))


def read_parquet(data: bytes) -> Table:
    with _parquet_errors():
        return _as_table(pl.read_parquet(data))


def parquet_slices(path: Path) -> list[range]:
    with _parquet_errors():
        scan = _scan(path)
        n_rows, first = scan.select(pl.len()).collect().item(), scan.head(1).collect()
    # A cell may hold a whole vector or document.
    step = max(1, _SLICE_VALUES // max(first.width, int(first.estimated_size()) // 8, 1))
    return [range(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def read_parquet_slice(path: Path, rows: range) -> Table:
    with _parquet_errors():
        table = _as_table(_scan(path).slice(rows.start, len(rows)).collect())
    return replace(table, lines=table.lines + rows.start)


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)


def _as_table(frame: pl.DataFrame) -> Table:
    require_few_columns(frame.width)
    if frame.is_empty():
        raise NoRowsError("The file has no rows.")
    # pandas and Dask save a frame's old row numbers under these names.
    return numbered_rows(
        frame.drop("__index_level_0__", "__null_dask_index__", strict=False), "Parquet"
    )


@contextmanager
def _parquet_errors() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise InputError("The Parquet file is damaged or cut short.") from None
