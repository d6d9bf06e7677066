"""Many responses at once, apart or on one shared support."""

import numpy as np
import pytest
from pytest import approx
from scipy import sparse, stats

import l0glm
from enumeration import best_subset
from reference import reference_fit
from simulation import FAMILIES, design, label, predictor, respond, spectrum

ROWWISE = [family for family in FAMILIES if family.rowwise]


def channels(rng, family="gaussian", *, n=120, p=20, m=5, shared=None, signal=1.0):
    X = design(rng, n, p, 0.5)
    coef = np.zeros((p, m))
    for c in range(m):
        columns = rng.choice(p, c % 4, replace=False) if shared is None else shared
        coef[columns, c] = signal * rng.uniform(0.5, 1, len(columns)) * (-1) ** c
    return X, respond(rng, family, None, predictor(family, None, X @ coef))


def assert_equals_single_fits(X, Y, per_channel=None, n_threads=None, **options):
    per_channel = per_channel or {}
    fit = l0glm.fit(X, Y, n_threads=n_threads, **options, **per_channel)
    singles = [
        l0glm.fit(X, y, **options, **{name: value[..., c] for name, value in per_channel.items()})
        for c, y in enumerate(Y.T)
    ]
    coef = np.column_stack([single.coef for single in singles])
    np.testing.assert_array_equal(fit.coef != 0, coef != 0)
    assert fit.coef == approx(coef, rel=1e-6, abs=1e-8)
    for name in ("intercept", "deviance", "dispersion", "separated", "at_limit"):
        assert list(getattr(fit, name)) == approx([getattr(single, name) for single in singles])
    for name in ("loglik", "n_parameters", "bic"):
        assert getattr(fit, name) == approx(sum(getattr(s, name) for s in singles), nan_ok=True)
    assert fit.criterion() == approx(sum(single.criterion() for single in singles), nan_ok=True)
    assert set(fit.support) == {j for single in singles for j in single.support}


@pytest.mark.parametrize("family", ROWWISE, ids=label)
@pytest.mark.parametrize("p", [20, 400])
def test_each_channel_is_its_single_fit(family, p, rng):
    assert_equals_single_fits(*channels(rng, family, p=p), family=family)


@pytest.mark.parametrize("n_threads", [1, 2, 7])
@pytest.mark.parametrize(
    ("family", "n", "p"), [("gaussian", 100, 600), ("gaussian", 2000, 40), ("poisson", 100, 600)]
)
def test_at_any_thread_count(n_threads, family, n, p, rng):
    X, Y = channels(rng, family, n=n, p=p, m=40)
    assert_equals_single_fits(X, Y, n_threads=n_threads, family=family, penalty="ebic")


@pytest.mark.parametrize("family", ["gaussian", "gamma"])
@pytest.mark.parametrize("name", ["weights", "offset", "start", "dispersion"])
@pytest.mark.parametrize("penalty", ["bic", "eaicc"])
def test_options_per_channel(family, name, penalty, rng):
    X, Y = channels(rng, family, p=150)
    values = {
        "weights": rng.integers(0, 3, Y.shape),
        "offset": 0.3 * X[:, :5],
        "start": rng.integers(0, 2, (150, 5)),
        "dispersion": rng.uniform(0.3, 2, 5),
    }
    assert_equals_single_fits(X, Y, {name: values[name]}, family=family, penalty=penalty)


