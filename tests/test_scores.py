"""Log-likelihoods, parameter counts and reported criteria."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import l0glm
from l0glm.families import NegativeBinomial
from reference import reference_fit
from simulation import simulate


@pytest.mark.parametrize(
    ("family", "options", "count"),
    [
        ("gaussian", {}, 10),
        ("gaussian", {"dispersion": 2}, 9),
        ("gaussian", {"intercept": False}, 9),
        ("binomial", {}, 9),
        ("poisson", {}, 9),
        ("gamma", {}, 10),
        ("gamma", {"dispersion": 0.3}, 9),
        ("inverse_gaussian", {}, 10),
        ("inverse_gaussian", {"dispersion": 0.1}, 9),
        ("negative_binomial", {}, 10),
        (NegativeBinomial(theta=2), {}, 9),
        ("multinomial", {}, 18),
        ("multinomial", {"intercept": False}, 16),
        ("ordinal", {}, 11),
        ("cox", {}, 8),
    ],
    ids=str,
)
def test_counts_and_criteria(family, options, count):
    X, y, _ = simulate(family)
    fit = l0glm.fit(X, y, family, penalty=0, **options)
    loglik = reference_fit(X, y, family, **options).loglik
    n = y[:, 1].sum() if family == "cox" else 200
    assert fit.n_parameters == count
    assert fit.criterion() == approx(-2 * loglik)
    assert fit.criterion(3.5) == approx(-2 * loglik + 3.5 * count)
    for name in ("aic", "bic", "gic", "ebic", "mbic"):
        expected = -2 * loglik + count * l0glm.preset_lambda(name, n=n, p=8)
        assert getattr(fit, name) == fit.criterion(name.upper()) == approx(expected)
    if "dispersion" in options:
        assert fit.dispersion == options["dispersion"]


@pytest.mark.parametrize("family", ["quasipoisson", "quasibinomial"])
def test_quasi_families_select_but_have_no_scores(family):
    X, y, truth = simulate(family)
    fit = l0glm.fit(X, y, family)
    assert fit.support.tolist() == truth.tolist()
    assert np.isnan([fit.loglik, fit.aic, fit.bic, fit.criterion()]).all()
    assert fit.dispersion == approx(reference_fit(X[:, truth], y, family).pearson)


def test_quasipoisson_at_unit_dispersion_selects_as_poisson():
    X, y, _ = simulate("quasipoisson", p=30)
    quasi = l0glm.fit(X, y, "quasipoisson", dispersion=1, penalty=3)
    assert quasi.coef == approx(l0glm.fit(X, y, "poisson", penalty=3).coef)


@pytest.mark.parametrize(
    "family", ["gaussian", "gamma", "inverse_gaussian", "quasipoisson", "tweedie"]
)
@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_the_scale_of_weights_is_irrelevant_where_dispersion_is_estimated(family, scale, rng):
    X, y, _ = simulate(family)
    weights = rng.uniform(0.5, 2, 200)
    plain, scaled = (l0glm.fit(X, y, family, weights=weights * s) for s in (1, scale))
    assert scaled.coef == approx(plain.coef)
    assert scaled.loglik == approx(plain.loglik, nan_ok=True)
    assert scaled.dispersion / scale == approx(plain.dispersion)


@pytest.mark.parametrize(
    ("family", "link"),
    [
        ("gaussian", "identity"),
        ("gaussian", "log"),
        ("gamma", "log"),
        ("gamma", "inverse"),
        ("gamma", "identity"),
        ("inverse_gaussian", "inverse_squared"),
        ("quasipoisson", "log"),
        ("tweedie", "log"),
    ],
)
@pytest.mark.parametrize("scale", [1e-15, 1e15])
def test_the_units_of_y_change_nothing(family, link, scale):
    X, y, _ = simulate(family, link)
    plain, scaled = (l0glm.fit(X, y * s, family, link=link) for s in (1, scale))
    assert scaled.support.tolist() == plain.support.tolist()
    assert scaled.predict(X) / scale == approx(plain.predict(X))
    assert scaled.loglik == approx(plain.loglik - 200 * np.log(scale), nan_ok=True)


def test_a_tiny_residual_is_not_lost_to_cancellation(rng):
    X = rng.standard_normal((200, 30))
    y = X[:, 0] + 1e-6 * X[:, 1] + 1e-7 * rng.standard_normal(200)
    fit = l0glm.fit(X, y)
    assert fit.support.tolist() == [0, 1]
    assert fit.loglik == approx(reference_fit(X[:, :2], y).loglik)


def test_huge_counts(rng):
    X = rng.standard_normal((100, 10))
    y = rng.poisson(1e9 * np.exp(X[:, 2] + 1e-4 * X[:, 7]))
    fit = l0glm.fit(X, y, "poisson")
    assert fit.support.tolist() == [2, 7]
    assert fit.loglik == approx(stats.poisson.logpmf(y, fit.predict(X)).sum(), abs=0.01)


def test_binomial_trials_equal_their_rows_but_for_a_constant(rng):
    X = rng.standard_normal((60, 6))
    trials = rng.integers(1, 9, 60)
    successes = rng.binomial(trials, stats.logistic.cdf(X[:, 1]))
    fit = l0glm.fit(X, successes / trials, "binomial", weights=trials, penalty=4)
    counts = np.append(successes, trials - successes)
    rows = l0glm.fit(
        np.vstack([X, X]), np.repeat([1, 0], 60), "binomial", frequency=counts, penalty=4
    )
    assert fit.coef == approx(rows.coef)
    assert fit.loglik == approx(stats.binom.logpmf(successes, trials, fit.predict(X)).sum())


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
@pytest.mark.parametrize("penalty", [4, "eaicc"])
def test_two_classes_are_logistic_regression(family, penalty):
    X, y, _ = simulate("binomial", p=20, k=6, signal=0.7)
    fit, logistic = (l0glm.fit(X, y, name, penalty=penalty) for name in (family, "binomial"))
    assert fit.predict(X)[:, 1] == approx(logistic.predict(X))
    assert fit.criterion() == approx(logistic.criterion())
