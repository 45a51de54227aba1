"""`firmline fit`."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from firmline._assessment.study import Assessment, assess
from firmline._cli.console import complain, progress, say_fields
from firmline._cli.inputs import (
    collecting_warnings,
    errors_in,
    named_columns,
    open_table,
    require_writable,
)
from firmline._cli.options import FileOptions, FitOptions
from firmline._cli.summary import column_fields, performance_fields
from firmline._estimators.firm import FirmClassifier
from firmline._features.schema import USED
from firmline._features.source import Source, as_source
from firmline._files.labels import read_labels
from firmline._files.libsvm import libsvm_source
from firmline._files.model_file import save
from firmline._files.table import Table
from firmline._wording import counted, listed, quoted


@dataclass(frozen=True)
class Training:
    """A table's labelled rows, split into what a model learns from and what it predicts."""

    table: Table
    source: Source
    labels: pl.Series
    column_types: dict[str, str]
    unlabelled_rows: int


@dataclass(frozen=True)
class Fitted:
    training: Training
    model: FirmClassifier
    assessment: Assessment
    warnings: list[str]


def run_fit(file: FileOptions, options: FitOptions) -> None:
    model_path = options.model or _beside(file, "model.json")
    require_writable(model_path, file.path)
    table = open_table(file, [options.target] if options.target else [])
    fitted = fit_table(table, file, options)
    save(fitted.model, model_path)
    for warning in fitted.warnings:
        complain("warning", warning)
    if options.as_json:
        print(json.dumps(_as_json(fitted) | {"model": str(model_path)}, indent=2))
    else:
        say_fields([*summary_fields(fitted, file.name), ("Model", str(model_path))])


def fit_table(table: Table, file: FileOptions, options: FitOptions) -> Fitted:
    notes = list(table.notes)
    with errors_in(file.name, table):
        training = _split(table, options, notes)
    model = FirmClassifier(
        column_types=training.column_types or None, decimal=file.decimal, day_first=file.day_first
    )
    with errors_in(file.name, training.table), collecting_warnings(notes):
        with progress("Fitting"):
            model.fit(training.source, training.labels)
        if not model._schema.of(*USED):
            raise ValueError(
                "No column is left to learn from: "
                + " ".join(text for _, text in column_fields(model.column_types_))
                + " --type COLUMN=TYPE overrules a type."
            )
        with progress("Cross-validating") as advance:
            assessment = assess(model, training.source, training.labels, advance)
    return Fitted(training, model, assessment, notes)


def summary_fields(fitted: Fitted, name: str) -> list[tuple[str, str]]:
    training, model = fitted.training, fitted.model
    counts = np.bincount(fitted.assessment.answers.truth)
    classes = (
        f"{quoted(label)} ({count:,})"
        for label, count in zip(model.classes_.tolist(), counts.tolist(), strict=True)
    )
    return [
        ("Table", f"{name}: {counted(len(training.labels), 'row')}, {training.table.description}"),
        ("Classes", f"{quoted(training.labels.name)} is {listed(classes, 12, quote=False)}"),
        *column_fields(model.column_types_),
        *performance_fields(
            fitted.assessment.performance,
            f"on rows it had not seen, by {fitted.assessment.n_folds}-fold cross-validation",
        ),
    ]


def _as_json(fitted: Fitted) -> dict[str, Any]:
    return {
        "rows": len(fitted.training.labels),
        "unlabelled_rows": fitted.training.unlabelled_rows,
        "target": fitted.training.labels.name,
        "classes": fitted.model.classes_.tolist(),
        "columns": fitted.model.column_types_,
        **asdict(fitted.assessment.performance),
        "warnings": fitted.warnings,
    }


def _split(table: Table, options: FitOptions, notes: list[str]) -> Training:
    wanted = options.target or table.target
    if wanted is None:
        raise ValueError(
            "Say which column holds the classes, with --target. "
            f"The columns are {listed(table.frame.columns, 15)}."
        )
    target = table.target if table.matrix is not None and table.target else table.column(wanted)
    types = dict.fromkeys(table.categories, "category") | _given_types(table, options.types)
    dropped = named_columns(table, options.drop)
    if target in dropped:
        raise ValueError(f"Column {quoted(target)} is the target, so it cannot be dropped.")
    types |= dict.fromkeys(dropped, "ignored")

    labels = read_labels(table.frame[target], declared=types.pop(target, None) == "category")
    notes += labels.notes
    unlabelled = table.lines[~labels.is_labelled].tolist()
    if unlabelled:
        notes.append(
            f"Set aside {counted(len(unlabelled), 'row')} with no label "
            f"({table.line_word} {listed(unlabelled)})."
        )
        table = table.take(np.flatnonzero(labels.is_labelled))
    if table.matrix is None and table.frame.width == 1:
        raise ValueError(
            f"The table has no column besides {quoted(target)}. If it should have, name its "
            "separator with --separator."
        )
    if table.matrix is None:
        source = as_source(table.frame.drop(pl.selectors.by_name(target)))
    else:
        source = libsvm_source(table.matrix)
    return Training(table, source, labels.values, types, len(unlabelled))


def _given_types(table: Table, entries: list[str]) -> dict[str, str]:
    types: dict[str, str] = {}
    for entry in entries:
        column, _, kind = entry.rpartition("=")
        if not column or kind not in USED:
            raise ValueError(
                "--type takes COLUMN=number, COLUMN=date, COLUMN=category or COLUMN=text; "
                f"got {quoted(entry)}."
            )
        types[table.column(column)] = kind
    return types


def _beside(file: FileOptions, ending: str) -> Path:
    """Such as patients.model.json for patients.csv.gz."""
    if file.is_standard_input:
        return Path(f"stdin.{ending}")
    name = file.path.name
    stem = Path(name[:-3] if name.lower().endswith(".gz") else name).stem
    return file.path.parent / f"{stem}.{ending}"
