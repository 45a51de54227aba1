"""Work out what each column of a training table is. The labels play no part."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import get_args

import numpy as np
import polars as pl
from scipy import sparse

from firmline._features.categories import (
    MOST_LEVELS,
    Levels,
    case_matters,
    learn_levels,
    tally_levels,
)
from firmline._features.dates import DateText, table_day_first
from firmline._features.encoding import require_usable
from firmline._features.numbers import Decimal, NumberText, plain_numbers, table_decimal
from firmline._features.schema import MEASURED, Kind, Schema
from firmline._features.source import Source
from firmline._features.text import find_name
from firmline._features.vocabulary import Vocabulary, learn_vocabulary
from firmline._types import Floats, Numbers
from firmline._wording import listed, quoted

_IDENTIFYING_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|uuid|name|unnamed)($|[^a-z]))"
    r"|(?i:^(row|index|serial( ?no\.?| number)?|no\.?|#)$)"
    r"|[a-z]I[dD]$"
)


@dataclass(frozen=True)
class Reading:
    """A user's word on how to read a table. None leaves a choice to the evidence."""

    kinds: Mapping[str, str] = field(default_factory=dict)
    decimal: Decimal | None = None
    day_first: bool | None = None


@dataclass(frozen=True)
class Doubt:
    """A choice that the table could not settle. `setting` names the option that would."""

    text: str
    setting: str


@dataclass(frozen=True)
class Inferred:
    schema: Schema
    notes: list[str]
    doubts: list[Doubt]


def infer_schema(source: Source, weights: Floats, reading: Reading, share: float = 1) -> Inferred:
    """A row's weight counts as that many rows, and as at least one.

    `share` says how much of the table the source is, if it is a sample.
    """
    return _Inference(source, np.maximum(weights, 1), reading, share).run()


