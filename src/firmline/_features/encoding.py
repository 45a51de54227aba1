"""Read a table by the schema of another."""

import numpy as np
import polars as pl
from scipy import sparse

from firmline._features.dates import DateText
from firmline._features.numbers import Decimal, NumberText, outliers, plain_numbers, table_decimal
from firmline._features.schema import MEASURED, USED, Encoded, Schema
from firmline._features.source import CellError, Source
from firmline._features.text import name_key
from firmline._matrices.moments import LARGEST_VALUE
from firmline._types import Floats, Numbers
from firmline._wording import counted, listed, quoted


def encode(
    schema: Schema,
    source: Source,
    decimal: Decimal | None = None,
    day_first: bool | None = None,
    *,
    is_new: bool = False,
) -> Encoded:
    """Find the columns by name and read them. `decimal` and `day_first` overrule what is guessed.

    A table that `is_new`, unlike that of training, may hold the wrong thing under a name.
    """
    reader = _Reader(schema, source, decimal, day_first, is_new)
    measures = reader.measures()
    require_usable(measures, schema.of(*MEASURED), np.finfo(float).max)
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


class _Reader:
    def __init__(
        self,
        schema: Schema,
        source: Source,
        decimal: Decimal | None,
        day_first: bool | None,
        is_new: bool,
    ) -> None:
        self._schema, self._source, self._is_new = schema, source, is_new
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
        self._note_strays(name, text.cells, values, "numbers")
        return values

    def _date(self, name: str, cells: pl.Series) -> Floats:
        text = DateText.of(cells, known=True)
        choices = (self._day_first, text.evident_day_first(), self._schema.day_first[name])
        values = text.values(next(choice for choice in choices if choice is not None))
        self._note_strays(name, text.cells, values, "dates")
        return values

    def _note_strays(self, name: str, cells: pl.Series, values: Floats, expected: str) -> None:
        strays = cells.filter(pl.Series(np.isnan(values))).drop_nulls()
        if strays.is_empty():
            return
        # One word, such as "pending", marks gaps, and it may well fill a batch or a partition.
        is_wordy = len(strays) >= 10 and strays.str.to_lowercase().n_unique() > 1
        if self._is_new and is_wordy and np.isnan(values).all():
            raise CellError(
                f"column {quoted(name)} should hold {expected}, but has only the likes of "
                f"{quoted(strays[0])}.",
                int(cells.is_not_null().arg_true()[0]),
            )
        self.notes.append(
            f"Column {quoted(name)} holds {expected}, so {counted(len(strays), 'other cell')} "
            f"({listed(strays.unique().sort(), 3)}) counted as missing."
        )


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
