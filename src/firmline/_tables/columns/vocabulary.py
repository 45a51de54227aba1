"""Free text: the words of a column, the vocabulary learnt from them, and their TF-IDF."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from firmline._base.errors import InputError
from firmline._base.types import Floats, Integers, Numbers
from firmline._tables.columns.text import distinct_cells, without_gaps

MOST_WORDS = 50_000
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Words:
    """A column's lower-case words in order, and a sparse matrix of the rows that have each."""

    words: list[str]
    present: Numbers

    @classmethod
    def of(cls, cells: pl.Series) -> "Words":
        distinct, codes = distinct_cells(cells)
        texts = without_gaps(distinct).fill_null("")
        bags = [sorted(set(_WORD.findall(text.lower()))) for text in texts]
        words = sorted(set().union(*bags))
        position = {word: index for index, word in enumerate(words)}
        columns = np.array([position[word] for bag in bags for word in bag], dtype=int)
        starts = np.cumsum([0, *map(len, bags)])
        present = sparse.csr_array(
            (np.ones(len(columns)), columns, starts), (len(bags), len(words))
        )
        return cls(words, present[codes])

    def __getitem__(self, rows: Integers | slice) -> "Words":
        return Words(self.words, self.present[rows])


@dataclass(frozen=True)
class Vocabulary:
    """Lower-case words with their inverse document frequencies."""

    words: list[str]
    rarities: list[float]

    def __post_init__(self) -> None:
        if not 0 < len(self.words) == len(set(self.words)) == len(self.rarities):
            raise InputError("a text column needs a rarity for each of its words")

    @property
    def width(self) -> int:
        return len(self.words)

    def encode(self, column: Words) -> Numbers:
        """The rarities of the words present, scaled to unit length."""
        position = {word: index for index, word in enumerate(self.words)}
        places = np.array([position.get(word, -1) for word in column.words], dtype=int)
        known = np.flatnonzero(places >= 0)
        entries = (np.array(self.rarities)[places[known]], (known, places[known]))
        values = column.present @ sparse.csr_array(entries, shape=(len(places), self.width))
        lengths = np.sqrt((values * values).sum(axis=1))
        values.data /= np.repeat(lengths, np.diff(values.indptr))
        values.sort_indices()
        return values


def learn_vocabulary(column: Words, counts: Floats) -> Vocabulary | None:
    """The commonest words among those in two rows or more. None if there are none."""
    frequencies = column.present.T @ counts
    commonest = np.argsort(-frequencies, kind="stable")[:MOST_WORDS]
    kept = np.sort(commonest[frequencies[commonest] >= 2])
    if len(kept) == 0:
        return None
    rarities = 1 + np.log((1 + counts.sum()) / (1 + frequencies[kept]))
    return Vocabulary([column.words[index] for index in kept], rarities.tolist())
