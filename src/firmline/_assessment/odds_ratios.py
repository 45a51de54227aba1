"""Each column's effect on the odds of a class, with a bootstrap interval.

The effects are those of the fitted, penalised model, so they are shrunk towards 1 and say what
predicts, not what causes. The bootstrap reweights whole groups of rows and refits one
member of the blend at its chosen penalty, each member as often as its weight says.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse, stats

from firmline._additive.blend import Ingredient
from firmline._additive.candidates import refit
from firmline._additive.effects import indicator_functions, number_functions
from firmline._additive.views import view_matrix
from firmline._estimators.firm import FirmClassifier
from firmline._estimators.single_method import linear_model
from firmline._features.dates import days_as_text
from firmline._features.schema import MEASURED, Encoded
from firmline._matrices.entries import column_quantiles
from firmline._objectives.base import Targets
from firmline._solvers.calibration import calibrate
from firmline._solvers.minimise import stratified_rows
from firmline._solvers.rows import Rows, Sample
from firmline._threads import row_threads
from firmline._types import Floats, Integers, Numbers

MOST_COLUMNS = 100
MOST_LEVELS = 10
_MOST_ROWS = 5000
_RESAMPLES = 50


@dataclass(frozen=True)
class OddsRatio:
    """The factor on the positive class's odds when `column` is `value` instead of `reference`.

    For numbers and dates those are the upper and lower quartile, or the ends of the range if
    the quartiles are equal. For a category the reference is its commonest level, and a gap is
    None. `low` and `high` make a 95% interval.
    """

    column: str
    value: float | str | None
    reference: float | str | None
    ratio: float
    low: float
    high: float


def odds_ratios(
    model: FirmClassifier, encoded: Encoded, targets: Targets, groups: Integers
) -> list[OddsRatio]:
    """For the most important columns in order, and the commonest levels of each category."""
    described, contrasts = [], []
    for name in list(model.explain().importance)[:MOST_COLUMNS]:
        if name not in model._schema.vocabularies:
            values, functions = _compared(model, encoded, name)
            described += [(name, value, values[0]) for value in values[1:]]
            contrasts.append(functions[1:] - functions[[0] * (len(values) - 1)])
    if not described:
        return []
    contrast = sparse.vstack(contrasts, format="csr")
    sign = 1 if model._decision_rule(model.classes_)[0] else -1
    logs = sign * (contrast @ model._additive.coef)[:, 0]
    margins = stats.t.ppf(0.975, _RESAMPLES - 1) * _standard_errors(
        model, encoded, targets, groups, contrast
    )
    numbers = np.exp(np.clip(np.c_[logs, logs - margins, logs + margins], -700, 700)).tolist()
    return [OddsRatio(*about, *figures) for about, figures in zip(described, numbers, strict=True)]


def _compared(
    model: FirmClassifier, encoded: Encoded, name: str
) -> tuple[list[float | str | None], Numbers]:
    """The reference and then the values to compare with it, and their rows of the expansion."""
    schema, basis = model._schema, model._additive.basis
    if name in schema.levels:
        levels = schema.levels[name]
        order = np.argsort(-np.array(levels.shares), kind="stable")[:MOST_LEVELS]
        # A bootstrap cannot see the doubt in a level of a few rows that all agree.
        order = order[: max(1, (np.array(levels.shares) * encoded.measures.shape[0] > 4.5).sum())]
        return [levels.names[i] for i in order], indicator_functions(schema, basis, name)[order]
    column = encoded.measures[:, [schema.of(*MEASURED).index(name)]]
    ends = column_quantiles(column, np.ones(column.shape[0]), np.array([0.25, 0.75, 0, 1]))[:, 0]
    values = ends[:2] if ends[0] < ends[1] else ends[2:]
    if values[0] == values[1]:  # Whether it is filled in is all that such a column says.
        values[1] = np.nan
    show = days_as_text if name in schema.day_first else float
    shown = [None if np.isnan(value) else show(value) for value in values]
    return shown, number_functions(schema, basis, name, values)


def _standard_errors(
    model: FirmClassifier, encoded: Encoded, targets: Targets, groups: Integers, contrast: Numbers
) -> Floats:
    n_rows = len(groups)
    near = np.delete(np.arange(n_rows), model._additive.far_rows)
    rows = near[stratified_rows(targets.take(near), _MOST_ROWS)]
    groups, targets = np.unique(groups[rows], return_inverse=True)[1], targets.take(rows)
    expansion = model._additive.basis.expand(encoded.take(rows))
    members = model._additive.ingredients
    shares = np.cumsum([member.weight for member in members])
    turns = np.searchsorted(shares, (np.arange(_RESAMPLES) + 0.5) / _RESAMPLES).tolist()
    # Exponential weights (Rubin's bootstrap) never lose a class, however rare.
    draws = np.random.default_rng(0).exponential(size=(_RESAMPLES, groups.max() + 1))
    with row_threads(), warnings.catch_warnings(action="ignore"):
        fits = {turn: _refitter(model, members[turn], expansion, targets) for turn in set(turns)}
        resampled = [
            contrast @ fits[turn](targets.weights * draw[groups])
            for turn, draw in zip(turns, draws, strict=True)
        ]
    # From a subsample, the spread scales to all the rows, or to all the groups if it is theirs.
    scale = np.sqrt(len(rows) / len(near)) if groups.max() + 1 > 0.9 * len(rows) else 1
    return np.std(resampled, axis=0, ddof=1) * scale


def _refitter(
    model: FirmClassifier, member: Ingredient, expansion: Numbers, targets: Targets
) -> Callable[[Floats], Floats]:
    """A map from row weights to coefficients on the expansion."""
    if member.view is None:
        sample = Sample(expansion, targets.labels, targets.weights, np.ones(2))

        def fit_as_asked(weights: Floats) -> Floats:
            reweighted = replace(sample, sample_weights=weights / weights.mean())
            return linear_model(model.method, reweighted)[0][:, 0]

        return fit_as_asked
    view = view_matrix(member.view, model._additive.basis, expansion, targets.weights)
    columns, ones = expansion @ view, np.ones(len(targets.labels))

    def fit(weights: Floats) -> tuple[Floats, float]:
        reweighted = Targets(targets.labels, weights / weights.sum(), 2)
        coef, intercept = refit(member.learner, Rows(columns, reweighted, ones), member.l2)
        slope = calibrate(
            columns @ coef + intercept, reweighted, len(ones), limits=(0.01, 100)
        ).slope
        return view @ coef[:, 0], slope

    # The slope on fitted scores is too steep, but it varies as the honest one does.
    usual_slope = fit(targets.weights)[1]
    return lambda weights: np.multiply(*fit(weights)) * member.slope / usual_slope
