from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from firmline import BaLaBoostClassifier, RobuCoPClassifier, load, save
from firmline._learners.laplace.balaboost import BaLaBoostNewton
from firmline._learners.laplace.boosting import Booster
from firmline._learners.laplace.robucop import RobuCoP
from firmline._learners.laplace.row_tails import RowTails
from firmline._solvers.descent import Stopping
from firmline.theory import laplace_kl, laplace_sum_density, laplace_sum_tail
from tests.support import blobs, numerical_gradient, shared_table

TIGHT = Stopping(1e-8, 500)


def two_classes(n_rows=30, n_columns=3, seed=0):
    X, y = blobs(n_rows, n_columns, gap=1.5, seed=seed)
    return np.c_[X, np.ones(n_rows)], 2.0 * y - 1


def robucop_objective(features, signs, c, mean, scale, gibbs=False):
    """Row by row, from the precise tail."""
    total = laplace_kl(mean, scale, 0, 1)
    for margin, row in zip(signs * (features @ (mean / scale)), np.abs(features), strict=True):
        is_tangent = margin < 0 and not gibbs
        total += c * (
            0.5 - laplace_sum_density(0, row) * margin
            if is_tangent
            else laplace_sum_tail(margin, row)
        )
    return total


@pytest.mark.parametrize("gibbs", [False, True])
def test_robucop_is_stationary_in_its_mean_and_scale(gibbs):
    features, signs = two_classes()
    found = RobuCoP(features, TIGHT, gibbs=gibbs).fit(signs, np.full(30, 2.0))
    slopes = numerical_gradient(
        lambda p: robucop_objective(features, signs, 2, p[1:], p[0], gibbs),
        np.r_[found.scale[0], found.mean],
    )
    assert_allclose(slopes, 0, atol=1e-5)


@pytest.mark.parametrize("c", [0.1, 1.0, 5.0])
def test_the_papers_alternation_reaches_the_same_objective(c):
    features, signs = two_classes()
    n_rows, d = features.shape
    # The paper adds each unit vector with each label, and solves for μ at a fixed σ.
    rows = np.vstack([signs[:, None] * features, np.eye(d), -np.eye(d)])
    tails, normalised = RowTails(rows), np.zeros(d)

    def at_fixed_scale(mean, costs):
        margins = rows @ mean
        tail, density, _ = tails.at(np.maximum(margins, 0))
        return costs @ (tail - density * np.minimum(margins, 0)), -(costs * density) @ rows

    for _ in range(60):
        scale = d / np.sum(np.abs(normalised) + np.exp(-np.abs(normalised)))
        costs = np.r_[np.full(n_rows, c), np.full(2 * d, 2 * scale)]
        normalised = optimize.minimize(at_fixed_scale, normalised, (costs,), jac=True, tol=1e-8).x

    found = RobuCoP(features, TIGHT).fit(signs, np.full(n_rows, c))
    assert robucop_objective(features, signs, c, found.mean, found.scale) == pytest.approx(
        robucop_objective(features, signs, c, scale * normalised, scale), abs=1e-7
    )


@given(st.integers(0, 999), st.floats(0.01, 3))
def test_the_papers_lower_bound_on_the_scale(seed, c):
    features, signs = two_classes(12, 4, seed)
    scale = RobuCoP(features, TIGHT).fit(signs, np.full(12, c)).scale[0]
    assert np.exp(-c * 12 / (2 * 5)) <= scale <= 1


def booster_objective(features, signs, mean, scale):
    inflation = 1 / np.prod(1 - (scale * features) ** 2, axis=1)
    losses = np.logaddexp(0, np.log(inflation) - signs * (features @ mean))
    return laplace_kl(mean, scale, 0, 1) + losses.sum()


