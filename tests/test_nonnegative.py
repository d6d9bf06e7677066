"""Nonnegative fits are constrained maximum likelihood."""

from itertools import combinations

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, sparse

import l0glm
from reference import assert_kkt, reference_fit
from simulation import FAMILY_LINKS, label, simulate


def test_nnpois_is_fit_with_its_settings(rng):
    X = rng.uniform(size=(40, 3))
    y = rng.poisson(1 + 3 * X[:, 0])
    long = l0glm.fit(X, y, "poisson", link="identity", nonnegative=True, penalty="GIC")
    short = l0glm.nnpois(X, y, penalty="gic")
    np.testing.assert_array_equal(short.coef, long.coef)
    assert short.coef[0] > 0
    assert short.lambda_ == long.lambda_ == approx(np.log(3) * np.log(np.log(40)))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_gaussian_equals_nnls(seed, form):
    X, y, _ = simulate(n=60, p=5 + 7 * seed, k=5, rho=0.95 * (seed % 2), seed=seed)
    X += seed % 3
    fit = l0glm.fit(form(X), y, penalty=0, intercept=False, nonnegative=True)
    expected = optimize.nnls(X, y)[0]
    assert fit.coef == approx(expected, abs=1e-7)
    assert fit.support.tolist() == np.flatnonzero(expected).tolist()


def test_some_columns_bounded_and_a_free_gaussian_intercept():
    X, y, _ = simulate(k=8, rho=0.8)
    bounded = np.arange(8) % 2 == 0
    fit = l0glm.fit(X, y - 10, penalty=0, nonnegative=bounded)
    lower = np.append(-np.inf, np.where(bounded, 0, -np.inf))
    Z = np.column_stack([np.ones(200), X])
    expected = optimize.lsq_linear(Z, y - 10, (lower, np.inf), method="bvls").x
    assert np.append(fit.intercept, fit.coef) == approx(expected)


@pytest.mark.parametrize(
    ("family", "link"), [case for case in FAMILY_LINKS if case[0].name != "multinomial"], ids=label
)
@pytest.mark.parametrize("penalty", [0, 2])
def test_every_family_meets_the_kkt_conditions(family, link, penalty):
    X, y, _ = simulate(family, link, k=6, rho=0.7, seed=1)
    X *= np.sign(l0glm.fit(X, y, family, link=link, penalty=0).coef) * [1, 1, -1, 1, 1, -1, 1, -1]
    fit = l0glm.fit(X, y, family, link=link, penalty=penalty, nonnegative=True)
    assert fit.support.size
    assert_kkt(fit, X, y, columns=range(8) if penalty == 0 else None)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("seed", range(4))
def test_the_search_is_over_feasible_models(family, seed):
    # At the optimum no selected coefficient is at its bound, so it is a plain fit of its columns.
    X, y, _ = simulate(family, n=100, p=6, k=4, rho=0.85, seed=seed)
    subsets = [list(s) for k in range(7) for s in combinations(range(6), k)]
    models = [reference_fit(X[:, s], y, family) for s in subsets]
    best = min(-2 * m.loglik + 2 * len(m.coef) for m in models if (m.coef > 0).all())
    fit = l0glm.fit(X, y, family, penalty=2, nonnegative=True)
    assert -2 * fit.loglik + 2 * len(fit.support) == approx(best)


@pytest.mark.parametrize("family", ["poisson", "quasipoisson", "negative_binomial", "gamma"])
@pytest.mark.parametrize("link", ["identity", "sqrt"])
def test_a_baseline_intercept_is_bounded(family, link, rng):
    X = rng.uniform(2, 3, (200, 1))
    y = 1.0 + rng.poisson(10 * (X[:, 0] - 1.5) ** 3)
    assert l0glm.fit(X, y, family, link=link, penalty=0).intercept < 0
    fit = l0glm.fit(X, y, family, link=link, penalty=0, nonnegative=True)
    assert fit.intercept == 0
    assert_kkt(fit, X, y)


def test_a_log_link_intercept_is_free(rng):
    X = rng.standard_normal((500, 2))
    assert (
        l0glm.fit(X, rng.poisson(np.exp(X[:, 0] - 2)), "poisson", nonnegative=True).intercept < -1
    )


def test_a_mandatory_column_at_its_bound_stays_and_counts(rng):
    X = rng.standard_normal((100, 3))
    y = X[:, 0] - X[:, 1] + rng.standard_normal(100)
    fit = l0glm.fit(X, y, nonnegative=True, always_include=[1])
    assert fit.support.tolist() == [0, 1]
    assert fit.coef[1] == 0
    assert fit.n_parameters == 4


@pytest.mark.parametrize("method", ["auto", "adaptive_ridge"])
def test_shrunk_and_started_fits_stay_nonnegative(method):
    X, y, _ = simulate("poisson", k=8, rho=0.8)
    options = {"nonnegative": True, "penalty": 2, "method": method}
    assert l0glm.fit(X, y, "poisson", relaxed=False, **options).coef.min() == 0
    started = l0glm.fit(X, y, "poisson", start=-np.ones(8), **options)
    assert started.support.size
    assert_kkt(started, X, y)
