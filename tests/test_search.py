"""The search finds the best subset, also where greedy steps do not."""

from itertools import combinations

import numpy as np
import pytest
from pytest import approx
from scipy import sparse

import l0glm
from enumeration import best_subset, excess
from l0glm.criteria import EBIC, Setting, resolve
from reference import reference_fit
from simulation import design, simulate


def subsets(p, most=None):
    return [s for k in range(1 + (p if most is None else most)) for s in combinations(range(p), k)]


def loss_of(X, y, family="gaussian", **options):
    return lambda columns: -2 * reference_fit(X[:, list(columns)], y, family, **options).loglik


@pytest.mark.parametrize("seed", range(3))
def test_the_reference_optimum_equals_plain_enumeration(seed):
    X, y, _ = simulate(n=40, p=7, rho=0.9, signal=0.6, seed=seed)
    loss = loss_of(X, y)
    expected = min((loss(s) + 2 * len(s), s) for s in subsets(7))
    assert best_subset(loss, 7, lambda s: 2 * len(s)) == expected


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_correlated_problems_reach_the_optimum(family):
    misses = 0
    for seed in range(40):
        X, y, _ = simulate(family, n=100, p=12, k=4, rho=0.9, seed=seed)
        misses += excess(l0glm.fit(X, y, family, penalty=2 + seed % 6), X, y) > 1e-6
    assert misses <= 1


@pytest.mark.parametrize("family", ["gaussian", "poisson", "gamma"])
@pytest.mark.parametrize("option", ["weights", "offset", "intercept", "dispersion"])
def test_options_enter_the_objective(family, option, rng):
    for seed in range(4):
        X, y, _ = simulate(family, n=80, rho=0.7, signal=0.7, seed=seed)
        value = {
            "weights": rng.uniform(0.1, 3, 80),
            "offset": 0.3 * X[:, 1],
            "intercept": False,
            "dispersion": 1 if family == "poisson" else 0.4,
        }
        options = {option: value[option]}
        fit = l0glm.fit(X + 0.5, y, family, penalty=3, **options)
        assert excess(fit, X + 0.5, y, **options) < 1e-6


@pytest.mark.parametrize("criterion", ["eaicc", "mbic2", "maic2", EBIC(gamma=1, exact=True)])
def test_penalties_that_are_not_constant_are_minimised(criterion):
    charges = resolve(criterion).charges(np.ones(7), Setting(50, 7, 1))
    for seed in range(4):
        X, y, _ = simulate(n=50, p=7, k=4, rho=0.6, signal=0.7, seed=seed)
        loss = loss_of(X, y)
        best = min(loss(s) + charges[: len(s)].sum() for s in subsets(7))
        assert l0glm.fit(X, y, penalty=criterion).criterion() == approx(best)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("penalty", [0, 2])
@pytest.mark.parametrize("cap", [0, 1, 2, 3])
def test_a_binding_cap_gives_the_best_subset_of_its_size(family, penalty, cap):
    X, y, _ = simulate(family, k=6, rho=0.8, signal=1.5)
    fit = l0glm.fit(X, y, family, penalty=penalty, max_features=cap)
    assert tuple(fit.support) == min(subsets(8, cap), key=loss_of(X, y, family))
    assert fit.at_limit


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_no_single_move_improves_a_wide_fit(family):
    X, y, _ = simulate(family, n=100, p=150, k=4, rho=0.9, signal=1.5)
    support = set(l0glm.fit(X, y, family, penalty=10).support)
    loss = loss_of(X, y, family)
    kept = [support, *(support - {j} for j in support)]
    neighbours = kept + [s | {j} for s in kept for j in range(150)]
    assert len(support) >= 2
    assert min(loss(s) + 10 * len(s) for s in neighbours) > loss(support) + 10 * len(support) - 1e-6


@pytest.mark.parametrize("family", ["gaussian", "binomial", "gamma", "cox"])
@pytest.mark.parametrize(("n", "p"), [(300, 1500), (2500, 300)])
def test_screening_loses_nothing_against_a_search_near_the_truth(family, n, p):
    X, y, truth = simulate(family, n=n, p=p, k=8, rho=0.8)
    fit = l0glm.fit(X, y, family, penalty=14)
    near = l0glm.fit(X[:, np.union1d(fit.support, truth)], y, family, penalty=14)
    assert fit.criterion() <= near.criterion() + 1e-6


