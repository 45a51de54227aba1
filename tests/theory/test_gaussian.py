import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, optimize, stats

from firmline import Mixing, MixupClassifier
from firmline.theory import (
    GaussianModel,
    expected_loss,
    expected_minimizer,
    max_margin_direction,
    rows_needed,
)
from tests.support import X4, cosine, numerical_gradient, reference

LOPSIDED = np.random.default_rng(0).standard_normal((50, 2)) * [1, 1e12]
SKEWED = Mixing({0.2: 0.3, 0.9: 0.7}, lambda share: share**2 / (share**2 + (1 - share) ** 2))


def random_model(dimension, kappa, seed=0):
    generator = np.random.default_rng(seed)
    root = generator.standard_normal((dimension, 2 * dimension)) / np.sqrt(2 * dimension)
    return GaussianModel(generator.standard_normal(dimension) / 2, root @ root.T, kappa)


def test_the_preset_has_the_papers_values():
    values, model = reference("gaussian"), GaussianModel.paper(kappa=2)
    assert_array_equal(model.mu, values["mu"])
    assert_array_equal(model.sigma, values["sigma"])
    assert model.cosine(model.mu) == pytest.approx(values["cosine_of_mu_with_bayes_direction"])
    distance = np.sqrt(2 * values["mu_sigma_inverse_mu"])
    assert model.best_error == pytest.approx(stats.norm.cdf(-distance))
    doubled = GaussianModel.paper(kappa=1, dimension=20)
    assert doubled.best_error == pytest.approx(model.best_error)


def test_the_exact_error_is_the_share_of_sampled_mistakes():
    model = random_model(3, 1.5)
    X, y = model.sample(400_000, 0)
    assert_allclose(np.cov(X[y == 1].T), model.sigma / 1.5, atol=0.01)
    fitted = MixupClassifier(1.0, 0.0, class_weight={0: 3}).fit(*model.sample(30, 1))
    exact = model.error(fitted.coef_, fitted.intercept_)
    assert exact == pytest.approx(1 - fitted.score(X, y), abs=0.003)
    assert exact > model.best_error


@pytest.mark.parametrize(
    ("method", "dimension", "n", "mixing"),
    [
        ("erm", 4, None, None),
        ("mixup", 4, None, None),
        ("mixup", 4, 3, SKEWED),
        ("masking", 4, 5, None),
        ("masking", 4, None, SKEWED),
        ("masking", 14, None, None),
    ],
)
def test_expected_losses_match_monte_carlo(method, dimension, n, mixing):
    model, size = random_model(dimension, 2), 300_000
    generator = np.random.default_rng(1)
    coef = 2 * model.best_direction + generator.standard_normal(dimension) / 2
    (X, y), (other_X, other_y) = model.sample(size, 2), model.sample(size, 3)
    label_shares = shares = generator.beta(0.7, 0.7, size)
    if mixing:
        label_shares = generator.choice([0.2, 0.9], size, p=[0.3, 0.7])
        shares = label_shares**2 / (label_shares**2 + (1 - label_shares) ** 2)
    shares = generator.random(X.shape) < shares[:, None] if method == "masking" else shares[:, None]
    is_same = generator.random(size) < (1 if method == "erm" else 1 / (n or np.inf))
    other_X[is_same], other_y[is_same] = X[is_same], y[is_same]
    scores = (shares * X + (1 - shares) * other_X) @ coef
    losses = np.logaddexp(0, scores) - (label_shares * y + (1 - label_shares) * other_y) * scores
    law = {"mixing": mixing} if mixing else {"alpha": 0.7}
    found = expected_loss(model, coef, method, n=n, **law)
    assert found == pytest.approx(losses.mean(), abs=4 * stats.sem(losses))


@given(st.floats(-20, 20), st.floats(0.05, 30))
def test_the_plain_loss_matches_adaptive_quadrature_even_when_tiny(weight, kappa):
    def integrand(z):
        return np.logaddexp(0, -weight * (1 + z / np.sqrt(kappa))) * np.exp(-z * z / 2)

    area = integrate.quad(integrand, -30, 30, points=[-np.sqrt(kappa), 0], epsabs=0, limit=200)[0]
    found = expected_loss(GaussianModel([1], [[1]], kappa), [weight], "erm")
    assert found == pytest.approx(area / np.sqrt(2 * np.pi), rel=1e-7, abs=0)


