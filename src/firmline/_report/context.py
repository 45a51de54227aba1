"""What a report says that an assessment does not know: where the table came from."""

from collections.abc import Iterable
from dataclasses import dataclass

from firmline._assessment.findings import Finding
from firmline._base.notes import Note
from firmline._base.types import Integers
from firmline._base.wording import listed

_FLAGS = {"decimal": "--decimal point or comma", "day_first": "--dates day-first or month-first"}


def note_texts(notes: Iterable[Note], *, as_flags: bool = True) -> list[str]:
    """Each once. A setting that would settle a doubt is named as a flag, or as an argument."""
    return [
        f"{note.text} To settle it, pass {_FLAGS[note.setting]}."
        if note.setting and as_flags
        else str(note.as_warning())
        for note in dict.fromkeys(notes)
    ]


@dataclass(frozen=True)
class Context:
    """`lines` gives each row's place in the file, and `notes` tell how the file was read.

    `n_assessed` rows had labels. `sampled_from` counts all such rows, if these are a sample.
    """

    name: str
    description: str
    lines: Integers
    line_word: str
    notes: list[Note]
    target: str = "y"
    n_assessed: int = 0
    group: str | None = None
    saves_certified: bool = False
    saves_model: bool = True
    from_file: bool = True
    sampled_from: int | None = None

    @property
    def n_rows(self) -> int:
        return self.sampled_from or self.n_assessed

    def places(self, rows: list[int], most: int = 5) -> str:
        """Such as "lines 4, 9 and 12"."""
        word = self.line_word + "s" * (len(rows) > 1)
        return f"{word} {listed(self.lines[rows].tolist(), most)}"

    def warnings(self, findings: list[Finding]) -> list[str]:
        placed = [f"{f.text} See {self.places(f.rows)}." if f.rows else f.text for f in findings]
        if self.sampled_from is not None:
            placed.append(
                f"The saved model is fitted on all {self.sampled_from:,} rows, but the error, the "
                f"effects and the other checks are from a random sample of {self.n_assessed:,}."
            )
        return placed + note_texts(self.notes, as_flags=self.from_file)
