"""Categories, as indicator columns."""

import msgspec
import numpy as np
import polars as pl
from scipy import sparse

from firmline._features.text import without_gaps
from firmline._types import Floats, Integers, Numbers

MOST_LEVELS = 100_000
# A column of booleans arrives as numbers, and the same column in a CSV file as words.
TRUTHS = {"true": "1", "false": "0", "1": "true", "0": "false"}


class Levels(msgspec.Struct, frozen=True):
    """A column's levels in their commonest spelling, with None for a gap, and their shares.

    Each level has an indicator, except that two levels share one. A value never seen in
    training sets none of several, or half of the one, so it favours no level. `other_spellings`
    are the rest that training had, untidied, for an exported model to look up.
    """

    names: list[str | None]
    shares: list[float]
    exact_case: bool
    other_spellings: list[str] = msgspec.field(default_factory=list)

    def __post_init__(self) -> None:
        if not self.names or len(self.names) != len(self.shares):
            raise ValueError("a category needs a share for each of its levels")

    @property
    def width(self) -> int:
        return 1 if len(self.names) == 2 else len(self.names)

    def codes(self, cells: pl.Series) -> Integers:
        """Each cell's level, or -1."""
        lookup = level_lookup(pl.Series(self.names, dtype=pl.String), self.exact_case)
        keys = level_keys(cells, self.exact_case)
        return keys.replace_strict(lookup, default=-1, return_dtype=pl.Int64).to_numpy()

    def encode(self, codes: Integers) -> Numbers:
        if len(self.names) == 2:
            return sparse.csr_array(np.where(codes < 0, self.shares[1], codes)[:, None])
        rows = np.flatnonzero(codes >= 0)
        return sparse.csr_array(
            (np.ones(len(rows)), (rows, codes[rows])), shape=(len(codes), self.width)
        )


def level_keys(cells: pl.Series, exact_case: bool = False) -> pl.Series:
    """What the spellings of one level have in common. A gap is the empty text."""
    cells = without_gaps(cells).fill_null("").str.normalize("NFKC")
    cells = cells.str.replace(r"([\p{L}\p{N}])\.$", "${1}")
    # A spreadsheet may turn 007 into 7, and a data frame 7 into 7.0.
    cells = cells.str.replace(r"^0*([0-9]+?)(?:[.,]0+)?$", "${1}")
    return cells if exact_case else cells.str.to_lowercase()


def level_lookup(names: pl.Series, exact_case: bool) -> dict[str, int]:
    """The position of the level that each key stands for."""
    codes = {key: code for code, key in enumerate(level_keys(names, exact_case))}
    return {TRUTHS[key]: code for key, code in codes.items() if key in TRUTHS} | codes


def tally_levels(cells: pl.Series, counts: Floats, exact_case: bool = False) -> pl.DataFrame:
    """A row per level, in order of `key`, with its commonest `name`, `count` and `spellings`."""
    frame = pl.DataFrame(
        {"key": level_keys(cells, exact_case), "name": without_gaps(cells), "count": counts}
    )
    return (
        frame.group_by("key", "name")
        .agg(pl.col("count").sum())
        .sort("count", "name", descending=[True, False])
        .group_by("key", maintain_order=True)
        .agg(pl.col("name").first(), pl.col("count").sum(), spellings=pl.col("name"))
        .sort("key")
    )


def case_matters(tally: pl.DataFrame) -> bool:
    """Whether case is all that tells the values apart, as in the genotypes AA, Aa and aa."""
    present = tally.filter(pl.col("key") != "")
    return len(present) == 1 and len(present["spellings"][0]) > 1 and len(present["key"][0]) <= 2


def learn_levels(cells: pl.Series, tally: pl.DataFrame, exact_case: bool) -> Levels:
    total = tally["count"].sum()
    # Among many levels, those seen once teach nothing and cost a column each.
    if len(tally) > 20 and (tally["count"] >= 2).any():
        tally = tally.filter(pl.col("count") >= 2)
    names, written = tally["name"].to_list(), cells.drop_nulls().unique().sort()
    written = written.filter(level_keys(written, exact_case).is_in(tally["key"].to_list()))
    others = written.filter(~written.is_in(tally["name"].drop_nulls().to_list())).head(MOST_LEVELS)
    return Levels(names, (tally["count"] / total).to_list(), exact_case, others.to_list())
