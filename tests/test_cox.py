"""Ties, strata, weights and survival curves."""

import numpy as np
import pytest
from pytest import approx
from statsmodels.duration.hazard_regression import PHReg

import l0glm
from enumeration import excess
from l0glm.families import Cox
from reference import reference_fit
from simulation import simulate

STRATA = np.array(["north", "south", "east"])[np.arange(200) % 3]


@pytest.fixture
def data():
    return simulate("cox")[:2]


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("strata", [None, STRATA], ids=["pooled", "strata"])
class TestAgainstReferences:
    def test_statsmodels(self, data, ties, strata):
        X, y = data
        offset = np.cos(np.arange(200))
        expected = PHReg(y[:, 0], X, y[:, 1], ties=ties, strata=strata, offset=offset).fit()
        fit = l0glm.fit(X, y, Cox(ties, strata), offset=offset, penalty=0)
        assert fit.coef == approx(expected.params, abs=1e-6)
        assert fit.loglik == approx(expected.llf)
        assert fit.intercept == 0

    def test_selection_with_weights(self, data, ties, strata, rng):
        X, y = data
        family, weights = Cox(ties, strata), rng.uniform(0.2, 3, 200)
        fit = l0glm.fit(X, y, family, weights=weights, penalty=3)
        expected = reference_fit(X[:, fit.support], y, family, weights=weights)
        assert fit.coef[fit.support] == approx(expected.coef, abs=1e-6)
        assert fit.loglik == approx(expected.loglik)
        assert excess(fit, X, y, weights=weights) < 1e-6

    def test_survival_curves(self, data, ties, strata):
        X, (time, event) = data[0] + 3, data[1].T
        fit = l0glm.fit(X, data[1], Cox(ties, strata))
        risk, times = np.exp(X @ fit.coef), [0, 1, 2.5, 10, 1e6]
        stratum = np.zeros(200) if strata is None else strata

        def step(rows, t):
            died = rows & (time == t) & (event > 0)
            shares = np.arange(died.sum()) / max(died.sum(), 1) * (ties == "efron")
            return (1 / (risk[rows & (time >= t)].sum() - shares * risk[died].sum())).sum()

        hazards = [
            [sum(step(stratum == s, t) for t in np.unique(time[time <= end])) for end in times]
            for s in stratum[:4]
        ]
        labels = None if strata is None else strata[:4]
        curves = fit.predict(X[:4], kind="survival", times=times, strata=labels)
        assert curves == approx(np.exp(-risk[:4, None] * hazards))


def test_curves_step_at_the_event_times_by_default(data):
    X, y = data
    fit = l0glm.fit(X, y, "cox")
    assert fit.event_times.tolist() == sorted(set(y[y[:, 1] > 0, 0]))
    assert (np.diff(fit.predict(X[:5], kind="survival")) < 0).all()
    assert fit.predict(X) == approx(np.exp((X - X.mean(axis=0)) @ fit.coef))


def test_scikit_survivals_structured_array(data):
    X, y = data
    structured = np.rec.fromarrays([y[:, 1] > 0, y[:, 0]], names="event,time")
    np.testing.assert_array_equal(l0glm.fit(X, structured, "cox").coef, l0glm.fit(X, y, "cox").coef)


def test_only_the_order_of_times_matters(data):
    X, y = data
    stretched = np.column_stack([y[:, 0] ** 3 * 1e-9, y[:, 1]])
    assert l0glm.fit(X, stretched, "cox").coef == approx(l0glm.fit(X, y, "cox").coef)


@pytest.mark.parametrize("penalty", [0, 2])
def test_a_column_that_is_constant_within_strata_has_no_effect(data, penalty):
    X, y = data
    family = Cox(strata=STRATA)
    fit = l0glm.fit(np.column_stack([X, STRATA == "east"]), y, family, penalty=penalty)
    assert fit.coef == approx(np.append(l0glm.fit(X, y, family, penalty=penalty).coef, 0))


def test_a_stratum_without_events_adds_nothing(data):
    X, y = data
    y[STRATA == "east", 1] = 0
    kept = STRATA != "east"
    fit = l0glm.fit(X, y, Cox(strata=STRATA), penalty="bic")
    expected = l0glm.fit(X[kept], y[kept], Cox(strata=STRATA[kept]), penalty="bic")
    assert fit.coef == approx(expected.coef)
    assert fit.bic == approx(expected.bic)


def test_matched_pairs_are_a_logistic_fit_of_differences():
    X, first_is_case, _ = simulate("binomial")
    rows = np.vstack([X, np.zeros_like(X)])
    y = np.column_stack([np.ones(400), np.append(first_is_case, 1 - first_is_case)])
    fit = l0glm.fit(rows, y, Cox(strata=np.arange(400) % 200), penalty=4)
    expected = l0glm.fit(X, first_is_case, "binomial", intercept=False, penalty=4)
    assert fit.coef == approx(expected.coef)


def test_hazards_that_differ_by_hundreds_of_orders_of_magnitude(data):
    X, y = data
    family, offset = Cox(strata=STRATA), 1000.0 * (STRATA == "east")
    assert l0glm.fit(X, y, family, offset=offset).coef == approx(l0glm.fit(X, y, family).coef)
