import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from firmline._learners.laplace.row_tails import RowTails
from firmline.theory import laplace_kl, laplace_sum_density, laplace_sum_log_tail, laplace_sum_tail
from tests.support import reference


def reference_cases():
    rules = {
        "list": lambda values: np.array(values, dtype=float),
        "repeat": lambda values, counts: np.repeat(values, counts).astype(float),
        "linear": lambda d: np.arange(1, d + 1) / d,
        "harmonic": lambda d: 1 / np.arange(1, d + 1),
        "geometric": lambda d, decades: 10 ** (-decades * np.arange(d) / (d - 1)),
    }
    for case in reference("laplace")["tail_cases"]:
        yield case, rules[case["scales"].pop("kind")](**case["scales"])


def test_reference_tails():
    functions = {
        "tail": laplace_sum_tail,
        "log_tail": laplace_sum_log_tail,
        "density": laplace_sum_density,
    }
    for case, scales in reference_cases():
        for name, function in functions.items():
            assert_allclose(
                function(case["z"], scales), float(case[name]), 1e-10, err_msg=case["name"]
            )


def test_reference_divergences():
    for case in reference("laplace")["kl_cases"]:
        expected = float(case.pop("kl"))
        assert laplace_kl(
            **{name: case[name] for name in ("mu_q", "sigma_q", "mu_p", "sigma_p")}
        ) == pytest.approx(expected, rel=1e-10, abs=1e-15)


@given(st.integers(1, 6), st.floats(0, 200))
def test_the_papers_closed_form_at_small_sizes(size, z):
    scales = 1.5 ** np.arange(size)
    amounts = [
        np.prod([b**2 / (b**2 - other**2) for other in scales if other != b]) / 2 for b in scales
    ]
    assert laplace_sum_tail(z, scales) == pytest.approx(
        amounts @ np.exp(-z / scales), rel=1e-10, abs=0
    )


def test_arrays_signs_and_extremes():
    z = np.array([[-np.inf, -2, 0], [2, 1e20, np.inf]])
    upper = np.exp(-2) / 2
    assert_allclose(laplace_sum_tail(z, [0, 1]), [[1, 1 - upper, 0.5], [upper, 0, 0]], rtol=1e-12)
    assert_allclose(
        laplace_sum_log_tail([1e4, 1e20], [1]), np.log(0.5) - np.array([1e4, 1e20]), 1e-13
    )


@pytest.mark.parametrize("scales", [[], [0, 0], [1, -1], [np.inf], [[1, 2]]])
def test_impossible_scales_are_refused(scales):
    with pytest.raises(ValueError, match="scales"):
        laplace_sum_tail(1, scales)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_columns", [1, 3, 20, 300])
def test_the_training_contour_agrees_with_the_precise_one(container, n_columns):
    generator = np.random.default_rng(0)
    X = generator.standard_cauchy((40, n_columns)) * (generator.random((40, n_columns)) < 0.6)
    X[:, 0] = 1
    lengths = np.linalg.norm(X, axis=1)
    margins = lengths * np.r_[0.01, 200, generator.exponential(2, 38)]
    found = RowTails(container(X)).at(margins)

    def precise(function, shift=0.0):
        pairs = zip(margins + shift * lengths, np.abs(X), strict=True)
        return np.array([function(*pair) for pair in pairs])

    assert_allclose(found.tail, precise(laplace_sum_tail), atol=1e-10)
    assert_allclose(found.density * lengths, precise(laplace_sum_density) * lengths, atol=1e-10)
    bend = (precise(laplace_sum_density, -1e-5) - precise(laplace_sum_density, 1e-5)) / 2e-5
    assert_allclose(found.bend * lengths**2, bend * lengths, atol=1e-6)
