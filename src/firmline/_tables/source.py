"""Any table in memory, as named columns of numbers and of text."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
from scipy import sparse
from sklearn.utils import check_array

from firmline._base.arguments import require_in_memory
from firmline._base.errors import CellError, InputError, refusals_as_input_errors
from firmline._base.types import Floats, Integers, Numbers
from firmline._base.wording import listed, quoted
from firmline._matrices.entries import dense, map_entries, stacked
from firmline._matrices.hashes import Hashes, row_hashes, scrambled
from firmline._tables.columns.dates import dates_as_text
from firmline._tables.columns.numbers import numbers_as_text
from firmline._tables.columns.text import unique_names


@dataclass(frozen=True)
class Source:
    """`positions` finds a column in `numbers`, where gaps are NaN and dates are days since 1970.

    A column of vectors appears as its components, "name[0]" and so on. `given_names` are the
    names before that, or None if the table had none.
    """

    names: list[str]
    given_names: list[str] | None
    numbers: Numbers
    positions: dict[str, int]
    texts: dict[str, pl.Series] = field(default_factory=dict)
    dates: frozenset[str] = frozenset()
    categories: frozenset[str] = frozenset()

    @property
    def n_rows(self) -> int:
        return int(self.numbers.shape[0])

    @property
    def width(self) -> int:
        return len(self.given_names or self.names)

    def number(self, name: str) -> Floats:
        return dense(self.numbers[:, [self.positions[name]]])[:, 0]

    def text(self, name: str) -> pl.Series:
        if name in self.texts:
            return self.texts[name]
        return (dates_as_text if name in self.dates else numbers_as_text)(self.number(name))

    def __getitem__(self, rows: Integers) -> "Source":
        texts = pl.DataFrame(self.texts)[rows].to_dict() if self.texts else {}
        return replace(self, numbers=self.numbers[rows], texts=texts)

    def matrix(self, names: list[str]) -> Numbers:
        """Those columns of numbers, without a copy if they are all that there are."""
        positions = [self.positions[name] for name in names]
        is_whole = positions == list(range(self.numbers.shape[1]))
        return self.numbers if is_whole else self.numbers[:, positions]


def source_hashes(source: Source) -> Hashes:
    # A gap's bits vary, so an unlikely number stands in for it.
    hashes = row_hashes(
        map_entries(source.numbers, lambda cells, _: np.nan_to_num(cells, nan=np.pi))
    )
    for position, cells in enumerate(source.texts.values()):
        hashes += scrambled(cells.hash().to_numpy(), position)
    return hashes


def stack_sources(first: Source, second: Source) -> Source:
    """One below the other. A column that is text in either is text in both."""
    if first.names != second.names:
        odd = sorted(set(first.names) ^ set(second.names)) or first.names
        raise InputError(f"The parts of the table differ in their columns: see {listed(odd)}.")
    texts = {
        name: pl.concat([first.text(name), second.text(name)])
        for name in first.names
        if name in first.texts or name in second.texts
    }
    names = [name for name in first.names if name not in texts]
    blocks = [part.matrix(names) for part in (first, second)]
    return replace(
        first,
        numbers=stacked(*blocks),
        positions={name: position for position, name in enumerate(names)},
        texts=texts,
        dates=(first.dates | second.dates) - texts.keys(),
    )


def position_name(position: int) -> str:
    """The name of a column that has none, from its position counted from 0."""
    return f"column {position + 1}"


def as_source(X: Any) -> Source:
    if isinstance(X, Source):
        return X
    require_in_memory(X)
    if nw.dependencies.is_pandas_like_dataframe(X):
        # Narwhals needs the names to be distinct text.
        given = [str(name) for name in X.columns]
        is_named = any(isinstance(name, str) for name in X.columns)
        names = unique_names(given) if is_named else [position_name(i) for i in range(len(given))]
        return _from_frame(nw.from_native(X.set_axis(names, axis=1), eager_only=True), is_named)
    if nw.dependencies.is_into_dataframe(X):
        return _from_frame(nw.from_native(X, eager_only=True), is_named=True)
    with refusals_as_input_errors():
        if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
            X = np.array(X, dtype=object)  # Otherwise NumPy would turn its numbers into text.
        X = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
    names = [position_name(position) for position in range(X.shape[1])]
    if X.dtype.kind not in "biuf":
        return _assemble(dict(zip(names, map(_from_objects, X.T.tolist()), strict=True)), None)
    if sparse.issparse(X):
        X = sparse.csr_array(X, dtype=float, copy=True)
        X.sum_duplicates()
    numbers = X.astype(float, copy=False)
    return Source(names, None, numbers, {name: i for i, name in enumerate(names)})


@dataclass(frozen=True)
class _Days:
    values: Floats


_Column = Floats | pl.Series | _Days


def _from_frame(frame: nw.DataFrame[Any], is_named: bool) -> Source:
    if 0 in frame.shape:
        raise InputError(f"X has shape {frame.shape}, but it needs at least one row and column.")
    schema = frame.schema
    plain = [name for name, dtype in schema.items() if dtype.is_float() or dtype.is_integer()]
    columns: dict[str, _Column] = {}
    if plain:
        columns |= zip(plain, _floats(frame[:, plain] if len(plain) < len(schema) else frame).T)  # noqa: B905
    columns |= {name: _from_series(frame[name]) for name in schema if name not in columns}
    declared = {name for name, dtype in schema.items() if dtype in (nw.Categorical, nw.Enum)}
    ordered = {name: columns[name] for name in schema}
    return _assemble(ordered, list(schema) if is_named else None, frozenset(declared))


def _floats(frame: nw.DataFrame[Any]) -> Floats:
    values = frame.to_numpy()
    if values.dtype == object:  # pandas' nullable types
        values = np.where(frame.select(nw.all().is_null()).to_numpy().astype(bool), np.nan, values)
    return np.asarray(values, dtype=float)


def _from_series(series: nw.Series[Any]) -> _Column:
    native = series.to_native()
    if isinstance(native, pl.Series):
        if series.dtype in (nw.String, nw.Categorical, nw.Enum):
            return native.cast(pl.String)
        if isinstance(native.dtype, pl.Array) and native.dtype.inner.is_numeric():
            return np.asarray(native.to_numpy(), dtype=float).reshape(len(native), -1)
    elif series.dtype == nw.String and str(getattr(native, "dtype", "object")) != "object":
        # pandas' own text stays text, even in a part of a table where it has only gaps.
        return pl.Series(native.to_numpy(dtype=object, na_value=None).tolist(), dtype=pl.String)
    if series.dtype == nw.Datetime:
        microseconds = series.dt.timestamp("us").cast(nw.Float64)
        return _Days(_floats(microseconds.to_frame())[:, 0] / 86_400e6)
    is_gap = series.is_null().to_list()
    cells = [None if gap else cell for cell, gap in zip(series.to_list(), is_gap, strict=True)]
    try:
        return _from_objects(cells)
    except CellError as error:
        raise CellError(f"column {quoted(series.name)} {error.problem}", error.row) from None


def _from_objects(cells: Sequence[Any]) -> _Column:
    cells = [None if _is_gap(cell) else cell for cell in cells]
    kinds = {type(cell) for cell in cells} - {type(None)}
    if all(issubclass(kind, Real | np.bool_) for kind in kinds):
        return np.array([np.nan if cell is None else cell for cell in cells], dtype=float)
    if all(issubclass(kind, list | tuple | np.ndarray) for kind in kinds):
        return _vectors(cells)
    if all(hasattr(kind, "total_seconds") for kind in kinds):
        return np.array([np.nan if cell is None else cell.total_seconds() for cell in cells])
    return pl.Series([None if cell is None else _spelled(cell) for cell in cells], dtype=pl.String)


def _is_gap(cell: Any) -> bool:
    if isinstance(cell, float | np.floating):
        return bool(np.isnan(cell))
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def _spelled(cell: Any) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return cell.isoformat() if isinstance(cell, date) else str(cell)


def _vectors(cells: Sequence[Any]) -> _Column:
    cells = [cell if cell is not None and len(cell) else None for cell in cells]
    first = next((cell for cell in cells if cell is not None), None)
    if first is None:
        return np.full(len(cells), np.nan)
    if any(isinstance(item, str) for cell in cells if cell is not None for item in cell[:1]):
        return pl.Series([None if cell is None else " ".join(map(str, cell)) for cell in cells])
    values = np.full((len(cells), len(first)), np.nan)
    for row, cell in enumerate(cells):
        if cell is None:
            continue
        try:
            values[row] = np.asarray(cell, dtype=float).reshape(len(first))
        except (TypeError, ValueError):
            raise CellError(f"should hold a vector of {len(first)} numbers.", row) from None
    return values


def _assemble(
    columns: dict[str, _Column],
    given_names: list[str] | None,
    categories: frozenset[str] = frozenset(),
) -> Source:
    names: list[str] = []
    numbers: dict[str, Floats] = {}
    texts, dates = {}, set()
    for name, column in columns.items():
        if isinstance(column, pl.Series):
            texts[name] = column
        elif isinstance(column, _Days):
            numbers[name] = column.values
            dates.add(name)
        elif column.ndim == 2:
            parts = {f"{name}[{index}]": part for index, part in enumerate(column.T)}
            numbers |= parts
            names += parts
            continue
        else:
            numbers[name] = column
        names.append(name)
    first = next(iter(columns.values()))
    n_rows = len(first.values if isinstance(first, _Days) else first)
    matrix = np.array(list(numbers.values())).reshape(len(numbers), n_rows).T
    positions = {name: position for position, name in enumerate(numbers)}
    return Source(names, given_names, matrix, positions, texts, frozenset(dates), categories)
