"""Adaptive ridge by itself, its shrunk coefficients, and starting values."""

import numpy as np
import pytest
from pytest import approx

import l0glm
from reference import reference_fit
from simulation import FAMILIES, label, simulate

Z_SQUARED = np.array([0.5, 2, 3.6, 4.4, 6, 8.5, 9.5, 15, 21, 100])


def orthogonal(rng, dispersion):
    """Columns of unit variance whose least-squares z² are exactly Z_SQUARED, and those slopes."""
    n, p = 100, len(Z_SQUARED)
    basis = np.linalg.qr(np.column_stack([np.ones(n), rng.standard_normal((n, p + 1))]))[0]
    X, noise = basis[:, 1:-1] * np.sqrt(n), basis[:, -1] * np.sqrt(n * dispersion)
    slopes = np.sqrt(Z_SQUARED * dispersion / n) * (-1) ** np.arange(p)
    return X, 5 + X @ slopes + noise, slopes


@pytest.mark.parametrize("method", ["adaptive_ridge", "auto"])
@pytest.mark.parametrize("penalty", [1, 4, 9, 18])
@pytest.mark.parametrize("dispersion", [1e-6, 1, 400])
def test_an_orthogonal_design_keeps_z_squared_above_lambda(method, penalty, dispersion, rng):
    X, y, slopes = orthogonal(rng, dispersion)
    units = np.logspace(-3, 3, 10)
    fit = l0glm.fit(X * units, y, penalty=penalty, dispersion=dispersion, method=method)
    assert fit.coef * units == approx(slopes * (penalty < Z_SQUARED))


@pytest.mark.parametrize("method", ["adaptive_ridge", "auto"])
def test_shrunk_coefficients_are_the_fixed_point(method, rng):
    # b = slope / (1 + λφ / (4 n b²)) is a quadratic in b.
    X, y, slopes = orthogonal(rng, 2.0)
    fit = l0glm.fit(X, y, penalty=4, dispersion=2.0, method=method, relaxed=False)
    kept = Z_SQUARED > 4
    expected = slopes * kept * (1 + np.sqrt(kept * (1 - 4 / Z_SQUARED))) / 2
    assert fit.coef == approx(expected, rel=1e-3)
    assert fit.intercept == approx(5)


@pytest.mark.parametrize("family", FAMILIES, ids=label)
def test_shrinking_keeps_the_support_and_the_scores(family):
    X, y, _ = simulate(family)
    refit, shrunk = (l0glm.fit(X, y, family, penalty="bic", relaxed=r) for r in (True, False))
    assert shrunk.support.tolist() == refit.support.tolist()
    assert shrunk.bic == approx(refit.bic, nan_ok=True)
    assert 0.5 < np.linalg.norm(shrunk.coef) / np.linalg.norm(refit.coef) < 1


def test_mandatory_columns_are_not_shrunk(rng):
    X, y, slopes = orthogonal(rng, 1.0)
    fit = l0glm.fit(X, y, penalty=9, relaxed=False, always_include=[0], method="adaptive_ridge")
    assert fit.coef[0] == approx(slopes[0])


@pytest.mark.parametrize("family", FAMILIES, ids=label)
@pytest.mark.parametrize("p", [10, 320])
def test_adaptive_ridge_finds_strong_effects_and_refits_them(family, p):
    X, y, truth = simulate(family, n=300, p=p, k=2, signal=2)
    fit = l0glm.fit(X, y, family, penalty=16, method="adaptive_ridge")
    assert fit.support.tolist() == truth.tolist()
    assert fit.coef[truth] == approx(reference_fit(X[:, truth], y, family).coef, abs=1e-5)


@pytest.mark.parametrize("gamma", [1, 1.5, 3])
def test_other_exponents(gamma):
    X, y, truth = simulate(p=30)
    fit = l0glm.fit(X, y, penalty="ebic", method="adaptive_ridge", gamma=gamma)
    assert fit.support.tolist() == truth.tolist()


def test_adaptive_ridge_obeys_the_cap_and_the_bounds():
    X, y, _ = simulate(p=20, k=10)
    assert len(l0glm.fit(X, y, method="adaptive_ridge", max_features=3).support) <= 3
    assert l0glm.fit(X, y, method="adaptive_ridge", nonnegative=True).coef.min() == 0


@pytest.mark.parametrize("method", ["adaptive_ridge", "auto"])
@pytest.mark.parametrize("penalty", [0, 5])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial", "cox"])
def test_a_zero_start_excludes_a_column_unless_it_is_mandatory(method, penalty, family):
    X, y, (excluded, mandatory, _) = simulate(family)
    start, others = np.ones(8), np.arange(8) != excluded
    start[[excluded, mandatory]] = 0
    options = {"family": family, "penalty": penalty, "method": method}
    fit = l0glm.fit(X, y, start=start, always_include=[mandatory], **options)
    expected = l0glm.fit(X[:, others], y, always_include=[mandatory - 1], **options)
    assert not fit.coef[excluded].any()
    assert fit.coef[others] == approx(expected.coef, abs=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "gamma"])
@pytest.mark.parametrize("size", [1e-12, -1, 1e6])
def test_a_wild_start_does_no_harm(family, size):
    X, y, _ = simulate(family)
    fit = l0glm.fit(X, y, family, start=np.full(8, size))
    assert fit.coef == approx(l0glm.fit(X, y, family).coef)


def test_a_start_makes_no_penalty_possible_on_wide_data():
    X, y, truth = simulate(n=30, p=100)
    fit = l0glm.fit(X, y, penalty=0, start=np.isin(np.arange(100), truth))
    assert fit.coef[truth] == approx(reference_fit(X[:, truth], y).coef)
