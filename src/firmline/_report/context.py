"""What a report says that an assessment does not know: where the table came from."""

from dataclasses import dataclass

import numpy as np

from firmline._assessment.findings import Finding
from firmline._base.notes import Note, note_texts
from firmline._base.types import Integers
from firmline._base.wording import class_name, listed, of_class
from firmline._tables.files.table import Table

# The flag, and the argument, that act on each kind of finding.
_REMEDIES = {
    "threshold": ("fit --miss-cost or --sensitivity", "miss_cost or sensitivity"),
    "positive": ("--positive", "positive"),
    "time": ("--time", "times"),
    "identifier": ("--drop", "column_types"),
    "placeholder": ("--missing", "missing"),
    "code": ("--type COLUMN=category", "column_types"),
}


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
    by: str | None = None
    saves_certified: bool = False
    saves_model: bool = True
    from_file: bool = True
    sampled_from: int | None = None

    @property
    def n_rows(self) -> int:
        return self.sampled_from or self.n_assessed

    def named(self, label: object) -> str:
        return class_name(self.target, label)

    def rows_of(self, label: object) -> str:
        return f"rows {of_class(self.target, label)}"

    def places(self, rows: list[int], most: int = 5) -> str:
        """Such as "lines 4, 9 and 12"."""
        word = self.line_word + "s" * (len(rows) > 1)
        return f"{word} {listed(self.lines[rows].tolist(), most)}"

    def warnings(self, findings: list[Finding]) -> list[str]:
        placed = [
            f"{f.text} See {self.places(f.rows)}." if f.rows else f.text + self._remedy(f)
            for f in findings
        ]
        if self.sampled_from is not None:
            placed.append(
                f"The saved model is fitted on all {self.sampled_from:,} rows, but the error, the "
                f"effects and the other checks are from a random sample of {self.n_assessed:,}."
            )
        return placed + note_texts(self.notes, as_flags=self.from_file)

    def _remedy(self, finding: Finding) -> str:
        ways = _REMEDIES.get(finding.kind)
        return f" See {ways[not self.from_file]}." if ways else ""


def given_context(n_rows: int) -> Context:
    """For a table that came from Python."""
    return Context(
        "Your table", "", np.arange(n_rows), "row", [], saves_model=False, from_file=False
    )


def file_context(name: str, table: Table) -> Context:
    return Context(
        name, table.description, table.lines, table.line_word, list(map(Note, table.notes))
    )
