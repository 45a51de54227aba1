"""What each column of a table is, and the numbers that a table becomes."""

from dataclasses import dataclass, field
from typing import Literal

import msgspec
import numpy as np
from scipy import sparse

from firmline._features.categories import Levels
from firmline._features.numbers import Decimal
from firmline._features.vocabulary import Vocabulary
from firmline._matrices.entries import gap_flags, map_entries, side_by_side
from firmline._types import Integers, Numbers

Kind = Literal["number", "date", "category", "text", "identifier", "constant", "ignored"]
MEASURED: tuple[Kind, ...] = ("number", "date")
USED: tuple[Kind, ...] = (*MEASURED, "category", "text")


@dataclass(frozen=True)
class Encoded:
    """`measures` holds the numbers and dates, with NaN for gaps. `indicators` is sparse."""

    measures: Numbers
    indicators: Numbers
    notes: list[str] = field(default_factory=list)

    def take(self, rows: Integers | slice) -> "Encoded":
        return Encoded(self.measures[rows], self.indicators[rows])

    def comparable(self) -> Numbers:
        """A matrix without gaps, whose rows are equal exactly when the table's are."""
        gaps = gap_flags(self.measures)
        gapped = np.flatnonzero(gaps.sum(axis=0))
        if len(gapped) == 0 and self.indicators.shape[1] == 0 and self.measures.shape[1]:
            return self.measures
        filled = map_entries(self.measures, lambda entries, _: np.nan_to_num(entries))
        never_empty = np.zeros((self.measures.shape[0], 1))
        as_sparse = sparse.issparse(filled) or self.indicators.shape[1] > 50
        return side_by_side(
            [filled, gaps[:, gapped], self.indicators, never_empty], as_sparse=as_sparse
        )


class Schema(msgspec.Struct, frozen=True):
    """`ranges` has the least and greatest value of each number and date column, in their order."""

    names: list[str]
    kinds: list[Kind]
    ranges: list[tuple[float, float]]
    percentages: list[str]
    decimal: Decimal
    day_first: dict[str, bool]
    levels: dict[str, Levels]
    vocabularies: dict[str, Vocabulary]

    def __post_init__(self) -> None:
        if len(set(self.names)) != len(self.kinds) or len(self.ranges) != len(self.of(*MEASURED)):
            raise ValueError("the columns' names, kinds and ranges do not match")
        described = (set(self.day_first), set(self.levels), set(self.vocabularies))
        if described != tuple(set(self.of(kind)) for kind in ("date", "category", "text")):
            raise ValueError("a date, category or text column lacks its description")

    def of(self, *kinds: Kind) -> list[str]:
        return [name for name, kind in zip(self.names, self.kinds, strict=True) if kind in kinds]

    def indicator_slices(self) -> dict[str, slice]:
        """Where each category and text column lies among the indicators."""
        slices, start = {}, 0
        for name in self.of("category", "text"):
            width = (self.levels.get(name) or self.vocabularies[name]).width
            slices[name] = slice(start, start + width)
            start += width
        return slices
