"""The default cap, exact fits, and designs with too little in them."""

import numpy as np
import pytest
from pytest import approx

import l0glm
from simulation import FAMILIES, design, label, simulate


@pytest.mark.parametrize("family", FAMILIES, ids=label)
@pytest.mark.parametrize("penalty", [0.01, "aic"])
def test_the_default_cap_keeps_wide_models_from_saturating(family, penalty):
    X, y, _ = simulate(family, n=60, p=200, k=0)
    fit = l0glm.fit(X, y, family, penalty=penalty)
    assert len(fit.support) <= 30
    assert fit.deviance > 1e-3
    assert not fit.separated


def test_the_default_cap_counts_distinct_rows():
    X, y, _ = simulate(n=20, p=50)
    repeated = l0glm.fit(np.tile(X, (5, 1)), np.tile(y, 5), penalty="aic")
    counted = l0glm.fit(X, y, frequency=np.full(20, 5), penalty="aic")
    assert len(repeated.support) <= 10
    assert counted.coef == approx(repeated.coef)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "cox"])
@pytest.mark.parametrize("penalty", ["aic", "eaicc"])
def test_the_default_cap_does_not_bind_on_tall_data(family, penalty):
    X, y, _ = simulate(family, n=1500, p=60, k=50, signal=0.5)
    fit = l0glm.fit(X, y, family, penalty=penalty)
    assert not fit.at_limit
    assert fit.coef == approx(l0glm.fit(X, y, family, penalty=penalty, max_features=60).coef)


@pytest.mark.parametrize("penalty", ["gic", "ebic", "eaicc"])
def test_the_default_cap_keeps_many_real_effects(penalty):
    X, y, truth = simulate(n=500, p=1000, k=40)
    assert set(truth) <= set(l0glm.fit(X, y, penalty=penalty).support)


def test_gic_stays_small_on_wide_noise(rng):
    fit = l0glm.fit(design(rng, 100, 1000), rng.standard_normal((100, 50)), penalty="gic")
    assert np.count_nonzero(fit.coef) / 50 < 3


def test_an_explicit_cap_replaces_the_default():
    X, y, _ = simulate(n=40, p=200)
    fit = l0glm.fit(X, y, penalty=0.01, max_features=25)
    assert len(fit.support) == 25
    assert fit.at_limit
    assert not l0glm.fit(X, y, max_features=10**9).at_limit


def test_no_penalty_has_no_cap_but_needs_enough_rows():
    X, y, _ = simulate(n=10, p=10)
    assert l0glm.fit(X[:, :9], y, penalty=0).predict(X[:, :9]) == approx(y)
    with pytest.raises(ValueError, match="11 coefficients from 10 rows"):
        l0glm.fit(X, y, penalty=0)


@pytest.mark.parametrize("penalty", [0.5, "bic", "eaicc"])
@pytest.mark.parametrize("p", [10, 300])
def test_among_exact_fits_fewer_columns_win_then_lower_indices(penalty, p, rng):
    X = design(rng, 50, p)
    X[:, 4] = X[:, 0] + X[:, 1]
    X[:, 8] = -2 * X[:, 4]
    fit = l0glm.fit(X, 1 + X[:, 4] + 3 * X[:, 6], penalty=penalty)
    assert fit.support.tolist() == [4, 6]
    assert fit.coef[[4, 6]] == approx([1, 3])


@pytest.mark.parametrize("family", FAMILIES, ids=label)
@pytest.mark.parametrize("penalty", [0, 4])
def test_constant_and_duplicate_columns_are_left_out(family, penalty):
    X, y, _ = simulate(family)
    padded = np.column_stack([X, np.zeros(200), np.full(200, 0.1), X, 3 - X])
    fit, expected = (l0glm.fit(Z, y, family, penalty=penalty) for Z in (padded, X))
    assert fit.support.tolist() == expected.support.tolist()
    assert fit.coef[:8] == approx(expected.coef, abs=1e-6)
    assert fit.n_parameters == expected.n_parameters


def test_a_constant_column_can_stand_in_for_the_intercept():
    X, y, _ = simulate("poisson")
    fit = l0glm.fit(np.column_stack([X, np.full(200, 2)]), y, "poisson", intercept=False, penalty=6)
    expected = l0glm.fit(X, y, "poisson", penalty=6)
    assert fit.coef == approx(np.append(expected.coef, expected.intercept / 2))
