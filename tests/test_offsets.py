"""Offsets in predictions, rows of weight zero, and the reference of Cox's hazard."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import r2_score

import l0glm
from l0glm.sklearn import L0Classifier, L0Regressor


@pytest.fixture
def claims(rng):
    data = pd.DataFrame({"x": rng.normal(size=300), "log_e": np.log(rng.uniform(10, 1000, 300))})
    return data.assign(y=rng.poisson(np.exp(data.log_e - 3 + 0.5 * data.x)), w=rng.random(300))


def test_a_formula_remembers_its_columns(claims):
    fit = l0glm.from_formula("y ~ x", claims, "poisson", offset="log_e", weights="w")
    fit = pickle.loads(pickle.dumps(fit))
    assert fit.predict(claims) @ claims.w == pytest.approx(claims.y @ claims.w)
    assert_allclose(
        fit.predict(claims[["x"]], offset=0), fit.predict(claims) / np.exp(claims.log_e)
    )
    assert fit.summary(claims, claims.y).rows[1].worsening > 0
    curves = fit.plot(claims, claims.y, ax=Figure().subplots()).lines
    assert any(np.array_equal(curve.get_ydata(), fit.predict(claims)) for curve in curves)
    with pytest.raises(ValueError, match="offset names 'log_e'"):
        fit.predict(claims[["x"]])


def test_an_array_offset_must_be_given_again(claims):
    X, y, offset = claims[["x"]], claims.y, claims.log_e
    regressor = L0Regressor("poisson").fit(X, y, offset=offset)
    classifier = L0Classifier().fit(X, y > 20, offset=offset)
    fit = regressor.result_
    for call in (fit.predict, regressor.predict, classifier.predict_proba):
        with pytest.raises(ValueError, match="offset=0 for rates"):
            call(X)
    rates = np.exp(fit.intercept + X @ fit.coef)
    assert_allclose(fit.predict(X, offset=0), rates)
    assert regressor.score(X, y, offset=offset) == pytest.approx(
        r2_score(y, rates * np.exp(offset))
    )
    right = classifier.predict(X, offset) == (y > 20)
    assert classifier.score(X, y > 20, offset=offset) == pytest.approx(right.mean())


@pytest.mark.parametrize("argument", ["weights", "frequency"])
def test_an_absent_row_may_be_undefined(claims, argument):
    X, y, offset = (
        claims[["x"]].to_numpy(),
        1.0 * claims.y.to_numpy(),
        claims.log_e.to_numpy().copy(),
    )
    y[0], offset[0] = np.nan, -np.inf
    options = {"offset": offset, argument: 1.0 * (np.arange(300) > 0)}
    expected = l0glm.fit(X[1:], y[1:], "poisson", offset=offset[1:])
    fit = l0glm.fit(X, y, "poisson", **options)
    assert_allclose(fit.coef, expected.coef)
    assert_allclose(l0glm.tune(X, y, "poisson", criterion="cv", **options).best.coef, fit.coef)
    assert fit.predict(X, offset=offset)[0] == 0
    offset[1] = -np.inf
    with pytest.raises(ValueError, match="offset must be finite, but is -inf at row 1"):
        l0glm.fit(X, y, "poisson", **options)


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
def test_cox_hazards_are_relative_to_the_means(rng, store):
    X = np.column_stack([rng.integers(2005, 2021, 400), rng.random(400) < 0.1]).astype(float)
    time, weights = (
        rng.exponential(np.exp(0.5 * (X[:, 0] - 2012) - X[:, 1])),
        rng.uniform(1, 2, 400),
    )
    y, options = np.column_stack([time, time < 9]), {"weights": weights, "penalty": 0}
    fit, centred = l0glm.fit(store(X), y, "cox", **options), X - np.average(X, 0, weights)
    assert_allclose(fit.predict(X), np.exp(centred @ fit.coef))
    curves = l0glm.fit(centred, y, "cox", **options).predict(centred, kind="survival")
    assert_allclose(fit.predict(X, kind="survival"), curves, atol=1e-7)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_cox_times_that_differ_by_rounding_are_ties(rng, unit):
    X, event = rng.normal(size=(300, 2)), rng.random(300) < 0.7
    time = unit * np.ceil(4 * rng.exponential(np.exp(-X[:, 0]))) / 7
    age = unit * rng.uniform(30, 80, 300)
    exact, computed = (
        l0glm.fit(X, np.column_stack([t, event]), "cox") for t in (time, (age + time) - age)
    )
    assert_allclose(computed.coef, exact.coef)
    curves = [fit.predict(X, kind="survival", times=np.unique(time)) for fit in (exact, computed)]
    assert_allclose(*curves)
