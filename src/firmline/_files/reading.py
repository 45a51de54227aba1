"""Read a table from a file or standard input. The format is known from the contents."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import polars as pl

from firmline._features.text import find_name
from firmline._files.arff import is_arff, read_arff
from firmline._files.decoding import decode
from firmline._files.delimited import read_delimited
from firmline._files.grid import Record, table_from_records
from firmline._files.libsvm import is_libsvm, read_libsvm
from firmline._files.table import MOST_BYTES, Hints, Table, numbered_rows, require_few_columns
from firmline._wording import listed, quoted

_GZIP, _PARQUET = b"\x1f\x8b", b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_TOO_LARGE = f"The file holds more than {MOST_BYTES // 2**30} GiB, which is the limit."


def read_table(path: Path, hints: Hints) -> Table:
    """The path "-" is standard input."""
    if str(path) == "-":
        data = _read_all(sys.stdin.buffer)
    else:
        if path.stat().st_size > MOST_BYTES:
            raise ValueError(_TOO_LARGE)
        with path.open("rb") as stream:
            data = _read_all(stream)
    return parse_table(data, hints)


def parse_table(data: bytes, hints: Hints) -> Table:
    if data.startswith(_GZIP):
        try:
            data = _read_all(gzip.GzipFile(fileobj=io.BytesIO(data)))
        except (OSError, EOFError, zlib.error):
            raise ValueError("The gzip file is damaged or cut short.") from None
    if data.startswith(_WORKBOOKS):
        return _read_workbook(data, hints)
    if hints.sheet is not None:
        raise ValueError("--sheet is for Excel files, and this is not one.")
    if data.startswith(_PARQUET) and b"\x00" in data:
        return _read_parquet(data)
    text, encoding = decode(data, hints.encoding)
    del data
    if is_arff(text):
        return read_arff(text)
    if hints.separator is None and is_libsvm(text):
        return read_libsvm(text)
    return read_delimited(text, hints, encoding)


def _read_all(stream: BinaryIO | gzip.GzipFile) -> bytes:
    chunks, size = [], 0
    while chunk := stream.read(2**24):
        chunks.append(chunk)
        size += len(chunk)
        if size > MOST_BYTES:
            raise ValueError(_TOO_LARGE)
    return b"".join(chunks)


def _read_parquet(data: bytes) -> Table:
    try:
        frame = pl.read_parquet(data)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise ValueError("The Parquet file is damaged or cut short.") from None
    require_few_columns(frame.width)
    if frame.is_empty():
        raise ValueError("The file has no rows.")
    # pandas saves a filtered frame's old row numbers under this name.
    return numbered_rows(frame.drop("__index_level_0__", strict=False), "Parquet")


def _read_workbook(data: bytes, hints: Hints) -> Table:
    import fastexcel

    def records(sheet: str) -> Iterator[Record]:
        cells = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
        for row, values in enumerate(cells.fill_null("").iter_rows(), start=1):
            yield row, list(values)

    try:
        book = fastexcel.read_excel(data)
        sheets = book.sheet_names
        tables, first_error = [], None
        for sheet in _wanted_sheets(sheets, hints.sheet):
            try:
                table = table_from_records(records(sheet), hints, f"Excel sheet {quoted(sheet)}")
            except ValueError as error:
                first_error = first_error or error
                continue
            tables.append((sheet, table))
    except (fastexcel.FastExcelError, pl.exceptions.PanicException):
        raise ValueError(
            "This is not a readable Excel workbook. If it is a zip archive, unpack it first."
        ) from None
    if not tables:
        raise first_error or ValueError("The workbook has no sheets.")
    # Of several sheets, the first that has the most of the wanted columns.
    sheet, table = max(tables, key=lambda entry: sum(map(entry[1].has, hints.names)))
    notes = table.notes
    if len(tables) > 1:
        others = listed(name for name, _ in tables if name != sheet)
        notes = [*notes, f"Sheet {quoted(sheet)} was read, not {others}. --sheet picks another."]
    description = table.description.replace(" on line ", " in row ")
    return replace(table, description=description, line_word="row", notes=notes)


def _wanted_sheets(sheets: list[str], wanted: str | None) -> list[str]:
    if wanted is None:
        return sheets
    if (name := find_name(wanted, sheets)) is not None:
        return [name]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(sheets):
        return [sheets[int(wanted) - 1]]
    raise ValueError(f"There is no sheet {quoted(wanted)}. The sheets are {listed(sheets, 15)}.")
