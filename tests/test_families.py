"""The properties that every family holds under every link."""

import numpy as np
import pytest
from pytest import approx
from scipy import sparse

import l0glm
from enumeration import excess
from reference import LINKS, reference_fit, variance
from simulation import FAMILY_LINKS, label, simulate

pytestmark = pytest.mark.parametrize(("family", "link"), FAMILY_LINKS, ids=label)


@pytest.fixture
def data(family, link):
    return simulate(family, link)[:2]


@pytest.fixture
def fit(family, link):
    return lambda X, y, **options: l0glm.fit(X, y, family, link=link, **options)


def assert_same_model(actual, expected, units=1.0):
    np.testing.assert_array_equal(actual.support, expected.support)
    assert approx(expected.coef, rel=1e-5, abs=1e-7) == (actual.coef.T * units).T
    assert actual.deviance == approx(expected.deviance)
    assert actual.dispersion == approx(expected.dispersion)
    assert actual.criterion() == approx(expected.criterion(), nan_ok=True)


def test_derivatives_match_finite_differences(family, link, data, rng):
    X, y = data
    model, n = reference_fit(X, y, family, link), len(y)
    response = family.encode(y, np.ones(n, bool), True)
    values = np.ascontiguousarray(response.values)
    kernel, weight = family.kernel(link, response), rng.uniform(0.5, 2, n)
    if family.rowwise:
        eta = model.intercept + X @ model.coef / 2 + np.zeros((1, n))
    else:
        eta = rng.standard_normal((family.width(response), n))
    direction, h = eta.std() * rng.standard_normal(eta.shape), 1e-5

    def at(step):
        return kernel.derivatives(values, weight, eta + step * direction, direction)

    (_, score, curved), ahead, behind = at(0), at(h), at(-h)
    assert -2 * np.vdot(score, direction) == approx((ahead[0] - behind[0]) / (2 * h), rel=1e-4)
    if family.rowwise:  # Fisher's curvature: the score's slope where y equals its mean
        mean = LINKS[link].mean(eta[0])
        if family.name == "negative_binomial":  # θ would move with y, so read it off the score
            slope = LINKS[link].slope(eta[0])
            assert curved[0] == approx(score[0] * slope / (y - mean) * direction[0], rel=1e-6)
            return
        ahead, behind = (
            kernel.derivatives(mean, weight, eta + step * direction, direction) for step in (h, -h)
        )
        fisher = weight * LINKS[link].slope(eta) ** 2 / variance(family, mean)
        assert curved == approx(fisher * direction, rel=1e-8)
    assert curved == approx((behind[1] - ahead[1]) / (2 * h), rel=1e-4, abs=1e-6)


def test_no_penalty_is_maximum_likelihood(family, link, data, fit, rng):
    X, y = data
    options = {"weights": rng.integers(1, 4, len(y))}
    if family.name != "multinomial":
        options["offset"] = 0.1 * fit(X, y, penalty=0).predict(X, kind="link")[::-1]
    actual, expected = fit(X, y, penalty=0, **options), reference_fit(X, y, family, link, **options)
    assert actual.coef == approx(expected.coef, rel=1e-5, abs=1e-7)
    assert actual.intercept == approx(expected.intercept, abs=1e-6)
    assert actual.loglik == approx(expected.loglik, abs=1e-7, nan_ok=True)
    assert actual.deviance == approx(expected.deviance)
    assert actual.dispersion == approx(1 if family.dispersion == "none" else expected.pearson)
    assert actual.theta == (expected.theta and approx(expected.theta, rel=1e-5))


@pytest.mark.parametrize("penalty", [4, "eaicc"])
def test_frequency_equals_repeated_rows(family, link, data, fit, penalty, rng):
    X, y = data
    counts = rng.integers(0, 4, len(y))
    repeated = fit(X.repeat(counts, axis=0), y.repeat(counts, axis=0), penalty=penalty)
    assert_same_model(fit(X, y, frequency=counts, penalty=penalty), repeated)


def test_a_row_of_weight_zero_is_absent(data, fit):
    X, y = data
    kept = np.arange(len(y)) % 7 > 0
    wild = np.where(kept[:, None], X, 1e3 * X)  # far outside any link's valid range
    assert_same_model(
        fit(wild, y, weights=kept, penalty="bic"), fit(X[kept], y[kept], penalty="bic")
    )


@pytest.mark.parametrize("penalty", [4, "eaicc"])
def test_sparse_equals_dense(data, fit, penalty):
    X, y = data
    X[np.abs(X) < 0.8] = 0
    assert_same_model(fit(sparse.csr_array(X), y, penalty=penalty), fit(X, y, penalty=penalty))


@pytest.mark.parametrize("penalty", [4, "eaicc"])
def test_row_order_and_column_units_change_nothing(data, fit, penalty, rng):
    X, y = data
    rows, units = rng.permutation(len(y)), np.logspace(-6, 6, 8) * [1, -1, 1, -1, 1, -1, 1, -1]
    changed = fit((X[rows] + 100) * units, y[rows], penalty=penalty)
    assert_same_model(changed, fit(X, y, penalty=penalty), units)


def test_small_problems_reach_the_optimum(family, link, fit):
    # benchmarks/accuracy.py measures the rate on many more.
    for seed in range(6):
        X, y, _ = simulate(family, link, n=150, p=6, k=seed % 4, rho=0.16 * seed, seed=seed)
        assert excess(fit(X, y, penalty=2 + seed), X, y) < 1e-5


def test_mandatory_columns_are_fitted_and_not_counted(family, link, data, fit):
    X, y = data
    actual = fit(X, y, always_include=[1, 4], max_features=1, penalty=0.5)
    assert {1, 4} < set(actual.support)
    assert len(actual.support) == 3
    expected = reference_fit(X[:, actual.support], y, family, link)
    assert actual.coef[actual.support] == approx(expected.coef, rel=1e-5, abs=1e-7)


def test_a_wide_fit_is_no_worse_than_the_true_columns(family, link, fit):
    X, y, truth = simulate(family, link, n=300, p=400, k=2, signal=1.5)
    found, true = fit(X, y, penalty=12), reference_fit(X[:, truth], y, family, link)
    if family.has_likelihood:
        gain = 2 * (found.loglik - true.loglik)
    else:
        gain = (true.deviance - found.deviance) / found.dispersion
    width = 2 if family.name == "multinomial" else 1
    assert gain >= 12 * width * (len(found.support) - len(truth)) - 1e-6
