"""`firmline predict` and `firmline evaluate`."""

import json
import sys
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from firmline._base.atomic import replacing
from firmline._base.notes import Note
from firmline._base.wording import counted
from firmline._cli.console import complain, progress, say_fields
from firmline._cli.inputs import file_hints, file_reading, read_file, require_writable
from firmline._cli.options import FileOptions
from firmline._estimators.base import decision_of, model_of
from firmline._formats.model_file import load
from firmline._formats.predictions import write_csv
from firmline._report.context import note_texts
from firmline._report.words import performance_fields
from firmline._tables.files.opening import name_of, open_batches
from firmline._tables.files.several import files_named
from firmline._terms.model import TableModel
from firmline._workflow.new_table import needed_names
from firmline._workflow.predict import evaluate, predict

_MOST_NOTES = 30


def run_predict(model_path: Path, file: FileOptions, output: Path | None, keep: list[str]) -> None:
    if output is not None:
        require_writable(output, *files_named(file.path), model_path)
    estimator = load(model_path)
    model, notes = model_of(estimator), list[Note]()
    batches = open_batches(file.path, file_hints(file, needed_names(model)))
    answers = predict(model, decision_of(estimator), batches, file_reading(file), keep)
    for_terminal = output is None and sys.stdout.isatty()
    with ExitStack() as stack:
        stream = sys.stdout.buffer if output is None else stack.enter_context(replacing(output))
        if not for_terminal:
            stack.enter_context(progress("Predicting"))
        for number, (frame, more_notes) in enumerate(answers):
            write_csv(frame, stream, for_terminal=for_terminal, header=number == 0)
            notes = list(dict.fromkeys(notes + more_notes))[: _MOST_NOTES + 1]
        stream.flush()
    for text in note_texts(notes[:_MOST_NOTES]):
        complain("warning", text)
    if len(notes) > _MOST_NOTES:
        complain("warning", "Further warnings were left out.")


def run_evaluate(model_path: Path, file: FileOptions, target: str | None, as_json: bool) -> None:
    estimator = load(model_path)
    model, name = model_of(estimator), name_of(file.path)
    target = target or (model.target if isinstance(model, TableModel) else None)
    table = read_file(file, [*needed_names(model), *filter(None, [target])])
    with table.placing_errors(name), progress("Predicting"):
        found = evaluate(model, decision_of(estimator), table, file_reading(file), target)
    texts = note_texts(found.notes)
    for text in texts:
        complain("warning", text)
    if as_json:
        result = {"rows": found.n_rows, "classes": model.classes.tolist()}
        print(json.dumps(result | asdict(found.performance) | {"warnings": texts}, indent=2))
    else:
        described = f"{name}: {counted(found.n_rows, 'row')}, {table.description}"
        say_fields([("Table", described), *performance_fields(found.performance, "on these rows")])
