"""`firmline fit --scheduler`: the workers read the files, and only a sample comes back.

The assessment is of that random sample. The saved model is fitted on every row.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from dask.delayed import delayed
from sklearn.base import clone

from firmline._cli.console import progress
from firmline._cli.fitting import Fitted, fit_table
from firmline._cli.inputs import collecting_warnings, errors_in, file_hints, named_columns
from firmline._cli.options import FileOptions, FitOptions
from firmline._cli.training import feature_source, target_column
from firmline._estimators.distributed.chunks import Chunk, ChunkedTable
from firmline._files.common_types import Types, common_types, stacked_frames, types_in, with_types
from firmline._files.labels import MOST_CLASSES, as_text, match_labels, read_labels, writable
from firmline._files.parquet import is_parquet_file, parquet_slices, read_parquet_slice
from firmline._files.reading import read_table
from firmline._files.several import (
    files_named,
    joined,
    partition_columns,
    require_same_columns,
    with_constants,
)
from firmline._files.table import Hints, NoRowsError, Table
from firmline._matrices.dask_parts import DaskParts
from firmline._matrices.parts import Parts
from firmline._wording import counted, quoted

_ASSESSED_ROWS, _MOST_ASSESSED_ROWS = 20_000, 500_000
# The sample grows until it should have this many rows outside the commonest class.
_FEWEST_MINORITY_ROWS = 100
# Room for several spellings of every class.
_MOST_SPELLINGS = 20 * MOST_CLASSES


@dataclass(frozen=True)
class _Piece:
    """A file, or some rows of a Parquet file. `location` does not depend on a worker's folder."""

    number: int
    name: str
    location: Path
    rows: range | None
    constants: dict[str, str | None]

    def read(self, hints: Hints, columns: list[str] | None = None) -> "tuple[_Piece, Table] | None":
        with errors_in(self.name):
            try:
                table = (
                    read_table(self.location, hints)
                    if self.rows is None
                    else read_parquet_slice(self.location, self.rows)
                )
            except NoRowsError:
                return None
            table = with_constants(table, self.constants)
            return self, require_same_columns(table, columns or table.frame.columns)


_Read = tuple[_Piece, Table]


class _Census(NamedTuple):
    """`spellings` counts the rows with each label, as it is written."""

    lengths: dict[int, int]
    types: Types
    spellings: pl.DataFrame


def fit_in_parts(file: FileOptions, options: FitOptions) -> Fitted:
    hints, pieces = file_hints(file, [options.target] if options.target else []), _pieces(file)
    with progress("Reading"):
        first = delayed(partial(_first_row, pieces, hints))().compute()
        with errors_in(file.name):
            if first is None:
                raise ValueError("There are no rows.")
            target, dropped = target_column(first, options), named_columns(first, options.drop)
        hints, columns = replace(hints, header=first.has_header), first.frame.columns
        parts: Parts[_Read] = DaskParts.of([partial(p.read, hints, columns) for p in pieces])
        census = parts.reduce(partial(_count, target), partial(_add_counts, target))
        parts, n_rows = parts.map(partial(_typed, census.types)), sum(census.lengths.values())
        starts = dict(
            zip(census.lengths, accumulate(census.lengths.values(), initial=1), strict=False)
        )
        is_label = as_text(census.spellings["cell"]).is_not_null()
        cells, counts = census.spellings.filter(is_label).get_columns()
        sample = parts.beside(starts).reduce(partial(_draw, _chance(counts)), _join)
    files = counted(len({piece.name for piece in pieces}), "file")
    sample = replace(sample, description=f"{first.description}, in {files}")
    if len(sample.lines) == n_rows:
        return fit_table(sample, file, options)

    with errors_in(file.name):
        labels = read_labels(cells.rename(target), declared=True, counts=counts.to_numpy())
        if as_text(sample.frame[target]).drop_nulls().n_unique() < 2:
            raise ValueError(
                f"A random sample of {len(sample.lines):,} rows has only one class, so the model "
                "cannot be assessed. Fit it from Python, which needs no such sample."
            )
    fitted = fit_table(sample, file, options)
    assessed, notes = fitted.assessment.model, fitted.context.notes
    classes = np.unique(labels.values.to_numpy())
    # A column that is constant in the sample gets a second chance, in the fit's own sample.
    types = {name: kind for name, kind in assessed.column_types_.items() if kind != "constant"}
    chunks = parts.map(partial(_chunk, target, dropped, classes))
    table = ChunkedTable(chunks, np.zeros((1, assessed.n_features_in_)), target)
    with collecting_warnings(notes), progress("Fitting on every row"):
        model = clone(assessed).set_params(column_types=types).fit(table, None)
    n_labelled = int(counts.sum())
    context = replace(fitted.context, sampled_from=n_labelled)
    return Fitted(model, fitted.assessment, context, n_rows - n_labelled)


