"""`firmline fit`."""

import json
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from firmline._assessment.study import Assessment, assess
from firmline._cli.console import complain, progress, say_fields
from firmline._cli.inputs import collecting_warnings, errors_in, open_table, require_writable
from firmline._cli.options import FileOptions, FitOptions
from firmline._cli.training import Training, split_table
from firmline._estimators.firm import FirmClassifier
from firmline._features.schema import USED
from firmline._files.atomic import replacing
from firmline._files.labels import match_labels
from firmline._files.model_file import model_document
from firmline._files.table import Table
from firmline._report import words
from firmline._report.context import Context
from firmline._report.page import report_html
from firmline._wording import counted, listed, quoted


@dataclass(frozen=True)
class Fitted:
    assessment: Assessment
    context: Context
    unlabelled_rows: int


def run_fit(file: FileOptions, options: FitOptions) -> None:
    model_path = options.model or _beside(file, "model.json")
    report_path = options.report or _beside(file, "report.html")
    require_writable(model_path, file.path)
    require_writable(report_path, file.path, model_path)
    table = open_table(file, [options.target] if options.target else [])
    fitted = fit_table(table, file, options)
    assessment, context = fitted.assessment, fitted.context

    saved = assessment.certificate.model if options.certified else assessment.model
    contents = {
        model_path: model_document(saved),
        report_path: report_html(assessment, context).encode(errors="replace"),
    }
    # Neither file replaces an old one until both are written.
    with ExitStack() as drafts:
        for path, content in contents.items():
            stream = drafts.enter_context(replacing(path))
            stream.write(content)
            stream.flush()
    for warning in context.warnings(assessment.warnings):
        complain("warning", warning)
    paths = {"model": str(model_path), "report": str(report_path)}
    if options.as_json:
        print(json.dumps(_as_json(fitted) | paths, indent=2))
    else:
        say_fields(
            [*summary_fields(fitted), *((name.title(), path) for name, path in paths.items())]
        )


def fit_table(table: Table, file: FileOptions, options: FitOptions) -> Fitted:
    notes = list(table.notes)
    with errors_in(file.name, table):
        training = split_table(table, options, notes)
        estimator = FirmClassifier(
            method=options.method.value,
            column_types=training.column_types or None,
            decimal=file.decimal,
            day_first=file.day_first,
            positive=_positive_class(training, options.positive),
            threshold=options.threshold,
        )
    with (
        errors_in(file.name, training.table),
        collecting_warnings(notes),
        progress("Fitting and checking") as advance,
    ):
        assessment = assess(
            training.source,
            training.labels,
            estimator=estimator,
            groups=training.groups,
            progress=advance,
        )
        if not assessment.model._schema.of(*USED):
            [(_, dropped)] = words.column_fields(assessment.model.column_types_)
            raise ValueError(
                f"No column is left to learn from, after dropping {dropped}. "
                "--type COLUMN=TYPE overrules a type."
            )
    context = Context(
        file.name if file.is_standard_input else file.path.name,
        table.description,
        training.labels.name,
        training.table.lines,
        table.line_word,
        notes,
        None if training.groups is None else training.groups.name,
        options.certified,
    )
    return Fitted(assessment, context, training.unlabelled_rows)


def summary_fields(fitted: Fitted) -> words.Fields:
    assessment, context = fitted.assessment, fitted.context
    model, counts = assessment.model, np.sum(assessment.performance.confusion, axis=1)
    saved = assessment.certificate.model if context.saves_certified else model
    classes = (
        f"{quoted(label)} ({counted(count, 'row')})"
        for label, count in zip(model.classes_.tolist(), counts.tolist(), strict=True)
    )
    return [
        ("Table", f"{context.name}: {counted(len(context.lines), 'row')}, {context.description}"),
        ("Target", f"{quoted(context.target)}: {listed(classes, 12, quote=False)}"),
        *words.column_fields(saved.column_types_),
        *words.performance_fields(assessment.performance, words.resampling(assessment, context)),
        ("Guarantee", words.guarantee(assessment, context)),
        ("Goes by", listed(model.explain().importance)),
        ("Suspects", words.suspects_text(assessment, context)),
    ]


def _positive_class(training: Training, given: str | None) -> Any:
    if given is None:
        return None
    classes = np.unique(training.labels.to_numpy())
    position = match_labels(pl.Series([given]), classes)[0]
    if position < 0:
        raise ValueError(
            f"--positive must be one of {listed(classes.tolist())}; got {quoted(given)}."
        )
    return classes.tolist()[position]


def _as_json(fitted: Fitted) -> dict[str, Any]:
    assessment, context = fitted.assessment, fitted.context
    certificate, suspects, lines = assessment.certificate, assessment.suspects, context.lines

    def placed(entry: Any) -> dict[str, Any]:
        fields = asdict(entry)
        return {"line": int(lines[fields.pop("row")]), **fields}

    separation = assessment.separation
    return {
        "rows": len(lines),
        "unlabelled_rows": fitted.unlabelled_rows,
        "target": context.target,
        "classes": assessment.model.classes_.tolist(),
        "columns": assessment.model.column_types_,
        **asdict(assessment.performance),
        "certificate": {
            "error_bound": certificate.error_bound,
            "delta": certificate.delta,
            "n_certified": certificate.n_certified,
            "empirical_error": certificate.empirical_error,
            "is_informative": certificate.is_informative,
            "covers_saved_model": context.saves_certified,
        },
        "importance": assessment.model.explain().importance,
        "odds_ratios": [asdict(ratio) for ratio in assessment.odds_ratios],
        "separation": {
            "kind": separation.kind,
            "columns": separation.columns,
            "classes": separation.classes,
            "lines": lines[separation.rows].tolist() if separation.kind == "quasi" else [],
            "chance": separation.chance,
        },
        "suspects": {
            "labels": [placed(entry) for entry in suspects.labels],
            "cells": [placed(entry) for entry in suspects.cells],
            "far_rows": [{"line": line} for line in lines[suspects.far_rows].tolist()],
        },
        "warnings": context.warnings(assessment.warnings),
    }


def _beside(file: FileOptions, ending: str) -> Path:
    """Such as patients.model.json for patients.csv.gz."""
    if file.is_standard_input:
        return Path(f"stdin.{ending}")
    name = file.path.name
    stem = Path(name[:-3] if name.lower().endswith(".gz") else name).stem
    return file.path.parent / f"{stem}.{ending}"
