"""A fitted model on a file's table: its predictions, or how good they are."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from firmline._assessment.performance import Answers, Performance, measure
from firmline._base.errors import CellError, InputError
from firmline._base.notes import Note
from firmline._base.types import Integers
from firmline._base.wording import listed, quoted
from firmline._formats.predictions import prediction_frame
from firmline._objectives.logistic import log_probabilities
from firmline._tables.cells import Reading
from firmline._tables.class_column import NO_LABEL, OTHER_LABEL, match_labels, writable
from firmline._tables.files.table import Table
from firmline._terms.decision import Decision
from firmline._terms.model import Model
from firmline._workflow.date_orders import DateOrders
from firmline._workflow.new_table import encode_file


@dataclass(frozen=True)
class Evaluation:
    n_rows: int
    performance: Performance
    notes: list[Note]


def predict(
    model: Model,
    decision: Decision,
    batches: Iterable[tuple[str, Table]],
    reading: Reading,
    keep: list[str],
) -> Iterator[tuple[pl.DataFrame, list[Note]]]:
    """For each batch with its file's name, the kept columns and then the answers."""
    date_orders = DateOrders()
    for name, table in batches:
        with table.placing_errors(name):
            kept = [writable(table.frame[column]) for column in table.columns(keep)]
            encoded, notes = encode_file(model, table, reading, date_orders=date_orders)
        scores = model.formula.scores(encoded)
        predictions, chances = (
            model.classes[decision.decide(scores)],
            np.exp(log_probabilities(scores)),
        )
        frame = prediction_frame(kept, model.classes, predictions, chances)
        yield frame, [*map(Note, table.notes), *notes]


def evaluate(
    model: Model, decision: Decision, table: Table, reading: Reading, target: str | None
) -> Evaluation:
    target = table.target if table.matrix is not None else target or table.target
    if target is None:
        raise InputError("Say which column holds the true classes, with --target.")
    target = table.column(target)
    truth, notes = _true_classes(table, target, model.classes), list(map(Note, table.notes))
    known = np.flatnonzero(truth != NO_LABEL)
    if len(known) < len(truth):
        notes.append(Note(f"Rows with no label were left out: {len(truth) - len(known):,}."))
    encoded, reading_notes = encode_file(model, table, reading, target)
    scores = model.formula.scores(encoded)[known]
    answers = Answers(truth[known], decision.decide(scores), log_probabilities(scores))
    return Evaluation(len(known), measure(answers, model.classes, decision), notes + reading_notes)


def _true_classes(table: Table, target: str, classes: np.ndarray) -> Integers:
    truth = match_labels(table.frame[target], classes)
    for row in np.flatnonzero(truth == OTHER_LABEL)[:1].tolist():
        raise CellError(
            f"column {quoted(target)} holds {quoted(table.frame[target][row])}, which is not one "
            f"of the model's classes ({listed(classes.tolist(), 10)}).",
            row,
        )
    if (truth == NO_LABEL).all():
        raise InputError(f"Column {quoted(target)} is empty, so there is nothing to compare with.")
    return truth
