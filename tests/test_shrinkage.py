"""The `ridge` option, against closed forms, enumeration and the likelihood's own gradient."""

import pickle
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import sparse

import l0glm
from simulation import FAMILIES, design, label, simulate, spectrum


def ridge_fit(X, y, columns, ridge):
    """The coefficients, and the sum of squares with the ridge's term."""
    spread = X[:, columns].std(axis=0)
    Z, centred = (X[:, columns] - X[:, columns].mean(axis=0)) / spread, y - y.mean()
    coef = np.linalg.solve(Z.T @ Z + ridge * np.eye(len(columns)), Z.T @ centred)
    return coef / spread, centred @ (centred - Z @ coef)


@pytest.mark.parametrize("ridge", [0.5, 30, 400])
@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
def test_the_linear_model_is_the_best_of_all_subsets(rng, ridge, store):
    X = design(rng, 60, 9, 0.8) * rng.uniform(0.1, 9, 9) + 3
    y = 1000 * (X[:, 2] / X[:, 2].std() + rng.normal(size=60))
    subsets = [list(s) for k in range(10) for s in combinations(range(9), k)]
    best = min(subsets, key=lambda s: 60 * np.log(ridge_fit(X, y, s, ridge)[1]) + len(s))
    fit = l0glm.fit(store(X), y, penalty=1, ridge=ridge)
    assert fit.support.tolist() == best
    assert_allclose(fit.coef[best], ridge_fit(X, y, best, ridge)[0])
    squares = np.sum((y - fit.predict(X)) ** 2)
    assert fit.deviance == approx(squares)
    assert fit.loglik == approx(-30 * (np.log(2 * np.pi * squares / 60) + 1))


def test_no_add_or_swap_improves_a_wide_fit(rng):
    X = design(rng, 80, 700, 0.9)
    y = X[:, [100, 400]].sum(axis=1) + rng.normal(size=80)
    model = l0glm.fit(X, y, penalty=2.5, ridge=150, dispersion=1).support.tolist()
    assert len(model) > 6

    def value(columns):
        return ridge_fit(X, y, columns, 150)[1] + 2.5 * len(columns)

    kept = [model, *([j for j in model if j != out] for out in model[:4])]
    rivals = [value([*some, j]) for some in kept for j in range(700) if j not in model]
    assert value(model) < min(rivals)


def test_twins_share_an_effect_and_mandatory_columns_are_not_shrunk(rng):
    x, z = np.linalg.qr(np.c_[np.ones(50), rng.normal(size=(50, 2))])[0][:, 1:].T * 50**0.5
    fit = l0glm.fit(np.c_[x, x, z], 6 * x + z, penalty=1, ridge=100, always_include=[2])
    assert_allclose(fit.coef, [1.5, 1.5, 1])


def test_no_penalty_is_plain_ridge_even_on_wide_data(rng):
    X, y = rng.normal(size=(20, 50)), rng.normal(size=20)
    assert_allclose(l0glm.fit(X, y, penalty=0, ridge=7).coef, ridge_fit(X, y, range(50), 7)[0])


@pytest.mark.parametrize("family", FAMILIES, ids=label)
def test_every_family_trades_deviance_for_the_ridge_at_its_rate(family):
    """At an optimum of D + r S, a change in r moves D and S in the ratio −r."""
    X, y, _ = simulate(family, p=4)
    if family.name.startswith("negative") and family.theta is None:
        loss = lambda fit: -2 * fit.loglik  # noqa: E731
    else:
        loss = lambda fit: fit.deviance  # noqa: E731
    low, high = (l0glm.fit(X, y, family, penalty=0, ridge=r) for r in (19.9, 20.1))
    squares = [np.sum((fit.coef.T * X.std(axis=0)) ** 2) for fit in (low, high)]
    assert (loss(high) - loss(low)) / (squares[0] - squares[1]) == approx(20, rel=1e-3)
    assert l0glm.fit(X, y, family, ridge=20).converged


def test_a_banded_design_is_shrunk_in_its_windows():
    X, y, *_ = spectrum(300, 6)
    options = {"penalty": 12, "ridge": 300, "dispersion": 1, "nonnegative": True}
    banded, dense = l0glm.fit(X, y, **options), l0glm.fit(X.toarray()[::-1] + 1, y[::-1], **options)
    assert_allclose(banded.coef, dense.coef, atol=1e-6)


def test_the_summary_says_so_and_gives_no_standard_errors(rng):
    X = rng.normal(size=(80, 5))
    y = X[:, 0] - X[:, 1] + rng.normal(size=80)
    fit = pickle.loads(pickle.dumps(l0glm.fit(X, y, penalty=9, ridge=20)))
    rise = 80 * np.log(ridge_fit(X, y, [1], 20)[1] / ridge_fit(X, y, [0, 1], 20)[1]) - 9
    for summary in fit.summary(), fit.summary(X, y):
        assert "with ridge 20" in summary
        assert np.isnan(summary.rows[1].standard_error)
        assert summary.rows[1].worsening == approx(rise)


@pytest.mark.parametrize("ridge", [-1, np.nan, np.inf, "much", [1, 2]])
def test_a_bad_ridge_is_refused(ridge):
    with pytest.raises((TypeError, ValueError), match="ridge"):
        l0glm.fit(np.eye(4), np.arange(4.0), ridge=ridge)
