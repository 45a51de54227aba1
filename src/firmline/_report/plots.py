"""The report's pictures, each as an SVG data address."""

import base64
import io
import threading
from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from sklearn.metrics import roc_curve

from firmline._assessment.performance import wilson_interval
from firmline._base.types import Flags, Floats
from firmline._report.words import cell

Arguments = ParamSpec("Arguments")

# Okabe and Ito's colours, which stay distinct with colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_GREY = "#777777"
_STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 10,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.title_fontsize": 9,
    # The browser draws the text, so any script shows, and a user's $ is only a dollar sign.
    "svg.fonttype": "none",
    "text.parse_math": False,
    "text.usetex": False,
    "svg.hashsalt": "firmline",
}
# Matplotlib's settings belong to the whole process.
_DRAWING = threading.Lock()
# Matplotlib warns of characters that its own font lacks, though only the browser draws them. So it
# lays out Braille patterns in their place, of which it has more than a picture has characters.
_LAST_LATIN, _FIRST_STAND_IN = "\u017f", 0x2800
_stand_ins: dict[str, str] = {}


def _picture(draw: Callable[Concatenate[Axes, Arguments], None]) -> Callable[Arguments, str]:
    @wraps(draw)
    def render(*args: Arguments.args, **kwargs: Arguments.kwargs) -> str:
        with _DRAWING, mpl.rc_context(_STYLE):  # type: ignore[arg-type]
            figure = Figure(figsize=(4, 2.9))
            axes = figure.add_axes((0.17, 0.17, 0.77, 0.79))
            axes.set_prop_cycle(color=COLOURS)
            _stand_ins.clear()
            draw(axes, *args, **kwargs)
            stream = io.StringIO()
            figure.savefig(stream, format="svg", metadata=dict.fromkeys(["Date", "Creator"]))
            svg = stream.getvalue().translate({ord(b): a for a, b in _stand_ins.items()})
        return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()

    return render


@_picture
def roc(axes: Axes, curves: dict[str, tuple[Flags, Floats]]) -> None:
    """Each entry holds which rows are of a class, and their probabilities of being so."""
    for is_member, chances in curves.values():
        false_alarms, found, _ = roc_curve(is_member, chances)
        kept = np.unique(np.linspace(0, len(found) - 1, 400).astype(int))
        axes.plot(false_alarms[kept], found[kept], clip_on=False)
    if len(curves) > 1:
        axes.legend(axes.lines, map(_short, curves), loc="lower right")
    _unit_square(axes, "share of the other rows flagged", "share of the class found")


@_picture
def calibration(axes: Axes, came_true: Flags, chances: Floats) -> None:
    # Bins of equal width show the uncertain middle, where rows are few but it matters most.
    n_bins = 5 if len(chances) < 500 else 10
    bins = np.minimum((chances * n_bins).astype(int), n_bins - 1)
    for number in np.unique(bins):
        rows = bins == number
        share, stated = wilson_interval(came_true[rows].mean(), rows.sum()), chances[rows].mean()
        axes.plot([stated] * 2, [share.low, share.high], color=COLOURS[0], lw=1, clip_on=False)
        axes.plot(stated, share.estimate, "o", color=COLOURS[0], ms=5, clip_on=False)
    _unit_square(axes, "stated probability", "how often it came true")


@_picture
def distribution(
    axes: Axes, groups: dict[str, Floats], label: str, threshold: float | None
) -> None:
    edges = np.linspace(0, 1, 21)
    for colour, chances in zip(COLOURS, groups.values(), strict=False):
        axes.stairs(np.histogram(chances, edges)[0], edges, fill=True, color=colour, alpha=0.55)
    axes.legend(axes.patches, map(_short, groups), loc="upper center")
    if threshold is not None:
        axes.axvline(threshold, ymax=0.75, color=_GREY, ls="--", lw=1)
    axes.set(xlim=(0, 1), xlabel=_short(label, 40), ylabel="rows")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))


@_picture
def curve(
    axes: Axes, values: np.ndarray, scores: dict[str, Floats], limit: float, key: str = ""
) -> None:
    for line in scores.values():
        axes.plot(values, line, marker="o" if len(values) <= 2 else None)
    if key:
        axes.legend(axes.lines, map(_short, scores), title=_short(key, 30))
    if values.dtype.kind == "M":
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=5))  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    elif len(values) <= 2:
        axes.set_xticks(values, map(cell, values.tolist()))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.xaxis.set_major_formatter(lambda value, _: cell(float(value)))
    axes.axhline(0, color=_GREY, lw=0.8)
    axes.set(ylim=(-limit, limit), ylabel="added to the score")
    axes.yaxis.set_major_locator(MaxNLocator(5, symmetric=True))


@_picture
def bars(
    axes: Axes, names: list[str], scores: dict[str, Floats], limit: float, key: str = ""
) -> None:
    axes.set_position((0.38, 0.17, 0.56, 0.79))
    height = 0.7 / len(scores)
    for place, line in enumerate(scores.values()):
        axes.barh(np.arange(len(names)) + height * (place - (len(scores) - 1) / 2), line, height)
    if key:
        axes.legend(axes.containers, map(_short, scores), title=_short(key, 30))
    axes.set_yticks(range(len(names)), [_short(name, 16) for name in names])
    axes.axvline(0, color=_GREY, lw=0.8)
    room = max(4 - len(names), 0) / 2
    axes.set(
        xlim=(-limit, limit),
        ylim=(len(names) - 0.4 + room, -0.6 - room),
        xlabel="added to the score",
    )
    axes.xaxis.set_major_locator(MaxNLocator(5, symmetric=True))


def _unit_square(axes: Axes, across: str, up: str) -> None:
    axes.plot([0, 1], [0, 1], color=_GREY, ls="--", lw=1)
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel=across, ylabel=up)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))


def _short(text: str, longest: int = 22) -> str:
    """A user's text, ready to be drawn. XML does not allow unprintable characters."""
    text = "".join(character if character.isprintable() else " " for character in text)
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return "".join(each if each <= _LAST_LATIN else _stand_in(each) for each in text)


def _stand_in(character: str) -> str:
    return _stand_ins.setdefault(character, chr(_FIRST_STAND_IN + len(_stand_ins)))
