"""Read numbers as people write them: 1,234.5 or 1.234,5, with signs for money and per cent."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from firmline._base.types import Floats, Integers
from firmline._tables.columns.text import (
    GAPS_AMONG_NUMBERS,
    distinct_cells,
    keep_where,
    without_gaps,
)

Decimal = Literal[".", ","]

_CURRENCY = r"(?:US|AU|CA|NZ|HK|R|A|C)?\p{Sc}|USD|EUR|GBP|CHF|JPY|INR|SEK|NOK|DKK|PLN|kr\.?|zł|Kč"
# A unit such as kg or mg/dL, which is dropped if the whole column shares it.
_UNIT = r"[\p{L}°][\p{L}/]{0,7}"
# People leave the unit off a few cells. A rarer suffix is part of a code, such as 12b.
_LEAST_UNIT_SHARE = 0.8
# One or two cells of a form may be slips.
FEWEST_FOR_A_HABIT = 3
_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"


def _pattern(decimal: Decimal) -> str:
    mark, grouping = (r"\.", "[, '’]") if decimal == "." else (",", "[. '’]")
    # Groups of two before the last three are the Indian style.
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{grouping}[0-9]{{2,3}})*{grouping}[0-9]{{3}})"
    return rf"^[+-]?(?:{whole}(?:{mark}[0-9]*)?|{mark}[0-9]+){_EXPONENT}$"


@dataclass(frozen=True)
class NumberText:
    """A column's distinct cells, and the same stripped down to signs, digits and marks.

    Gaps are null. `codes` gives each row's cell, and `units` each cell's unit or currency.
    """

    distinct: pl.Series
    bare: pl.Series
    codes: Integers
    has_percent: bool
    units: pl.Series

    @classmethod
    def of(cls, cells: pl.Series, *, any_unit: bool = False) -> "NumberText":
        """Unless `any_unit` will do, one is dropped only if the column shares it."""
        cells, codes = distinct_cells(cells)
        cells = without_gaps(cells, GAPS_AMONG_NUMBERS)
        bare = (
            cells.str.normalize("NFKC")
            .str.replace_all("[−–]", "-")
            .str.replace(r"^\((.*)\)$", "-${1}")
            .str.replace(rf"^([+-]?) ?(?:{_CURRENCY}) ?", "${1}")
            .str.replace(rf" ?(?:{_CURRENCY}|%)$", "")
            .str.replace(r"^'|^=\"(.*)\"$", "${1}")
            .str.replace(r"^([+-]) ", "${1}")
            .str.replace(r"^([0-9][0-9.,]*)-$", "-${1}")
            .str.replace(r"(?i)^true$", "1")
            .str.replace(r"(?i)^false$", "0")
        )
        units = bare.str.extract(rf"^[-+]?[0-9][0-9.,]*( ?{_UNIT})$").str.strip_chars()
        n_units, n_filled = (_count(part.is_not_null(), codes) for part in (units, bare))
        is_shared = units.drop_nulls().n_unique() == 1 and n_units >= _LEAST_UNIT_SHARE * n_filled
        if any_unit or is_shared:
            bare = bare.str.replace(rf"([0-9]) ?{_UNIT}$", "${1}")
        units = units.fill_null(cells.str.extract(r"(\p{Sc})"))
        return cls(cells, bare, codes, bool(cells.str.ends_with("%").any()), units)

    def shared_unit(self) -> str | None:
        found = self.units.filter(self.readable(".") | self.readable(",")).drop_nulls().unique()
        return str(found[0]) if len(found) == 1 else None

    @property
    def cells(self) -> pl.Series:
        return self.distinct.gather(self.codes)

    def readable(self, decimal: Decimal) -> pl.Series:
        return self.bare.str.contains(_pattern(decimal))

    def evident_decimal(self, margin: int = 1) -> Decimal | None:
        """The mark under which that many more cells can be read, if there is one."""
        point, comma = (
            _count(self.readable("."), self.codes),
            _count(self.readable(","), self.codes),
        )
        return None if abs(point - comma) < margin else "." if point > comma else ","

    def doubtful_cell(self) -> str | None:
        """A cell such as 1,234 whose value depends on the decimal mark."""
        doubtful = self.readable(".") & self.readable(",") & self.bare.str.contains("[.,]")
        return str(self.distinct.filter(doubtful)[0]) if doubtful.any() else None

    def has_grouping_points(self) -> bool:
        """Whether the likes of 1.234 stand among the likes of 950, as no decimals would."""
        whole = _count(self.bare.str.contains(r"^-?[0-9]{2,3}$"), self.codes)
        grouped = _count(self.bare.str.contains(r"^-?[0-9]{1,3}\.[0-9]{3}$"), self.codes)
        return self.evident_decimal() is None and min(whole, grouped) >= FEWEST_FOR_A_HABIT

    def values(self, decimal: Decimal) -> Floats:
        """NaN for gaps and for words."""
        other: Decimal = "," if decimal == "." else "."
        # A cell that only the other convention can read, such as 2.5 among decimal commas,
        # has just one meaning.
        values = self._read(decimal).fill_null(self._read(other))
        infinite = keep_where(self.bare, self.bare.str.contains(r"(?i)^[+-]?inf(inity)?$"))
        return values.fill_null(infinite.cast(pl.Float64)).to_numpy()[self.codes]

    def _read(self, decimal: Decimal) -> pl.Series:
        digits = keep_where(self.bare, self.readable(decimal))
        digits = digits.str.replace_all("[, '’]" if decimal == "." else "[. '’]", "")
        return digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _count(flags: pl.Series, codes: Integers) -> int:
    return int(flags.fill_null(False).to_numpy()[codes].sum())


def outliers(values: Floats, low: float, high: float) -> int:
    """How many values lie well outside a range."""
    floor = low / 2 if low > 0 else 2 * low
    ceiling = 2 * high if high > 0 else high / 2
    return int(((values < floor) | (values > ceiling)).sum())


def numbers_as_text(values: Floats) -> pl.Series:
    """Such as "3" for 3.0, and null for NaN."""
    cells = pl.Series(values + 0.0, dtype=pl.Float64, nan_to_null=True).cast(pl.String)
    return cells.str.strip_suffix(".0")


def plain_numbers(texts: dict[str, pl.Series]) -> dict[str, Floats]:
    """The text columns that need no interpreting, all read in one go for the sake of wide files.

    A column with nothing but the likes of 1.234 after its points is not among them.
    """
    if not texts:
        return {}
    shape = (len(texts), len(next(iter(texts.values()))))
    cells = pl.concat(list(texts.values()))
    values = cells.cast(pl.Float64, strict=False)

    def any_in_column(flags: pl.Series) -> np.ndarray:
        return np.asarray(flags.fill_null(False).to_numpy().reshape(shape).any(axis=1))

    is_grouped = cells.str.contains(r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$")
    is_plain = ~any_in_column(values.is_null() & (cells != "")) & (
        ~any_in_column(is_grouped)
        | any_in_column(cells.str.contains(".", literal=True) & ~is_grouped)
    )
    columns = values.to_numpy().reshape(shape)
    return {name: columns[i] for i, name in enumerate(texts) if is_plain[i]}


def table_decimal(
    texts: list[NumberText], plain: dict[str, Floats], margin: int = 1
) -> Decimal | None:
    """The decimal mark that most of a table's columns of numbers show."""
    votes = [text.evident_decimal(margin) for text in texts]
    points = votes.count(".") + sum(
        bool(np.any(v != np.floor(v), where=np.isfinite(v))) for v in plain.values()
    )
    commas = votes.count(",")
    return None if points == commas else "." if points > commas else ","
