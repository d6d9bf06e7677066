"""`covariates` gives the fit of X joined to them, with those columns mandatory."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import l0glm
from l0glm.sklearn import L0Regressor, L0Selector

N, P = 150, 2500


@pytest.fixture
def data(rng):
    X = rng.standard_normal((N, P)) * (rng.random((N, P)) < 0.2)
    Z = rng.standard_normal((N, 2)) + np.array([50, 0])
    return X, Z, 3 * X[:, 4] - 3 * X[:, 2000] + Z @ [1, -2] - 50 + rng.standard_normal(N)


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array, da.from_array])
@pytest.mark.parametrize("family", ["gaussian", "poisson", "cox"])
def test_equals_the_joined_fit(data, rng, form, family):
    X, Z, y = data
    if family != "gaussian":
        times = np.column_stack([np.exp(-y), np.ones(N)])
        y = times if family == "cox" else rng.poisson(np.exp(1 + y / 4))
    joined = np.hstack([X, Z])
    expected = l0glm.fit(joined, y, family, always_include=[P, P + 1])
    fit = pickle.loads(pickle.dumps(l0glm.fit(form(X), y, family, covariates=Z)))
    assert fit.selected == ["x4", "x2000", "covariate0", "covariate1"]
    np.testing.assert_allclose(fit.coef, expected.coef, rtol=1e-5)
    np.testing.assert_allclose(fit.predict(form(X), covariates=Z), expected.predict(joined), 1e-4)
    assert fit.criterion() == pytest.approx(expected.criterion())


def test_options_by_column_leave_them_out(data):
    X, Z, y = data
    options = {"nonnegative": True, "groups": np.arange(P) // 2, "start": np.ones(P)}
    fit = l0glm.fit(X, y, covariates=Z, **options)
    assert fit.coef[4] > 0 == fit.coef[2000] > fit.coef[-1]
    assert "covariate1" in fit.summary(X, y, covariates=Z, nonnegative=True)


def test_other_functions_take_them(data):
    X, Z, y = data
    expected = [4, 2000, P, P + 1]
    assert l0glm.select(X, y, [[4], [4, 2000]], covariates=Z).support.tolist() == expected
    assert {*l0glm.tune(X, y, criterion="cv", covariates=Z, ridge=0).best.support} >= {*expected}
    shares = l0glm.stability(X, y, covariates=Z, n_resamples=5).frequency
    assert np.flatnonzero(shares > 0.5).tolist() == expected
    assert L0Regressor().fit(X, y, covariates=Z).score(X, y, covariates=Z) > 0.8
    assert L0Selector().fit(X, y, covariates=Z).get_support(True).tolist() == [4, 2000]


def test_a_formula_names_them_and_predict_finds_them(data, rng):
    X, Z, y = data
    frame = pd.DataFrame({"y": y, "a": X[:, 4], "b": X[:, 9], "age": Z[:, 0]})
    frame["sex"] = rng.choice(["f", "m"], N)
    fit = l0glm.from_formula("y ~ .", frame, covariates=["age", "sex"])
    expected = l0glm.from_formula("y ~ .", frame, always_include=["age", "sex"])
    assert fit.feature_names == ["a", "b", "age", "sex[m]"]
    np.testing.assert_allclose(fit.predict(frame[["sex", "a", "age"]]), expected.predict(frame))


def test_bad_covariates_are_named(data):
    X, Z, y = data
    with pytest.raises(ValueError, match="covariates must have 150 rows"):
        l0glm.fit(X, y, covariates=Z[1:])
    with pytest.raises(ValueError, match="covariates must be finite, but is nan at row 0"):
        l0glm.fit(X, y, covariates=Z * np.nan)
    with pytest.raises(ValueError, match="index of"):
        l0glm.fit(X, pd.Series(y), covariates=pd.DataFrame(Z)[::-1])
    fit = l0glm.fit(X, y, covariates=Z)
    with pytest.raises(ValueError, match="pass the covariates"):
        fit.predict(X)
    with pytest.raises(ValueError, match="must have 2 columns"):
        fit.predict(X, covariates=Z[:, 0])
