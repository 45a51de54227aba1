"""The report: one HTML file that needs nothing else."""

from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined

from firmline import __version__
from firmline._assessment.odds_ratios import MOST_LEVELS
from firmline._assessment.study import Assessment, answers_of, pair_effect_of
from firmline._base.types import Floats
from firmline._base.wording import counted, percent, quoted
from firmline._estimators.firm import table_model_of
from firmline._report import plots, words
from firmline._report.context import Context
from firmline._terms.explanation import shape_text

_MOST_EFFECTS = 6
_MOST_CONFUSION_CLASSES = 12
_MOST_LISTED = 20
_MOST_COLUMNS = 100


@dataclass(frozen=True)
class _Picture:
    title: str
    caption: str
    address: str


def report_html(assessment: Assessment, context: Context) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {"percent": percent, "cell": words.cell, "counted": counted}
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    classes = [str(label) for label in assessment.model.classes_]
    confusion = np.array(assessment.performance.confusion)
    shown = np.sort(np.argsort(-confusion.sum(axis=1), kind="stable")[:_MOST_CONFUSION_CLASSES])
    return template.render(
        assessment=assessment,
        performance=assessment.performance,
        context=context,
        words=words,
        classes=classes,
        shown_classes=shown.tolist(),
        explanation=assessment.model.explain(),
        quality=_quality_pictures(assessment, classes),
        effects=_effect_pictures(assessment, classes),
        shape=shape_text(assessment.model.explain()),
        pair=_pair_pictures(assessment, classes),
        key=[
            (classes[i], colour)
            for i, colour in zip(_plotted_classes(assessment), plots.COLOURS, strict=False)
        ],
        most_listed=_MOST_LISTED,
        most_columns=_MOST_COLUMNS,
        version=__version__,
    )


def _plotted_classes(assessment: Assessment) -> list[int]:
    """The positive class of two, or else as many of the commonest as there are colours."""
    if detection := assessment.performance.detection:
        return [assessment.model.classes_.tolist().index(detection.positive)]
    counts = np.sum(assessment.performance.confusion, axis=1)
    return sorted(np.argsort(-counts, kind="stable")[: len(plots.COLOURS)].tolist())


def _quality_pictures(assessment: Assessment, classes: list[str]) -> list[_Picture]:
    answers = answers_of(assessment)
    truth, chances = answers.truth, np.exp(answers.log_probabilities)
    plotted = _plotted_classes(assessment)
    if detection := assessment.performance.detection:
        stated, came_true = chances[:, plotted[0]], truth == plotted[0]
        groups = {
            f"really {classes[1 - plotted[0]]}": stated[~came_true],
            f"really {classes[plotted[0]]}": stated[came_true],
        }
        label = f"probability of {quoted(classes[plotted[0]], 20)}"
    else:
        stated, came_true = chances.max(axis=1), chances.argmax(axis=1) == truth
        groups = {"right": stated[came_true], "wrong": stated[~came_true]}
        label = "probability of the predicted class"
    curves = {classes[index]: (truth == index, chances[:, index]) for index in plotted}
    return [
        _Picture(
            "ROC curve",
            "What each threshold would find, against its false alarms. The nearer the top left "
            "corner, the better; the diagonal is guessing.",
            plots.roc(curves),
        ),
        _Picture(
            "Calibration",
            "Points on the diagonal mean that the probabilities can be taken at face value. "
            "The lines are 95% intervals.",
            plots.calibration(came_true, stated),
        ),
        _Picture(
            "Score distribution",
            "The less the two colours overlap, the better."
            + " The dashed line is the threshold." * bool(detection),
            plots.distribution(groups, label, detection.threshold if detection else None),
        ),
    ]


def _effect_pictures(assessment: Assessment, classes: list[str]) -> list[_Picture]:
    model, plotted = assessment.model, _plotted_classes(assessment)
    importance, schema = model.explain().importance, table_model_of(model).schema
    parts: list[tuple[str, Any, dict[str, Floats]]] = []
    for name in list(importance)[:_MOST_EFFECTS]:
        effect = model.effect(name)
        scores = effect.scores
        if scores.ndim == 1:
            scores = np.c_[-scores, scores]
        rows = _worth_showing(assessment, name, scores[:, plotted])
        parts.append((name, effect.values[rows], {classes[i]: scores[rows, i] for i in plotted}))
    # One scale for all, so that a weak column looks weak.
    limit = 1.1 * max((np.abs(list(lines.values())).max() for *_, lines in parts), default=0) or 1
    pictures = []
    for name, values, lines in parts:
        share = importance[name] / (sum(importance.values()) or 1)
        caption = f"{percent(share)} of the total importance."
        if values.dtype == object:
            address = plots.bars([words.cell(value) for value in values], lines, limit)
            if name in schema.vocabularies:
                caption += " These are its most telling words."
            elif len(values) < len(schema.levels[name].names):
                caption += " These are its commonest values."
        else:
            address = plots.curve(values, lines, limit)
        pictures.append(_Picture(name, caption, address))
    return pictures


def _pair_pictures(assessment: Assessment, classes: list[str]) -> list[_Picture]:
    if (pair := pair_effect_of(assessment)) is None:
        return []
    if pair.scores.shape[2] == 1:
        [shown] = _plotted_classes(assessment)
        scores = pair.scores[..., 0] * (2 * shown - 1)
    else:
        # The class for which the lines are least parallel.
        shown = int(np.argmax((pair.scores - pair.scores.mean(axis=0)).var(axis=1).sum(axis=0)))
        scores = pair.scores[..., shown]
    lines = dict(zip(map(words.cell, pair.apart_values.tolist()), scores, strict=True))
    values, limit = pair.across_values, 1.1 * np.abs(scores).max() or 1
    if values.dtype == object:
        address = plots.bars([words.cell(value) for value in values], lines, limit, pair.apart)
    else:
        address = plots.curve(values, lines, limit, pair.apart)
    caption = (
        f"The score for {quoted(classes[shown])} across {quoted(pair.across)}, at "
        f"{len(lines)} values of {quoted(pair.apart)}. If each acted alone, the colours would "
        "stay the same distance apart."
    )
    return [_Picture(f"{pair.across} with {pair.apart}", caption, address)]


def _worth_showing(assessment: Assessment, name: str, scores: Floats) -> np.ndarray:
    schema = table_model_of(assessment.model).schema
    if name in schema.levels:
        return np.argsort(-np.array(schema.levels[name].shares), kind="stable")[:MOST_LEVELS]
    if name in schema.vocabularies:
        strongest = np.argsort(-np.abs(scores).max(axis=1), kind="stable")[:MOST_LEVELS]
        return strongest[np.argsort(-scores[strongest, 0])]
    return np.arange(len(scores))
