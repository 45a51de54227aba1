"""What each column of a table is, and how to read it again."""

from dataclasses import dataclass, field
from typing import Literal

import msgspec
import numpy as np
import polars as pl
from scipy import sparse

from firmline._features.categories import Levels
from firmline._features.dates import DateText
from firmline._features.numbers import Decimal, NumberText, outliers
from firmline._features.source import CellError, Source
from firmline._features.text import name_key
from firmline._features.vocabulary import Vocabulary
from firmline._matrices.entries import gap_flags, map_entries, side_by_side
from firmline._matrices.moments import LARGEST_VALUE
from firmline._types import Floats, Integers, Numbers
from firmline._wording import counted, listed, quoted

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

    def encode(
        self, source: Source, decimal: Decimal | None = None, day_first: bool | None = None
    ) -> Encoded:
        """Find the columns by name and read them. The arguments overrule what is guessed."""
        reader = _Reader(self, source, decimal, day_first)
        measures = reader.measures()
        require_usable(measures, self.of(*MEASURED), np.finfo(float).max)
        return Encoded(measures, reader.indicators(), reader.notes)


def require_usable(measures: Numbers, names: list[str], limit: float = LARGEST_VALUE) -> None:
    values = measures.data if sparse.issparse(measures) else measures
    if (
        values.size == 0
        or not max(np.fmax.reduce(values, None), -np.fmin.reduce(values, None)) > limit
    ):
        return
    rows, columns = (abs(measures) > limit).nonzero()
    row, column = int(rows[0]), int(columns[0])
    value = measures[row, column]
    problem = "infinity" if np.isinf(value) else f"{value:g}, which is too large"
    raise CellError(
        f"column {quoted(names[column])} holds {problem}. Give a finite number, or leave a gap.",
        row,
    )


def stray_words_note(name: str, cells: pl.Series, values: Floats, expected: str) -> list[str]:
    strays = cells.filter(pl.Series(np.isnan(values))).drop_nulls()
    if strays.is_empty():
        return []
    if len(strays) >= 10 and np.isnan(values).all():
        example = quoted(strays[0])
        problem = (
            f"column {quoted(name)} should hold {expected}, but has only the likes of {example}."
        )
        raise CellError(problem, int(cells.is_not_null().arg_true()[0]))
    return [
        f"Column {quoted(name)} holds {expected}, so {counted(len(strays), 'other cell')} "
        f"({listed(strays.unique().sort(), 3)}) counted as missing."
    ]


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


def table_decimal(texts: list[NumberText], plain: dict[str, Floats]) -> Decimal | None:
    """The decimal mark that most of a table's columns of numbers show."""
    votes = [text.evident_decimal() for text in texts]
    points = votes.count(".") + sum(
        bool(np.any(v != np.floor(v), where=np.isfinite(v))) for v in plain.values()
    )
    commas = votes.count(",")
    return None if points == commas else "." if points > commas else ","


