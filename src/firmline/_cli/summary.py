"""Records in plain words, as labelled fields."""

from firmline._assessment.performance import Performance
from firmline._wording import counted, listed, percent

_USED = {
    "number": ("number", None),
    "date": ("date", None),
    "category": ("category", "categories"),
    "text": ("free text column", None),
}
_DROPPED = {
    "identifier": "as naming rows rather than describing them",
    "constant": "as constant or empty",
    "ignored": "at your request",
}


def column_fields(types: dict[str, str]) -> list[tuple[str, str]]:
    by_type: dict[str, list[str]] = {}
    for name, kind in types.items():
        by_type.setdefault(kind, []).append(name)
    used = [
        f"{counted(len(by_type[kind]), *nouns)}: {listed(by_type[kind], 6)}"
        for kind, nouns in _USED.items()
        if kind in by_type
    ]
    dropped = [
        f"{listed(by_type[kind], 6)} {why}" for kind, why in _DROPPED.items() if kind in by_type
    ]
    fields = (("Used", used), ("Dropped", dropped))
    return [(label, "; ".join(parts) + ".") for label, parts in fields if parts]


def performance_fields(performance: Performance, how: str) -> list[tuple[str, str]]:
    error = performance.error
    auc = "" if performance.auc is None else f", AUC {performance.auc:.3f}"
    return [
        (
            "Error",
            f"{percent(error.estimate)} (95% interval {percent(error.low)} to "
            f"{percent(error.high)}) {how}. Always guessing the commonest class gets "
            f"{percent(performance.guessing_error)} wrong.",
        ),
        (
            "Also",
            f"balanced accuracy {percent(performance.balanced_accuracy)}{auc}, "
            f"log loss {performance.log_loss:.3f}",
        ),
    ]
