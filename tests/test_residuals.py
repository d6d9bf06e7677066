"""`Fit.residuals` and `Fit.covariance`, against statsmodels."""

import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse

import l0glm
from l0glm.families import Cox, NegativeBinomial


@pytest.fixture
def X(rng):
    return rng.standard_normal((200, 3)) * [1, 10, 0.1] + [0, 5, 1]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("gaussian", sm.families.Gaussian()),
        ("gamma", sm.families.Gamma(sm.families.links.Log())),
        ("binomial", sm.families.Binomial()),
        (NegativeBinomial(2), sm.families.NegativeBinomial(alpha=0.5)),
    ],
)
def test_glms_match_statsmodels(X, rng, ours, theirs):
    y = 1.0 + rng.poisson(np.exp(X[:, 0]))
    y = 1.0 * (y > 2) if ours == "binomial" else y
    rows = {"weights": rng.integers(1, 4, 200), "offset": rng.normal(0, 0.1, 200)}
    fit = l0glm.fit(X, y, ours, penalty=0, **rows)
    model = sm.GLM(y, sm.add_constant(X), theirs, rows["offset"], var_weights=rows["weights"])
    expected = model.fit(tol=1e-12)
    assert_allclose(fit.residuals(X, y, **rows), expected.resid_deviance, atol=1e-5)
    assert_allclose(fit.residuals(X, y, "pearson", **rows), expected.resid_pearson, atol=1e-5)
    assert_allclose(fit.residuals(X, y, "response", **rows), y - expected.mu, atol=1e-5)
    errors = [row.standard_error for row in fit.summary().rows]
    scale = errors[0] ** 2 / expected.normalized_cov_params[0, 0]
    assert_allclose(fit.covariance, scale * expected.normalized_cov_params, rtol=1e-4)


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
def test_classes_sum_to_the_deviance(X, rng, family):
    y = np.digitize(X[:, 0] + rng.logistic(size=200), [-1, 1])
    fit = l0glm.fit(X, y, family, penalty=0)
    assert_allclose((fit.residuals(X, y) ** 2).sum(), fit.deviance)
    assert_allclose(fit.residuals(X, y, "response"), np.eye(3)[y] - fit.predict(X), atol=1e-9)


def test_cox_matches_statsmodels(X, rng):
    start = rng.uniform(0, 0.3, 200)
    y = np.column_stack([start, start + rng.exponential(np.exp(X[:, 0])), rng.random(200) < 0.7])
    fit = l0glm.fit(X, y, Cox("breslow"), penalty=0)
    expected = sm.PHReg(y[:, 1], X, y[:, 2], start).fit()
    assert_allclose(fit.covariance, expected.cov_params(), rtol=1e-5)
    events = [row for row in np.argsort(y[:, 1]) if y[row, 2]]
    schoenfeld = fit.residuals(X, y, "schoenfeld")
    assert_allclose(schoenfeld, expected.schoenfeld_residuals[events], atol=1e-5)
    at_risk = (start[:, None] < y[events, 1]) & (y[events, 1] <= y[:, [1]])
    risks = at_risk * np.exp(X @ fit.coef)[:, None]
    martingale = y[:, 2] - (risks / risks.sum(axis=0)).sum(axis=1)
    assert_allclose(fit.residuals(X, y, "martingale"), martingale, atol=1e-9)
    assert (np.sign(fit.residuals(X, y)) == np.sign(martingale)).all()
    with pytest.raises(ValueError, match="martingale"):
        fit.residuals(X, y, "pearson")


def test_banded_channels_have_their_own_covariances(rng):
    X = sparse.diags_array([0.3, 1, 0.3], offsets=[-1, 0, 1], shape=(3000, 3000)).tocsc()
    peaks = np.isin(np.arange(3000), [100, 102, 700])[:, None] * [30, 40]
    peaks[700, 1] = 0
    Y = X @ peaks + rng.standard_normal((3000, 2))
    fit = l0glm.fit(X, Y)
    for channel, covariance in enumerate(fit.covariance):
        own = np.flatnonzero(fit.coef[:, channel])
        expected = sm.OLS(Y[:, channel], sm.add_constant(X[:, own].toarray())).fit()
        places = np.append(True, np.isin(fit.support, own))
        assert_allclose(covariance[np.ix_(places, places)], expected.cov_params(), atol=1e-9)
        assert np.isnan(covariance[~places]).all()
        assert_allclose(fit.residuals(X, Y)[:, channel], expected.resid, atol=1e-7)


def test_pickles_keep_the_covariance_or_say_that_they_lack_it(X, rng):
    fit = l0glm.fit(X, rng.standard_normal(200), penalty=0)
    assert_allclose(pickle.loads(pickle.dumps(fit)).covariance, fit.covariance)
    state = fit.__getstate__()
    del state["solution"]["pairs"]
    older = l0glm.Fit.__new__(l0glm.Fit)
    older.__setstate__(state)
    with pytest.raises(ValueError, match="saved before"):
        _ = older.covariance
