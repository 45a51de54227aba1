"""Free text, as TF-IDF columns."""

import msgspec
import numpy as np
import polars as pl
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from firmline._features.text import without_gaps
from firmline._types import Floats, Numbers

MOST_WORDS = 50_000
_WORD = r"(?u)\b\w+\b"


class Vocabulary(msgspec.Struct, frozen=True):
    """Lower-case words with their inverse document frequencies."""

    words: list[str]
    rarities: list[float]

    def __post_init__(self) -> None:
        if not self.words or len(set(self.words)) != len(self.rarities):
            raise ValueError("a text column needs a rarity for each of its words")

    @property
    def width(self) -> int:
        return len(self.words)

    def encode(self, cells: pl.Series) -> Numbers:
        """The rarities of the words present, scaled to unit length."""
        counter = CountVectorizer(token_pattern=_WORD, binary=True, vocabulary=self.words)
        present = counter.transform(_documents(cells)).astype(float)
        return sparse.csr_array(normalize(present @ sparse.diags_array(self.rarities)))


def learn_vocabulary(cells: pl.Series, counts: Floats) -> Vocabulary | None:
    """The commonest words among those in two rows or more. None if there are none."""
    if not cells.str.contains(r"[\p{L}\p{N}]").any():
        return None
    counter = CountVectorizer(token_pattern=_WORD, binary=True)
    frequencies = counter.fit_transform(_documents(cells)).T @ counts
    commonest = np.argsort(-frequencies, kind="stable")[:MOST_WORDS]
    kept = np.sort(commonest[frequencies[commonest] >= 2])
    if len(kept) == 0:
        return None
    rarities = 1 + np.log((1 + counts.sum()) / (1 + frequencies[kept]))
    return Vocabulary(counter.get_feature_names_out()[kept].tolist(), rarities.tolist())


def _documents(cells: pl.Series) -> list[str]:
    return without_gaps(cells).fill_null("").to_list()
