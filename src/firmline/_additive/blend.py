"""Fit several families of curves, and average them by how well they predict held-out rows.

With few rows, picking the best candidate mostly picks the luckiest. An average of calibrated
scores does better, and is still one curve per column.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import msgspec
import numpy as np

from firmline._additive.basis import Basis, learn_basis
from firmline._additive.candidates import (
    DISCRIMINANT_SLOPES,
    Family,
    Fit,
    family_fits,
    refit,
    refit_spread,
    soft_minimum,
)
from firmline._additive.scale import FarRule, learn_far_rule
from firmline._additive.views import View, view_matrix
from firmline._features.schema import Encoded
from firmline._matrices.distinct import distinct_rows
from firmline._objectives.base import Targets
from firmline._solvers.calibration import calibrate
from firmline._solvers.minimise import stratified_rows
from firmline._solvers.rows import AMPLE_ROWS_PER_COLUMN, Rows, Sample, Spread
from firmline._types import Floats, Integers, Numbers

MOST_TUNING_ROWS = 10_000
_MOST_DISCRIMINANT_SIZE = 600
_MOST_SOFTMAX_MIXUP_ROWS = 300
# In nats of summed held-out loss. Penalties of one family differ less by luck than families do.
_PENALTY_TEMPERATURE = 2.0
_FAMILY_TEMPERATURE_AT_100_ROWS = 5.0
_PREFERRED = Family("Mixup", "clipped")

Reason = Literal["held-out loss", "clean separation", "many rows", "too few rows", "as asked"]


@dataclass(frozen=True)
class Recipe:
    """The parts of the method. Only the ablation benchmark changes them."""

    families: tuple[Family, ...] = (
        Family("Mixup", "clipped"),
        Family("Mixup", "ranked and curved"),
        Family("discriminant", "clipped and curved"),
        Family("discriminant", "ranked"),
    )
    averages: bool = True
    drops_far_rows: bool = True


class Ingredient(msgspec.Struct, frozen=True):
    """A family's weight in the blend, and the penalty, slope and held-out loss of its best fit."""

    learner: str
    view: View | None
    weight: float
    l2: float
    slope: float
    loss: float | None


@dataclass(frozen=True)
class Blend:
    """Scores are basis.expand(encoded) @ coef + intercept. `far_rows` were left out."""

    basis: Basis
    coef: Floats
    intercept: Floats
    ingredients: list[Ingredient]
    reason: Reason
    far_rows: Integers


@dataclass(frozen=True)
class TableRows:
    """Distinct rows in a canonical order. `rows.X` is not used, since each view has its own."""

    encoded: Encoded
    rows: Rows

    def take(self, positions: Integers) -> "TableRows":
        rows = Rows(None, self.rows.targets.take(positions), self.rows.observations[positions])
        return TableRows(self.encoded.take(positions), rows)

    def at_most(self, size: int) -> "TableRows":
        if len(self.rows.observations) <= size:
            return self
        return self.take(stratified_rows(self.rows.targets, size))


def distinct_table_rows(encoded: Encoded, sample: Sample) -> tuple[TableRows, Integers]:
    """The distinct rows, and the one that each given row became."""
    distinct = distinct_rows(encoded.comparable(), sample.labels, sample.sample_weights)
    originals = np.empty(len(distinct.labels), dtype=int)
    originals[distinct.merged_into] = np.arange(len(sample.labels))
    rows = Rows(None, sample.targets_for(distinct.labels, distinct.weights), distinct.observations)
    return TableRows(encoded.take(originals), rows), distinct.merged_into


@dataclass(frozen=True)
class Rest:
    """The table in parts that a sample was drawn from. `share` is the sample's part of it.

    `spread` gives its rows, less the far ones, with the columns that a function makes.
    """

    share: float
    spread: Callable[[FarRule | None, Callable[[Encoded], Numbers]], Spread]


def fit_blend(encoded: Encoded, sample: Sample, recipe: Recipe, rest: Rest | None = None) -> Blend:
    table, merged_into = distinct_table_rows(encoded, sample)
    measures, targets = table.encoded.measures, table.rows.targets
    rule = learn_far_rule(measures, targets) if recipe.drops_far_rows else None
    is_far = rule.finds(measures, targets.labels) if rule else np.zeros(len(targets.labels), bool)
    if is_far.any():
        table = table.take(np.flatnonzero(~is_far))
    basis = learn_basis(table.encoded.measures, table.rows.targets.weights)
    parts, reason = _Blender(basis, table, recipe, rest, rule).parts()
    if reason == "clean separation":
        # A slight bend or a needless penalty would tilt so sharp a boundary, so try without.
        straight = learn_basis(table.encoded.measures, table.rows.targets.weights, straight=True)
        recipe = replace(recipe, families=(_PREFERRED,), averages=False)
        outcome = _Blender(straight, table, recipe, rest, rule).parts()
        if outcome[1] == reason:
            basis, parts = straight, outcome[0]
    return Blend(
        basis,
        np.sum([part.ingredient.weight * part.coef for part in parts], axis=0),
        np.sum([part.ingredient.weight * part.intercept for part in parts], axis=0),
        [part.ingredient for part in parts],
        reason,
        np.flatnonzero(is_far[merged_into]),
    )


@dataclass(frozen=True)
class _Part:
    """A family's calibrated coefficients on the expanded columns."""

    ingredient: Ingredient
    coef: Floats
    intercept: Floats


