"""`method="exact"` and `best_subsets`, against enumeration."""

import os
import pickle
import signal
import threading
import time
from itertools import combinations

import numpy as np
import pytest
from scipy import sparse

import l0glm
from l0glm import families
from l0glm._spec.provability import is_concave
from random_proofs import check, from_poor_model, ridge_loss
from reference import LINKS, reference_fit, unit_deviance
from simulation import FAMILY_LINKS, design, label, simulate, spectrum


def subsets(p, most=None):
    return [
        s for size in range((p if most is None else most) + 1) for s in combinations(range(p), size)
    ]


def by_refits(X, y, family, penalty, most=None, **options):
    """Every subset's criterion, from `select`'s refit of it alone."""
    fits = [
        l0glm.select(X, y, [list(s)], family, penalty=penalty, **options)
        for s in subsets(X.shape[1], most)
    ]
    return sorted({tuple(fit.support): fit.criterion() for fit in fits}.values())


def hard(p=150):
    """Far more than a test's time limit can prove."""
    rng = np.random.default_rng(0)
    X = design(rng, 400, p, 0.95)
    return X, X[:, ::10].sum(axis=1) * 0.15 + rng.standard_normal(400)


@pytest.mark.parametrize("seed", [*range(120), 11415])  # the last has a faint runner-up
def test_random_problems_agree_with_enumeration(seed):
    check(seed)


@pytest.mark.parametrize("seed", range(12))
def test_the_relaxation_keeps_every_runner_up(seed):
    """Enough columns for the bounds to decide most of them, and all 4,096 sums of squares."""
    rng = np.random.default_rng(seed)
    n, p = 40, 12
    X = design(rng, n, p, 0.9) + (seed % 3) * rng.standard_normal((n, 1))
    y = X @ (rng.standard_normal(p) * (rng.random(p) < 0.4)) + rng.standard_normal(n)
    Z, r = X - X.mean(axis=0), y - y.mean()
    gram, cross = Z.T @ Z, Z.T @ r
    squares = {
        s: r @ r - cross[[*s]] @ np.linalg.solve(gram[np.ix_(s, s)], cross[[*s]])
        for s in subsets(p)
    }
    ranked = sorted(squares, key=lambda s: n * np.log(squares[s]) + np.log(n) * len(s))
    few = l0glm.best_subsets(X, y, n_best=25, penalty="bic")
    assert [tuple(fit.support) for fit in few] == ranked[:25]
    each = l0glm.best_subsets(X, y, by_size=True)
    assert [tuple(fit.support) for fit in each] == [
        min(combinations(range(p), size), key=squares.get) for size in range(p + 1)
    ]
    assert all(fit.proved and fit.gap == 0 for fit in few + each)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("binomial", {}),
        ("poisson", {}),
        ("gaussian", {"nonnegative": True}),
        ("binomial", {"nonnegative": True}),
        ("gaussian", {"intercept": False}),
        ("binomial", {"link": "log"}),
        ("binomial", {"link": "identity"}),
    ],
    ids=str,
)
def test_the_best_few_are_those_of_all_refits(family, options):
    X, y, _ = simulate(family, options.get("link"), n=150, p=8, rho=0.8, signal=0.6, seed=3)
    few = l0glm.best_subsets(X, y, family, n_best=8, penalty="aic", **options)
    best = by_refits(X, y, family, "aic", **options)
    np.testing.assert_allclose([fit.aic for fit in few], best[:8], atol=1e-5)
    assert all(fit.proved for fit in few)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "gamma", "cox", "multinomial"])
@pytest.mark.parametrize("most", [2, None])
def test_a_ridge_allows_proofs_with_more_columns_than_rows(family, most):
    """The ridge's bound against the others, which get the same problem from repeated rows."""
    X, y, _ = simulate(family, n=14, p=15, k=2, signal=2, seed=1)
    X = np.vstack([X, X])
    y = np.concatenate([y, y])
    options = {"penalty": 3.0, "ridge": 4.0, "max_features": most or 5, "n_best": 3}
    if family in ("gaussian", "gamma"):
        options["dispersion"] = 0.5
    if family == "cox":
        family = families.Cox(ties="breslow")
    wide = l0glm.best_subsets(X[:14], y[:14], family, **options)
    tall = l0glm.best_subsets(X, y, family, **options | {"penalty": 6.0, "ridge": 8.0})
    assert [list(fit.support) for fit in wide] == [list(fit.support) for fit in tall]
    assert all(fit.proved for fit in wide + tall)


@pytest.mark.parametrize("seed", range(4))
def test_wide_least_squares_with_an_estimated_dispersion(seed):
    X, y, _ = simulate(n=11, p=12, k=2, seed=seed)
    Z, r = (X - X.mean(axis=0)) / X.std(axis=0), y - y.mean()
    gram, cross = Z.T @ Z + 2 * np.eye(12), Z.T @ r

    def value(s):
        gain = cross[[*s]] @ np.linalg.solve(gram[np.ix_(s, s)], cross[[*s]])
        return 11 * np.log(r @ r - gain) + 2 * len(s)

    few = l0glm.best_subsets(X, y, penalty="aic", ridge=2, n_best=5)
    assert [tuple(fit.support) for fit in few] == sorted(subsets(12, 5), key=value)[:5]
    assert all(fit.proved for fit in few)


