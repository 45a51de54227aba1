"""Work out what each column of a training table is, and parse it. The labels play no part."""

from typing import get_args

import numpy as np
import polars as pl
from scipy import sparse

from firmline._base.errors import InputError
from firmline._base.notes import Note
from firmline._base.types import Floats, Numbers
from firmline._base.wording import listed, quoted
from firmline._matrices.moments import LARGEST_VALUE
from firmline._tables import guesses
from firmline._tables.cells import (
    MEASURED,
    Cells,
    ColumnTypes,
    Kind,
    Reading,
    require_usable,
    stray_notes,
    strays_in,
)
from firmline._tables.columns.categories import (
    MOST_LEVELS,
    Spellings,
    merged_spellings,
    tallied,
    worth_keeping,
)
from firmline._tables.columns.dates import DateText, table_day_first
from firmline._tables.columns.numbers import Decimal, NumberText, plain_numbers, table_decimal
from firmline._tables.columns.text import find_name
from firmline._tables.columns.vocabulary import Words, learn_vocabulary
from firmline._tables.source import Source


def type_cells(
    source: Source, weights: Floats, reading: Reading, share: float = 1
) -> tuple[Cells, list[Note]]:
    """A row's weight counts as that many rows, and as at least one.

    `share` says how much of the table the source is, if it is a sample.
    """
    inference = _Inference(source, np.maximum(weights, 1), reading, share)
    return inference.cells(), inference.notes


