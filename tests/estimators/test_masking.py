from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special

from firmline import MaskMixupClassifier
from firmline.theory import GaussianModel, expected_minimizer
from tests.support import blobs, cosine


def bernoulli_masks():
    """Under a uniform λ: each mask of three columns, its probability and the mean λ."""
    for mask in product((0, 1), repeat=3):
        kept = sum(mask)
        yield np.array(mask), special.beta(kept + 1, 4 - kept), (kept + 1) / 5


def contiguous_masks():
    for length, chance in enumerate([1 / 6, 1 / 3, 1 / 3, 1 / 6]):
        for start in range(4 - length):
            mask = np.ones(3)
            mask[start : start + length] = 0
            yield mask, chance / (4 - length), 1 - length / 3


@pytest.mark.parametrize(
    ("mask", "masks"), [("bernoulli", bernoulli_masks), ("contiguous", contiguous_masks)]
)
def test_the_fit_is_near_the_minimum_over_every_pair_and_mask(mask, masks):
    X, y = blobs(20, 3)
    weights = np.where(y == 1, 1.0, 30.0)
    pairs = np.outer(weights, weights) / weights.sum() ** 2

    def loss(params):
        total = 0.001 / 2 * params[:3] @ params[:3]
        for kept, chance, share in masks():
            scores = (kept * X[:, None] + (1 - kept) * X) @ params[:3] + params[3]
            targets = share * y[:, None] + (1 - share) * y
            total += chance * np.sum(pairs * (np.logaddexp(0, scores) - targets * scores))
        return total

    model = MaskMixupClassifier(l2=0.001, mask=mask).fit(X, y, sample_weight=weights)
    expected = optimize.minimize(loss, np.zeros(4), tol=1e-10).x
    assert_allclose(np.append(model.coef_, model.intercept_), expected, atol=0.06)


def test_many_rows_lead_to_the_wrong_direction_that_theory_gives():
    model = GaussianModel.paper(kappa=2)
    coef = MaskMixupClassifier(l2=0, fit_intercept=False).fit(*model.sample(30_000, 0)).coef_[0]
    assert cosine(coef, expected_minimizer(model, "masking")) > 0.995
    assert model.cosine(coef) < 0.85


def test_the_seed_decides_the_masks():
    X, y = blobs()
    first, again, other = (MaskMixupClassifier(random_state=s).fit(X, y).coef_ for s in (1, 1, 2))
    assert_array_equal(first, again)
    assert 0 < np.abs(first - other).max() < 0.1


@pytest.mark.parametrize("setting", [{"mask": "box"}, {"random_state": -1}, {"alpha": "auto"}])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be"):
        MaskMixupClassifier(**setting).fit(*blobs())


def test_a_seed_may_be_a_generator_or_left_to_numpy():
    X, y = blobs(20, 3)
    first, again, free = (
        MaskMixupClassifier(random_state=seed).fit(X, y).coef_
        for seed in (np.random.RandomState(0), np.random.RandomState(0), None)
    )
    assert_array_equal(first, again)
    assert (free != first).any()
