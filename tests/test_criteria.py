"""The criteria's formulas, their published check values, and the conventions for n and p."""

from math import comb, factorial, log

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import l0glm
from l0glm import criteria, preset_lambda
from l0glm.criteria import EAIC, EAICC, EBIC, Setting
from simulation import simulate

CONSTANT = {
    "aic": lambda n, p: 2,
    "bic": lambda n, p: log(n),
    "gic": lambda n, p: log(p) * log(log(n)),
    "ebic": lambda n, p: log(n) + 2 * max(0, 1 - log(n) / (2 * log(p))) * log(p),
    "mbic": lambda n, p: log(n * p**2 / 16),
    "ric": lambda n, p: 2 * log(p),
    "maic": lambda n, p: 2 + 2 * log(2 * p),
    "eaic": lambda n, p: 2 * log(p) - log(log(p)) - 2 * log(-log(0.95)) - log(np.pi),
}


def penalty_of(fit, criterion=None):
    return fit.criterion(criterion) + 2 * fit.loglik


def eaicc(n, p, mandatory, sizes, alpha=0.05):
    total, freedom = 0, n - mandatory
    for j, d in enumerate(sorted(sizes, reverse=True)):
        freedom -= d
        quantile = stats.f.ppf((1 - alpha) ** (1 / max(1, p - j)), d, freedom)
        total += n * log(1 + d * quantile / freedom)
    return total


@pytest.mark.parametrize("name", CONSTANT)
@pytest.mark.parametrize(("n", "p"), [(40, 3), (100, 1000), (10**6, 50)])
def test_constant_presets(name, n, p):
    assert preset_lambda(name, n=n, p=p) == approx(CONSTANT[name](n, p))
    assert preset_lambda(name.upper(), n=n, p=p) == preset_lambda(name, n=n, p=p)


@pytest.mark.parametrize("name", CONSTANT)
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("p", [12, 300])
def test_a_name_and_its_number_give_the_same_fit(name, family, p):
    X, y, _ = simulate(family, n=100, p=p)
    named = l0glm.fit(X, y, family, penalty=name)
    numeric = l0glm.fit(X, y, family, penalty=preset_lambda(name, n=100, p=p))
    assert named.lambda_ == numeric.lambda_
    np.testing.assert_array_equal(named.coef, numeric.coef)


def test_eaic_check_values():
    assert preset_lambda("eaic", n=100, p=1000) == approx(16.678526, abs=1e-6)
    plain = 2 * log(1000) - log(log(1000))
    assert preset_lambda(EAIC(alpha=0.43118), n=100, p=1000) == approx(plain, abs=1e-4)
    assert preset_lambda(EAIC(alpha=0.406), n=452914, p=1692) == approx(log(452914), abs=5e-3)
    for alpha, p in [(0.0472, 100), (0.0336, 10**4), (0.0275, 10**6)]:
        maic = preset_lambda("maic", n=100, p=p)
        assert preset_lambda(EAIC(alpha=alpha), n=100, p=p) == approx(maic, abs=5e-3)


def test_eaicc_check_values():
    charges = EAICC().charges(np.ones(10), Setting(n=100, p=1000, mandatory=1))
    assert charges[[0, 1, 9]] == approx([16.818827, 16.991121, 18.509522], abs=1e-6)
    group = EAICC().charges(np.array([5.0]), Setting(n=200, p=100, mandatory=1))
    assert group == approx([22.5572], abs=1e-4)
    row = EAICC().charges(np.ones(1), Setting(n=2000, p=2000, mandatory=1, channels=200))
    assert row == approx([291.6688], abs=1e-4)


def test_eaicc_has_no_size_without_a_degree_of_freedom():
    charges = EAICC().charges(np.ones(5), Setting(n=5, p=10, mandatory=1))
    assert np.isfinite(charges).tolist() == [True, True, True, False, False]


def test_penalties_that_are_not_constant():
    n, p, k = 200, 30, 3
    X, y, _ = simulate(n=n, p=p + 1, k=k, signal=2)
    fit = l0glm.fit(X, y, always_include=[0])
    assert len(fit.support) == k + 1
    assert fit.lambda_ is None
    assert penalty_of(fit) == approx(eaicc(n, p, 2, [1] * k))
    assert penalty_of(fit, EAICC(alpha=0.2)) == approx(eaicc(n, p, 2, [1] * k, 0.2))
    exact = k * log(n) + 2 * log(comb(p, k))
    assert penalty_of(fit, EBIC(gamma=1, exact=True)) == approx(exact)
    for name in ("mbic", "maic"):
        expected = k * CONSTANT[name](n, p) - 2 * log(factorial(k))
        assert penalty_of(fit, name + "2") == approx(expected)


