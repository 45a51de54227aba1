"""Read a table from a file or standard input. The format is known from the contents."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from firmline._base.errors import InputError
from firmline._tables.files.arff import is_arff, read_arff
from firmline._tables.files.decoding import decode, encoding_notes
from firmline._tables.files.delimited import read_delimited
from firmline._tables.files.libsvm import is_libsvm, read_libsvm
from firmline._tables.files.parquet import is_parquet, read_parquet
from firmline._tables.files.table import MOST_BYTES, Hints, Table
from firmline._tables.files.workbook import read_workbook

GZIP = b"\x1f\x8b"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_TOO_LARGE = (
    f"The file holds more than {MOST_BYTES // 2**30} GiB, which is the limit. Split it, or "
    "convert it to Parquet, and use fit --scheduler."
)


def read_table(path: Path, hints: Hints) -> Table:
    """The path "-" is standard input."""
    if str(path) == "-":
        data = _read_all(sys.stdin.buffer)
    else:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(_TOO_LARGE)
        with path.open("rb") as stream:
            data = _read_all(stream)
    return parse_table(data, hints)


def parse_table(data: bytes, hints: Hints) -> Table:
    if data.startswith(GZIP):
        with gzip_errors():
            data = _read_all(gzip.GzipFile(fileobj=io.BytesIO(data)))
    if data.startswith(_WORKBOOKS):
        return read_workbook(data, hints)
    if hints.sheet is not None:
        raise InputError("--sheet is for Excel files, and this is not one.")
    if is_parquet(data):
        return read_parquet(data)
    text, encoding = decode(data, hints.encoding)
    del data
    if is_arff(text):
        return read_arff(text)
    if hints.separator is None and is_libsvm(text):
        return read_libsvm(text)
    table = read_delimited(text, hints, encoding)
    table.notes.extend(encoding_notes(encoding, hints.encoding))
    return table


def is_text(start: bytes) -> bool:
    return not (start.startswith((GZIP, *_WORKBOOKS)) or is_parquet(start))


@contextmanager
def gzip_errors() -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError("The gzip file is damaged or cut short.") from None


def joined_blocks(blocks: Iterable[bytes]) -> bytes:
    kept, size = [], 0
    for block in blocks:
        kept.append(block)
        size += len(block)
        if size > MOST_BYTES:
            raise InputError(_TOO_LARGE)
    return b"".join(kept)


def _read_all(stream: BinaryIO | gzip.GzipFile) -> bytes:
    return joined_blocks(iter(lambda: stream.read(2**24), b""))
