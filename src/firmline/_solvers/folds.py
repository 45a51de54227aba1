"""Hold each row out in turn. Every held-out score that takes a refit comes from this loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from firmline._base.types import Flags, Floats, Integers
from firmline._solvers.rows import Rows


@dataclass(frozen=True)
class Fold:
    """`fractions` says how much of each training row's weight stays."""

    number: int
    training: Integers
    fractions: Floats
    held: Integers


@dataclass(frozen=True)
class Folds:
    """An order in which rows are dealt, so that each learner has as many folds as it can afford.

    Rows with one turn stay together. `staying` is how much of a held-out row stays in training.
    """

    turns: Integers
    staying: Floats

    @classmethod
    def within_classes(cls, rows: Rows[Any]) -> "Folds":
        # Classes take their turns in order of first appearance, so that their names do not matter.
        firsts = np.unique(rows.labels, return_index=True)[1][rows.labels]
        turns = np.empty(len(rows), dtype=int)
        turns[np.argsort(firsts, kind="stable")] = np.arange(len(rows))
        # A row that stands for several observations gives up only one.
        return cls(turns, np.where(is_lone(rows), 1, 1 - 1 / rows.observations))

    @classmethod
    def by_groups(cls, rows: Rows[Any], groups: Integers) -> "Folds":
        """Each group takes the turn of its first row."""
        _, firsts, own = np.unique(groups, return_index=True, return_inverse=True)
        order = np.argsort(cls.within_classes(rows).turns[firsts])
        return cls(np.argsort(order)[own], 1.0 * is_lone(rows))

    def split(self, n_folds: int) -> list[Fold]:
        numbers, folds = self.turns % n_folds, list[Fold]()
        for number in np.unique(numbers):
            fractions = np.where(numbers == number, self.staying, 1)
            training, held = np.flatnonzero(fractions), np.flatnonzero(numbers == number)
            folds.append(Fold(len(folds), training, fractions[training], held))
        return folds


def held_out_scores(folds: Sequence[Fold], score: Callable[[Fold], Floats]) -> Floats:
    """`score` answers for a fold's held rows, along its first axis. They come back in order."""
    scores = np.concatenate([score(fold) for fold in folds])
    return scores[np.argsort(np.concatenate([fold.held for fold in folds]))]


def is_lone(rows: Rows[Any]) -> Flags:
    """Nothing could predict the only row of a class without it, so it is never held out."""
    return np.bincount(rows.labels, rows.observations)[rows.labels] < 2