@given(st.integers(0, 999))
def test_no_round_raises_the_objective_or_misses_its_promise(seed):
    generator = np.random.default_rng(seed)
    features, signs = generator.standard_t(2, (25, 4)), generator.choice([-1.0, 1.0], 25)
    booster = Booster(features, signs, np.ones(25))
    before = booster_objective(features, signs, booster.mean, booster.scale)
    for _ in islice(booster.rounds(), 20):
        after = booster_objective(features, signs, booster.mean, booster.scale)
        assert after <= before + 1e-10
        before = after
        for unit, step, gain in zip(np.eye(4), *booster.closed_form_steps(), strict=True):
            stepped = booster_objective(features, signs, booster.mean + step * unit, booster.scale)
            assert stepped <= after - max(gain, 0) + 1e-10


def test_newton_and_the_rounds_reach_the_same_minimum():
    features, signs = two_classes()
    found = BaLaBoostNewton(features, TIGHT).fit(signs, np.ones(30))
    booster = Booster(features, signs, np.ones(30))
    list(islice(booster.rounds(), 1000))
    assert_allclose(np.r_[found.mean, found.scale], np.r_[booster.mean, booster.scale], atol=1e-5)
    slopes = numerical_gradient(
        lambda p: booster_objective(features, signs, p[:4], p[4:]), np.r_[found.mean, found.scale]
    )
    assert_allclose(slopes, 0, atol=1e-4)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_stages_change_one_weight_each_and_end_at_the_model(n_classes, tmp_path):
    X, y = blobs(n_classes=n_classes)
    X = np.c_[np.ones(len(X)), X]
    save(BaLaBoostClassifier(n_rounds=12).fit(X, y), tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    stages = np.array(list(model.staged_decision_function(np.r_[np.zeros((1, 5)), np.eye(5)])))
    assert (np.abs(np.diff(stages[:, 1:] - stages[:, :1], axis=0)) > 1e-12).sum(axis=1).max() == 1
    assert_allclose(list(model.staged_decision_function(X))[11], model.decision_function(X))
    assert not hasattr(BaLaBoostClassifier(), "staged_predict")


@pytest.mark.parametrize("learner", [RobuCoPClassifier, BaLaBoostClassifier])
def test_the_uncalibrated_boundary_is_the_posterior_means(learner):
    X, y = blobs()
    model = learner(calibrate=False).fit(5 * X + 3, y)
    scores = (
        np.c_[(5 * X + 3 - model.center_) / model.scale_, np.ones(60)] @ model.posterior_mean_[0]
    )
    ratios = model.decision_function(5 * X + 3) / scores
    assert_allclose(ratios, abs(ratios[0]))


def corrupted_error(model, seed):
    generator = np.random.default_rng(seed)
    X = generator.standard_normal((8000, 8))
    y = X @ generator.standard_normal(8) > 0
    noise = 100 * generator.standard_normal((4000, 8)) * (generator.random((4000, 1)) < 0.3)
    return 1 - model.fit(X[:4000] + noise, y[:4000]).score(X[4000:], y[4000:])


@pytest.mark.parametrize(
    ("model", "low", "high"),
    [
        (RobuCoPClassifier(), 0, 0.02),
        (RobuCoPClassifier(gibbs=True), 0, 0.005),
        (BaLaBoostClassifier(), 0, 0.03),
        (BaLaBoostClassifier(equal_rows=False), 0.2, 1),
    ],
    ids=repr,
)
def test_grossly_corrupted_rows(model, low, high):
    assert low <= np.mean([corrupted_error(model, seed) for seed in range(10)]) <= high


@pytest.mark.parametrize("model", [RobuCoPClassifier(), BaLaBoostClassifier()], ids=repr)
def test_a_rare_class_is_not_ignored(model):
    X, y = shared_table("oil_spill")
    peer, gaps = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)), []
    for seed in range(6):
        X1, X2, y1, y2 = train_test_split(X, y, train_size=400, stratify=y, random_state=seed)
        areas = [roc_auc_score(y2, m.fit(X1, y1).decision_function(X2)) for m in (peer, model)]
        gaps.append(areas[0] - areas[1])
    assert np.mean(gaps) < 0.03
