"""Let several learners fit the rows, and average them by how well they predict held-out ones.

With few rows, picking the best candidate mostly picks the luckiest. An average of calibrated
scores does better.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from firmline._base.notes import Note
from firmline._base.types import Flags, Numbers
from firmline._learners.discriminant import Discriminant
from firmline._learners.family import soft_minimum
from firmline._learners.far_rows import FarRule, learn_far_rule
from firmline._learners.learner import AllParts, Features, Learner, Member, Refit
from firmline._learners.mixup_family import MixupFamily
from firmline._learners.scales import learn_basis
from firmline._learners.views import View
from firmline._solvers.folds import Folds
from firmline._solvers.rows import Rows, RowsInParts
from firmline._tables.schema import Encoded
from firmline._terms.basis import Basis
from firmline._terms.decision import Decision
from firmline._terms.formula import Formula, weighted_sum
from firmline._terms.model import Choice, Reason

MOST_TUNING_ROWS, _TUNING_ROWS_PER_COLUMN = 10_000, 20
# Held-out losses differ by luck in proportion to the root of the rows.
_TEMPERATURE_AT_100_ROWS = 5.0
# Fewer rows than these, or than these for each column, can look clean by luck.
_FEWEST_CLEAN_ROWS, _CLEAN_ROWS_PER_COLUMN = 50, 3
# Held-out scores are rough, so a clean table may still show one mistake in this many rows.
_ROWS_PER_CLEAN_MISTAKE = 400
NO_AVERAGING = 1e-9
_SHARPEST_MIXUP = MixupFamily(View(), NO_AVERAGING)

# As `AllParts`, for the rows that a rule does not find far.
NearParts = Callable[[FarRule | None, Callable[[Encoded], Numbers]], RowsInParts]


@dataclass(frozen=True)
class Recipe:
    """The parts of the method. Only the ablation benchmark changes them.

    The first learner is trusted alone where held-out rows cannot choose.
    """

    learners: tuple[Learner, ...] = (
        MixupFamily(View()),
        MixupFamily(View(ranked=True, curved=True)),
        Discriminant(View(curved=True)),
        Discriminant(View(ranked=True)),
    )
    on_clean_classes: Learner = _SHARPEST_MIXUP
    temperature: float = _TEMPERATURE_AT_100_ROWS
    drops_far_rows: bool = True


@dataclass(frozen=True)
class Ingredient:
    """A member's place in the model, and the means to fit it again."""

    choice: Choice
    refitter: Callable[[Rows[Features]], Refit]

    @classmethod
    def of(cls, weight: float, member: Member) -> "Ingredient":
        return cls(Choice(member.method, weight, member.loss), member.refitter)


@dataclass(frozen=True)
class Blend:
    """`is_far` marks the rows that were left out."""

    formula: Formula
    basis: Basis
    ingredients: list[Ingredient]
    reason: Reason
    is_far: Flags
    notes: list[Note] = field(default_factory=list)


def fit_blend(table: Rows[Encoded], recipe: Recipe, near_parts: NearParts | None = None) -> Blend:
    rows = table.merged(table.X.comparable())
    rule = learn_far_rule(rows.X.measures, rows.targets) if recipe.drops_far_rows else None
    is_far = np.zeros(len(table), dtype=bool)
    if rule and (is_near := ~rule.finds(rows.X.measures, rows.labels)).sum() < len(rows):
        rows, is_far = (
            rows.take(np.flatnonzero(is_near)),
            rule.finds(table.X.measures, table.labels),
        )
    tuning = rows.at_most(max(MOST_TUNING_ROWS, _TUNING_ROWS_PER_COLUMN * rows.X.measures.shape[1]))
    folds = Folds.within_classes(tuning)

    def features(basis: Basis) -> Rows[Features]:
        return tuning.with_columns(Features(tuning.X, basis))

    basis = learn_basis(rows.X.measures, rows.targets.weights)
    if rows.X.measures.shape[1] + rows.X.indicators.shape[1] == 0:
        return Blend(
            Formula([], rows.targets.prior_scores()), basis, [], Reason.TOO_FEW_ROWS, is_far
        )
    learners = [each for each in recipe.learners if each.works_in_parts or near_parts is None]
    members, reason = _members(learners, features(basis), folds)
    if reason is Reason.CLEAN_SEPARATION:
        # A slight bend or a needless penalty would tilt so sharp a boundary, so try without.
        straight = learn_basis(rows.X.measures, rows.targets.weights, straight=True)
        others, outcome = _members([recipe.on_clean_classes], features(straight), folds)
        if outcome is reason:
            basis, members = straight, others

    losses = [(member.loss or 0) * tuning.n_observations for member in members]
    if not tuning.is_whole:
        winner = members[int(np.argmin(losses))]
        all_parts: AllParts | None = near_parts and partial(near_parts, rule)
        formula = winner.finish(rows.with_columns(Features(rows.X, basis)), all_parts)
        reason = Reason.MANY_ROWS if len(members) > 1 else reason
        return Blend(formula, basis, [Ingredient.of(1.0, winner)], reason, is_far)
    temperature = recipe.temperature * max(tuning.n_observations / 100, 1) ** 0.5
    weighted = list(zip(soft_minimum(losses, temperature).tolist(), members, strict=True))
    formula = weighted_sum((weight, member.formula) for weight, member in weighted)
    return Blend(formula, basis, [Ingredient.of(*each) for each in weighted], reason, is_far)


def _members(
    learners: list[Learner], rows: Rows[Features], folds: Folds
) -> tuple[list[Member], Reason]:
    members = filter(None, (learner.learn(rows, folds) for learner in learners))
    first = next(members)
    if first.loss is None:
        return [first], Reason.TOO_FEW_ROWS
    # Here every candidate's held-out loss is about 0, and says nothing. Mixup on nearly linear
    # columns is the one known to find the best boundary.
    if _separates(first, rows):
        return [first], Reason.CLEAN_SEPARATION
    return [first, *members], Reason.HELD_OUT_LOSS


def _separates(member: Member, rows: Rows[Features]) -> bool:
    encoded = rows.X.encoded
    n_columns = encoded.measures.shape[1] + len(rows.X.basis.gapped) + encoded.indicators.shape[1]
    mistakes = (Decision().decide(member.held_out) != rows.labels).sum()
    return bool(
        rows.n_observations >= max(_FEWEST_CLEAN_ROWS, _CLEAN_ROWS_PER_COLUMN * n_columns)
        and mistakes <= len(rows) // _ROWS_PER_CLEAN_MISTAKE
    )
