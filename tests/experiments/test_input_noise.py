from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from sklearn.linear_model import LogisticRegression

from firmline._experiments import input_noise
from firmline._experiments.boosters import adaboost, l1_logistic_boost, robustboost
from tests.support import blobs, cosine


def signed_rows():
    X, y = blobs(300, gap=0.7)
    return X * (2 * y - 1)[:, None], X, y


def test_adaboost_minimises_the_exponential_loss():
    signed = signed_rows()[0]
    expected = optimize.minimize(lambda w: np.exp(-signed @ w).mean(), np.zeros(4), tol=1e-10).x
    assert_allclose(adaboost(signed, 3000), expected, atol=1e-4)


def test_l1_boosting_reaches_the_lasso():
    signed, X, y = signed_rows()
    peer = LogisticRegression(C=0.1, solver="liblinear", fit_intercept=False, tol=1e-9)
    # scikit-learn 1.8 changed how the penalty is named.
    peer.set_params(**{"l1_ratio": 1} if peer.l1_ratio is not None else {"penalty": "l1"})
    assert_allclose(l1_logistic_boost(signed, 1000, 10), peer.fit(X, y).coef_[0], atol=1e-3)


def test_robustboost_gives_up_on_wrong_labels_far_from_the_boundary():
    X = np.random.default_rng(0).standard_normal((2000, 3))
    signs = np.sign(X[:, 0]) * np.where((X[:, 0] > 1) & (X[:, 1] > 0.3), -1, 1)
    signed, truth = X * signs[:, None], np.array([1, 0, 0])
    assert (
        cosine(robustboost(signed, 1000, 0.1), truth) > 0.995 > cosine(adaboost(signed, 300), truth)
    )


def test_a_table_is_run_and_an_interrupted_run_resumes(firmline, monkeypatch):
    monkeypatch.setattr(input_noise, "_ROUNDS", 20)
    X, y = blobs(300, gap=3)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("t.csv", index=False)
    command = ("reproduce", "input-noise", "--data", "t.csv", "--output", "out")
    assert firmline(*command).code == 0
    numbers = pd.read_csv("out/input-noise-t.csv")
    errors = numbers[numbers["sigma"] == 100].set_index("method")["error"]
    assert errors["RobuCoP"] < errors["logistic"] - 0.05
    assert Path("out/input-noise-t.png").read_bytes().startswith(b"\x89PNG")

    journal, trial, calls = Path("out/input-noise-t.trials.jsonl"), input_noise._trial, []
    journal.write_bytes(journal.read_bytes()[:-10])
    monkeypatch.setattr(input_noise, "_trial", lambda *given: calls.append(1) or trial(*given))
    assert firmline(*command).code == 0
    assert len(calls) == 1
    assert pd.read_csv("out/input-noise-t.csv")["error"].tolist() == pytest.approx(
        numbers["error"].tolist()
    )
