import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

from firmline._base.threads import map_blocks, row_threads
from firmline._matrices.coordinates import coordinates_for
from firmline._matrices.distinct import distinct_rows
from firmline._matrices.entries import column_quantiles
from firmline._matrices.implicit import ImplicitMatrix
from firmline._matrices.moments import column_moments
from firmline._matrices.stored import StoredMatrix

generator = np.random.default_rng(0)
X = generator.normal(2, 1, (9000, 70)) * (generator.random((9000, 70)) < 0.3)
CENTRE, FACTORS = generator.random(70), generator.random(71)
Z = np.c_[X - CENTRE, np.ones(len(X))] * FACTORS
CONTAINERS = [np.asarray, sparse.csr_array]


@pytest.mark.parametrize(
    "matrix",
    [StoredMatrix(Z), *(ImplicitMatrix(form(X), CENTRE, FACTORS) for form in CONTAINERS)],
    ids=["stored", "dense", "sparse"],
)
def test_products_equal_those_of_the_plain_matrix(matrix):
    params, values, weights = Z[:3].T, Z[:, :3], np.abs(Z[:, 0])
    with row_threads():
        assert_allclose(matrix.times(params), Z @ params, atol=1e-9)
        assert_allclose(matrix.transpose_times(values), Z.T @ values, atol=1e-9)
        assert_allclose(matrix.gram(weights), Z.T @ (weights[:, None] * Z), atol=1e-9)
        assert_allclose(matrix.squared_lengths(params), ((Z @ params) ** 2).sum(axis=1))
        assert_allclose(matrix.take(np.array([5, 2])).times(params), Z[[5, 2]] @ params)


@pytest.mark.parametrize("n_full", [0, 3])
def test_lengths_of_rows_with_few_entries_equal_the_plain_ones(n_full):
    values = np.eye(70)[np.arange(500) % 70] * X[:500, :1] + np.eye(70)[np.arange(500) % 9] * 2
    values[::3] = 0
    values[:, :n_full] = Z[:500, :n_full]
    plain, transform = np.c_[values - CENTRE, np.ones(500)] * FACTORS, Z[:71]
    lengths = ImplicitMatrix(sparse.csr_array(values), CENTRE, FACTORS).squared_lengths(transform)
    assert_allclose(lengths, ((plain @ transform) ** 2).sum(axis=1))


@given(st.integers(1, 40), st.integers(0, 1000))
def test_quantiles_under_equal_weights_are_numpys(n_rows, seed):
    values = np.random.default_rng(seed).choice([np.nan, *range(9)], (n_rows, 4))
    values[0], values[:, 3], levels = 1, np.nan, np.arange(9) / 8
    expected = np.nanquantile(values[:, :3], levels, axis=0, method="inverted_cdf")
    found = column_quantiles(values, np.full(n_rows, 0.1), levels)
    assert_array_equal(found, np.c_[expected, np.zeros(9)])


@pytest.mark.parametrize("container", CONTAINERS)
def test_moments_survive_far_and_constant_columns(container):
    values = np.c_[X[:, 0], 1e9 + X[:, 0], np.full(len(X), 0.1), np.zeros(len(X))]
    moments = column_moments(container(values), np.full(len(X), 1 / len(X)))
    assert_allclose(moments.centre, values.mean(axis=0))
    assert_allclose(moments.spread, [X[:, 0].std(), X[:, 0].std(), 0, 0], rtol=1e-6)


@pytest.mark.parametrize("container", CONTAINERS)
def test_copies_are_one_observation(container):
    rows = distinct_rows(container(np.tile(X[:40], (5, 1))), np.zeros(200, int), np.ones(200))
    assert_array_equal(rows.weights, np.full(40, 5))
    assert_array_equal(rows.observations, np.ones(40))


@pytest.mark.parametrize("container", CONTAINERS)
def test_rows_equal_by_chance_are_separate_observations(container):
    flags = container((X[:1000, :2] > 0).astype(float))
    rows = distinct_rows(flags, np.zeros(1000, int), np.ones(1000))
    assert len(rows.weights) == 4
    assert_allclose(rows.observations, rows.weights, rtol=0.2)


def test_overlapping_fits_give_the_blas_threads_back():
    with threadpool_limits(2, user_api="blas"):
        before = threadpool_info()
        first, second = row_threads(), row_threads()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert map_blocks(lambda block: block.start, 10, 2) == [0, 2, 4, 6, 8]
        second.__exit__(None, None, None)
        assert threadpool_info() == before


def wide_tables():
    values = np.random.default_rng(0).standard_normal((12, 40))
    values[:, 3] = 0.1
    return {
        "plain": values,
        "float32": (values + 2).astype(np.float32),
        "far from zero": values + 1e6,
        "a repeated row": values[[*range(12), 0]],
        "one huge column": values * np.r_[1e6, np.ones(39)],
    }


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("name", wide_tables())
def test_wide_coordinates_keep_the_scores_and_the_penalty(name, container, intercept):
    values = wide_tables()[name]
    weights = np.random.default_rng(1).dirichlet(np.ones(len(values)))
    table = values if container is np.asarray else container(values, dtype=float)
    found = coordinates_for(table, weights, intercept=intercept, penalised=True)
    params = np.random.default_rng(2).standard_normal((found.matrix.shape[1], 2))
    params[-1] *= intercept
    coef, offset = found.model(params)
    assert_allclose(values @ coef + offset, found.matrix.times(params), atol=1e-6)
    assert_allclose((coef**2).sum(axis=0), found.penalty @ params**2, rtol=1e-6)
    assert (coef[3] == 0).all() == intercept
