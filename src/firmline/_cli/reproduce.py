"""`firmline reproduce`: a paper's figure and its numbers."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from firmline._cli.console import complain, progress, say_fields
from firmline._cli.inputs import collecting_warnings, errors_in, open_table, require_writable
from firmline._cli.options import FileOptions, FitOptions, ReproduceOptions
from firmline._cli.training import split_table
from firmline._experiments.input_noise import LabelledRows, input_noise
from firmline._experiments.journal import Journal
from firmline._experiments.run import Run
from firmline._features.inference import Reading, infer_schema
from firmline._files.atomic import replacing
from firmline._files.predictions import write_csv
from firmline._wording import listed, quoted

_MOST_VALUES = 50_000_000


def run_reproduce(name: str, options: ReproduceOptions) -> None:
    if options.data is None and (options.target or options.classes):
        raise ValueError("--target and --classes describe a table, so they need --data.")
    table = None if options.data is None else _labelled_rows(options.data, options)
    stem = name if options.data is None else f"{name}-{options.data.name.partition('.')[0]}"
    options.output.mkdir(parents=True, exist_ok=True)
    figure_path, numbers_path, journal_path = (
        options.output / f"{stem}.{ending}" for ending in ("png", "csv", "trials.jsonl")
    )
    for path in (figure_path, numbers_path, journal_path):
        require_writable(path, *filter(None, [options.data]))

    with progress("Trials") as advance:
        outcome = input_noise(
            Run(Journal(journal_path), advance, options.full, options.seed), table
        )
    with replacing(figure_path) as stream:
        outcome.figure.savefig(stream, format="png", dpi=110)
    with replacing(numbers_path) as stream:
        write_csv(pl.DataFrame(outcome.rows), stream)
    say_fields([*outcome.summary, ("Figure", str(figure_path)), ("Numbers", str(numbers_path))])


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
        reading = Reading(training.column_types)
        encoded = infer_schema(source, np.ones(source.n_rows), reading).schema.encode(source)
        matrix = sparse.hstack([sparse.csr_array(encoded.measures), encoded.indicators], "csr")
        if not 0 < np.prod(matrix.shape) <= _MOST_VALUES:
            raise ValueError(f"The experiment takes 1 to {_MOST_VALUES:,} usable cells.")
        X, labels = matrix.toarray(), training.labels.cast(pl.String).to_numpy().astype(str)
        wanted = options.classes.split(",") if options.classes else np.unique(labels).tolist()
        if len(set(wanted)) < 2 or not set(wanted) <= set(labels):
            raise ValueError(
                f"--classes takes two or more of {listed(np.unique(labels).tolist(), 12)}, with "
                f"commas between; got {quoted(options.classes)}."
            )
    for note in notes:
        complain("warning", note)
    rows = np.isin(labels, wanted)
    return LabelledRows(np.where(np.isnan(X), np.nanmean(X, axis=0), X)[rows], labels[rows])
