import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats
from sklearn.metrics import log_loss

from firmline import FirmClassifier, MixupClassifier, load, save
from firmline._learners import blend
from firmline._learners.discriminant import discriminant_models
from firmline._matrices.entries import column_quantiles
from firmline._objectives.base import Targets
from tests.support import blobs, cosine, gaussian_model, numerical_gradient


def patients(n_rows=400, seed=0):
    """Risk is U-shaped in dose, higher at one site, and higher where age is not recorded."""
    generator = np.random.default_rng(seed)
    dose, site = (
        generator.uniform(0, 200, n_rows),
        generator.choice(["east", "west", "hill"], n_rows),
    )
    is_gap = generator.random(n_rows) < 0.2
    frame = pd.DataFrame(
        {
            "id": np.arange(n_rows),
            "dose": dose,
            "site": site,
            "age": np.where(is_gap, np.nan, generator.normal(50, 10, n_rows)),
            "smoker": generator.random(n_rows) < 0.3,
            "seen": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(generator.integers(900, size=n_rows), "D"),
        }
    )
    log_odds = 6 * (dose / 100 - 1) ** 2 + 2 * (site == "hill") + 2 * is_gap - 3
    return (
        frame,
        np.where(generator.random(n_rows) < special.expit(log_odds), "ill", "fine"),
        log_odds,
    )


@pytest.fixture(scope="module")
def model():
    return FirmClassifier().fit(*patients()[:2])


def test_a_mixed_table_is_learnt_nearly_as_well_as_it_can_be(model):
    frame, y, log_odds = patients(3000, seed=1)
    assert log_loss(y, model.predict_proba(frame)) < log_loss(y, special.expit(log_odds)) + 0.04


def test_it_explains_itself_in_the_tables_units(model):
    explanation = model.explain()
    assert next(iter(explanation.importance)) == "dose"
    assert explanation.is_additive
    assert "one curve per column" in str(explanation)
    assert sum(choice.weight for choice in explanation.choices) == pytest.approx(1)
    assert "'dose'" in str(explanation)
    dose, site = model.effect("dose"), model.effect("site")
    assert 80 < dose.values[dose.scores.argmin()] < 120
    assert site.values[site.scores.argmax()] == "hill"
    assert model.effect("seen").values.dtype.kind == "M"
    assert model.feature_importances_[0] == 0
    assert model.feature_importances_.argmax() == 1


@pytest.mark.parametrize("n_classes", [2, 3])
def test_contributions_add_up_and_follow_the_effects(n_classes):
    frame, y, _ = patients()
    y = np.where((n_classes == 3) & frame["smoker"] & (frame["dose"] > 99), "other", y)
    model = FirmClassifier().fit(frame, y)
    parts = model.contributions(frame)
    assert_allclose(parts.sum(axis=1) + model.baseline_, model.decision_function(frame), atol=1e-10)
    assert_allclose(parts.mean(axis=0), 0, atol=1e-10)
    for position, column in ((1, "dose"), (2, "site"), (5, "seen")):
        effect = model.effect(column)
        rows = frame.iloc[[0] * len(effect.values)].assign(**{column: effect.values})
        assert_allclose(model.contributions(rows)[:, position], effect.scores, atol=1e-6)


def test_a_wild_value_or_a_new_category_gives_a_sane_probability(model):
    rows = patients()[0].iloc[[0, 0]].assign(age=[1e30, -1e30], dose=150.0, site="moon")
    with pytest.warns(UserWarning, match="'moon'"):
        assert (model.predict_proba(rows) > 0.02).all()


def test_columns_are_found_by_name(model):
    frame = patients()[0]
    shuffled = frame[frame.columns[:0:-1]].rename(columns=str.upper).assign(extra=1)
    assert_array_equal(model.predict_proba(shuffled), model.predict_proba(frame))


