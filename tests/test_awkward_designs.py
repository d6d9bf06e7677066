"""Designs that mislead a search: outliers, shared factors, near-copies, strata and huge counts."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

import l0glm
from reference import reference_fit

EFFECTS = np.array([1, -1, 0.8, -0.7, 0.6, 0.5])
SEPARABLE = ["binomial", "multinomial", "ordinal", "cox"]


def respond(rng, family, eta):
    n = len(eta)
    match family:
        case "gaussian":
            return eta + rng.standard_normal(n)
        case "binomial":
            return rng.random(n) < expit(eta)
        case "poisson":
            return rng.poisson(np.exp(eta))
        case "gamma":
            return rng.gamma(3, np.exp(eta) / 3)
        case "inverse_gaussian":
            return rng.wald(np.exp(eta), 5)
        case "multinomial":
            return (np.outer(eta, [-1, 0, 1]) + rng.gumbel(size=(n, 3))).argmax(axis=1)
        case "ordinal":
            return np.digitize(eta + rng.logistic(size=n), [-1, 1])
    ranks = (np.log(rng.exponential(size=n)) - eta).argsort().argsort()
    return np.c_[ranks + 1, (rng.random(n) < 0.7) | (ranks == 0)]


def excess(X, y, support, family="gaussian", **options):
    """The criterion of the selected model above that of a given one."""
    given = l0glm.select(X, y, [support], family, **options)
    return l0glm.fit(X, y, family, **options).criterion() - given.criterion()


@pytest.mark.parametrize("family", [*SEPARABLE, "poisson"])
@pytest.mark.parametrize("penalty", ["ebic", "eaicc"])
@pytest.mark.parametrize(("p", "value"), [(10, 9999), (10, 1e7), (600, 300), (600, 999_999)])
def test_an_outlier_that_agrees_with_the_model_hides_nothing(rng, family, penalty, p, value):
    X = rng.standard_normal((500, p))
    X[0, 0] = -value if family == "poisson" else value
    y = respond(rng, family, X[:, 0] + 0.6 * X[:, 1])
    fit = l0glm.fit(X, y, family, penalty=penalty)
    assert {0, 1} <= set(fit.support)
    assert not fit.separated
    # That row is fitted perfectly, so the others decide.
    rest = reference_fit(X[1:, fit.support], y[1:], family)
    np.testing.assert_allclose(fit.coef[fit.support], rest.coef, atol=1e-3)


@pytest.mark.parametrize("storage", [np.asarray, np.asfortranarray, sparse.csc_array])
@pytest.mark.parametrize("groups", [None, np.arange(2400) // 2])
def test_an_outlier_in_a_column_of_mostly_zeros(rng, storage, groups):
    X = rng.standard_normal((1000, 2400)) * (rng.random((1000, 2400)) < 0.1)
    X[500, 0] = 99_999
    y = respond(rng, "binomial", 3 * X[:, 0] + 3 * X[:, 2])
    assert {0, 2} <= set(l0glm.fit(storage(X), y, "binomial", groups=groups).support)


def test_select_keeps_a_column_with_an_outlier(rng):
    X = rng.standard_normal((500, 3))
    X[0, 0] = 9999
    y = respond(rng, "binomial", X[:, 0] + X[:, 1])
    assert l0glm.select(X, y, [[1], [0, 1]], "binomial").support.tolist() == [0, 1]


@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox"])
@pytest.mark.parametrize("rho", [0.9, 0.98])
@pytest.mark.parametrize("seed", range(4))
def test_effects_that_cancel_a_common_factor(family, rho, seed):
    rng = np.random.default_rng(seed)
    own = rng.standard_normal((500, 1500))
    X = np.sqrt(1 - rho) * own + np.sqrt(rho) * rng.standard_normal((500, 1))
    y = respond(rng, family, own[:, :6] @ np.tile([1, -1], 3))
    assert excess(X, y, range(6), family) < 2


@pytest.mark.parametrize("family", ["poisson", "multinomial"])
@pytest.mark.parametrize("seed", range(4))
def test_effects_that_cancel_one_of_three_factors(family, seed):
    rng = np.random.default_rng(seed)
    own = rng.standard_normal((400, 600))
    X = 0.15 * own + rng.standard_normal((400, 3)).repeat(200, axis=1)
    y = respond(rng, family, own[:, :4] @ [0.6, -0.6, 0.6, -0.6] + X[:, 300] / 2)
    assert excess(X, y, [0, 1, 2, 3, 300], family, penalty="ebic") < 2


@pytest.mark.parametrize("family", SEPARABLE)
@pytest.mark.parametrize("p", [10, 600])
@pytest.mark.parametrize("always_include", [None, [0]])
def test_the_weak_prior_ignores_a_shared_baseline(rng, family, p, always_include):
    X = rng.standard_normal((600, p))
    y = respond(rng, family, X[:, 1] - X[:, 2])
    X[:, 0] *= 300
    X[:, 1:] += X[:, :1]
    assert excess(X, y, [1, 2], family, always_include=always_include) < 2


@pytest.mark.parametrize("family", ["gaussian", *SEPARABLE])
@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_copies_of_one_column_do_not_crowd_out_the_others(rng, family, size, noise):
    X, truth = rng.standard_normal((600, 900)), np.arange(6) * size
    X[:, 300:] = X[:, :1] + noise * X[:, 300:]
    y = respond(rng, family, X[:, truth] @ EFFECTS)
    assert excess(X, y, truth, family, groups=np.arange(900) // size) < 2


@pytest.mark.parametrize("n_strata", [5, 30, 150])
@pytest.mark.parametrize("shift", [5, 1000])
@pytest.mark.parametrize("penalty", ["mbic", "eaicc"])
def test_cox_ignores_shifts_within_strata(rng, n_strata, shift, penalty):
    X, site = rng.standard_normal((600, 1500)), rng.integers(0, n_strata, 600)
    y, family = respond(rng, "cox", X[:, :6] @ EFFECTS), l0glm.families.Cox(strata=site)
    shifted = X + rng.standard_normal((n_strata, 1500))[site] * rng.uniform(0, shift, 1500)
    plain, moved = (l0glm.fit(Z, y, family, penalty=penalty) for Z in (X, shifted))
    assert {0, 1, 2, 3} <= set(moved.support)
    assert moved.criterion() == pytest.approx(plain.criterion(), abs=1)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("level", "effects"), [(8, [3, -3, 2, 2, 3]), (1.5, [0.5] * 10)])
def test_huge_counts_on_wide_data(seed, level, effects):
    rng = np.random.default_rng(seed)
    X, truth = rng.standard_normal((100, 500)), range(len(effects))
    y = rng.poisson(np.exp(level + X[:, truth] @ effects))
    assert excess(X, y, truth, "poisson", penalty="ebic") < 1e-3


@pytest.mark.parametrize("family", ["gamma", "inverse_gaussian"])
@pytest.mark.parametrize("seed", range(4))
def test_a_tiny_response_that_one_column_explains(family, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((200, 300))
    X[0, 0] = -100
    y = respond(rng, family, 0.1 * X[:, 0] + 0.5 * X[:, 1])
    assert excess(X, y, [0, 1], family, penalty="ebic") < 1e-3


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_raw_powers_of_the_year(rng, family):
    year = rng.integers(1990, 2021, 600).astype(float)
    u = (year - year.mean()) / year.std()
    y = respond(rng, family, u**3 - 2 * u)
    right = reference_fit(u[:, None] ** [1, 2, 3], y.astype(float), family)
    fit = l0glm.fit(year[:, None] ** [1, 2, 3], y, family)
    assert fit.deviance == pytest.approx(right.deviance, rel=1e-6)


@pytest.mark.parametrize("family", SEPARABLE)
def test_a_group_that_spans_the_constant_is_not_separated(rng, family):
    x = rng.lognormal(size=400)
    hats = np.column_stack([np.interp(x, [0, 1, 3, 9], corner) for corner in np.eye(4)])
    y = respond(rng, family, hats @ [-2, 0, 1, 2])
    fit = l0glm.fit(hats, y, family, groups=np.zeros(4))
    assert not fit.separated
    assert not fit.coef[3].any()
    np.testing.assert_allclose(fit.coef[:3], reference_fit(hats[:, :3], y, family).coef, atol=1e-3)


@pytest.mark.parametrize(
    ("family", "link"), [("gaussian", "inverse"), ("gamma", "identity"), ("gamma", "inverse")]
)
def test_adaptive_ridge_ignores_the_units_of_y(rng, family, link):
    X = rng.random((300, 6))
    y = rng.gamma(20, np.exp(X[:, :3].sum(axis=1) / 2) / 20)
    for unit in (1e-6, 1e-3, 1, 1e3, 1e6):
        fit = l0glm.fit(X, y * unit, family, link=link, method="adaptive_ridge")
        assert fit.support.tolist() == [0, 1, 2]


@pytest.mark.parametrize("penalty", [0, 1e-12, 1e-3])
def test_a_cap_on_a_banded_design_with_next_to_no_penalty(rng, penalty):
    lags, peaks = np.arange(-8, 9), np.arange(20, 400, 40)
    X = sparse.diags_array(np.exp(-(lags**2) / 8), offsets=lags, shape=(400, 400))
    y = X @ (30.0 * np.isin(np.arange(400), peaks)) + rng.standard_normal(400)
    assert l0glm.fit(X, y, penalty=penalty, max_features=10).support.tolist() == peaks.tolist()


@pytest.mark.parametrize(
    "seed", [800064, 701902], ids=["tied supports go in a circle", "members stand in for pairs"]
)
def test_real_linkage_against_stepwise_selection(seed, data_folder, monkeypatch, pytestconfig):
    monkeypatch.syspath_prepend(pytestconfig.rootpath / "benchmarks")
    import awkward

    problem = awkward.draw(seed)
    assert awkward.excess(problem, awkward.rival_supports(problem)) < 1e-3
