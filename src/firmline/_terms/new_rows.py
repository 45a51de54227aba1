"""Rows that a model has read, and is about to score."""

from dataclasses import dataclass

from firmline._base.errors import InputError
from firmline._base.notes import Note, Topic
from firmline._tables.cells import Cells, Reading
from firmline._tables.schema import Encoded
from firmline._tables.source import Source
from firmline._terms.drift import Drift, Watch
from firmline._terms.model import Model, TableModel


@dataclass(frozen=True)
class NewRows:
    """`cells` is None for a linear model, which takes plain numbers."""

    encoded: Encoded
    cells: Cells | None
    notes: list[Note]

    @classmethod
    def read(cls, model: TableModel, source: Source, reading: Reading) -> "NewRows":
        cells, notes = model.read(source, reading)
        return cls(model.schema.encode_for_scoring(cells), cells, notes)


def drift_of(model: TableModel, rows: NewRows) -> Drift:
    assert rows.cells is not None
    watch = Watch(model.schema, model.census)
    watch.add(rows.cells, rows.notes)
    return watch.drift()


def beyond(drift: Drift | None, notes: list[Note]) -> list[Note]:
    """The notes that do not repeat it."""
    named, topics = drift.columns if drift else [], (Topic.UNIT, Topic.NEW_LEVELS)
    return [note for note in notes if not (note.topic in topics and note.column in named)]


def require_table_model(model: Model, wanted: str) -> TableModel:
    if not isinstance(model, TableModel):
        raise InputError(
            f"{wanted} needs a model from FirmClassifier or firmline fit. The linear classifiers "
            "keep no summary of their training table."
        )
    return model
