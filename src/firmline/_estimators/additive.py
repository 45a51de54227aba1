"""The model behind FirmClassifier: one curve per column, summed."""

import msgspec
import numpy as np
from scipy import sparse

from firmline._estimators.validation import Labels
from firmline._features.schema import Encoded
from firmline._objectives.mixing import BetaMixing
from firmline._solvers.descent import Stopping
from firmline._solvers.mixup_fit import MixupSettings, fit_mixup
from firmline._types import Floats, Numbers


class Additive(msgspec.Struct, frozen=True):
    centre: Floats
    scale: Floats
    coef: Floats
    intercept: Floats

    def scores(self, encoded: Encoded) -> Floats:
        scores: Floats = _design(encoded, self.centre, self.scale) @ self.coef + self.intercept
        return scores


def fit_additive(encoded: Encoded, labels: Labels) -> Additive:
    values, weights = encoded.measures, labels.sample_weights
    if sparse.issparse(values):
        centre, scale = np.zeros(values.shape[1]), np.ones(values.shape[1])
    else:
        totals = np.maximum(weights @ ~np.isnan(values), 1e-300)
        centre = weights @ np.nan_to_num(values) / totals
        scale = np.sqrt(weights @ np.nan_to_num(values - centre) ** 2 / totals)
        scale[scale == 0] = 1
    settings = MixupSettings(
        [BetaMixing(1), BetaMixing(0.2)], None, True, True, Stopping(1e-6, 1000)
    )
    fit = fit_mixup(labels.sample(_design(encoded, centre, scale)), settings)
    return Additive(centre, scale, fit.coef, fit.intercept)


def _design(encoded: Encoded, centre: Floats, scale: Floats) -> Numbers:
    values = encoded.measures
    if not sparse.issparse(values):
        values = sparse.csr_array(3 * np.tanh(np.nan_to_num((values - centre) / scale) / 3))
    return sparse.hstack([values, encoded.indicators], format="csr")