@pytest.mark.parametrize("method", ["auto", "mixup", "robucop", "balaboost"])
def test_every_method_saves_whole(method, tmp_path):
    frame, y, _ = patients()
    model = FirmClassifier(method=method, positive="fine", threshold=0.8).fit(frame, y)
    save(model, tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert_array_equal(loaded.predict_proba(frame), model.predict_proba(frame))
    assert_array_equal(loaded.predict(frame) == "fine", model.predict_proba(frame)[:, 0] >= 0.8)
    assert loaded.explain() == model.explain()


@pytest.mark.parametrize("damage", ["rows", "cells"])
def test_garbage_in_training_barely_matters(damage):
    X, y = blobs(2200, 8, gap=0.8)
    generator, dirty = np.random.default_rng(0), X[:200].copy()
    if damage == "rows":
        dirty[:20] += 20 * generator.standard_normal((20, 8))
    else:
        dirty[generator.random(dirty.shape) < 0.01] *= 1000
    clean, firm, plain = (
        log_loss(y[200:], estimator.fit(rows, y[:200]).predict_proba(X[200:]))
        for estimator, rows in (
            (FirmClassifier(), X[:200]),
            (FirmClassifier(), dirty),
            (MixupClassifier(), dirty),
        )
    )
    assert firm < clean + 0.01 < plain


def test_far_rows_are_named_but_an_unusual_class_is_kept():
    X, _ = blobs(200, 8, gap=0)
    y = np.arange(200) < 10
    X[y] += 30
    X[50] -= 30
    model = FirmClassifier().fit(X, y)
    assert model.explain().far_rows == [50]
    assert model.score(X, y) == 1


def test_clean_classes_give_the_best_direction():
    cosines = []
    for seed in range(10):
        X, y, best = gaussian_model(500, kappa=5, seed=seed)
        model = FirmClassifier().fit(X, y)
        slope = numerical_gradient(lambda x, m=model: m.decision_function(x[None])[0], np.zeros(10))
        cosines.append(cosine(slope, best))
    assert "Mixup" in model.explain().reason
    assert np.mean(cosines) > 0.97


def test_few_unit_length_embeddings_get_confident_probabilities():
    X, y = blobs(640, 200, 5, gap=0.5)
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    chances = FirmClassifier().fit(X[:40], y[:40]).predict_proba(X[40:])
    assert chances.max(axis=1).mean() == pytest.approx(
        np.mean(chances.argmax(axis=1) == y[40:]), abs=0.05
    )
    assert chances.max(axis=1).mean() > 0.9


@pytest.mark.parametrize("n_classes", [2, 3])
def test_many_rows_are_tuned_on_a_sample_and_finished_on_all(monkeypatch, n_classes):
    X, y = blobs(3000, 5, n_classes, gap=0.6)
    whole = FirmClassifier(interactions=False).fit(X, y)
    monkeypatch.setattr(blend, "MOST_TUNING_ROWS", 300)
    sampled = FirmClassifier(interactions=False).fit(X, y)
    assert "sample" in sampled.explain().reason
    assert np.abs(sampled.predict_proba(X) - whole.predict_proba(X)).mean() < 0.025


def test_units_do_not_matter():
    X, y = blobs(80)
    rescaled = X * [1e-9, 1, 1e9, 3] + [0, 1e4, 0, -7]
    found, expected = (FirmClassifier().fit(rows, y).predict_proba(rows) for rows in (rescaled, X))
    assert_allclose(found, expected, atol=1e-6)


@given(st.integers(0, 999), st.sampled_from([np.asarray, sparse.csr_array]))
def test_weighted_quantiles_equal_those_of_repeated_rows(seed, container):
    generator = np.random.default_rng(seed)
    X, weights = generator.integers(-2, 3, (12, 3)).astype(float), generator.integers(1, 4, 12)
    X[0, 0] = np.nan
    levels = np.arange(9) / 8
    expected = np.nanquantile(X.repeat(weights, axis=0), levels, axis=0, method="inverted_cdf")
    assert_array_equal(column_quantiles(container(X), weights / weights.sum(), levels), expected)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_columns", [5, 80])
def test_the_discriminant_solves_its_normal_equations(container, n_columns):
    X, y = blobs(30, n_columns)
    residuals = X - np.array([X[y == label].mean(axis=0) for label in (0, 1)])[y]
    gap, within = X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0), residuals.var(axis=0)
    statistic = stats.f_oneway(X[y == 0], X[y == 1]).statistic * 30 / 28
    squared_gains = 1 + statistic * within / (within + 0.1 * within.mean())
    penalties = 0.7 * squared_gains.mean() / squared_gains
    expected = np.linalg.solve(residuals.T @ residuals / 30 + np.diag(penalties), gap)
    coefs, _ = discriminant_models(
        container(X), Targets(y, np.full(30, 1 / 30), 2), 30, np.array([0.7])
    )
    assert cosine(coefs[0, :, 0], expected) == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "forest"},
        {"interactions": "no"},
        {"threshold": 1},
        {"positive": 7},
        {"decimal": ";"},
        {"column_types": ["a"]},
    ],
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        FirmClassifier(**settings).fit(*blobs())


@pytest.mark.parametrize(("dtype", "kind"), [("Int64", "i"), ("boolean", "b"), ("category", "i")])
def test_pandas_label_types_are_kept(dtype, kind):
    X, y = blobs()
    assert FirmClassifier().fit(X, pd.Series(y).astype(dtype)).predict(X).dtype.kind == kind


def test_names_of_any_type_match_and_arrays_go_by_position():
    X, y = blobs(n_columns=2)
    frame = pd.DataFrame(X, columns=["x", 2020])
    expected = FirmClassifier().fit(X, y).predict_proba(frame)
    assert_array_equal(FirmClassifier().fit(frame, y).predict_proba(frame[[2020, "x"]]), expected)


def test_one_row_whose_vector_is_missing():
    X, y = blobs()
    frame = pd.DataFrame({"v": [None, *X[1:]]})
    model = FirmClassifier().fit(frame, y)
    assert_allclose(model.predict_proba(frame[:1]), model.predict_proba(frame)[:1])
