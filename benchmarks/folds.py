"""The folds of `assess`, without the rest of its work."""

import numpy as np

from firmline import FirmClassifier
from firmline._assessment.answers import Answers
from firmline._assessment.performance import Performance, measure
from firmline._assessment.plan import Wishes, plan_for
from firmline._assessment.resampling import answer, gather
from firmline._assessment.subjects import subject_for
from firmline._tables.cells import Reading
from firmline._terms.decision import Decision


def held_out_answers(X: np.ndarray, y: np.ndarray, **settings: object) -> Answers:
    subject = subject_for(FirmClassifier(**settings), X, y)
    plan = plan_for(subject, Wishes(), Reading())
    answered = [answer(subject, split) for split in plan.splits]
    return gather(subject, plan.splits, answered, plan.together).answers


def held_out_performance(X: np.ndarray, y: np.ndarray, **settings: object) -> Performance:
    return measure(held_out_answers(X, y, **settings), np.unique(y), Decision())