def _pieces(file: FileOptions) -> list[_Piece]:
    pieces: list[_Piece] = []
    for path in files_named(file.path):
        with errors_in(str(path)):
            slices: Sequence[range | None] = (
                parquet_slices(path) if is_parquet_file(path) else [None]
            )
        constants = partition_columns(file.path, path)
        for rows in slices:
            pieces.append(_Piece(len(pieces), str(path), path.absolute(), rows, constants))
    return pieces


def _first_row(pieces: list[_Piece], hints: Hints) -> Table | None:
    tables = (read[1] for piece in pieces if (read := piece.read(hints)))
    return next((table.take(np.arange(1)) for table in tables), None)


def _count(target: str, read: _Read) -> _Census:
    piece, table = read
    with errors_in(piece.name):
        counts = writable(table.frame[target]).rename("cell").value_counts()
    spellings = _summed(target, counts.cast({"count": pl.Int64}))
    return _Census({piece.number: len(table.lines)}, types_in(table.frame), spellings)


def _add_counts(target: str, first: _Census, second: _Census) -> _Census:
    types = common_types(first.types, second.types)
    spellings = _summed(target, stacked_frames([first.spellings, second.spellings]))
    return _Census(first.lengths | second.lengths, types, spellings)


def _summed(target: str, spellings: pl.DataFrame) -> pl.DataFrame:
    spellings = spellings.group_by("cell").sum()
    if len(spellings) > _MOST_SPELLINGS:
        raise ValueError(
            f"Column {quoted(target)} has over {_MOST_SPELLINGS:,} different values, "
            "so it does not look like classes."
        )
    return spellings


def _typed(types: Types, read: _Read) -> _Read:
    piece, table = read
    return piece, replace(table, frame=with_types(table.frame, types))


def _chance(label_counts: pl.Series) -> float:
    """The share of the rows to assess."""
    counts = np.append(label_counts, 0)
    labelled, minority = max(counts.sum(), 1), max(counts.sum() - counts.max(), 1)
    wanted = max(_ASSESSED_ROWS / labelled, _FEWEST_MINORITY_ROWS / minority)
    return float(min(wanted, _MOST_ASSESSED_ROWS / labelled))


def _draw(chance: float, part: tuple[_Read, dict[int, int]]) -> Table:
    """Each row with that chance, numbered through all the files."""
    (piece, table), starts = part
    rows = np.flatnonzero(np.random.RandomState(piece.number).rand(len(table.lines)) < chance)
    notes = [f"{piece.name}: {note}" for note in table.notes]
    return replace(
        table.take(rows), lines=starts[piece.number] + rows, line_word="row", notes=notes
    )


def _join(first: Table, second: Table) -> Table:
    return replace(joined([first, second]), lines=np.append(first.lines, second.lines))


def _chunk(target: str, dropped: list[str], classes: np.ndarray, read: _Read) -> Chunk | None:
    piece, table = read
    with errors_in(piece.name, table):
        codes, source = (
            match_labels(table.frame[target], classes),
            feature_source(table, target, dropped),
        )
    place = piece.name if piece.rows is None else f"{piece.name}, from row {piece.rows.start + 1}"
    return Chunk(source, classes[codes.clip(0)], 1.0 * (codes >= 0), place)
