"""Records in plain words, for the terminal and the report alike."""

from firmline._assessment.findings import beats_guessing
from firmline._assessment.odds_ratios import OddsRatio
from firmline._assessment.performance import Detection, Interval, Performance
from firmline._assessment.study import Assessment
from firmline._base.wording import counted, listed, percent, percent_span, percent_up, quoted
from firmline._report.context import Context

Fields = list[tuple[str, str]]

_USED = {
    "number": ("number", None),
    "date": ("date", None),
    "category": ("category", "categories"),
    "text": ("free text column", None),
}
DROPPED = {
    "identifier": "names rows rather than describing them",
    "constant": "constant or empty",
    "ignored": "at your request",
}


def column_fields(types: dict[str, str]) -> Fields:
    by_type: dict[str, list[str]] = {}
    for name, kind in types.items():
        by_type.setdefault(kind, []).append(name)
    used = [
        f"{counted(len(by_type[kind]), *nouns)} ({listed(by_type[kind], 6)})"
        for kind, nouns in _USED.items()
        if kind in by_type
    ]
    dropped = [
        f"{listed(by_type[kind], 6)} ({'identifier: ' * (kind == 'identifier')}{why})"
        for kind, why in DROPPED.items()
        if kind in by_type
    ]
    fields = (("Used", used), ("Dropped", dropped))
    return [(label, "; ".join(parts)) for label, parts in fields if parts]


def performance_fields(performance: Performance, how: str) -> Fields:
    error = performance.error
    auc = "" if performance.auc is None else f", AUC {performance.auc:.3f}"
    fields = [
        (
            "Error",
            f"{percent(error.estimate)} (95% interval {span(error)}) {how}. Always guessing the "
            f"commonest class gets {percent(performance.guessing_error)} wrong.",
        ),
        (
            "Also",
            f"balanced accuracy {percent(performance.balanced_accuracy)}{auc}, "
            f"log loss {performance.log_loss:.3f}",
        ),
    ]
    if detection := performance.detection:
        shares = ", ".join(
            f"{name.lower()} {percent(share.estimate)}"
            for name, share, _ in detection_rows(detection)
            if share
        )
        fields.append(
            (
                "Positive",
                f"{quoted(detection.positive)} at threshold {detection.threshold:g}: {shares}",
            )
        )
    return fields


def detection_rows(detection: Detection) -> list[tuple[str, Interval | None, str]]:
    """Each measure's name, value and meaning."""
    label = quoted(detection.positive)
    return [
        ("Sensitivity", detection.sensitivity, f"of the rows that are {label}, the share found"),
        ("Specificity", detection.specificity, "of the other rows, the share cleared"),
        (
            "Positive predictive value",
            detection.positive_predictive_value,
            f"of the rows called {label}, the share that are",
        ),
        (
            "Negative predictive value",
            detection.negative_predictive_value,
            "of the rows cleared, the share rightly cleared",
        ),
    ]


def verdict(performance: Performance) -> str:
    error = performance.error
    if not beats_guessing(performance):
        return "This table does not show that the model does better than guessing."
    if error.estimate < 0.005:
        return "Expect the model to get almost every new row right."
    return f"Expect the model to get about {round(100 * error.estimate)} in 100 new rows wrong."


def resampling(assessment: Assessment, context: Context) -> str:
    together = f", with each {quoted(context.group)} kept together" if context.group else ""
    return f"on rows it had not seen, by {assessment.n_folds}-fold cross-validation{together}"


def guarantee(assessment: Assessment, context: Context) -> str:
    certificate = assessment.certificate
    if certificate.empirical_error is None:
        return str(certificate)
    units = counted(certificate.n_certified, "group" if context.group else "independent row")
    which = "The saved model" if context.saves_certified else "A second model"
    whole = "table" if context.sampled_from is None else "sample"
    text = (
        f"{which}, fitted on 70% of the {whole} and tested on the other {units}, has a true error "
        f"of at most {percent_up(certificate.error_bound)}, with 95% confidence."
    )
    if not certificate.is_informative:
        text += " That is too wide to be of use: guessing does as well."
    if context.saves_model and not context.saves_certified:
        text += " It does not cover the saved model, which uses every row"
        text += "." if context.sampled_from else "; --certified saves the one it covers."
    return text


def suspects_text(assessment: Assessment, context: Context) -> str:
    suspects = assessment.suspects
    kinds = (
        ("doubtful label", [entry.row for entry in suspects.labels]),
        ("wild cell", [entry.row for entry in suspects.cells]),
        ("wild row", suspects.far_rows),
    )
    parts = [
        f"{counted(len(rows), noun)} ({context.places(list(dict.fromkeys(rows)), 3)})"
        for noun, rows in kinds
        if rows
    ]
    return "; ".join(parts) or "none found"


def span(interval: Interval) -> str:
    return percent_span(interval.low, interval.high)


def cell(value: object) -> str:
    """A table's value as its owner would write it."""
    if value is None:
        return "(missing)"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
    return str(value)


def ratio_text(ratio: OddsRatio) -> str:
    def figure(value: float) -> str:
        return f"{value:,.0f}" if 100 <= value < 1e7 else f"{value:#.2g}".rstrip(".")

    return f"{figure(ratio.ratio)} ({figure(ratio.low)} to {figure(ratio.high)})"