class _Reader:
    def __init__(
        self, schema: Schema, source: Source, decimal: Decimal | None, day_first: bool | None
    ) -> None:
        self._schema, self._source = schema, source
        self._decimal, self._day_first = decimal, day_first
        self._found = _match_names(schema, source)
        self.notes: list[str] = []

    def measures(self) -> Numbers:
        schema, source, found = self._schema, self._source, self._found
        names = schema.of(*MEASURED)
        undated = {name for name in schema.day_first if found[name] not in source.dates}
        if not (schema.percentages or undated or any(found[n] in source.texts for n in names)):
            positions = [source.positions[found[name]] for name in names]
            is_whole = positions == list(range(source.numbers.shape[1]))
            return source.numbers if is_whole else source.numbers[:, positions]

        written = {
            n: source.texts[found[n]] for n in schema.of("number") if found[n] in source.texts
        }
        plain = plain_numbers(written)
        texts = {name: NumberText.of(cells) for name, cells in written.items() if name not in plain}
        shown_decimal = table_decimal(list(texts.values()), plain) if texts else None
        columns = []
        for name, span in zip(names, schema.ranges, strict=True):
            if name in texts:
                values = self._number(name, texts[name], shown_decimal, span)
            elif name in plain:
                values = plain[name]
            elif name in undated:
                values = self._date(name, source.text(found[name]))
            else:
                values = source.number(found[name])
            # A spreadsheet may show 0.12 as 12%, and someone may type 12% as 12.
            was_percent, is_percent = (
                name in schema.percentages,
                name in texts and texts[name].has_percent,
            )
            if was_percent and not is_percent:
                values = self._likelier(name, values, 100 * values, span, "as shares of 1")
            elif is_percent and not was_percent:
                values = self._likelier(name, values / 100, values, span, "without its % signs")
            columns.append(values)
        return np.array(columns).T

    def indicators(self) -> Numbers:
        schema = self._schema
        blocks = [sparse.csr_array((self._source.n_rows, 0))]
        for name in schema.of("category", "text"):
            cells = self._source.text(self._found[name])
            if name in schema.vocabularies:
                blocks.append(schema.vocabularies[name].encode(cells))
                continue
            levels = schema.levels[name]
            codes = levels.codes(cells)
            unseen = cells.filter(pl.Series(codes < 0)).drop_nulls()
            # If training dropped rare levels, one more rare level is no news.
            if len(unseen) and sum(levels.shares) > 1 - 1e-9:
                self.notes.append(
                    f"Column {quoted(name)} has values that training did not "
                    f"({listed(unseen.unique().sort(), 3)}); they count for no category."
                )
            blocks.append(levels.encode(codes))
        return sparse.hstack(blocks, format="csr")

    def _likelier(
        self, name: str, usual: Floats, other: Floats, span: tuple[float, float], how: str
    ) -> Floats:
        """The other reading is taken only if the usual one leaves the training range."""
        if outliers(other, *span) >= outliers(usual, *span) / 2:
            return usual
        self.notes.append(
            f"Column {quoted(name)} was read {how}, since that fits its training range."
        )
        return other

    def _number(
        self, name: str, text: NumberText, shown: Decimal | None, span: tuple[float, float]
    ) -> Floats:
        decimal = self._decimal or text.evident_decimal() or shown
        values = text.values(decimal or self._schema.decimal)
        if decimal is None:
            other = text.values("," if self._schema.decimal == "." else ".")
            values = self._likelier(name, values, other, span, "with the other decimal mark")
        self.notes += stray_words_note(name, text.cells, values, "numbers")
        return values

    def _date(self, name: str, cells: pl.Series) -> Floats:
        text = DateText.of(cells, known=True)
        choices = (self._day_first, text.evident_day_first(), self._schema.day_first[name])
        values = text.values(next(choice for choice in choices if choice is not None))
        self.notes += stray_words_note(name, text.cells, values, "dates")
        return values


def _match_names(schema: Schema, source: Source) -> dict[str, str]:
    """The source's name for each column that the model uses."""
    if source.names == schema.names or source.given_names is None:
        if len(source.names) != len(schema.names):
            raise ValueError(
                f"X has {len(source.names)} features, but FirmClassifier is expecting "
                f"{len(schema.names)} features as input."
            )
        return dict(zip(schema.names, source.names, strict=True))
    exact = set(source.names)
    claimed = exact.intersection(schema.names)
    loose = {name_key(name): name for name in reversed(source.names) if name not in claimed}
    found = {n: n if n in exact else loose.get(name_key(n)) for n in schema.of(*USED)}
    for name in [name for name, match in found.items() if match is None]:
        # A column of vectors that holds only gaps cannot show its components.
        vector = name.rpartition("[")[0]
        if vector in source.positions and np.isnan(source.number(vector)).all():
            found[name] = vector
    if missing := [name for name, match in found.items() if match is None]:
        noun = "column" if len(missing) == 1 else "columns"
        raise ValueError(f"The model needs the {noun} {listed(missing)}, which the table lacks.")
    return {name: match for name, match in found.items() if match is not None}