def test_the_default_is_proved_under_its_weak_prior():
    X, y, _ = simulate("binomial", n=120, p=6, rho=0.8, seed=2)
    fit = l0glm.fit(X, y, "binomial", method="exact")
    setting, family = fit._record.spec.setting(120.0), families.Binomial()

    def value(s):
        loss = ridge_loss(X[:, [*s]], y, family, "logit", {"ridge": 1 / 2.5**2}, np.ones(len(s)))[0]
        return loss + fit.penalty.charges(np.ones(len(s)), setting).sum()

    assert fit.proved and tuple(fit.support) == min(subsets(6), key=value)


def test_the_default_is_proved_among_the_columns_that_are_not_vetoed():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.standard_normal((400, 20)), np.arange(400) < 3])
    y = X[:, 0] + rng.standard_normal(400)
    y[0] += 20
    fit = l0glm.fit(X, y, method="exact")
    assert (list(fit.support), list(fit.vetoed), fit.proved) == ([0], [20], True)
    assert "not vetoed" in fit.summary()
    assert all(20 not in each.support for each in l0glm.best_subsets(X, y))


@pytest.mark.parametrize("family", ["binomial", "multinomial", "ordinal", "cox", "poisson"])
@pytest.mark.parametrize("seed", range(3))
def test_separation_never_gives_a_false_proof(family, seed):
    X, y, _ = simulate(family, n=24, p=6, signal=4, seed=seed)
    if family == "poisson":
        X[:, 5], y[:6] = np.arange(24) < 6, 0
    if family == "cox":
        y[:, 0] = np.argsort(np.argsort(-X[:, 0] - X[:, 1])) + 1
    fit = l0glm.fit(X, y, family, penalty="aic", method="exact")
    assert fit.aic - fit.gap <= by_refits(X, y, family, "aic")[0] + 1e-4


def test_twins_and_full_sets_of_dummies():
    X, y, _ = simulate(n=200, p=30, k=5, seed=1)
    level = np.arange(200) % 4
    wider = np.column_stack([X, X[:, :6], X[:, 6] - X[:, 7], np.ones(200), np.eye(4)[level]])
    groups = np.append(np.arange(38), [38] * 4)
    fit = l0glm.fit(wider, y + level, penalty="bic", groups=groups, method="exact")
    assert fit.proved and set(range(38, 42)) <= set(fit.support)
    assert fit.deviance <= reference_fit(wider[:, fit.support], y + level).deviance * (1 + 1e-9)


def test_a_perfect_fit_is_proved():
    X = design(np.random.default_rng(0), 50, 25, 0.5)
    fit = l0glm.fit(X, 1e6 + X[:, 3] - X[:, 7], penalty="bic", method="exact")
    assert fit.proved and list(fit.support) == [3, 7]


def test_deconvolution_is_proved():
    X, y, _ = spectrum(n=40, k=2, width=2.0)
    X = X.toarray()[:, 8:32:3]
    fit = l0glm.nnpois(X, y, penalty="bic", method="exact")
    best = by_refits(X, y, "poisson", "bic", link="identity", nonnegative=True)[0]
    assert fit.proved and fit.bic == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize("shared", [False, True])
def test_channels(shared):
    X, y, _ = simulate(n=60, p=7, rho=0.9, signal=0.5)
    Y = np.column_stack([y, y + X[:, 0], np.random.default_rng(1).standard_normal(60)])
    fit = l0glm.fit(sparse.csc_array(X), Y, penalty="aic", method="exact", shared_support=shared)
    if shared:
        best = by_refits(X, Y, "gaussian", "aic", shared_support=True)[0]
    else:
        best = sum(by_refits(X, column, "gaussian", "aic")[0] for column in Y.T)
    assert fit.proved.all() and fit.aic == pytest.approx(best)


@pytest.mark.parametrize(("family", "p"), [("gaussian", 50), ("binomial", 24), ("gamma", 16)])
def test_threads_do_not_change_the_answer(family, p):
    X, y, _ = simulate(family, n=200, p=p, k=6, rho=0.9, signal=0.4)
    X[:, -1] = X[:, 0]  # ties
    one, three = (l0glm.best_subsets(X, y, family, penalty="bic", n_threads=t) for t in (1, 3))
    assert one.table() == three.table() and all(fit.proved for fit in one)


