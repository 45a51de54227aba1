"""Records as HTML for a notebook. Everything given here is shown as plain text."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import islice

_MOST_ROWS = 25


def notebook_html(
    text: str, header: Sequence[str] = (), rows: Iterable[Sequence[object]] = ()
) -> str:
    """A paragraph for each line of the text, and then a table if there are rows."""

    def line(tag: str, cells: Sequence[object]) -> str:
        shown = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
        return f"<tr>{''.join(f'<{tag} align=left>{escape(cell)}</{tag}>' for cell in shown)}</tr>"

    body = [line("td", row) for row in islice(rows, _MOST_ROWS + 1)]
    if len(body) > _MOST_ROWS:
        body[-1] = line("td", ["…"])
    table = f"<table>{line('th', header)}{''.join(body)}</table>" if body else ""
    paragraphs = "".join(f"<p>{escape(part)}</p>" for part in text.splitlines())
    # Without these classes, the text between two dollar signs would be set as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{paragraphs}{table}</div>'
