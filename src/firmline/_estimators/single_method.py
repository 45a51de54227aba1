"""One of the linear classifiers on a table's encoded columns, in place of the blend."""

import warnings
from dataclasses import replace

import numpy as np
from scipy import sparse

from firmline._additive.basis import learn_basis
from firmline._additive.blend import Blend, Ingredient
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


def fit_single_method(method: str, encoded: Encoded, sample: Sample) -> Blend:
    weights = sample.targets_for(sample.labels, sample.sample_weights).weights
    basis = learn_basis(encoded.measures, weights, straight=True)
    coef, intercept = linear_model(method, replace(sample, X=basis.expand(encoded)))
    name = METHODS[method].__name__.removesuffix("Classifier")
    ingredient = Ingredient(name, None, 1.0, 0.0, 1.0, None)
    return Blend(basis, coef, intercept, [ingredient], "as asked", np.zeros(0, dtype=int))


def linear_model(method: str, sample: Sample) -> tuple[Floats, Floats]:
    """Coefficients and intercepts for the sample's columns."""
    # A column made wide by a wild cell would otherwise escape the penalty.
    spreads = column_moments(sample.X, sample.sample_weights / sample.sample_weights.sum()).spread
    factors = 1 / np.maximum(spreads, 1)
    model = METHODS[method](class_weight=dict(enumerate(sample.class_weights)))
    # The caller gives this warning, with the classes' real names.
    with warnings.catch_warnings(action="ignore", category=LoneRowWarning):
        model.fit(sample.X @ sparse.diags_array(factors), sample.labels, sample.sample_weights)
    return model.coef_.T * factors[:, None], model.intercept_
