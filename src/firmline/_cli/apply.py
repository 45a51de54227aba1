"""`firmline predict` and `firmline evaluate`: a saved model on a new table."""

import json
import re
import sys
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from firmline._assessment.performance import Answers, measure
from firmline._cli.console import complain, progress, say_fields
from firmline._cli.date_orders import DateOrders
from firmline._cli.inputs import (
    collecting_warnings,
    errors_in,
    named_columns,
    open_batches,
    open_table,
    require_writable,
)
from firmline._cli.options import FileOptions
from firmline._estimators.firm import FirmClassifier
from firmline._features.numbers import NumberText
from firmline._features.schema import USED
from firmline._features.source import CellError, position_name
from firmline._files.atomic import replacing
from firmline._files.labels import as_text, match_labels, writable
from firmline._files.libsvm import libsvm_matrix_for
from firmline._files.model_file import load
from firmline._files.predictions import prediction_frame, write_csv
from firmline._files.several import files_named
from firmline._files.table import Table
from firmline._report.words import performance_fields
from firmline._types import Floats, Integers
from firmline._wording import counted, listed, quoted

_MOST_NOTES = 30


def run_predict(model_path: Path, file: FileOptions, output: Path | None, keep: list[str]) -> None:
    if output is not None:
        require_writable(output, *files_named(file.path), model_path)
    model = load(model_path)
    notes: list[str] = []
    date_orders = DateOrders()
    for_terminal = output is None and sys.stdout.isatty()
    with ExitStack() as stack:
        stream = sys.stdout.buffer if output is None else stack.enter_context(replacing(output))
        if not for_terminal:
            stack.enter_context(progress("Predicting"))
        for number, (name, table) in enumerate(open_batches(file, _needed_names(model))):
            notes += [note for note in table.notes if note not in notes]
            with errors_in(name, table):
                kept = [writable(table.frame[column]) for column in named_columns(table, keep)]
                predicted, logs = _answer(model, table, file, notes, date_orders=date_orders)
            frame = prediction_frame(kept, model.classes_, model.classes_[predicted], np.exp(logs))
            write_csv(frame, stream, for_terminal=for_terminal, header=number == 0)
            del notes[_MOST_NOTES + 1 :]
        stream.flush()
    for note in notes[:_MOST_NOTES]:
        complain("warning", note)
    if len(notes) > _MOST_NOTES:
        complain("warning", "Further warnings were left out.")


def run_evaluate(model_path: Path, file: FileOptions, target: str | None, as_json: bool) -> None:
    model = load(model_path)
    target = target or getattr(model, "_target", None)
    table = open_table(file, [*_needed_names(model), *filter(None, [target])])
    notes = list(table.notes)
    with errors_in(file.name, table), progress("Predicting"):
        target = table.target if table.matrix is not None else target or table.target
        if target is None:
            raise ValueError("Say which column holds the true classes, with --target.")
        target = table.column(target)
        truth = _true_classes(table, target, model.classes_, notes)
        predicted, logs = _answer(model, table, file, notes, target)
    is_known = truth >= 0
    performance = measure(Answers(truth[is_known], predicted[is_known], logs[is_known]), model)
    for note in notes:
        complain("warning", note)
    n_rows = int(is_known.sum())
    if as_json:
        result = {"rows": n_rows, "classes": model.classes_.tolist(), **asdict(performance)}
        print(json.dumps(result | {"warnings": notes}, indent=2))
    else:
        described = f"{file.name}: {counted(n_rows, 'row')}, {table.description}"
        say_fields([("Table", described), *performance_fields(performance, "on these rows")])


def _true_classes(table: Table, target: str, classes: np.ndarray, notes: list[str]) -> Integers:
    truth = match_labels(table.frame[target], classes)
    if (truth == -2).any():
        row = int(np.argmax(truth == -2))
        raise CellError(
            f"column {quoted(target)} holds {quoted(table.frame[target][row])}, which is not one "
            f"of the model's classes ({listed(classes.tolist(), 10)}).",
            row,
        )
    if (truth == -1).all():
        raise ValueError(f"Column {quoted(target)} is empty, so there is nothing to compare with.")
    if unlabelled := int((truth == -1).sum()):
        notes.append(f"Rows with no label were left out: {unlabelled:,}.")
    return truth


def _answer(
    model: Any,
    table: Table,
    file: FileOptions,
    notes: list[str],
    target: str | None = None,
    date_orders: DateOrders | None = None,
) -> tuple[Integers, Floats]:
    """Each row's predicted class, as a position among the model's, and log probabilities."""
    with collecting_warnings(notes):
        features = _features(model, table, file, target)
        if isinstance(model, FirmClassifier):
            # The flags of the fit described another file.
            model.set_params(decimal=file.decimal, day_first=file.day_first)
            if date_orders is not None and file.day_first is None and table.matrix is None:
                model._schema = date_orders.follow(model._schema, features)
        return model._answers(features)


def _needed_names(model: Any) -> list[str]:
    if not hasattr(model, "feature_names_in_"):
        return []
    if isinstance(model, FirmClassifier):
        return model._schema.of(*USED)
    return list(model.feature_names_in_)


def _features(model: Any, table: Table, file: FileOptions, target: str | None) -> Any:
    """The table in the form that the model was fitted on."""
    if table.matrix is not None:
        return libsvm_matrix_for(model, table.matrix)
    frame = _by_position(model, table, target) if _goes_by_position(model, table) else table.frame
    if isinstance(model, FirmClassifier):
        # What the model does not use need not be readable.
        unused = {name for name, kind in model.column_types_.items() if kind == "ignored"}
        return frame.with_columns(
            pl.lit(None, pl.String).alias(n) for n in unused & {*frame.columns}
        )
    named = replace(table, frame=frame, has_header=True)
    names = _needed_names(model)
    columns = [_numbers(frame[named.column(name)], file) for name in names or frame.columns]
    return pl.DataFrame(dict(zip(names, columns, strict=True))) if names else np.array(columns).T


def _goes_by_position(model: Any, table: Table) -> bool:
    names = getattr(model, "feature_names_in_", [])
    if all(re.fullmatch("column [0-9]+", name) for name in names):
        return True
    if not table.has_header:
        raise ValueError(
            f"The model finds its columns by name ({listed(_needed_names(model))}), and the file "
            "has no header with those names."
        )
    return False


def _by_position(model: Any, table: Table, target: str | None) -> pl.DataFrame:
    """Without names to go by, the columns must be those of training, with or without labels."""
    width, frame = model.n_features_in_, table.frame
    given = getattr(model, "feature_names_in_", None)
    names = [position_name(i) for i in range(width)] if given is None else list(given)
    if frame.width == width + 1:
        skipped = next((i for i, name in enumerate(names) if name != position_name(i)), None)
        if skipped is None and given is not None:
            skipped = width
        if label := target or (frame.columns[skipped] if skipped is not None else None):
            frame = frame.drop(pl.selectors.by_name(label))
    if frame.width != width:
        raise ValueError(
            f"The model was fitted on {counted(width, 'column')} without names, and the table "
            f"has {frame.width}."
        )
    return frame.rename(dict(zip(frame.columns, names, strict=True)))


def _numbers(column: pl.Series, file: FileOptions) -> Floats:
    text = NumberText.of(as_text(column))
    values = text.values(file.decimal or text.evident_decimal() or ".")
    for row in np.flatnonzero(~np.isfinite(values))[:1].tolist():
        raise CellError(
            f"column {quoted(column.name)} holds {quoted(column[row] or '')}, and this model "
            "needs a finite number there.",
            row,
        )
    return values
