"""Results on standard output; progress, warnings and errors on standard error."""

import re
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Control characters, and those that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_QUIET_SECONDS = 3


def printable(text: str) -> str:
    """Text from a user's file must not steer the terminal."""
    return _UNPRINTABLE.sub("\ufffd", text)


def say(text: str) -> None:
    print(printable(text))


def say_fields(fields: list[tuple[str, str]]) -> None:
    """Labels in one column, and their text wrapped beside them."""
    indent = max(len(label) for label, _ in fields) + 2
    width = max(min(shutil.get_terminal_size((100, 24)).columns, 100), indent + 30)
    for label, text in fields:
        lines = textwrap.wrap(text, width - indent, break_long_words=False, break_on_hyphens=False)
        say(label.ljust(indent) + ("\n" + " " * indent).join(lines))


def complain(kind: str, text: str) -> None:
    print(f"{kind}: {printable(text)}", file=sys.stderr)


@contextmanager
def progress(what: str) -> Iterator[Callable[[int, int], None]]:
    """A live bar on a terminal. In a log, a line now and then once the work proves long."""
    if not sys.stderr.isatty():
        last_line = time.monotonic()

        def log(done: int, total: int) -> None:
            nonlocal last_line
            if time.monotonic() - last_line > _QUIET_SECONDS:
                print(f"{what}: {done} of {total}", file=sys.stderr, flush=True)
                last_line = time.monotonic()

        yield log
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), TextColumn(what, markup=False), BarColumn(), TimeElapsedColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(what, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
