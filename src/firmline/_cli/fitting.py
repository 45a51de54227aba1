"""Fit and assess a table that was read from a file."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from firmline._assessment.study import Assessment, assess
from firmline._cli.console import progress
from firmline._cli.inputs import collecting_warnings, errors_in
from firmline._cli.options import FileOptions, FitOptions
from firmline._cli.training import Training, split_table
from firmline._estimators.firm import FirmClassifier
from firmline._features.schema import USED
from firmline._files.labels import match_labels
from firmline._files.table import Table
from firmline._report import words
from firmline._report.context import Context
from firmline._wording import listed, quoted


@dataclass(frozen=True)
class Fitted:
    """`model` is the one to save."""

    model: FirmClassifier
    assessment: Assessment
    context: Context
    unlabelled_rows: int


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
        file.path.name if file.path.is_file() else file.name,
        table.description,
        training.labels.name,
        training.table.lines,
        table.line_word,
        notes,
        None if training.groups is None else training.groups.name,
        saves_certified=options.certified,
    )
    saved = assessment.certificate.model if options.certified else assessment.model
    return Fitted(saved, assessment, context, training.unlabelled_rows)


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