@pytest.mark.parametrize(
    "options",
    [
        {"weights": np.arange(120) % 3},
        {"frequency": np.arange(120) % 3},
        {"offset": np.sin(np.arange(120))},
        {"always_include": [2, 3], "intercept": False},
        {"nonnegative": True},
        {"groups": np.arange(20) // 3},
        {"max_features": 1},
        {"relaxed": False},
        {"method": "adaptive_ridge"},
        {"penalty": 0},
    ],
    ids=lambda options: next(iter(options)),
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_options_common_to_all_channels(options, form, rng):
    X, Y = channels(rng)
    assert_equals_single_fits(form(X), Y, **options)


@pytest.mark.parametrize("n_threads", [1, 3])
def test_spectra(n_threads):
    X, Y, _ = spectrum(channels=6)
    options = {"family": "poisson", "link": "identity", "nonnegative": True}
    assert_equals_single_fits(X, Y, n_threads=n_threads, **options)


def test_one_column_of_y_keeps_its_axis(rng):
    X, Y = channels(rng, m=1)
    fit = l0glm.fit(X, Y, shared_support=True)
    assert (fit.coef.shape, fit.intercept.shape) == ((20, 1), (1,))
    assert fit.predict(X).shape == (120, 1)


@pytest.mark.parametrize(
    "family", ["gaussian", "binomial", "poisson", "negative_binomial", "tweedie"]
)
@pytest.mark.parametrize("shared_support", [False, True])
def test_a_channel_of_zeros_spoils_nothing(family, shared_support, rng):
    X, Y = channels(rng, family, shared=[3, 11], signal=2)
    options = {"family": family, "shared_support": shared_support}
    fit = l0glm.fit(X, np.column_stack([np.zeros(120), Y]), **options)
    assert fit.coef[:, 0] == approx(0, abs=1e-6)
    assert fit.predict(X)[:, 0] == approx(0, abs=0.02)
    assert fit.coef[:, 1:] == approx(l0glm.fit(X, Y, **options).coef)


def test_a_channel_that_fails_spoils_nothing():
    X, Y, _ = spectrum(background=0, channels=3)
    X, Y[0] = X[:, 20:], [0, 5, 0]  # a count that no column covers
    with pytest.warns(l0glm.ConvergenceWarning, match="first in 1"):
        fit = l0glm.nnpois(X, Y, intercept=False)
    assert fit.converged.tolist() == [True, False, True]
    assert fit.coef[:, ::2] == approx(l0glm.nnpois(X, Y[:, ::2], intercept=False).coef)
    assert np.isfinite(fit.coef).all()


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "gamma"])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_shared_support_minimises_the_joint_criterion(family, weighted, rng):
    X, Y = channels(rng, family, p=7, m=4, shared=[1, 2, 5], signal=0.5)
    Y[:, 0] *= 1e3 if family in ("gaussian", "gamma") else 1  # each has its own dispersion
    W = rng.integers(1, 4, Y.shape) if weighted else np.ones(Y.shape)

    def models(columns):
        Z = X[:, list(columns)]
        return [reference_fit(Z, y, family, weights=w) for y, w in zip(Y.T, W.T, strict=True)]

    def loss(columns):
        return -2 * sum(model.loglik for model in models(columns))

    _, best = best_subset(loss, 7, lambda columns: 2.5 * 4 * len(columns))
    weights = W if weighted else None
    fit = l0glm.fit(X, Y, family, weights=weights, penalty=2.5, shared_support=True)
    assert tuple(fit.support) == best
    assert fit.loglik == approx(-loss(best) / 2)
    assert approx(np.array([m.coef for m in models(best)]), abs=1e-6) == fit.coef[fit.support].T


@pytest.mark.parametrize("family", ROWWISE, ids=label)
def test_sharing_finds_what_no_channel_shows_alone(family, rng):
    X, Y = channels(rng, family, p=200, m=30, shared=[7, 90], signal=0.6)
    assert l0glm.fit(X, Y, family, shared_support=True).support.tolist() == [7, 90]


def test_a_shared_row_costs_a_chi_squared_quantile(rng):
    X, Y = channels(rng, shared=[4])
    fit = l0glm.fit(X, Y, shared_support=True)
    charge = stats.chi2.ppf(0.95 ** (1 / 20), 5) * 120 / (118 + 0.5)
    assert fit.criterion() + 2 * fit.loglik == approx(charge)


def test_scores_count_nonzero_entries_not_rows(rng):
    X, Y = channels(rng, m=4, shared=[4], signal=2)
    fit = l0glm.fit(X, Y, shared_support=True, nonnegative=True)
    assert (fit.coef[4] > 0).tolist() == [True, False, True, False]
    assert fit.n_parameters == np.count_nonzero(fit.coef) + 4 * 2


def test_shared_spectra_equal_their_refits_on_the_true_peaks():
    X, Y, truth = spectrum(600, 15, channels=8)
    fit = l0glm.nnpois(X, Y, shared_support=True)
    assert fit.support.tolist() == truth.tolist()
    assert fit.coef[truth] == approx(l0glm.nnpois(X[:, truth], Y, penalty=0).coef)


def test_shared_support_with_groups_mandatory_columns_and_a_cap(rng):
    X, Y = channels(rng, shared=[0, 5, 12])
    options = {"shared_support": True, "groups": np.arange(20) // 2, "always_include": [18]}
    assert l0glm.fit(X, Y, **options).support.tolist() == [0, 1, 4, 5, 12, 13, 18, 19]
    assert len(l0glm.fit(X, Y, max_features=2, **options).support) == 6
