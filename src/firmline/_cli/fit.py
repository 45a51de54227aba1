"""`firmline fit`."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from firmline._assessment.study import Assessment, assess
from firmline._cli.console import complain, progress, say_fields
from firmline._cli.inputs import (
    collecting_warnings,
    errors_in,
    open_table,
    require_writable,
)
from firmline._cli.options import FileOptions, FitOptions
from firmline._cli.summary import column_fields, performance_fields
from firmline._cli.training import Training, split_table
from firmline._estimators.firm import FirmClassifier
from firmline._features.schema import USED
from firmline._files.model_file import save
from firmline._files.table import Table
from firmline._wording import counted, listed, quoted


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
        training = split_table(table, options, notes)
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


def _beside(file: FileOptions, ending: str) -> Path:
    """Such as patients.model.json for patients.csv.gz."""
    if file.is_standard_input:
        return Path(f"stdin.{ending}")
    name = file.path.name
    stem = Path(name[:-3] if name.lower().endswith(".gz") else name).stem
    return file.path.parent / f"{stem}.{ending}"
