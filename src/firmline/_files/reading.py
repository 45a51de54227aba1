"""Read a table from a file or standard input. The format is known from the contents."""

import gzip
import io
import sys
import zlib
from pathlib import Path
from typing import BinaryIO

import polars as pl

from firmline._files.arff import is_arff, read_arff
from firmline._files.decoding import decode
from firmline._files.delimited import read_delimited
from firmline._files.libsvm import is_libsvm, read_libsvm
from firmline._files.table import MOST_BYTES, Hints, Table, numbered_rows, require_few_columns
from firmline._files.workbook import read_workbook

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
        return read_workbook(data, hints)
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
    table = read_delimited(text, hints, encoding)
    if hints.encoding is None and not encoding.startswith("utf"):
        table.notes.append(
            f"The file is not UTF-8, and was read as {encoding}. If letters look wrong, name its "
            "encoding with --encoding."
        )
    return table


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
