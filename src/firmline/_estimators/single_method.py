"""One of the linear classifiers on a table's encoded columns, in place of the blend."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from firmline._additive.basis import learn_basis
from firmline._additive.blend import Blend, Ingredient
from firmline._estimators.distributed.chunks import ChunkedTable
from firmline._estimators.distributed.encoded import EncodedParts
from firmline._estimators.laplace import BaLaBoostClassifier, RobuCoPClassifier
from firmline._estimators.mixup import MixupClassifier
from firmline._estimators.validation import LoneRowWarning
from firmline._features.schema import Encoded
from firmline._matrices.moments import column_moments
from firmline._solvers.rows import Sample
from firmline._types import Floats

METHODS = {
    "mixup": MixupClassifier,
    "robucop": RobuCoPClassifier,
    "balaboost": BaLaBoostClassifier,
}


def fit_single_method(
    method: str, encoded: Encoded, sample: Sample, parts: EncodedParts | None
) -> Blend:
    """With `parts`, the sample only sets the scales, and the fit is on all the rows."""
    weights = sample.targets_for(sample.labels, sample.sample_weights).weights
    basis = learn_basis(encoded.measures, weights, straight=True)
    sample = replace(sample, X=basis.expand(encoded))
    if parts is None:
        coef, intercept = linear_model(method, sample)
    else:
        factors = _column_factors(sample)
        table = parts.table(None, partial(basis.expand_times, matrix=sparse.diags_array(factors)))
        columns = np.zeros((1, len(factors)))
        coef, intercept = _fit(
            method, parts.class_weights, factors, ChunkedTable(table, columns), None
        )
    name = METHODS[method].__name__.removesuffix("Classifier")
    ingredient = Ingredient(name, None, 1.0, 0.0, 1.0, None)
    return Blend(basis, coef, intercept, [ingredient], "as asked", np.zeros(0, dtype=int))


def linear_model(method: str, sample: Sample) -> tuple[Floats, Floats]:
    """Coefficients and intercepts for the sample's columns."""
    factors = _column_factors(sample)
    X = sample.X @ sparse.diags_array(factors)
    return _fit(method, sample.class_weights, factors, X, sample.labels, sample.sample_weights)


def _column_factors(sample: Sample) -> Floats:
    """A column made wide by a wild cell would otherwise escape the penalty."""
    spreads = column_moments(sample.X, sample.sample_weights / sample.total_weight).spread
    return 1 / np.maximum(spreads, 1)


def _fit(method: str, class_weights: Floats, factors: Floats, *data: Any) -> tuple[Floats, Floats]:
    model = METHODS[method](class_weight=dict(enumerate(class_weights)))
    # The caller gives this warning, with the classes' real names.
    with warnings.catch_warnings(action="ignore", category=LoneRowWarning):
        model.fit(*data)
    return model.coef_.T * factors[:, None], model.intercept_