class _Inference:
    def __init__(self, source: Source, counts: Floats, reading: Reading, share: float) -> None:
        self._share = share
        self._source, self._counts, self._reading = source, counts, reading
        self._kinds = _given_kinds(source, reading)
        self._given = frozenset(self._kinds)
        self._measures: dict[str, Floats] = {}
        self._percentages: list[str] = []
        self._day_first: dict[str, bool] = {}
        self._levels: dict[str, Levels] = {}
        self._vocabularies: dict[str, Vocabulary] = {}
        self._notes: list[str] = []
        self._doubts: list[Doubt] = []

    def run(self) -> Inferred:
        source = self._source
        decimal = self._read_numbers()
        self._read_dates()
        ranges = self._classify_measures()
        for name in source.names:
            if self._kinds.get(name) in (None, "category", "text"):
                self._kinds[name] = self._classify_text(name, source.text(name))
        kinds = [self._kinds[name] for name in source.names]
        dates = [name for name in source.names if self._kinds[name] == "date"]
        schema = Schema(
            source.names,
            kinds,
            [ranges[name] for name in source.names if self._kinds[name] in MEASURED],
            [name for name in self._percentages if self._kinds[name] == "number"],
            decimal,
            {name: self._day_first.get(name, bool(self._reading.day_first)) for name in dates},
            self._levels,
            self._vocabularies,
        )
        return Inferred(schema, self._notes, self._doubts)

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
            self._measures[name] = text.values(decimal or guess)
            if text.has_percent:
                self._percentages.append(name)
            cell = None if decimal else text.doubtful_cell()
            if cell and ("," in cell or guess == ","):
                self._doubts.append(
                    Doubt(
                        f"In column {quoted(name)}, the mark in {quoted(cell)} could be for "
                        "thousands or decimals. It was read as "
                        f"{'decimals' if guess in cell else 'thousands'}.",
                        "decimal",
                    )
                )
        return shown or guess

    def _read_dates(self) -> None:
        texts = {}
        for name, cells in self._source.texts.items():
            if name not in self._measures and self._kinds.get(name) in (None, "date"):
                text = DateText.of(cells, known=name in self._given)
                if self._holds(name, text.cells, text.values(True)):
                    texts[name] = text
        shown = table_day_first(texts.values())
        for name, text in texts.items():
            choices = (self._reading.day_first, text.evident_day_first(), shown)
            day_first = next((choice for choice in choices if choice is not None), None)
            if day_first is None and (cell := text.doubtful_cell()):
                day_first = "." in cell[:3]
                self._doubts.append(
                    Doubt(
                        f"In column {quoted(name)}, {quoted(cell)} could start with the day or "
                        f"the month. It was read {'day' if day_first else 'month'} first.",
                        "day_first",
                    )
                )
            self._day_first[name] = bool(day_first)
            self._measures[name] = text.values(bool(day_first))

    def _holds(self, name: str, cells: pl.Series, values: Floats) -> bool:
        """Whether the cells that could not be read are few enough to be slips."""
        is_read = ~np.isnan(values)
        read = self._counts[is_read].sum()
        strays = self._counts[cells.is_not_null().to_numpy() & ~is_read].sum()
        if name in self._given:
            if strays and not read:
                self._notes.append(
                    f"Column {quoted(name)} was declared a {self._kinds[name]} but holds none, so "
                    f"it was dropped. It starts with {quoted(cells.drop_nulls()[0])}."
                )
            return True
        if strays == 0:
            return read > 0 and not self._is_marks(name, values)
        # Among a few small numbers, a frequent word such as "3+" is one more category.
        is_varied = len(np.unique(values[is_read])) > 10
        if is_varied and cells.filter(pl.Series(~is_read)).drop_nulls().n_unique() <= 3:
            return True  # However often they occur, a few words such as "pending" mark gaps.
        return bool(strays <= (0.25 * read if is_varied else max(0.06 * read, min(2, 0.25 * read))))

    def _is_marks(self, name: str, values: Floats) -> bool:
        """One number among dashes or "none" is a yes/no column, which a category shows better."""
        return (
            bool(np.nanmin(values) == np.nanmax(values)) and self._source.texts[name].n_unique() > 1
        )

    def _classify_measures(self) -> dict[str, tuple[float, float]]:
        """Settle the kind of each column of numbers, and return their ranges."""
        source, ranges = self._source, dict[str, tuple[float, float]]()
        blocks = [(list(source.positions), source.numbers)]
        if self._measures:
            blocks.append((list(self._measures), np.array(list(self._measures.values())).T))
        for names, values in blocks:
            wanted = [
                i for i, name in enumerate(names) if self._kinds.get(name, "number") in MEASURED
            ]
            if len(wanted) < len(names):
                names, values = [names[i] for i in wanted], values[:, wanted]
            if not names:
                continue
            require_usable(values, names)
            is_constant, is_identifier = _constant(values), self._identifiers(names, values)
            ranges |= dict(zip(names, _ranges(values), strict=True))
            for index, name in enumerate(names):
                is_date = name in source.dates or name in self._day_first
                if is_constant[index]:
                    self._kinds[name] = "constant"
                elif name not in self._given:
                    is_counter = name in is_identifier and not is_date
                    self._kinds[name] = (
                        "date" if is_date else "identifier" if is_counter else "number"
                    )
        return ranges

    def _identifiers(self, names: list[str], values: Numbers) -> set[str]:
        """Columns of whole numbers that count the rows, or are named like a key."""
        source, total = self._source, self._counts.sum()
        if source.given_names is None or len(source.names) == 1 or sparse.issparse(values):
            return set()
        found = set()
        for index in np.flatnonzero((values[:50] == np.floor(values[:50])).all(axis=0)):
            name, column = names[index], values[:, index]
            low, span = column.min(), np.ptp(column)
            # Few honest measurements fill most of a range without ever repeating.
            may_count = (
                total >= 20 and span < 2 * total / self._share and (0 <= low <= 10 or total >= 200)
            )
            is_named = _IDENTIFYING_NAME.search(name) is not None
            if (may_count or is_named) and not (column != np.floor(column))[
                ~np.isnan(column)
            ].any():
                distinct = len(np.unique(column))
                if distinct >= 0.95 * total or (is_named and self._names_rows(name, distinct)):
                    found.add(name)
        return found

    def _names_rows(self, name: str, distinct: int) -> bool:
        is_key = re.search(r"(?i:(^|[^a-z])id$)|[a-z]I[dD]$", name) is not None
        return is_key and distinct >= max(10, self._counts.sum() / 10)

    def _classify_text(self, name: str, cells: pl.Series) -> Kind:
        tally = tally_levels(cells, self._counts)
        exact_case = case_matters(tally)
        if exact_case:
            tally = tally_levels(cells, self._counts, exact_case=True)
        if len(tally) == 1:
            return "constant"
        kind = self._kinds.get(name) or self._guess_text_kind(name, tally)
        if kind == "text":
            vocabulary = learn_vocabulary(cells, self._counts)
            if vocabulary is None:
                return "identifier"
            self._vocabularies[name] = vocabulary
        elif kind == "category":
            self._levels[name] = learn_levels(cells, tally, exact_case)
            if len(self._levels[name].names) > MOST_LEVELS:
                raise ValueError(
                    f"Column {quoted(name)} has more than {MOST_LEVELS:,} categories, which is "
                    "the limit. Drop it, or group its values."
                )
            for spellings in tally.filter(pl.col("spellings").list.len() > 1)["spellings"][:1]:
                self._notes.append(
                    f"In column {quoted(name)}, spellings such as {listed(spellings[:2])} "
                    "counted as one category."
                )
        return kind

    def _guess_text_kind(self, name: str, tally: pl.DataFrame) -> Kind:
        present = tally.filter(pl.col("key") != "")
        distinct, total = len(present), float(present["count"].sum())
        is_named = _IDENTIFYING_NAME.search(name) is not None
        is_unique = distinct >= 0.9 * total and distinct >= (3 if is_named else 8)
        if (is_named and is_unique) or self._names_rows(name, distinct):
            return "identifier"
        words = float(present["key"].str.count_matches(r"\S+").to_numpy().mean())
        if words >= 3 and (is_unique or distinct >= max(20, total / 5)):
            return "text"
        is_code = distinct >= max(50, 0.6 * self._counts.sum())
        return "identifier" if is_unique or is_code else "category"


def _given_kinds(source: Source, reading: Reading) -> dict[str, Kind]:
    kinds: dict[str, Kind] = dict.fromkeys(source.categories, "category")
    allowed: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}
    for given, kind in reading.kinds.items():
        if kind not in allowed:
            raise ValueError(
                f"The type of column {quoted(given)} must be number, date, category, text or "
                f"ignored; got {quoted(kind)}."
            )
        name = find_name(str(given), source.names)
        names = [name] if name else [n for n in source.names if n.startswith(f"{given}[")]
        if not names:
            raise ValueError(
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


def _ranges(values: Numbers) -> list[tuple[float, float]]:
    if sparse.issparse(values):
        ends = [values.min(axis=0).toarray().ravel(), values.max(axis=0).toarray().ravel()]
    else:
        ends = [np.fmin.reduce(values), np.fmax.reduce(values)]
    return list(zip(*np.nan_to_num(ends).tolist(), strict=True))