def test_eaicc_with_a_known_variance_takes_chi_squared_quantiles():
    X, y, _ = simulate(p=30, signal=2)
    expected = stats.chi2.ppf(0.95 ** (1 / np.array([30, 29, 28])), 1).sum()
    assert penalty_of(l0glm.fit(X, y, dispersion=1)) == approx(expected)


def test_eaicc_charges_the_largest_group_first():
    X, _, _ = simulate(p=12)
    y = 3 * X[:, [0, 2, 8]].sum(axis=1) + np.random.default_rng(1).standard_normal(200)
    fit = l0glm.fit(X, y, groups=[0, 1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5])
    assert penalty_of(fit) == approx(eaicc(200, 6, 1, [1, 2, 4]))


def test_eaicc_counts_binomial_trials(rng):
    X, _, _ = simulate(n=40)
    y = rng.binomial(10, stats.logistic.cdf(X[:, 0])) / 10
    fit = l0glm.fit(X, y, "binomial", weights=np.full(40, 10))
    assert penalty_of(fit) == approx(eaicc(400, 8, 1, [1]))
    assert penalty_of(fit, "bic") == approx(2 * log(40))


def test_edges():
    assert preset_lambda("mbic", n=3, p=2) == 0
    assert preset_lambda("gic", n=2, p=10) == 0
    assert preset_lambda("eaic", n=50, p=1) == approx(stats.chi2.ppf(0.95, 1))
    assert preset_lambda("ebic", n=100, p=10) == approx(log(100))
    assert preset_lambda(EBIC(gamma=0.5), n=100, p=5) == approx(log(500))
    with pytest.raises(ValueError, match="undefined"):
        preset_lambda("gic", n=1, p=10)


@pytest.mark.parametrize("criterion", ["eaicc", "mbic2", "maic2", EBIC(exact=True)])
def test_preset_lambda_refuses_what_is_not_constant(criterion):
    with pytest.raises(ValueError, match="not constant"):
        preset_lambda(criterion, n=100, p=10)


@pytest.mark.parametrize("name", ["sic", "HBIC"])
def test_ambiguous_names_point_to_gic(name):
    with pytest.raises(ValueError, match="'gic'"):
        preset_lambda(name, n=100, p=10)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [(EAIC, "alpha", 0), (EAICC, "alpha", 1), (EBIC, "gamma", -1), (criteria.MBIC, "expected", 0)],
)
def test_parameters_out_of_range(kind, name, value):
    with pytest.raises(ValueError, match=name):
        kind(**{name: value})


@pytest.mark.parametrize(
    ("options", "p"),
    [
        ({}, 8),
        ({"intercept": False, "dispersion": 2}, 8),
        ({"always_include": [0, 1]}, 6),
        ({"always_include": range(8)}, 1),
        ({"start": [1, 0, 0, 0, 0, 0, 0, 1]}, 8),
        ({"groups": [0, 0, 1, 1, 2, 2, 3, 3]}, 4),
        ({"groups": [0, 0, 1, 1, 2, 2, 3, 3], "always_include": [0, 1]}, 3),
        ({"n_candidates": 5000}, 5000),
    ],
)
def test_p_counts_selectable_blocks(options, p):
    X, y, _ = simulate()
    X[:, 5] = 1  # a constant column still counts
    for response in (y, np.column_stack([y, -y])):
        assert l0glm.fit(X, response, penalty="ric", **options).lambda_ == approx(2 * log(p))


def test_n_counts_rows_that_are_present():
    X, y, _ = simulate()
    counts = np.arange(200) % 4

    def n_of(y, family="gaussian", **options):
        return np.exp(l0glm.fit(X, y, family, penalty="bic", **options).lambda_)

    assert n_of(y, weights=counts) == approx(150)
    assert n_of(y, frequency=counts) == approx(300)
    assert n_of(y, frequency=counts, weights=counts != 1) == approx(250)
    assert n_of(np.column_stack([y, -y]), shared_support=True) == approx(200)
    survival = simulate("cox").y
    assert n_of(survival, "cox") == approx(survival[:, 1].sum())
    assert n_of(survival, "cox", frequency=counts) == approx(survival[:, 1] @ counts)
