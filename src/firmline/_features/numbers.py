"""Read numbers as people write them: 1,234.5 or 1.234,5, with signs for money and per cent."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from firmline._features.text import GAPS_AMONG_NUMBERS, keep_where, without_gaps
from firmline._types import Floats

Decimal = Literal[".", ","]

_CURRENCY = r"(?:US|AU|CA|NZ|HK|R|A|C)?\p{Sc}|USD|EUR|GBP|CHF|JPY|INR|SEK|NOK|DKK|PLN|kr\.?|zł|Kč"
_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"


def _pattern(decimal: Decimal) -> str:
    mark, grouping = (r"\.", "[, '’]") if decimal == "." else (",", "[. '’]")
    # Groups of two before the last three are the Indian style.
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{grouping}[0-9]{{2,3}})*{grouping}[0-9]{{3}})"
    return rf"^[+-]?(?:{whole}(?:{mark}[0-9]*)?|{mark}[0-9]+){_EXPONENT}$"


@dataclass(frozen=True)
class NumberText:
    """A column of text, stripped down to signs, digits and marks. Gaps are null."""

    cells: pl.Series
    bare: pl.Series
    has_percent: bool

    @classmethod
    def of(cls, cells: pl.Series) -> "NumberText":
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
        return cls(cells, bare, bool(cells.str.ends_with("%").any()))

    def readable(self, decimal: Decimal) -> pl.Series:
        return self.bare.str.contains(_pattern(decimal))

    def evident_decimal(self) -> Decimal | None:
        """The mark under which more cells can be read, if there is one."""
        point, comma = self.readable(".").sum(), self.readable(",").sum()
        return None if point == comma else "." if point > comma else ","

    def doubtful_cell(self) -> str | None:
        """A cell such as 1,234 whose value depends on the decimal mark."""
        doubtful = self.readable(".") & self.readable(",") & self.bare.str.contains("[.,]")
        return str(self.cells.filter(doubtful)[0]) if doubtful.any() else None

    def values(self, decimal: Decimal) -> Floats:
        """NaN for gaps and for words."""
        other: Decimal = "," if decimal == "." else "."
        # A cell that only the other convention can read, such as 2.5 among decimal commas,
        # has just one meaning.
        values = self._read(decimal).fill_null(self._read(other))
        infinite = keep_where(self.bare, self.bare.str.contains(r"(?i)^[+-]?inf(inity)?$"))
        return values.fill_null(infinite.cast(pl.Float64)).to_numpy()

    def _read(self, decimal: Decimal) -> pl.Series:
        digits = keep_where(self.bare, self.readable(decimal))
        digits = digits.str.replace_all("[, '’]" if decimal == "." else "[. '’]", "")
        return digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def typical_sizes(values: Floats) -> Floats:
    """Each column's mean absolute value, rounded; it settles doubts about later input."""
    present = np.maximum((~np.isnan(values)).sum(axis=0), 1)
    sizes: Floats = np.nansum(np.abs(values), axis=0) / present
    rounded: Floats = 2 ** np.round(np.log2(np.where(sizes > 0, sizes, 1)))
    return rounded


def nearest_in_size(readings: list[Floats], typical: float) -> Floats:
    """The reading whose size is most like `typical`. The first wins a tie."""
    sizes = typical_sizes(np.column_stack(readings))
    return readings[int(np.argmin(np.abs(np.log(sizes / typical))))]


def numbers_as_text(values: Floats) -> pl.Series:
    """Such as "3" for 3.0, and null for NaN."""
    cells = pl.Series(values + 0.0, dtype=pl.Float64, nan_to_null=True).cast(pl.String)
    return cells.str.strip_suffix(".0")