class _Inference:
    def __init__(self, source: Source, counts: Floats, reading: Reading, share: float) -> None:
        self._source, self._counts, self._reading, self._share = source, counts, reading, share
        self._kinds = _given_kinds(source, reading)
        self._given = frozenset(self._kinds)
        self._measures: dict[str, Floats] = {}
        self._strays: dict[str, pl.Series] = {}
        self._percentages: list[str] = []
        self._day_first: dict[str, bool] = {}
        self._units: dict[str, str] = {}
        self._categories: dict[str, Spellings] = {}
        self._texts: dict[str, Words] = {}
        self.notes: list[Note] = []

    def cells(self) -> Cells:
        source = self._source
        decimal = self._read_numbers()
        self._read_dates()
        self._classify_measures()
        for name in source.names:
            if self._kinds.get(name) in (None, "category", "text"):
                self._kinds[name] = self._classify_text(name, source.text(name))
        dates = [name for name in source.names if self._kinds[name] == "date"]
        types = ColumnTypes(
            source.names,
            [self._kinds[name] for name in source.names],
            [name for name in self._percentages if self._kinds[name] == "number"],
            decimal,
            {name: self._day_first.get(name, bool(self._reading.day_first)) for name in dates},
            {name: unit for name, unit in self._units.items() if self._kinds[name] == "number"},
        )
        for name, strays in self._strays.items():
            if self._kinds[name] in MEASURED:
                self.notes += stray_notes(name, strays, f"{self._kinds[name]}s")
        return Cells(types, self._matrix(types.of(*MEASURED)), self._categories, self._texts)

    def _matrix(self, names: list[str]) -> Numbers:
        read, source = self._measures, self._source
        if read.keys().isdisjoint(names):
            return source.matrix(names)
        return np.array([read[name] if name in read else source.number(name) for name in names]).T

    def _keep(self, name: str, cells: pl.Series, values: Floats) -> None:
        self._measures[name], self._strays[name] = values, strays_in(cells, values)

    def _read_numbers(self) -> Decimal:
        """Read the text columns that hold numbers, and return the table's decimal mark."""
        open_texts = {
            name: cells
            for name, cells in self._source.texts.items()
            if self._kinds.get(name) in (None, "number")
        }
        plain = plain_numbers(open_texts)
        self._measures |= plain
        texts = {}
        for name, cells in open_texts.items():
            if name not in plain:
                text = NumberText.of(cells)
                if self._holds(name, text.cells, text.values(".")):
                    texts[name] = text
        shown = self._reading.decimal or (
            table_decimal(list(texts.values()), plain) if texts else None
        )
        guess: Decimal = "," if any(text.has_grouping_points() for text in texts.values()) else "."
        for name, text in texts.items():
            decimal = self._reading.decimal or text.evident_decimal() or shown
            self._keep(name, text.cells, text.values(decimal or guess))
            if unit := text.shared_unit():
                self._units[name] = unit
            if text.has_percent:
                self._percentages.append(name)
            cell = None if decimal else text.doubtful_cell()
            if cell and ("," in cell or guess == ","):
                self.notes.append(
                    Note(
                        f"In column {quoted(name)}, the mark in {quoted(cell)} could be for "
                        "thousands or decimals. It was read as "
                        f"{'decimals' if guess in cell else 'thousands'}.",
                        setting="decimal",
                    )
                )
        return shown or guess

    def _read_dates(self) -> None:
        source, texts = self._source, {}
        declared = [name for name, kind in self._kinds.items() if kind == "date"]
        guessed = [name for name in source.texts if name not in self._kinds]
        for name in [*declared, *guessed]:
            if name not in self._measures and name not in source.dates:
                text = DateText.of(source.text(name), known=name in self._given)
                if self._holds(name, text.cells, text.values(True)):
                    # Among dates, the likes of 20200131 are dates too.
                    is_whole = name in self._given or not len(strays_in(text.cells, text.day_first))
                    texts[name] = text if is_whole else DateText.of(text.cells, known=True)
        shown = table_day_first(texts.values())
        for name, text in texts.items():
            choices = (self._reading.day_first, text.evident_day_first(), shown)
            day_first = next((choice for choice in choices if choice is not None), None)
            if day_first is None and (cell := text.doubtful_cell()):
                day_first = "." in cell[:3]
                self.notes.append(
                    Note(
                        f"In column {quoted(name)}, {quoted(cell)} could start with the day or "
                        f"the month. It was read {'day' if day_first else 'month'} first.",
                        setting="day_first",
                    )
                )
            self._day_first[name] = bool(day_first)
            self._keep(name, text.cells, text.values(bool(day_first)))

    def _holds(self, name: str, cells: pl.Series, values: Floats) -> bool:
        """Whether the cells that could not be read are few enough to be slips."""
        is_read = ~np.isnan(values)
        read = self._counts[is_read].sum()
        strays = self._counts[cells.is_not_null().to_numpy() & ~is_read].sum()
        if name in self._given:
            if strays and not read:
                text = (
                    f"Column {quoted(name)} was declared a {self._kinds[name]} but holds none, so "
                    f"it was dropped. It starts with {quoted(cells.drop_nulls()[0])}."
                )
                self.notes.append(Note(text))
            return True
        if strays == 0:
            return read > 0 and not self._is_marks(name, values)
        n_words = strays_in(cells, values).n_unique()
        return guesses.are_slips(strays, n_words, read, len(np.unique(values[is_read])))

    def _is_marks(self, name: str, values: Floats) -> bool:
        """One number among dashes or "none" is a yes/no column, which a category shows better."""
        return (
            bool(np.nanmin(values) == np.nanmax(values)) and self._source.texts[name].n_unique() > 1
        )

    def _classify_measures(self) -> None:
        """Settle the kind of each column of numbers."""
        source = self._source
        unread = [name for name in source.positions if name not in self._measures]
        for block in (unread, list(self._measures)):
            names = [name for name in block if self._kinds.get(name, "number") in MEASURED]
            if not names:
                continue
            values = self._matrix(names)
            require_usable(values, names, LARGEST_VALUE)
            is_constant, counters = _constant(values), self._counters(names, values)
            for index, name in enumerate(names):
                if is_constant[index]:
                    self._kinds[name] = "constant"
                elif name in source.dates or name in self._day_first:
                    self._kinds.setdefault(name, "date")
                else:
                    self._kinds.setdefault(name, "identifier" if name in counters else "number")

    def _counters(self, names: list[str], values: Numbers) -> set[str]:
        source = self._source
        if source.given_names is None or len(source.names) == 1 or sparse.issparse(values):
            return set()
        return guesses.counters(names, values, float(self._counts.sum()), self._share)

    def _classify_text(self, name: str, cells: pl.Series) -> Kind:
        column, tally = tallied(cells, self._counts)
        if len(tally) == 1:
            return "constant"
        kind = self._kinds.get(name) or guesses.kind_of_text(name, tally)
        if kind == "text":
            words = Words.of(cells)
            if learn_vocabulary(words, self._counts) is None:
                return "identifier"
            self._texts[name] = words
        elif kind == "category":
            if len(worth_keeping(tally)) > MOST_LEVELS:
                raise InputError(
                    f"Column {quoted(name)} has more than {MOST_LEVELS:,} categories, which is "
                    "the limit. Drop it, or group its values."
                )
            self._categories[name] = column
            self.notes += merged_spellings(name, tally, "category")
        return kind


def _given_kinds(source: Source, reading: Reading) -> dict[str, Kind]:
    kinds: dict[str, Kind] = dict.fromkeys(source.categories, "category")
    allowed: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}
    for given, kind in reading.kinds.items():
        if kind not in allowed:
            raise InputError(
                f"The type of column {quoted(given)} must be number, date, category, text or "
                f"ignored; got {quoted(kind)}."
            )
        name = find_name(str(given), source.names)
        names = [name] if name else [n for n in source.names if n.startswith(f"{given}[")]
        if not names:
            raise InputError(
                f"A type is given for column {quoted(given)}, but the table has only "
                f"{listed(source.names, 10)}."
            )
        kinds |= dict.fromkeys(names, allowed[kind])
    return kinds


def _constant(values: Numbers) -> np.ndarray:
    """Columns with one value throughout, or none. A value or a gap is two."""
    if sparse.issparse(values):
        low, high = values.min(axis=0).toarray().ravel(), values.max(axis=0).toarray().ravel()
        is_constant: np.ndarray = low == high
    else:
        is_constant = (values.min(axis=0) == values.max(axis=0)) | np.isnan(values).all(axis=0)
    return is_constant
