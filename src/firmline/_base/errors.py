"""Faults in what a user gave us, as distinct from faults of our own."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from firmline._base.types import Integers


class InputError(ValueError):
    """Bad data or a bad setting. Its message is for the user."""


class CellError(InputError):
    """A cell that cannot be used. A reader of files can turn `row` into a line number."""

    def __init__(self, problem: str, row: int) -> None:
        super().__init__(problem, row)
        self.problem, self.row = problem, row

    def __str__(self) -> str:
        return f"In row {self.row} (counting from 0), {self.problem}"


@contextmanager
def errors_in(
    place: str, line_word: str = "line", lines: Sequence[int] | Integers = ()
) -> Iterator[None]:
    """Put the place before an error's message. With `lines`, a cell's error names its own."""
    try:
        yield
    except InputError as error:
        if isinstance(error, CellError) and len(lines):
            raise InputError(f"{place}, {line_word} {lines[error.row]}: {error.problem}") from None
        raise InputError(f"{place}: {error}") from None


@contextmanager
def refusals_as_input_errors() -> Iterator[None]:
    """Around another library's check of a user's data, where a ValueError is a refusal."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None