class _Blender:
    def __init__(
        self,
        basis: Basis,
        table: TableRows,
        recipe: Recipe,
        rest: Rest | None,
        far_rule: FarRule | None,
    ) -> None:
        self._rest, self._far_rule = rest, far_rule
        self._basis, self._table, self._recipe = basis, table, recipe
        self._tuning = table.at_most(max(MOST_TUNING_ROWS, 20 * len(basis.spreads)))
        self._expansion = basis.expand(self._tuning.encoded)
        self._views: dict[View, Numbers] = {}

    def parts(self) -> tuple[list[_Part], Reason]:
        rows = self._tuning.rows
        if self._expansion.shape[1] == 0:
            return [self._class_shares(rows.targets)], "too few rows"
        families = self._families()
        if not rows.can_hold_out():
            return [self._untuned(families[0])], "too few rows"

        fits: dict[Family, list[Fit]] = {}
        for family in families:
            fits[family] = family_fits(
                family.learner, self._viewed(family.view), whole_path=self._basis.straight
            )
            # Here every candidate's held-out loss is about 0, and says nothing. Mixup on
            # nearly linear columns is the one known to find the best boundary.
            if family == _PREFERRED and self._separates(fits[family]):
                fits = {family: fits[family]}
                reason: Reason = "clean separation"
                break
        else:
            reason = "held-out loss"
        losses = [
            min(fit.calibration.loss for fit in own) * rows.n_observations for own in fits.values()
        ]
        temperature = _FAMILY_TEMPERATURE_AT_100_ROWS * max(rows.n_observations / 100, 1) ** 0.5
        weights = soft_minimum(losses, temperature if self._recipe.averages else 1e-9)
        if self._tuning is not self._table or self._rest is not None:
            winner = list(fits)[int(np.argmin(losses))]
            reason = "many rows" if len(fits) > 1 else reason
            return [self._finished_on_all(winner, _best(fits[winner]))], reason
        return [
            self._averaged(*entry, float(w)) for entry, w in zip(fits.items(), weights, strict=True)
        ], reason

    def _families(self) -> list[Family]:
        """The recipe's families, less what this table's shape rules out or makes the same."""
        targets, families = self._tuning.rows.targets, []
        n_rows = len(targets.labels)
        for learner, view in self._recipe.families:
            if not self._basis.curved:
                view = "ranked" if view.startswith("ranked") else "clipped"
            if self._rest is not None:  # Only a loss of scores can be finished in parts.
                learner = "Mixup"
            if learner == "Mixup" and targets.width > 1 and n_rows > _MOST_SOFTMAX_MIXUP_ROWS:
                learner = "logistic"
            size = min(n_rows, self._view(view).shape[1])
            if learner != "discriminant" or size <= _MOST_DISCRIMINANT_SIZE:
                families.append(Family(learner, view))
        return list(dict.fromkeys(families))

    def _separates(self, fits: list[Fit]) -> bool:
        """Few rows for their columns can look clean by luck."""
        rows = self._tuning.rows
        enough = rows.n_observations >= max(50, 3 * self._view("clipped").shape[1])
        return enough and _best(fits).held_out_errors <= len(rows.observations) // 400

    def _view(self, view: View) -> Numbers:
        if view not in self._views:
            weights = self._tuning.rows.targets.weights
            self._views[view] = view_matrix(view, self._basis, self._expansion, weights)
        return self._views[view]

    def _viewed(self, view: View) -> Rows:
        return self._tuning.rows.with_columns(self._expansion @ self._view(view))

    def _averaged(self, family: Family, fits: list[Fit], weight: float) -> _Part:
        temperature = _PENALTY_TEMPERATURE if self._recipe.averages else 1e-9
        shares = soft_minimum([fit.merit for fit in fits], temperature)
        coef = np.tensordot(shares, [fit.calibration.slope * fit.coef for fit in fits], 1)
        intercept = shares @ [fit.calibration.apply(fit.intercept) for fit in fits]
        best = _best(fits)
        ingredient = Ingredient(
            *family, weight, best.l2, best.calibration.slope, best.calibration.loss
        )
        return _Part(ingredient, self._view(family.view) @ coef, intercept)

    def _finished_on_all(self, family: Family, fit: Fit) -> _Part:
        view = self._view(family.view)
        rows = self._table.rows.with_columns(self._basis.expand_times(self._table.encoded, view))
        # A penalty acts as a prior, whose weight against the mean loss falls as rows are added.
        n_observations = rows.n_observations / (self._rest.share if self._rest else 1)
        l2 = fit.l2 * self._tuning.rows.n_observations / n_observations
        if self._rest is None:
            coef, intercept = refit(family.learner, rows, l2)
        else:
            spread = self._rest.spread(
                self._far_rule, partial(self._basis.expand_times, matrix=view)
            )
            coef, intercept = refit_spread(family.learner, spread, rows, l2)
        calibration = fit.calibration
        if n_observations >= AMPLE_ROWS_PER_COLUMN * view.shape[1]:
            scores = rows.X @ coef + intercept
            calibration = calibrate(
                scores, rows.targets, rows.n_observations, limits=DISCRIMINANT_SLOPES
            )
        ingredient = Ingredient(*family, 1.0, l2, calibration.slope, fit.calibration.loss)
        return _Part(ingredient, view @ (calibration.slope * coef), calibration.apply(intercept))

    def _untuned(self, family: Family) -> _Part:
        l2 = 0.05
        coef, intercept = refit(family.learner, self._viewed(family.view), l2)
        return _Part(
            Ingredient(*family, 1.0, l2, 1.0, None), self._view(family.view) @ coef, intercept
        )

    def _class_shares(self, targets: Targets) -> _Part:
        ingredient = Ingredient("logistic", "clipped", 1.0, 1.0, 1.0, None)
        return _Part(ingredient, np.zeros((0, targets.width)), targets.prior_scores())


def _best(fits: list[Fit]) -> Fit:
    return min(fits, key=lambda fit: fit.merit)
