"""Read dates in their usual spellings, as days since 1970."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from firmline._base.types import Floats
from firmline._tables.columns.numbers import FEWEST_FOR_A_HABIT
from firmline._tables.columns.text import (
    GAPS_AMONG_NUMBERS,
    distinct_cells,
    keep_where,
    without_gaps,
)

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = rf"(?<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_YEAR = "(?<year>[0-9]{4}|[0-9]{2})"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:t|,? )(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:\.[0-9]+)?))?"
    r" ?(?<half>[ap]m)? ?(?:z|utc|gmt|(?<zone>[+-][0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?"
)
_UNAMBIGUOUS = (
    "(?<year>[0-9]{4})[-/.](?<month>[0-9]{1,2})[-/.](?<day>[0-9]{1,2})",
    f"{_DAY}[-/. ]*{_NAME}[-/, ]*{_YEAR}",
    "(?<year>(?:19|20)[0-9]{2})[-/](?<month>[0-9]{2})(?<day>)",
    f"{_NAME}[- ](?<year>[0-9]{{4}})(?<day>)",
    f"{_NAME}[-/ ]{_DAY}[-/, ]+{_YEAR}",
)
_COMPACT = "(?<year>[0-9]{4})(?<month>[0-9]{2})(?<day>[0-9]{2})"
_SERIAL_OF_1970 = 25_569
_DAY_FIRST = f"(?<day>[0-9]{{1,2}})[-/.] ?(?<month>[0-9]{{1,2}})[-/.] ?{_YEAR}"
_MONTH_FIRST = f"(?<month>[0-9]{{1,2}})[-/.] ?(?<day>[0-9]{{1,2}})[-/.] ?{_YEAR}"


@dataclass(frozen=True)
class DateText:
    """A column of text read both ways. Gaps are null in `cells`; gaps and words are NaN."""

    cells: pl.Series
    day_first: Floats
    month_first: Floats

    @classmethod
    def of(cls, cells: pl.Series, *, known: bool = False) -> "DateText":
        """In a column `known` to hold dates, 20200131 and a spreadsheet's 43861 are dates too."""
        cells, codes = distinct_cells(cells)
        cells = without_gaps(cells, GAPS_AMONG_NUMBERS)
        lower = cells.str.to_lowercase()
        plain = np.fmax.reduce([_days(lower, pattern) for pattern in _UNAMBIGUOUS])
        if known:
            serials = keep_where(lower, lower.str.contains(r"^[0-9]{5}(\.[0-9]+)?$"))
            serial_days = serials.cast(pl.Float64).to_numpy() - _SERIAL_OF_1970
            plain = np.fmax.reduce([plain, serial_days, _days(lower, _COMPACT)])
        readings = (np.fmax(plain, _days(lower, p))[codes] for p in (_DAY_FIRST, _MONTH_FIRST))
        return cls(cells.gather(codes), *readings)

    def evident_day_first(self, margin: int = 1) -> bool | None:
        """The order under which that many more cells can be read, if there is one."""
        by_day, by_month = np.isnan(self.day_first).sum(), np.isnan(self.month_first).sum()
        return None if abs(by_day - by_month) < margin else bool(by_day < by_month)

    def order_after(self, day_first: bool) -> bool | None:
        """The order shown by a column that was read in that one before. Slips cannot change it."""
        if self.evident_day_first() == day_first:
            return day_first
        return self.evident_day_first(FEWEST_FOR_A_HABIT)

    def doubtful_cell(self) -> str | None:
        """A cell such as 03/04/2020 whose value depends on the order."""
        doubtful = np.flatnonzero(np.abs(self.day_first - self.month_first) > 0)
        return str(self.cells[int(doubtful[0])]) if len(doubtful) else None

    def values(self, day_first: bool) -> Floats:
        chosen, other = (self.day_first, self.month_first)[:: 1 if day_first else -1]
        return np.where(np.isnan(chosen), other, chosen)


def table_day_first(texts: Iterable[DateText]) -> bool | None:
    """The order of a table's columns of dates, if some show one and none shows the other."""
    orders = {text.evident_day_first() for text in texts} - {None}
    return orders.pop() if len(orders) == 1 else None


def _days(cells: pl.Series, pattern: str) -> Floats:
    whole = f"^{_WEEKDAY}{pattern}{_TIME}$"
    if not cells.str.contains(whole).any():
        return np.full(len(cells), np.nan)

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    year = pl.col("year").cast(pl.Int32)
    # Two-digit years follow the spreadsheets' rule: 30 is 1930, and 29 is 2029.
    year = year + pl.when(year >= 100).then(0).when(year < 30).then(2000).otherwise(1900)
    month = pl.col("month").replace({name: str(1 + i) for i, name in enumerate(_MONTHS)})
    date = pl.format("{}-{}-{}", year, month, pl.col("day").replace("", "1")).str.to_date(
        "%Y-%m-%d", strict=False
    )
    hour = (
        pl.when(pl.col("half").is_null())
        .then(number("hour"))
        .otherwise(number("hour") % 12 + 12 * (pl.col("half") == "pm"))
    )
    zone_sign = 1 - 2 * pl.col("zone").str.starts_with("-").fill_null(False).cast(pl.Int8)
    minutes = 60 * (hour - number("zone")) + number("minute") - zone_sign * number("zone_minute")
    days = date.cast(pl.Float64) + (60 * minutes + number("second")) / 86_400
    return cells.str.extract_groups(whole).struct.unnest().select(days).to_series().to_numpy()


def dates_as_text(days: Floats) -> pl.Series:
    """Such as "2020-01-31", with any time after it, and null for NaN."""
    milliseconds = pl.Series(days * 86_400e3, nan_to_null=True).round().cast(pl.Int64)
    text = milliseconds.cast(pl.Datetime("ms")).dt.to_string("%Y-%m-%d %H:%M:%S%.f")
    return text.str.strip_suffix(" 00:00:00")


def days_as_text(days: float) -> str:
    return str(np.datetime64(int(np.floor(days)), "D"))
