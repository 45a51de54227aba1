"""The linear classifier of the masking loss."""

from typing import Any, Literal, Self

import numpy as np

from firmline._estimators import parameters
from firmline._estimators.base import LinearClassifier, warn_not_converged, warn_of_divergence
from firmline._estimators.validation import warn_of_lone_rows
from firmline._matrices.moments import column_moments
from firmline._objectives.masking import masked_pairs
from firmline._objectives.mixing import BetaMixing, Mixing
from firmline._solvers.mixup_fit import MixupSettings, fit_mixup
from firmline._solvers.rows import Rows, Sample
from firmline._threads import row_threads


class MaskMixupClassifier(LinearClassifier):
    """A linear classifier fitted to pairs of rows that swap some of their columns, like CutMix.

    **It distorts the boundary**, and is here for comparison. Masking breaks the correlations
    between columns, so more rows do not lead it to the best direction (Oh and Yun, 2023). Its
    probabilities are not calibrated. To predict, use `MixupClassifier`.

    It minimises the mean loss of a seeded sample of pairs and masks, plus
    ``l2 / 2 * (coef ** 2).sum()``. The sample has 32,768 pairs, or fewer past 128 columns, but
    at least two for each row.

    Parameters
    ----------
    alpha : float, default=1.0
        The share λ of columns that a row keeps is drawn from Beta(alpha, alpha).
    l2 : float or "auto", default="auto"
        The penalty. "auto" is a typical column's variance divided by the number of rows.
    mask : "bernoulli" or "contiguous", default="bernoulli"
        "bernoulli" keeps each column with probability λ, and mixes the labels by λ.
        "contiguous" replaces one run of columns, and mixes the labels by its length.
    mixing : Mixing, optional
        Any other mixing law and map, in place of `alpha`.
    random_state : int, RandomState or None, default=0
        The seed of the pairs and masks.
    fit_intercept, class_weight, tol, max_iter
        As for `MixupClassifier`.

    Attributes
    ----------
    classes_, coef_, intercept_, l2_, n_iter_, n_features_in_, feature_names_in_
        As for `MixupClassifier`.

    Examples
    --------
    >>> from firmline import MaskMixupClassifier
    >>> X, y = [[-2, -1], [-1, -2], [1, 2], [2, 1]], [0, 0, 1, 1]
    >>> MaskMixupClassifier(mask="contiguous").fit(X, y).predict([[1, 1]]).tolist()
    [1]
    """

    def __init__(
        self,
        alpha: float = 1.0,
        l2: float | Literal["auto"] = "auto",
        *,
        mask: Literal["bernoulli", "contiguous"] = "bernoulli",
        mixing: Mixing | None = None,
        fit_intercept: bool = True,
        class_weight: dict[Any, float] | Literal["balanced"] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        tol: float = 1e-6,
        max_iter: int = 1000,
    ) -> None:
        self.alpha = alpha
        self.l2 = l2
        self.mask = mask
        self.mixing = mixing
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.random_state = random_state
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to an array, sparse matrix or numeric data frame. Weights act as repeated rows."""
        mixing = parameters.mixing_law(self.alpha, self.mixing)
        l2 = parameters.number_or_auto("l2", self.l2)
        intercept = parameters.flag("fit_intercept", self.fit_intercept)
        seed = parameters.seed(self.random_state)
        stopping = parameters.stopping(self.tol, self.max_iter)
        if self.mask not in ("bernoulli", "contiguous"):
            raise ValueError(f"mask must be 'bernoulli' or 'contiguous'; got {self.mask!r}.")
        with row_threads():
            sample, labels = self._sample(X, y, sample_weight)
            rows = sample.merged()
            if l2 is None:
                l2 = _typical_variance(rows) / max(sample.total_weight, len(rows.observations))
            mixed, targets = masked_pairs(
                rows.X, rows.targets, mixing, contiguous=self.mask == "contiguous", seed=seed
            )
            fit = fit_mixup(
                Sample(mixed, targets.labels, targets.weights, np.ones(targets.n_classes)),
                MixupSettings([BetaMixing(0)], l2, False, intercept, stopping),
            )
        warn_of_lone_rows(labels)
        if fit.diverges:
            warn_of_divergence()
        elif not fit.converged:
            warn_not_converged(fit.n_iter)
        self._set_model(labels.classes, fit.coef, fit.intercept)
        self.l2_, self.n_iter_ = l2, fit.n_iter
        return self


def _typical_variance(rows: Rows) -> float:
    """Weighted by itself, or the nearly empty columns of sparse data would bring it to nothing."""
    variances = column_moments(rows.X, rows.targets.weights).spread ** 2
    return float(variances / variances.sum() @ variances) if variances.any() else 1.0
