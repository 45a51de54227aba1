"""How steady a choice of columns is, and what fewer or more of them would give."""

from collections import Counter
from dataclasses import dataclass

from firmline._assessment.answers import Interval
from firmline._assessment.ranking import area_under_curve
from firmline._assessment.resampling import gather
from firmline._assessment.splits import Split
from firmline._assessment.subjects import Answered, Subject
from firmline._base.types import Integers
from firmline._objectives.logistic import log_probabilities
from firmline._terms.decision import Decision


@dataclass(frozen=True)
class Step:
    """Held-out figures of the plain fit that chooses the columns, once it has so many."""

    n_columns: int
    auc: Interval | None
    log_loss: float


@dataclass(frozen=True)
class ColumnChoice:
    """`frequencies` gives the share of the folds that chose each column, commonest first."""

    frequencies: dict[str, float]
    path: list[Step]


def column_choice(
    subject: Subject,
    splits: list[Split],
    answered: list[Answered],
    together: Integers,
    used: list[str],
    most: int,
) -> ColumnChoice | None:
    paths = [each.path for each in answered if each.path is not None]
    splits = [split for split, each in zip(splits, answered, strict=True) if each.path is not None]
    if not paths:
        return None
    counts, steps = Counter(dict.fromkeys(used, 0)), []
    counts.update(name for names, _ in paths for name in names[:most])
    for step in range(min(len(names) for names, _ in paths)):
        own = [Answered(log_probabilities(s[step]), Decision().decide(s[step])) for _, s in paths]
        answers = gather(subject, splits, own, together).answers
        steps.append(Step(step + 1, area_under_curve(answers), answers.mean(answers.losses)))
    return ColumnChoice({name: count / len(paths) for name, count in counts.most_common()}, steps)
