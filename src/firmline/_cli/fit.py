"""`firmline fit`."""

import json
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from firmline._base.atomic import replacing
from firmline._base.errors import InputError
from firmline._base.extras import require_extra
from firmline._base.wording import counted, listed, quoted
from firmline._cli.console import complain, progress, say_fields
from firmline._cli.inputs import file_hints, read_file, require_writable
from firmline._cli.options import FileOptions, FitOptions, Method
from firmline._estimators.firm import FirmClassifier
from firmline._formats.model_file import model_document
from firmline._report import words
from firmline._report.page import report_html
from firmline._tables.files.several import common_folder, files_named, names_several
from firmline._tables.files.training import Roles
from firmline._terms.explanation import shape_text
from firmline._workflow.fit import Fitted, fit_file


def run_fit(file: FileOptions, options: FitOptions) -> None:
    model_path = options.model or _beside(file, "model.json")
    report_path = options.report or _beside(file, "report.html")
    inputs = files_named(file.path)
    require_writable(model_path, *inputs)
    require_writable(report_path, *inputs, model_path)
    roles = Roles(options.target, options.drop, options.types, options.group)
    estimator = FirmClassifier(
        method=options.method.value,
        decimal=file.decimal,
        day_first=file.day_first,
        positive=options.positive,
        threshold=options.threshold,
        interactions=options.interactions,
    )
    names = [options.target] if options.target else []
    if options.scheduler is None:
        table = read_file(file, names)
        with progress("Fitting and checking") as advance:
            fitted = fit_file(
                file.path, table, roles, estimator, advance, certified=options.certified
            )
    else:
        _require_cluster_can(file, options)
        from firmline._cluster.connection import cluster_at
        from firmline._workflow.on_cluster import fit_on_cluster

        with cluster_at(options.scheduler), progress("Fitting and checking") as advance:
            fitted = fit_on_cluster(file.path, file_hints(file, names), roles, estimator, advance)
    assessment, context = fitted.assessment, fitted.context

    contents = {
        model_path: model_document(fitted.model),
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


def _require_cluster_can(file: FileOptions, options: FitOptions) -> None:
    if file.is_standard_input:
        raise InputError("--scheduler needs files that the workers can open, not standard input.")
    if options.certified:
        raise InputError(
            "With --scheduler the guarantee is for a sample, so --certified cannot be used."
        )
    if options.method is Method.BALABOOST:
        raise InputError("--method balaboost needs the rows in memory, so it takes no --scheduler.")
    require_extra("dask", "--scheduler")


def summary_fields(fitted: Fitted) -> words.Fields:
    assessment, context = fitted.assessment, fitted.context
    model, counts = assessment.model, np.sum(assessment.performance.confusion, axis=1)
    classes = (
        f"{quoted(label)} ({counted(count, 'row')})"
        for label, count in zip(model.classes_.tolist(), counts.tolist(), strict=True)
    )
    in_sample = "" if context.sampled_from is None else " in the sample"
    return [
        ("Table", f"{context.name}: {counted(context.n_rows, 'row')}, {context.description}"),
        ("Target", f"{quoted(context.target)}: {listed(classes, 12, quote=False)}{in_sample}"),
        *words.column_fields(fitted.model.column_types_),
        *words.performance_fields(assessment.performance, words.resampling(assessment, context)),
        ("Guarantee", words.guarantee(assessment, context)),
        ("Goes by", listed(model.explain().importance)),
        ("Shape", shape_text(model.explain())),
        ("Suspects", words.suspects_text(assessment, context)),
    ]


def _as_json(fitted: Fitted) -> dict[str, Any]:
    assessment, context = fitted.assessment, fitted.context
    certificate, suspects, lines = assessment.certificate, assessment.suspects, context.lines

    def placed(entry: Any) -> dict[str, Any]:
        fields = asdict(entry)
        return {"line": int(lines[fields.pop("row")]), **fields}

    separation, explanation = assessment.separation, fitted.model.explain()
    return {
        "rows": context.n_rows,
        "assessed_rows": context.n_assessed,
        "unlabelled_rows": fitted.unlabelled_rows,
        "target": context.target,
        "classes": fitted.model.classes_.tolist(),
        "columns": fitted.model.column_types_,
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
        "interactions": explanation.interactions,
        "interaction_gain": None if explanation.gain is None else asdict(explanation.gain),
        "is_additive": explanation.is_additive,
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
    """Such as patients.model.json for patients.csv.gz, or for patients/*.csv."""
    if file.is_standard_input:
        return Path(f"stdin.{ending}")
    if names_several(file.path):
        folder = common_folder(file.path)
        # A pattern in the current folder must not send its results to the folder above.
        return (
            Path() if folder == Path.cwd().resolve() else folder.parent
        ) / f"{folder.name}.{ending}"
    name = file.path.name
    stem = Path(name[:-3] if name.lower().endswith(".gz") else name).stem
    return file.path.parent / f"{stem}.{ending}"
