"""Predictions as CSV that a spreadsheet can open safely."""

from typing import BinaryIO

import numpy as np
import polars as pl

from firmline._base.types import Floats
from firmline._tables.columns.text import unique_names

# A spreadsheet would run these as formulas. A plain number or a lone sign is harmless.
_FORMULA = r"^(\s*[=@]|\s*[-+].|[\t\r])"
_NUMBER = r"^\s*[-+][0-9.,]+([eE][-+]?[0-9]+)?%?\s*$"
_CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"


def prediction_frame(
    kept: list[pl.Series], classes: np.ndarray, predictions: np.ndarray, probabilities: Floats
) -> pl.DataFrame:
    names = ["prediction", *(f"probability_{label}" for label in classes)]
    # Our own columns keep their names if a kept one has the same.
    kept_names = unique_names([*names, *(column.name for column in kept)])[len(names) :]
    ours = [pl.Series(predictions.tolist()), *map(pl.Series, probabilities.T)]
    columns = zip([*kept_names, *names], [*kept, *ours], strict=True)
    return pl.DataFrame(dict(columns))


def write_csv(
    frame: pl.DataFrame, stream: BinaryIO, *, for_terminal: bool = False, header: bool = True
) -> None:
    def safe(cells: pl.Expr) -> pl.Expr:
        if for_terminal:
            cells = cells.str.replace_all(_CONTROL, "\ufffd")
        is_formula = cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)
        return pl.when(is_formula).then("'" + cells).when(cells != "").then(cells)

    names = pl.DataFrame({"name": frame.columns}).select(safe(pl.first())).to_series()
    columns = [
        column.cast(pl.String).to_frame().select(safe(pl.first())).to_series()
        if column.dtype in (pl.String, pl.Categorical, pl.Enum)
        else column
        for column in frame.get_columns()
    ]
    safe_frame = pl.DataFrame(dict(zip(unique_names(names.to_list()), columns, strict=True)))
    for start in range(0, len(frame), 100_000):
        chunk = safe_frame.slice(start, 100_000)
        stream.write(chunk.write_csv(include_header=header and start == 0).encode())
