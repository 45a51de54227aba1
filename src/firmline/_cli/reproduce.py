"""`firmline reproduce`: a paper's figure and its numbers."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl

from firmline._assessment.columns import plain_matrix
from firmline._cli.console import complain, progress, say_fields
from firmline._cli.inputs import collecting_warnings, errors_in, open_table, require_writable
from firmline._cli.options import Experiment, FileOptions, FitOptions, ReproduceOptions
from firmline._cli.training import split_table
from firmline._experiments.cifar_data import read_images
from firmline._experiments.input_noise import LabelledRows, input_noise
from firmline._experiments.journal import Journal
from firmline._experiments.run import Outcome, Run
from firmline._extras import require_extra
from firmline._features.encoding import encode
from firmline._features.inference import Reading, infer_schema
from firmline._files.atomic import replacing
from firmline._files.predictions import write_csv
from firmline._matrices.entries import dense
from firmline._wording import listed, quoted

_MOST_VALUES = 50_000_000
_OWN_FLAGS = {
    Experiment.INPUT_NOISE: ("data", "target", "classes"),
    Experiment.CIFAR_MARGINS: ("data", "width", "epochs"),
}


def run_reproduce(name: Experiment, options: ReproduceOptions) -> None:
    experiment = _prepare(name, options)
    stem = name.value
    if name is Experiment.INPUT_NOISE and options.data is not None:
        stem += f"-{options.data.name.partition('.')[0]}"
    options.output.mkdir(parents=True, exist_ok=True)
    figure_path, numbers_path, journal_path = (
        options.output / f"{stem}.{ending}" for ending in ("png", "csv", "trials.jsonl")
    )
    for path in (figure_path, numbers_path, journal_path):
        require_writable(path, *filter(None, [options.data]))

    with progress("Epochs" if name is Experiment.CIFAR_MARGINS else "Trials") as advance:
        outcome = experiment(Run(Journal(journal_path), advance, options.full, options.seed))
    with replacing(figure_path) as stream:
        outcome.figure.savefig(stream, format="png", dpi=110)
    with replacing(numbers_path) as stream:
        write_csv(pl.DataFrame(outcome.rows), stream)
    say_fields([*outcome.summary, ("Figure", str(figure_path)), ("Numbers", str(numbers_path))])


def _prepare(name: Experiment, options: ReproduceOptions) -> Callable[[Run], Outcome]:
    """The experiment, with its flags checked and its data read."""
    for flag in sorted(set().union(*_OWN_FLAGS.values()) - set(_OWN_FLAGS.get(name, ()))):
        if getattr(options, flag) is not None:
            raise ValueError(f"{name} takes no --{flag}.")
    if name is Experiment.INPUT_NOISE:
        if options.data is None and (options.target or options.classes):
            raise ValueError("--target and --classes describe a table, so they need --data.")
        table = None if options.data is None else _labelled_rows(options.data, options)
        return partial(input_noise, table=table)

    if name in (Experiment.SINE_BOUNDARY, Experiment.CIFAR_MARGINS):
        require_extra("torch", name)
    module = name.replace("-", "_")
    experiment = getattr(import_module(f"firmline._experiments.{module}"), module)
    if name is not Experiment.CIFAR_MARGINS:
        return experiment
    if options.data is None:
        raise ValueError(
            f"{name} needs --data: the archive from https://www.cs.toronto.edu/~kriz/cifar.html, "
            "or an .npz of x_train, y_train, x_test and y_test."
        )
    training, test = read_images(options.data)
    return partial(
        experiment, training=training, test=test, width=options.width, epochs=options.epochs
    )


def _labelled_rows(path: Path, options: ReproduceOptions) -> LabelledRows:
    """The table as dense numbers, with gaps filled by the columns' means."""
    file = FileOptions(path)
    table = open_table(file, [options.target] if options.target else [])
    target = options.target or table.target or table.frame.columns[-1]
    notes = list(table.notes)
    with errors_in(file.name, table):
        training = split_table(table, FitOptions(target), notes)
    with errors_in(file.name, training.table), collecting_warnings(notes):
        source = training.source
        schema = infer_schema(source, np.ones(source.n_rows), Reading(training.column_types)).schema
        matrix = plain_matrix(schema, encode(schema, source)).values
        if not 0 < np.prod(matrix.shape) <= _MOST_VALUES:
            raise ValueError(f"The experiment takes 1 to {_MOST_VALUES:,} usable cells.")
        X, labels = dense(matrix), training.labels.cast(pl.String).to_numpy().astype(str)
        wanted = options.classes.split(",") if options.classes else np.unique(labels).tolist()
        if len(set(wanted)) < 2 or not set(wanted) <= set(labels):
            raise ValueError(
                f"--classes takes two or more of {listed(np.unique(labels).tolist(), 12)}, with "
                f"commas between; got {quoted(options.classes)}."
            )
    for note in notes:
        complain("warning", note)
    rows = np.isin(labels, wanted)
    return LabelledRows(X[rows], labels[rows])