def test_columns_that_only_help_together(rng):
    X = design(rng, 300, 100)
    X[:, 71] = X[:, 20] + 0.15 * X[:, 71]
    y = 6 * (X[:, 71] - X[:, 20]) + rng.standard_normal(300)
    assert l0glm.fit(X, y).support.tolist() == [20, 71]


def test_a_decoy_that_enters_first_leaves_again(rng):
    X = design(rng, 200, 1000)
    X[:, 0] = X[:, 1:4].sum(axis=1) + 0.7 * X[:, 0]
    y = X[:, 1:4].sum(axis=1) + 0.5 * rng.standard_normal(200)
    assert l0glm.fit(X, y).support.tolist() == [1, 2, 3]


def test_many_effects_that_mask_each_other():
    X, y, truth = simulate(n=250, p=2000, k=30, rho=0.5, signal=1.5)
    fit = l0glm.fit(X, y, penalty=15, max_features=40)
    loss = loss_of(X, y)
    assert loss(fit.support) + 15 * len(fit.support) <= loss(truth) + 15 * 30 + 1e-6


@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox", "multinomial"])
@pytest.mark.parametrize(("n", "p"), [(400, 3000), (20_000, 30)])
def test_threads_change_nothing(family, n, p):
    X, y, truth = simulate(family, n=n, p=p, signal=1.5)
    one, three = (l0glm.fit(X, y, family, n_threads=threads) for threads in (1, 3))
    assert one.support.tolist() == three.support.tolist() == truth.tolist()
    assert one.coef == approx(three.coef)


def test_a_given_cap_that_allows_separation_finds_it_and_the_default_cap_does_not():
    found = 0
    for seed in range(6):
        X, y, _ = simulate("binomial", n=150, p=1000, k=8, signal=1.4, seed=seed)
        default = l0glm.fit(X, y, "binomial", penalty="ebic")
        loose = l0glm.fit(X, y, "binomial", penalty="ebic", max_features=30)
        assert not default.separated
        assert loose.ebic <= default.ebic + 1e-6
        found += loose.separated and loose.ebic < default.ebic - 1
    assert found >= 2


def hide_a_pair(family, seed):
    """Opposite effects on two close columns of a wide X, which are then shuffled apart."""
    rng = np.random.default_rng(seed)
    X, columns = design(rng, 600, 1500, 0.95), [100, 400, 700, 1000, 1300, 1301]
    effect = X[:, columns] @ [0.5, -0.5, 0.5, -0.5, 1.4, -1.4]
    y = (
        effect + rng.standard_normal(600)
        if family == "gaussian"
        else rng.poisson(np.exp(effect / 2 + 1.2))
    )
    order = rng.permutation(1500)
    return X[:, order], y, np.argsort(order)[columns]


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_pair_that_no_single_move_sees_is_found_in_wide_data(family):
    misses = 0
    for seed in range(10):
        X, y, truth = hide_a_pair(family, seed)
        fit, loss = l0glm.fit(X, y, family, penalty=15), loss_of(X, y, family)
        misses += loss(fit.support) + 15 * len(fit.support) > loss(truth) + 15 * 6 + 1e-6
    assert misses == 0


@pytest.mark.parametrize("storage", ["rows", "single", "sparse", "memmap"])
def test_pairs_are_found_however_x_is_stored(storage, tmp_path):
    X, y, truth = hide_a_pair("gaussian", 0)
    on_disk = np.memmap(tmp_path / "X", ">f8", "w+", shape=X.shape)  # must be read in chunks
    on_disk[:] = X
    stored = {
        "rows": np.ascontiguousarray(X),
        "single": X.astype(np.float32),
        "sparse": sparse.csc_array(X),
        "memmap": on_disk,
    }
    assert set(l0glm.fit(stored[storage], y, penalty=15).support) >= set(truth[-2:])


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_absent_rows_do_not_hide_a_pair(form):
    X, y, truth = hide_a_pair("gaussian", 0)
    kept = np.r_[np.zeros(70, bool), np.tile([True] * 6 + [False], 100)]
    padded, response = np.full((770, 1500), 1e6), np.zeros(770)
    padded[kept], response[kept] = X, y
    assert set(l0glm.fit(form(padded), response, penalty=15, weights=kept).support) >= set(
        truth[-2:]
    )
