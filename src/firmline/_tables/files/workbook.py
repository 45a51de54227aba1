"""Read a sheet of an Excel or OpenDocument workbook."""

import io
from collections.abc import Iterator
from dataclasses import replace

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from firmline._base.errors import InputError
from firmline._base.wording import listed, quoted
from firmline._tables.columns.text import find_name
from firmline._tables.files.grid import Record, table_from_records
from firmline._tables.files.table import Hints, Table

_MOST_CELLS = 200_000_000


def read_workbook(data: bytes, hints: Hints) -> Table:
    """Of several sheets, the first that has the most of the wanted columns."""
    tables, first_error = [], None
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [
            sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet
        ]
        for sheet in _wanted_sheets(sheets, hints.sheet):
            try:
                description = f"Excel sheet {quoted(sheet)}"
                tables.append(
                    (sheet, table_from_records(_records(book, sheet), hints, description))
                )
            except InputError as error:
                first_error = first_error or error
    except CalamineError:
        raise InputError(
            "This is not a readable Excel workbook. If it is a zip archive, unpack it first; "
            "if it has a password, save it without."
        ) from None
    if not tables:
        raise first_error or InputError("The workbook has no sheets.")
    sheet, table = max(tables, key=lambda entry: sum(map(entry[1].has, hints.names)))
    notes = table.notes
    if len(tables) > 1:
        others = listed(name for name, _ in tables if name != sheet)
        notes = [*notes, f"Sheet {quoted(sheet)} was read, not {others}. --sheet picks another."]
    description = table.description.replace(" on line ", " in row ")
    return replace(table, description=description, line_word="row", notes=notes)


def _records(book: CalamineWorkbook, name: str) -> Iterator[Record]:
    sheet = book.get_sheet_by_name(name)
    if sheet.height * sheet.width > _MOST_CELLS:
        raise InputError(f"Sheet {quoted(name)} spans more than {_MOST_CELLS:,} cells, the limit.")
    first_row = 1 + (sheet.start or (0, 0))[0]
    for row, values in enumerate(sheet.to_python(), start=first_row):
        yield row, list(map(_spelled, values))


def _spelled(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    text = repr(value).removesuffix(".0")
    # A stored 1.234 is no thousand, whatever the sheet's text cells do with their points.
    return f"{text}0" if text[-4:-3] == "." and "e" not in text else text


def _wanted_sheets(sheets: list[str], wanted: str | None) -> list[str]:
    if wanted is None:
        return sheets
    if (name := find_name(wanted, sheets)) is not None:
        return [name]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(sheets):
        return [sheets[int(wanted) - 1]]
    raise InputError(f"There is no sheet {quoted(wanted)}. The sheets are {listed(sheets, 15)}.")
