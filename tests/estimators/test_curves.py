"""One curve per column follows what the rows show, at any shape of table."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from firmline import FirmClassifier
from tests.support import shared_file


def error(X, y, n_training, **settings):
    model = FirmClassifier(**settings).fit(X[:n_training], y[:n_training])
    return 1 - model.score(X[n_training:], y[n_training:])


@pytest.mark.parametrize(
    "rule",
    [lambda x: x > 22, lambda x: np.sin(x / 60 * 4 * np.pi) > 0, lambda x: x % 2 == 0],
    ids=["step", "sine", "odd against even"],
)
def test_a_curve_follows_any_shape(rule):
    generator = np.random.default_rng(0)
    X = np.c_[generator.integers(60, size=4000), generator.standard_normal((4000, 3))]
    y = rule(X[:, 0]) ^ (generator.random(4000) < 0.1)
    assert error(X, y, 1500, interactions=False) < 0.125


def test_a_straight_effect_stays_smooth():
    generator = np.random.default_rng(0)
    X = generator.standard_normal((150, 4))
    model = FirmClassifier().fit(X, generator.random(150) < expit(1.5 * X[:, 0]))
    assert (np.diff(model.effect("column 1").scores) > -1e-3).all()


def test_the_step_in_churn_is_found():
    table = pd.read_csv(shared_file("data/mixed/churn.csv.gz"))
    model = FirmClassifier(interactions=False).fit(table.iloc[:, :-1], table["target"])
    rates = pd.Series(model.predict_proba(table)[:, 1]).groupby(table.iloc[:, -2]).mean()
    assert rates[3] < 0.14
    assert rates[4] > 0.39


@pytest.mark.parametrize("n_columns", [140, 299, 301, 900])
def test_a_u_shape_is_found_among_any_number_of_columns(n_columns):
    generator = np.random.default_rng(0)
    X = generator.standard_normal((2000, 900))
    y = generator.random(2000) < expit(3 * X[:, 7] ** 2 - 2)
    assert error(X[:, :n_columns], y, 500, interactions=False) < 0.22


@pytest.mark.parametrize(("n_rows", "n_columns"), [(700, 2000), (750, 700)])
def test_a_few_telling_columns_are_found_in_a_table_both_long_and_wide(n_rows, n_columns):
    generator = np.random.default_rng(0)
    y, X = generator.integers(2, size=1700), generator.standard_normal((1700, n_columns))
    X[:, :5] += y[:, None]
    assert error(X, y, n_rows, interactions=False) < 0.17


def test_far_rows_that_foretell_their_class_are_kept():
    table = pd.read_csv(shared_file("cases/files/fraud.csv"))
    X, y = table.drop(columns="label"), table["label"]
    model = FirmClassifier().fit(X, y)
    assert model.explain().far_rows == []
    assert (model.predict(X)[X.mean(axis=1) > 4] == "fraud").all()


def test_far_rows_are_kept_when_their_side_foretells_their_class():
    generator = np.random.default_rng(0)
    X, y = generator.standard_normal((400, 6)), np.arange(400) % 2
    X[:24] += 12 * (2 * y[:24, None] - 1)
    assert FirmClassifier().fit(X, y).explain().far_rows == []
    y[:24] = np.arange(24) // 12
    assert FirmClassifier().fit(X, y).explain().far_rows == list(range(24))
