"""Tidy cells of text, and tell which of them are gaps."""

import re
import unicodedata

import numpy as np
import polars as pl

from firmline._base.types import Integers

# Spellings that mean "missing" in any column.
GAPS = frozenset(
    {"", "?", "na", "n/a", "n.a.", "n.a", "nan", "nat", "null", "<na>", "\\n", "(null)", "#n/a"}
    | {"#na", "#null!", "#value!", "#div/0!", "#ref!", "#num!", "#name?"}
)
# Spellings that mean "missing" among numbers or dates, but may be a real category or class.
GAPS_AMONG_NUMBERS = GAPS | {"-", "--", "---", "–", "—", ".", "..", "none", "nil", "missing"}
GAPS_AMONG_NUMBERS |= {"unknown", "unk", "nd", "n.d.", "not recorded", "not available"}


def tidy(cells: pl.Series) -> pl.Series:
    """Trim each cell, and drop what is invisible, and make its spaces single."""
    return (
        cells.str.replace_all(r"[\u200b\ufeff]|\x1b\[[0-9;]*m", "")
        .str.replace_all(r"\s+", " ")
        .str.strip_chars()
        .str.normalize("NFC")
    )


def without_gaps(cells: pl.Series, gaps: frozenset[str] = GAPS) -> pl.Series:
    """Tidy cells, with null for every spelling of a gap."""
    cells = tidy(cells)
    return keep_where(cells, ~cells.str.to_lowercase().is_in(list(gaps)))


def keep_where(cells: pl.Series, condition: pl.Series) -> pl.Series:
    return pl.select(pl.when(condition).then(cells)).to_series()


def name_key(name: str) -> str:
    """What two spellings of one column's name have in common."""
    return re.sub(r"[\s_\ufeff]", "", unicodedata.normalize("NFKC", name)).casefold()


def find_name(name: str, names: list[str]) -> str | None:
    """The exact name, or else the only one that differs in spaces, underscores or case."""
    if name in names:
        return name
    key = name_key(name)
    matches = [other for other in names if name_key(other) == key]
    return matches[0] if len(matches) == 1 else None


def unique_names(names: list[str]) -> list[str]:
    """Number the repeats, as in "dose", "dose (2)"."""
    taken, last_number, result = set(names), dict[str, int](), []
    for name in names:
        unique = name
        if name in last_number:
            while unique in taken:
                last_number[name] += 1
                unique = f"{name} ({last_number[name]})"
            taken.add(unique)
        last_number.setdefault(name, 1)
        result.append(unique)
    return result


def distinct_cells(cells: pl.Series) -> tuple[pl.Series, Integers]:
    """Each different cell once, in order of appearance, and each row's position among them.

    Parsing these in place of the rows makes a long column of few values cheap.
    """
    distinct = cells.unique(maintain_order=True)
    if len(distinct) == len(cells):
        return cells, np.arange(len(cells))
    positions = pl.int_range(len(distinct), eager=True)
    return distinct, cells.replace_strict(distinct, positions, return_dtype=pl.Int64).to_numpy()
