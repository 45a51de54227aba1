from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse
from sklearn.datasets import load_iris
from sklearn.preprocessing import PolynomialFeatures

from firmline import check_separation
from tests.support import X4, Y4, blobs


def test_separation_and_redundancy_are_two_findings():
    found = check_separation(np.c_[X4, X4, np.ones(4)], Y4)
    assert (found.kind, found.rows, found.classes) == ("complete", [0, 1, 2, 3], [0, 1])
    assert len(found.columns) == 1
    assert found.redundant_columns == [1, 2]
    assert len(str(found).splitlines()) == 2


def test_iris_names_the_class_that_separates():
    iris = load_iris(as_frame=True)
    found = check_separation(iris.data, iris.target_names[iris.target])
    assert (found.kind, found.classes, found.rows) == ("quasi", ["setosa"], list(range(50)))
    assert len(found.columns) == 1


@pytest.mark.parametrize("n_rows", [100, 30_000])
@pytest.mark.parametrize("as_category", [False, True])
def test_a_flag_set_only_on_some_positives(n_rows, as_category):
    X, y = blobs(n_rows, 5, gap=0)
    rows = np.flatnonzero(y)[3:10]
    flag = np.isin(np.arange(n_rows), rows)
    frame = (
        pd.DataFrame(X)
        .add_prefix("noise")
        .assign(flag=np.where(flag, "yes", "no") if as_category else flag)
    )
    found = check_separation(frame, y)
    assert (found.kind, found.columns, found.rows) == ("quasi", ["flag"], rows.tolist())
    assert found.directions == {"flag": 1}
    assert found.levels == ({"flag": "yes"} if as_category else {})


@pytest.mark.parametrize("seed", range(5))
def test_all_interactions_separate_exactly_the_pure_cells(seed):
    generator = np.random.default_rng(seed)
    cell = generator.integers(16, size=100)
    factors, y = np.array(list(product([0, 1], repeat=4)))[cell], generator.random(100) < 0.3
    found = check_separation(PolynomialFeatures(4, interaction_only=True).fit_transform(factors), y)
    pure = [row for row in range(100) if len(set(y[cell == cell[row]])) == 1]
    assert (found.kind, found.rows) == ("quasi" if pure else "none", pure)


@given(st.integers(0, 9999), st.sampled_from([np.asarray, sparse.csr_array]))
def test_the_rows_match_one_program_per_row_in_any_units(seed, container):
    generator = np.random.default_rng(seed)
    X, y = generator.integers(-1, 2, (9, 3)), np.arange(9) % 2
    signed = np.c_[X, np.ones(9)] * (2 * y - 1)[:, None]
    strict = [
        index
        for index, row in enumerate(signed)
        if optimize.linprog(-row, -signed, np.zeros(9), bounds=(-1, 1)).fun < -1e-7
    ]
    found = check_separation(container(X * [1e-8, 1, 1e9]), y)
    assert found.rows == strict
    assert found.kind == {0: "none", 9: "complete"}.get(len(strict), "quasi")


@pytest.mark.parametrize(("gap", "kind"), [(0.5, "none"), (30, "complete")])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_many_rows(gap, kind, n_classes):
    assert check_separation(*blobs(20_000, 6, n_classes, gap)).kind == kind


def test_wide_noise_separates_by_chance():
    found = check_separation(*blobs(30, 200, gap=0))
    assert (found.kind, found.chance, found.redundant_columns) == ("complete", 1, [])
    assert "random labels would separate too" in str(found)


def test_the_chance_matches_simulation():
    generator = np.random.default_rng(0)
    draws = [
        check_separation(
            generator.normal(size=(12, 5)), np.r_[0, 1, generator.integers(2, size=10)]
        )
        for _ in range(100)
    ]
    assert draws[0].chance == pytest.approx(0.5)
    assert np.mean([draw.kind == "complete" for draw in draws]) == pytest.approx(0.5, abs=0.15)


def test_a_failed_program_is_undetermined_and_never_none():
    assert check_separation(*blobs(), time_limit=0).kind == "undetermined"


def test_a_very_wide_table_is_settled_and_its_one_telling_column_is_found():
    X, y = np.random.default_rng(0).standard_normal((60, 5000)), np.arange(60) % 2
    assert check_separation(X, y).kind == "complete"
    X[:, 4321] += 12 * y
    assert check_separation(X, y).columns == [4321]
    assert check_separation(X[[0, 0, 1, 2]], [0, 1, 1, 0]).kind == "quasi"
