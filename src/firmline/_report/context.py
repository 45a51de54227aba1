"""What a report says that an assessment does not know: where the table came from."""

from dataclasses import dataclass

from firmline._assessment.findings import Finding
from firmline._types import Integers
from firmline._wording import listed


@dataclass(frozen=True)
class Context:
    """`lines` gives each row's place in the file, and `notes` tell how the file was read.

    `sampled_from` counts the table's rows, if only a sample of them was assessed.
    """

    name: str
    description: str
    target: str
    lines: Integers
    line_word: str
    notes: list[str]
    group: str | None = None
    saves_certified: bool = False
    saves_model: bool = True
    from_file: bool = True
    sampled_from: int | None = None

    @property
    def n_rows(self) -> int:
        return self.sampled_from or len(self.lines)

    def places(self, rows: list[int], most: int = 5) -> str:
        """Such as "lines 4, 9 and 12"."""
        word = self.line_word + "s" * (len(rows) > 1)
        return f"{word} {listed(self.lines[rows].tolist(), most)}"

    def warnings(self, findings: list[Finding]) -> list[str]:
        placed = [f"{f.text} See {self.places(f.rows)}." if f.rows else f.text for f in findings]
        if self.sampled_from is not None:
            placed.append(
                f"The saved model is fitted on all {self.sampled_from:,} rows, but the error, the "
                f"effects and the other checks are from a random sample of {len(self.lines):,}."
            )
        return placed + self.notes
