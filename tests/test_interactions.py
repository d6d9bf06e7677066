"""`interactions`, against `fit` on explicit products."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import l0glm
from l0glm._data.readers import read_matrix
from l0glm._run import pair_screen
from simulation import FAMILIES, design, label, predictor, respond


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("penalty", [4.0, "bic"])
def test_equals_fit_on_the_explicit_products(rng, family, penalty):
    X = design(rng, 200, 9, 0.5)
    X -= X.mean(axis=0)
    pairs = np.column_stack(np.triu_indices(9, 1))
    explicit = np.hstack([X, X[:, pairs].prod(axis=2)])
    y = respond(rng, family, None, predictor(family, None, explicit[:, [0, 12, 30]].sum(axis=1)))
    fit = l0glm.interactions(X, y, family, hierarchy=False, penalty=penalty)
    expected = l0glm.fit(explicit, y, family, penalty=penalty)
    assert fit.pairs.tolist() == pairs[expected.support[expected.support >= 9] - 9].tolist()
    np.testing.assert_allclose(fit.coef[fit.support], expected.coef[expected.support], atol=1e-6)
    np.testing.assert_allclose(fit.predict(X), expected.predict(explicit), rtol=1e-5, atol=1e-8)
    assert fit.criterion() == pytest.approx(expected.criterion())


@pytest.mark.parametrize("family", FAMILIES, ids=label)
def test_every_family_finds_a_product_and_brings_in_its_columns(rng, family):
    X = rng.uniform(-1.7, 1.7, (500, 80))
    eta = predictor(family, None, X[:, 5] + 1.5 * X[:, 9] * X[:, 70])
    y = respond(rng, family, None, np.outer(eta, [1, 0, -1]) if label(family)[0] == "m" else eta)
    fit = l0glm.interactions(X, y, family)
    assert fit.pairs.tolist() == [[9, 70]]
    assert set(fit.selected) >= {"x5", "x9", "x70", "x9:x70"}


@pytest.mark.parametrize("hierarchy", [True, False])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_shifts_and_scales_change_nothing(rng, hierarchy, family):
    X = rng.exponential(size=(600, 70))
    y = respond(rng, family, None, X[:, 0] - 1 + 2 * (X[:, 1] - 1) * (X[:, 2] - 1))
    fit = l0glm.interactions(X, y, family, hierarchy=hierarchy)
    assert [1, 2] in fit.pairs.tolist()
    for shift in (5, 250, 1e6):
        moved = (X + shift) * rng.choice([-1e-3, 1e4], 70)
        other = l0glm.interactions(moved, y, family, hierarchy=hierarchy)
        assert other.selected == fit.selected
        np.testing.assert_allclose(other.predict(moved), fit.predict(X), atol=1e-4)


@pytest.mark.parametrize("hierarchy", [True, False])
def test_the_screen_ranks_as_least_squares_does(rng, monkeypatch, hierarchy):
    monkeypatch.setattr(pair_screen, "_TILE", 8)
    X = np.hstack([rng.lognormal(size=(200, 9)), design(rng, 200, 11, 0.7) > 0.8])
    weight, residual = rng.uniform(1, 2, 200), rng.standard_normal(200)
    residual -= weight * residual.sum() / weight.sum()
    centred, root = X - weight @ X / weight.sum(), np.sqrt(weight)

    def gain(pair):
        basis = np.column_stack([np.ones(200), centred[:, pair] * hierarchy])
        product = centred[:, pair].prod(axis=1)
        product -= basis @ np.linalg.lstsq(basis * root[:, None], product * root)[0]
        return (product @ residual) ** 2 / max(weight @ product**2, 1e-9)

    expected = sorted(np.column_stack(np.triu_indices(20, 1)).tolist(), key=gain, reverse=True)
    screen = pair_screen.PairScreen(read_matrix(X), weight, True, hierarchy, 2)
    assert screen.best(residual[None], weight, 12).tolist() == expected[:12]


def test_results_take_the_plain_frame_with_its_factors_and_covariates(rng):
    frame = pd.DataFrame(rng.standard_normal((300, 4)) + 3, columns=list("abcd"))
    frame["site"], age = rng.choice(list("xyz"), 300), pd.Series(rng.normal(50, 9, 300), name="age")
    y = frame.a * frame.c + 2 * frame.b * (frame.site == "z") + age + rng.standard_normal(300)
    fit = pickle.loads(pickle.dumps(l0glm.interactions(frame, y, covariates=age)))
    assert fit.feature_names[-3:] == ["age", "a:c", "b:site[z]"]
    assert fit.selected[:5] == ["a", "b", "c", "site[y]", "site[z]"]
    np.testing.assert_allclose(fit.coef[-3:], [1, 1, 2], atol=0.3)
    assert np.std(y - fit.predict(frame.drop(columns="d"), covariates=age)) < 1.1
    assert "a:c" in fit.summary(frame, y, covariates=age)


def test_each_kind_is_charged_for_its_own_candidates(rng):
    X = rng.standard_normal((200, 30)) * (rng.random((200, 30)) < 0.5)
    y = 2 * X[:, 0] + 3 * X[:, 1] * X[:, 2] + rng.standard_normal(200)
    fit = l0glm.interactions(sparse.csc_array(X), y, penalty="ric", hierarchy=False)
    columns, products = len(fit.support) - len(fit.pairs), len(fit.pairs)
    charges = 2 * np.log(30) * (columns + 2) + 2 * np.log(435) * products
    assert products and fit.criterion() == pytest.approx(charges - 2 * fit.loglik)


def test_what_it_cannot_do_is_refused(rng):
    X, y = rng.standard_normal((30, 10)), rng.standard_normal(30)
    assert l0glm.interactions(X[:, :1], y).pairs.shape == (0, 2)
    for options in ({"ridge": 1}, {"nonnegative": True}, {"kinship": np.eye(30)}):
        with pytest.raises(ValueError, match=f"takes no {next(iter(options))}"):
            l0glm.interactions(X, y, **options)
    with pytest.raises(ValueError, match="one channel"):
        l0glm.interactions(X, X[:, :2])
    with pytest.raises(ValueError, match="45 products from 30 rows"):
        l0glm.interactions(X, y, penalty=0)