@pytest.mark.parametrize("kappa", [0.01, 1, 300])
def test_the_plain_minimiser_is_the_true_log_odds(kappa):
    model = GaussianModel.paper(kappa)
    expected = 2 * kappa * np.linalg.solve(model.sigma, model.mu)
    assert_allclose(expected_minimizer(model, "erm"), expected, rtol=1e-6)


@pytest.mark.parametrize("method", ["mixup", "masking"])
def test_the_loss_is_level_at_its_minimiser(method):
    model = random_model(3, 4)
    best = expected_minimizer(model, method, n=20)
    slopes = numerical_gradient(lambda coef: expected_loss(model, coef, method, n=20), best)
    assert_allclose(slopes, 0, atol=1e-7)


def test_mixup_is_bounded_and_right_while_masking_forgets_the_covariance():
    sharp, sharper = GaussianModel.paper(1e3), GaussianModel.paper(1e6)
    mixup = expected_minimizer(sharper, "mixup")
    assert_allclose(expected_minimizer(sharp, "mixup"), mixup, rtol=0.01)
    assert sharper.cosine(mixup) > 1 - 1e-9
    masked = expected_minimizer(sharper, "masking")
    round_model = GaussianModel(sharper.mu, np.eye(10), 1e6)
    assert cosine(masked, expected_minimizer(round_model, "masking")) > 0.9999
    assert sharper.cosine(masked) < 0.6


@given(st.integers(0, 1000), st.sampled_from([(30, 3), (4, 9)]), st.sampled_from([1e-6, 1, 1e6]))
def test_the_widest_margin_matches_a_general_solver(seed, shape, unit):
    X = np.random.default_rng(seed).standard_normal(shape)
    X[:, 0] = np.abs(X[:, 0]) * np.resize([1, -1], len(X)) + np.resize([0.2, -0.2], len(X))
    signed = X * np.sign(X[:, :1])
    constraint = optimize.LinearConstraint(signed, lb=1)
    start = 5 * np.eye(shape[1])[0]
    expected = optimize.minimize(lambda w: w @ w, start, constraints=constraint, tol=1e-12).x
    found = max_margin_direction(unit * X, np.where(X[:, 0] > 0, "b", "a"))
    assert_allclose(found, expected / np.linalg.norm(expected), atol=1e-4)


def test_rows_needed_is_about_where_fresh_draws_start_to_succeed():
    model = GaussianModel.paper(2)
    needed = rows_needed(model, "mixup", probability=0.5, draws=40)
    estimator = MixupClassifier(1.0, 0.0, calibrate=False, fit_intercept=False)

    def success(n):
        fits = (estimator.fit(*model.sample(n, 100 + draw)).coef_ for draw in range(40))
        return np.mean([model.cosine(coef) >= 0.95 for coef in fits])

    assert success(needed // 2) < 0.5 < success(2 * needed)
    assert rows_needed(model, "erm", probability=0.5, draws=20, max_rows=3 * needed) is None
    assert rows_needed(model, "masking", probability=0.5, draws=2, max_rows=300) is None


def test_mixup_that_mixes_nothing_needs_the_rows_of_plain_training():
    model, settings = GaussianModel.paper(1), {"alpha": 0, "draws": 5, "cosine": 0.85}
    plain, unmixed = (
        rows_needed(model, method, random_state=np.random.default_rng(0), **settings)
        for method in ("erm", "mixup")
    )
    assert plain == unmixed < 1000


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GaussianModel([1, 0], [[1, 2], [2, 1]]), "positive definite"),
        (lambda: GaussianModel([1, 0], np.eye(3)), r"got \(2,\) and \(3, 3\)"),
        (lambda: GaussianModel.paper(kappa=0), "kappa must be"),
        (lambda: GaussianModel.paper(dimension=15), "multiple of 10"),
        (lambda: GaussianModel.paper().error([1, 2]), "10 finite numbers"),
        (lambda: expected_minimizer(GaussianModel.paper(), "cutmix"), "got 'cutmix'"),
        (lambda: rows_needed(GaussianModel.paper(), "erm", cosine=95), "got 95"),
        (lambda: max_margin_direction(X4, [0, 1, 0, 1]), "No boundary"),
        (lambda: max_margin_direction(LOPSIDED, LOPSIDED[:, 0] > 0), "differ too much in size"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
