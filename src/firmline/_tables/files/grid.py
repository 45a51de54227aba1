"""Find the table in a grid of cells: skip titles and blank rows, and tell if there is a header."""

import re
import sys
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import polars as pl

from firmline._base.errors import InputError
from firmline._base.wording import counted, listed
from firmline._tables.columns.text import GAPS_AMONG_NUMBERS, name_key, unique_names
from firmline._tables.files.table import (
    Hints,
    NoRowsError,
    Table,
    require_few_columns,
    unnamed_columns,
)

# A line number, and the cells that start on it.
Record = tuple[int, list[str]]

_SAMPLE_RECORDS = 200
_MOST_TITLE_RECORDS = 50
_MOST_FOOTER_RECORDS = 30
_TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|sum):?")
_FOOTNOTE = re.compile(r"(?i)(sources?|notes?):|[*†]")
_CHUNK_CELLS = 500_000
_NUMBER_OR_DATE = re.compile(r"[-+(−]?\W?\s?[0-9.,][0-9.,:/ '-]*([eE][-+]?[0-9]+)?\s?\W?")


def table_from_records(records: Iterable[Record], hints: Hints, description: str) -> Table:
    return next(tables_from_records(records, hints, description, sys.maxsize))


def tables_from_records(
    records: Iterable[Record], hints: Hints, description: str, most_cells: int
) -> Iterator[Table]:
    """The rows in batches. The first batch settles which columns there are."""
    empty_lines: list[int] = []
    filled = _without_blanks(records, empty_lines)
    sample = list(islice(filled, _SAMPLE_RECORDS))
    if not sample:
        raise NoRowsError("The file is empty.")
    start, has_header = _find_start([cells for _, cells in sample], hints)
    header = sample[start][1] if has_header else None
    body = sample[start + has_header :]
    if not body:
        raise NoRowsError("The file has a header but no rows.")
    width = _usual(len(cells) for _, cells in body)
    if header is not None:
        # R writes no heading over its row names.
        if len(header) == width - 1 and all(len(c) == width and c[-1].strip() for _, c in body):
            header = ["", *header]
        width = len(header)
    require_few_columns(width)

    notes: list[str] = []
    if header is not None and _is_units(body[0][1], [cells for _, cells in body[1:]]):
        notes.append(f"Skipped line {body.pop(0)[0]}, which gives units rather than values.")
    if start:
        description += f", {counted(start, 'title row')} skipped"
    description += f", header on line {sample[start][0]}" if has_header else ", no header"
    # Files joined end to end repeat the header.
    rows = (row for row in _without_footer(chain(body, filled), width, notes) if row[1] != header)
    positions: dict[str, int] = {}
    for first in rows:
        columns, lines = _collect(chain([first], islice(rows, most_cells // width)), width, notes)
        if not positions:
            positions, first_line = _named_columns(columns, header, notes), lines[0]
        if inside := [line for line in empty_lines if first_line < line < lines[-1]]:
            notes.append(
                f"Skipped {counted(len(inside), 'row')} of empty cells (line {listed(inside)})."
            )
        frame = pl.DataFrame({name: columns[position] for name, position in positions.items()})
        yield Table(frame, lines, description, has_header, notes=notes.copy())
        notes.clear()
        empty_lines[:] = [line for line in empty_lines if line > lines[-1]]
    if not positions:
        raise NoRowsError("The file has a header but no rows.")


def _named_columns(
    columns: list[pl.Series], header: list[str] | None, notes: list[str]
) -> dict[str, int]:
    """The position of each real column, by its name."""
    given = [" ".join(name.split()) for name in header] if header else [""] * len(columns)
    # A separator at the end of each line, or a margin in a sheet, is not a column.
    while len(given) > 1 and not given[-1] and _is_blank(columns[len(given) - 1]):
        del given[-1]
    if header is None:
        return {name: position for position, name in enumerate(unnamed_columns(len(given)))}
    kept = [i for i, name in enumerate(given) if name or not _is_blank(columns[i])]
    given = [given[i] for i in kept]
    if repeated := [name for name, times in Counter(given).items() if name and times > 1]:
        notes.append(f"The header repeats {listed(repeated)}; the repeats were numbered.")
    names = unique_names([name or f"unnamed {i + 1}" for i, name in enumerate(given)])
    return dict(zip(names, kept, strict=True))


def _without_blanks(records: Iterable[Record], empty_lines: list[int]) -> Iterator[Record]:
    """A line of bare separators might be a real row, so those are added to `empty_lines`."""
    for line, cells in records:
        if "".join(cells).strip():
            yield line, cells
        elif len(cells) > 1:
            empty_lines.append(line)


def _collect(
    records: Iterator[Record], width: int, notes: list[str]
) -> tuple[list[pl.Series], np.ndarray]:
    """The columns, and each row's line."""
    chunks, pending, lines, short = [], list[str](), [], []
    for line, cells in records:
        if len(cells) > width:
            if "".join(cells[width:]).strip():
                raise InputError(
                    f"Line {line} has {len(cells)} cells, but the table has "
                    f"{counted(width, 'column')}. Put quotes around any cell that holds the "
                    "separator, or name the separator with --separator."
                )
            cells = cells[:width]
        elif len(cells) < width:
            short.append(line)
            cells = cells + [""] * (width - len(cells))
        lines.append(line)
        pending += cells
        if len(pending) > _CHUNK_CELLS:
            chunks.append(pl.Series(pending, dtype=pl.String))
            pending = []
    if short:
        where = f"Line {short[0]} has" if len(short) == 1 else f"Lines {listed(short)} have"
        notes.append(f"{where} fewer than {width} cells; the last ones counted as missing.")
    chunks.append(pl.Series(pending, dtype=pl.String))
    every_cell = pl.concat(chunks, rechunk=True)
    return [every_cell.gather_every(width, offset) for offset in range(width)], np.array(lines)


def _is_units(first: list[str], rest: list[list[str]]) -> bool:
    """A second header row: dashes, or words and never a number above columns of numbers."""
    if len(first) > 2 and not "".join(first).strip(" -–—=:"):
        return True
    if len(rest) < 5 or any(map(_is_numeric, first)):
        return False
    above_numbers = [
        cell
        for position, cell in enumerate(first[:200])
        if cell.strip().lower() not in GAPS_AMONG_NUMBERS
        and sum(position < len(row) and _is_numeric(row[position]) for row in rest) > len(rest) / 2
    ]
    n_words = sum(cell.strip().lower() not in GAPS_AMONG_NUMBERS for cell in first[:200])
    return len(above_numbers) >= min(2, n_words) > 0 and len(first) > 1


def _without_footer(records: Iterator[Record], width: int, notes: list[str]) -> Iterator[Record]:
    """Drop totals and footnotes from the end of the table."""
    last = deque(islice(records, _MOST_FOOTER_RECORDS))
    for record in records:
        yield last.popleft()
        last.append(record)
    skipped = []
    while len(last) > 1:
        filled = [cell.strip() for cell in last[-1][1] if cell.strip()]
        is_total = _TOTAL.fullmatch(filled[0]) and all(map(_is_numeric, filled[1:]))
        # "Total" may be a category, but then the rows above would have used it too.
        is_total = is_total and not any(filled[0] in cells for _, cells in list(last)[:-1])
        n_cells = len(last[-1][1])
        is_note = n_cells == 1 and width > 2 and not _is_numeric(filled[0])
        if not (is_total or is_note or (n_cells != width and _FOOTNOTE.match(filled[0]))):
            break
        skipped.append(last.pop()[0])
    if skipped:
        notes.append(f"Skipped a total or a footnote at the end (line {listed(skipped[::-1])}).")
    yield from last


def _find_start(rows: list[list[str]], hints: Hints) -> tuple[int, bool]:
    """The first row of the table, and whether it is a header."""
    usual = _usual(map(_n_filled, rows))
    wanted = {name_key(name) for name in hints.names if not name.isdecimal()}
    if wanted and hints.header is not False:
        head = rows[:_MOST_TITLE_RECORDS]
        # A title may mention a column too, but the header is the fuller row.
        fits = [(_n_named(row, wanted), _n_filled(row)) for row in head]
        if max(fits)[0]:
            return fits.index(max(fits)), True
    full = next(index for index, row in enumerate(rows) if _n_filled(row) >= usual)
    is_in_reach = full < min(_MOST_TITLE_RECORDS, len(rows) - 1) and hints.header is not False
    if is_in_reach and _is_header(rows[full], rows[full + 1 :]):
        return full, True
    width = _usual(map(len, rows))
    start = 0
    while start < min(len(rows) - 1, _MOST_TITLE_RECORDS) and _is_title(rows[start], usual, width):
        start += 1
    if hints.header is not None:
        return start, hints.header
    return start, _is_header(rows[start], rows[start + 1 :])


def _n_named(row: list[str], wanted: set[str]) -> int:
    # Passing over plain numbers saves seconds on a wide file.
    names = (cell for cell in row if not cell.strip("-").replace(".", "", 1).isdecimal())
    return len(wanted.intersection(map(name_key, names)))


def _is_title(row: list[str], usual_filled: int, width: int) -> bool:
    if row[0].lstrip().startswith("#") and len(row) != width:
        return True
    if _is_numeric(row[0]):
        return False
    filled = _n_filled(row)
    return filled < usual_filled and (filled <= max(1, usual_filled / 3) or len(row) < width - 1)


def _is_header(first: list[str], rest: list[list[str]]) -> bool:
    cells = [cell.strip() for cell in first]
    counting = [str(number) for number in range(len(cells) + 1)]
    if len(cells) > 3 and cells in (counting[:-1], counting[1:], ["", *counting[:-2]]):
        return True
    rest = [row for row in rest if row != first]
    if not rest:
        return not any(map(_is_numeric, cells))
    votes = 0
    for position, cell in enumerate(cells[:200]):
        below = [row[position].strip() for row in rest if position < len(row)]
        below = [value for value in below if value.lower() not in GAPS_AMONG_NUMBERS]
        if not below or cell.lower() in GAPS_AMONG_NUMBERS:
            continue
        if sum(map(_is_numeric, below)) > 0.6 * len(below):
            # Headings can be numbers too, such as years or wavelengths, so this vote is weak.
            votes += -1 if _is_numeric(cell) else 3
        elif cell in below:
            votes -= 3
        elif len(set(below)) <= len(below) / 3:
            votes += 2
    return votes > 0


def _is_numeric(cell: str) -> bool:
    return len(cell) < 40 and _NUMBER_OR_DATE.fullmatch(cell.strip()) is not None


def _is_blank(cells: pl.Series) -> bool:
    return bool((cells.str.strip_chars() == "").all())


def _n_filled(row: list[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def _usual(numbers: Iterable[int]) -> int:
    """The commonest, and of those the largest."""
    return max(Counter(numbers).items(), key=lambda item: item[::-1])[0]