def test_the_time_limit_gives_a_true_gap():
    X, y = hard(70)
    best = l0glm.fit(X, y, penalty="bic", method="exact", time_limit=None)
    early = l0glm.fit(X, y, penalty="bic", method="exact", time_limit=0)
    assert best.proved and not early.proved and "Not proved" in early.summary()
    assert early.bic - early.gap <= best.bic <= early.bic and early.gap < np.inf
    copy = pickle.loads(pickle.dumps(early))
    assert (copy.proved, copy.gap) == (False, early.gap)


def test_the_bar_shows_the_gap(capsys):
    l0glm.fit(*hard(), penalty="aic", method="exact", time_limit=0.4, progress=True)
    assert "gap " in capsys.readouterr().err


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_proof(threads):
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    started = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        l0glm.fit(*hard(), penalty="aic", method="exact", n_threads=threads)
    assert time.monotonic() < started + 30


def test_other_methods_prove_nothing():
    fit = l0glm.fit(*simulate()[:2])
    assert (fit.proved, fit.gap) == (False, np.inf)


def test_wide_data_without_a_ridge_say_so():
    X, y, _ = simulate(n=40, p=400)
    with pytest.warns(UserWarning, match="no proof is possible.*ridge"):
        fit = l0glm.fit(X, y, method="exact")
    assert (fit.proved, fit.gap) == (False, np.inf)
    assert list(fit.support) == list(l0glm.fit(X, y).support)
    with pytest.raises(ValueError, match=r"no proof is possible.*ridge"):
        l0glm.best_subsets(X, y)


def test_a_likelihood_with_several_maxima_is_searched_but_not_proved():
    X, y, _ = simulate("negative_binomial", p=6)
    with pytest.warns(UserWarning, match="give theta"):
        fit = l0glm.fit(X, y, "negative_binomial", penalty="aic", method="exact")
    assert (fit.proved, fit.gap) == (False, np.inf)
    assert fit.aic == pytest.approx(by_refits(X, y, "negative_binomial", "aic")[0])


@pytest.mark.parametrize(
    ("family", "link"),
    [(f, link) for f, link in FAMILY_LINKS if f.rowwise and not f.n_shape_parameters],
    ids=label,
)
def test_concavity_is_that_of_the_deviance(family, link):
    is_binary = isinstance(family, families.Binomial)
    means = np.linspace(0.01, 0.99, 50) if is_binary else np.geomspace(0.05, 50, 50)
    eta, step = LINKS[link].of_mean(means)[:, None], np.array([-1e-3, 0, 1e-3])
    mean = LINKS[link].mean(eta + step * (np.abs(eta) + 1e-3))
    bends = [
        unit_deviance(family, np.full(mean.shape, y), mean, getattr(family, "theta", None))
        @ [1, -2, 1]
        for y in ((0.0, 1.0) if is_binary else (0.01, 1.0, 100.0))
    ]
    assert is_concave(family, link) == (np.min(bends) > -1e-11)


@pytest.mark.parametrize(
    "options", [{"time_limit": -1}, {"time_limit": "long"}, {"n_best": 0}, {"method": "auto"}]
)
def test_bad_options_are_named(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        l0glm.best_subsets(*simulate()[:2], **options)


def test_the_list_prints_draws_and_pickles():
    pandas = pytest.importorskip("pandas")
    figure = pytest.importorskip("matplotlib.figure").Figure()
    X, y, _ = simulate(p=3)
    few = l0glm.best_subsets(pandas.DataFrame(X, columns=["<b>", "$a$", "c"]), y, n_best=100)
    assert len(few) == 8 and len(repr(few).splitlines()) == 9 and "<b>, $a$, c" in str(few)
    assert "<b>" not in few._repr_html_()
    assert pandas.DataFrame(few.table())["criterion"].is_monotonic_increasing
    ax = few.plot(ax=figure.subplots())
    drawn = ax.collections[0].get_array() > 0
    assert [list(np.flatnonzero(row)) for row in drawn] == [list(fit.support) for fit in few]
    assert pickle.loads(pickle.dumps(few)).table() == few.table()


@pytest.mark.parametrize(
    ("name", "support"),
    [("hitters", [0, 1, 5, 11, 13, 17]), ("diabetes64", [1, 2, 3, 6, 8, 19, 36])],
)
def test_real_data(real_data, name, support):
    data = real_data(name)
    fit = l0glm.fit(data["X"], data["y"], penalty="bic", method="exact")
    assert fit.proved and list(fit.support) == support


def test_a_stale_hessian_does_not_pass_for_convergence():
    """A step takes one mean to zero, and the Hessian there promises no further gain."""
    rng = np.random.default_rng(70)
    rng.integers(14)
    X = np.abs(simulate("poisson", "identity", n=40, p=9, rho=0.7, signal=2, seed=70).X) ** 3
    y = rng.poisson(0.3 * X[:, 0] + X[:, 4])
    options = {"link": "identity", "nonnegative": True, "penalty": "aic"}
    fit = from_poor_model(X, y, "poisson", options)
    assert fit.proved and list(fit.support) == [0, 4]
