"""What we have to tell the user, as values.

Python's warning filters are shared by every thread, so nothing inside the library raises or
silences a warning. Notes are handed up, and the outermost public call passes them to `warn_of`.
"""

import inspect
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

_FLAGS = {
    "decimal": "--decimal point or comma",
    "day_first": "--dates day-first or month-first",
    "column_types": "--type COLUMN=TYPE",
}


class TableWarning(UserWarning):
    """Something about a table, or how it was read, that its owner should know of.

    `setting` names the argument that settles the matter, if there is one.
    """

    def __init__(self, text: str, setting: str | None = None) -> None:
        super().__init__(text, setting)
        self.text, self.setting = text, setting

    def __str__(self) -> str:
        return f"{self.text} Set {self.setting} to settle it." if self.setting else self.text


class Topic(Enum):
    TABLE = auto()
    UNIT = auto()
    NEW_LEVELS = auto()
    LONE_CLASS = auto()
    CONVERGENCE = auto()


@dataclass(frozen=True)
class Note:
    text: str
    topic: Topic = Topic.TABLE
    setting: str | None = None
    column: str | None = None

    def as_warning(self) -> Warning:
        if self.topic is Topic.CONVERGENCE:
            from sklearn.exceptions import ConvergenceWarning

            return ConvergenceWarning(self.text)
        return TableWarning(self.text, self.setting)


def without(topic: Topic, notes: Iterable[Note]) -> list[Note]:
    return [note for note in notes if note.topic is not topic]


def warn_of(notes: Iterable[Note]) -> None:
    """Each warning points at the nearest caller outside the library."""
    depth, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("firmline."):
        depth, frame = depth + 1, frame.f_back
    for note in dict.fromkeys(notes):
        warnings.warn(note.as_warning(), stacklevel=depth)


def note_texts(notes: Iterable[Note], *, as_flags: bool = True) -> list[str]:
    """Each once. A setting that would settle a doubt is named as a flag, or as an argument."""
    return [
        f"{note.text} To settle it, pass {_FLAGS[note.setting]}."
        if note.setting and as_flags
        else str(note.as_warning())
        for note in dict.fromkeys(notes)
    ]
