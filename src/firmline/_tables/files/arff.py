"""Read Weka's ARFF files. SciPy's reader lacks text attributes and sparse rows."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from firmline._base.errors import InputError
from firmline._base.wording import quoted
from firmline._tables.columns.text import unique_names
from firmline._tables.files.table import Table, require_few_columns

_QUOTED = r"'(?:[^'\\]|\\.)*+'|\"(?:[^\"\\]|\\.)*+\""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)")
_CELL = re.compile(rf"\s*+((?:[0-9]++\s++)?(?:{_QUOTED})|[^,]*+)\s*+(,|$)")
_MOST_CELLS = 500_000_000


def is_arff(text: str) -> bool:
    return re.match(r"(?i)(?:\s|%.*+)*+@relation\b", text[: 2**20]) is not None


def read_arff(text: str) -> Table:
    lines = (
        (number, line.strip())
        for number, line in enumerate(re.split(r"\r\n|\r|\n", text), start=1)
        if line.strip() and not line.lstrip().startswith("%")
    )
    names, first_levels = _read_attributes(lines)
    numbers, rows = [], list[list[str]]()
    for number, line in lines:
        if (len(rows) + 1) * len(names) > _MOST_CELLS:
            raise InputError(f"The table has more than {_MOST_CELLS:,} cells, which is the limit.")
        row = _sparse_row(line, first_levels) if line.startswith("{") else _cells(line)
        if row is None or len(row) != len(names):
            raise InputError(f"Line {number} does not match the {len(names)} declared attributes.")
        numbers.append(number)
        rows.append([_unquoted(cell) for cell in row])
    if not rows:
        raise InputError("The file has attributes but no rows.")
    frame = pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String), orient="row")
    nominal = tuple(n for n, level in zip(names, first_levels, strict=True) if level is not None)
    return Table(frame, np.array(numbers), "ARFF", categories=nominal, target=names[-1])


def _read_attributes(lines: Iterator[tuple[int, str]]) -> tuple[list[str], list[str | None]]:
    """The names, and the first level of each nominal attribute."""
    names, first_levels = list[str](), list[str | None]()
    for number, line in lines:
        if line.lower().startswith("@data"):
            if not names:
                break
            require_few_columns(len(names))
            return unique_names(names), first_levels
        if line.lower().startswith("@attribute"):
            match = _ATTRIBUTE.fullmatch(line)
            if match is None or match[2].lower().startswith("relational"):
                raise InputError(f"Line {number} declares an unreadable attribute: {quoted(line)}.")
            names.append(_unquoted(match[1]))
            is_nominal = match[2].startswith("{")
            first_levels.append(_cells(match[2][1:].rpartition("}")[0])[0] if is_nominal else None)
    raise InputError("An ARFF file needs @attribute lines followed by a @data line.")


def _cells(line: str) -> list[str]:
    if "'" not in line and '"' not in line:
        return [cell.strip() for cell in line.split("," if "," in line else "\t")]
    cells = []
    for match in _CELL.finditer(line):
        cells.append(match[1].strip())
        if not match[2]:
            break
    return cells


def _sparse_row(line: str, first_levels: list[str | None]) -> list[str] | None:
    row = [level or "0" for level in first_levels]
    for entry in filter(None, _cells(line[1:].rpartition("}")[0])):
        index, *value = entry.split(maxsplit=1)
        if not (index.isdecimal() and len(index) < 10 and int(index) < len(row) and value):
            return None
        row[int(index)] = value[0]
    return row if line.endswith("}") else None


def _unquoted(cell: str) -> str:
    if len(cell) < 2 or cell[0] != cell[-1] or cell[0] not in "'\"":
        return cell
    return re.sub(r"\\(.)", lambda m: " " if m[1] in "ntr" else m[1], cell[1:-1])
