import itertools
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import lasso_path

import l0glm
from l0glm._resample.lasso import lasso_supports
from l0glm._spec.problem import Problem
from reference import reference_fit
from simulation import FAMILIES, label, simulate

SUBSETS = [list(s) for k in range(6) for s in itertools.combinations(range(5), k)]


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "gamma", "cox"])
def test_the_lowest_unpenalised_refit_wins(family):
    X, y, _ = simulate(family, p=5, signal=0.4)
    candidates, cost = SUBSETS[1::3], 4
    refits = [reference_fit(X[:, columns], y, family) for columns in candidates]
    best = np.argmin(
        [cost * len(c) - 2 * r.loglik for c, r in zip(candidates, refits, strict=True)]
    )
    fit = l0glm.select(X, y, candidates, family, penalty=cost)
    assert fit.support.tolist() == candidates[best]
    np.testing.assert_allclose(fit.coef[fit.support], refits[best].coef, rtol=1e-4)


@pytest.mark.parametrize("family", FAMILIES, ids=label)
@pytest.mark.parametrize("penalty", ["eaicc", "aic"])
def test_among_all_subsets_it_agrees_with_fit(family, penalty):
    X, y, _ = simulate(family, p=5, signal=0.7)
    chosen = l0glm.select(X, y, SUBSETS, family, penalty=penalty)
    np.testing.assert_allclose(
        chosen.coef, l0glm.fit(X, y, family, penalty=penalty).coef, atol=1e-5
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"shared_support": True},
        {"groups": [0, 0, 1, 2, 2]},
        {"always_include": [4]},
        {"max_features": 1},
        {"nonnegative": True},
        {"start": [1, 0, 1, 0, 1]},
    ],
    ids=str,
)
def test_channels_and_options_agree_with_fit(options, rng):
    X = rng.standard_normal((100, 5))
    Y = X[:, :3] * [1, -1, 2] + X[:, [3]] * [1, 0, 0] + rng.standard_normal((100, 3))
    chosen, fit = l0glm.select(X, Y, SUBSETS, **options), l0glm.fit(X, Y, **options)
    np.testing.assert_allclose(chosen.coef, fit.coef, atol=1e-8)
    np.testing.assert_array_equal(chosen.at_limit, fit.at_limit)


def test_forms_of_candidates_agree():
    X, y, truth = simulate()
    path = np.zeros((8, 3))
    path[truth[0], 1:], path[truth, 2] = 1, -3
    names, masks = [[], [f"x{j}" for j in truth]], list(path.T != 0)
    for form in path, path.astype(int), sparse.csc_array(path), names, masks, truth[None]:
        np.testing.assert_array_equal(l0glm.select(X, y, form).support, truth)


def test_columns_held_at_zero_are_not_charged(rng):
    X = rng.standard_normal((100, 6))
    y = X[:, 0] - 0.3 * X[:, 1:].sum(axis=1) + rng.standard_normal(100)
    assert l0glm.select(X, y, [[], range(6)], nonnegative=True, penalty=20).support.tolist() == [0]


def test_a_saturated_candidate_is_passed_over(rng):
    X, y = rng.standard_normal((40, 200)), rng.standard_normal(40)
    overfitted = l0glm.fit(X, y, penalty=1, max_features=19).support
    assert len(l0glm.select(X, y, [[], overfitted, range(39)], penalty="gic").support) == 0


def test_overdispersion_guard(rng):
    X, y = rng.standard_normal((300, 5)), rng.poisson(rng.gamma(1, 50, 300))
    fit = l0glm.select(X, y, SUBSETS, "poisson")
    assert fit.overdispersed
    assert len(fit.support) == 0
    assert len(l0glm.select(X, y, SUBSETS, "poisson", dispersion=1).support) > 0


@pytest.mark.needs_glum
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "gamma"])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_lasso_finds_strong_effects_in_any_units(family, storage):
    X, y, truth = simulate(family, n=400, p=30, signal=1.5, rho=0)
    X = storage(X * np.geomspace(1e-3, 1e3, 30))
    before = X.copy()
    np.testing.assert_array_equal(l0glm.select(X, y, "lasso", family).support, truth)
    assert abs(X - before).max() == 0


@pytest.mark.needs_glum
def test_lasso_path_is_scikit_learns_up_to_100_columns():
    X, y, _ = simulate(n=300, p=400)
    supports = lasso_supports(Problem(X, 1e-6 * y, "gaussian", {}), np.inf, 1)
    assert 80 < max(map(len, supports)) <= 100
    Z, centred = (X - X.mean(0)) / X.std(0), y - y.mean()
    alphas = np.abs(Z.T @ centred).max() / 300 * np.geomspace(1, 1e-4, 199)[1:30]
    expected = [np.flatnonzero(c).tolist() for c in lasso_path(Z, centred, alphas=alphas)[1].T]
    assert [support.tolist() for support in supports[1:30]] == expected


@pytest.mark.needs_glum
def test_lasso_with_options(rng):
    X = rng.standard_normal((200, 20))
    y = X[:, 0] + X[:, 1] - X[:, 2] + 5 * X[:, 3] + rng.standard_normal(200)
    options = {"always_include": [0, 9], "nonnegative": True, "offset": 5 * X[:, 3]}
    fit = l0glm.select(X, y, "lasso", weights=np.arange(200) % 3, **options)
    assert fit.support.tolist() == [0, 1, 9]
    with pytest.raises(ValueError, match="no path for the multinomial"):
        l0glm.select(X, np.arange(200) % 3, "lasso", "multinomial")


def test_extras_load_only_on_use(monkeypatch):
    extras = "{'glum', 'sklearn', 'pandas', 'matplotlib', 'dask', 'tqdm', 'narwhals', 'formulaic'}"
    script = f"import sys, l0glm; assert not {extras} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
    monkeypatch.setitem(sys.modules, "glum", None)
    with pytest.raises(ImportError, match=r"l0glm\[lasso\]"):
        l0glm.select(*simulate()[:2], "lasso")


@pytest.mark.parametrize(
    "candidates", [[], "ridge", None, [0, 1], [[8]], [[0.5]], np.ones((3, 2)), [[0, 1, 2]]], ids=str
)
def test_bad_candidates(candidates):
    X, y, _ = simulate()
    with pytest.raises((ValueError, TypeError), match="candidates"):
        l0glm.select(X, y, candidates, max_features=2)
