"""One of the linear classifiers on a table's encoded columns, in place of the blend."""

import warnings

import numpy as np

from firmline._additive.basis import learn_basis
from firmline._additive.blend import Blend, Ingredient
from firmline._estimators.laplace import BaLaBoostClassifier, RobuCoPClassifier
from firmline._estimators.mixup import MixupClassifier
from firmline._features.schema import Encoded
from firmline._solvers.rows import Sample

METHODS = {
    "mixup": MixupClassifier,
    "robucop": RobuCoPClassifier,
    "balaboost": BaLaBoostClassifier,
}


def fit_single_method(method: str, encoded: Encoded, sample: Sample) -> Blend:
    weights = sample.targets_for(sample.labels, sample.sample_weights).weights
    basis = learn_basis(encoded.measures, weights, straight=True)
    model = METHODS[method](class_weight=dict(enumerate(sample.class_weights)))
    with warnings.catch_warnings():
        # The caller gives this warning, with the classes' real names.
        warnings.filterwarnings("ignore", "Class.* only one row")
        model.fit(basis.expand(encoded), sample.labels, sample.sample_weights)
    ingredient = Ingredient(type(model).__name__.removesuffix("Classifier"), None, 1.0, 0, 1, None)
    no_rows = np.zeros(0, dtype=int)
    return Blend(basis, model.coef_.T, model.intercept_, [ingredient], "as asked", no_rows)
