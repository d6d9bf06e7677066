"""The mixed model, against REML and generalised least squares written out densely."""

import pickle

import numpy as np
import pytest
from scipy import optimize, sparse, stats

import l0glm
from l0glm._data import whitened

N = 300


def dense_reml(X, y, K):
    """The heritability, coefficients, their covariance and the loglik."""
    A, K = np.column_stack([np.ones(len(y)), X]), K / K.diagonal().mean()

    def at(h):
        V = h * K + (1 - h) * np.eye(len(y))
        inverse = np.linalg.inv(V)
        information = A.T @ inverse @ A
        coef = np.linalg.solve(information, A.T @ inverse @ y)
        squares, freedom = (y - A @ coef) @ inverse @ (y - A @ coef), len(y) - A.shape[1]
        logs = np.linalg.slogdet(V)[1] + np.linalg.slogdet(information)[1]
        covariance = np.linalg.inv(information) * squares / freedom
        return logs + freedom * np.log(squares), coef, covariance, V * squares / len(y)

    h = optimize.minimize_scalar(lambda h: at(h)[0], bounds=(0, 0.99), options={"xatol": 1e-7}).x
    _, coef, covariance, V = at(h)
    return h, coef, covariance, stats.multivariate_normal(A @ coef, V).logpdf(y)


def relatedness(rng, kind):
    if kind == "markers":
        markers = rng.standard_normal((N, 100)) + rng.standard_normal((3, 100))[np.arange(N) % 3]
        return markers @ markers.T
    if kind == "families":
        family = rng.integers(0, 70, N)
        return 0.5 * np.eye(N) + 0.5 * np.equal.outer(family, family)
    order = rng.permutation(N)  # a chain, which no block holds
    return (np.eye(N) + 0.49 * (np.eye(N, k=1) + np.eye(N, k=-1)))[order][:, order]


def polygenic(rng, K):
    root = np.linalg.cholesky(0.6 * K / K.diagonal().mean() + 0.4 * np.eye(N))
    return root @ rng.standard_normal(N)


@pytest.mark.parametrize("kind", ["markers", "families", "chain"])
def test_matches_dense_reml(rng, kind):
    K, X = relatedness(rng, kind), rng.standard_normal((N, 3)) + 4
    y = 2 + X @ [1, 0, -0.5] + polygenic(rng, K)
    h, coef, covariance, loglik = dense_reml(X, y, K)
    for form in (K, sparse.csr_array(K)):
        fit = pickle.loads(pickle.dumps(l0glm.fit(X, y, kinship=form, penalty=0)))
        assert fit.heritability == pytest.approx(h, abs=1e-5)
        np.testing.assert_allclose([fit.intercept, *fit.coef], coef, atol=1e-5)
        np.testing.assert_allclose(fit.covariance, covariance, rtol=1e-3, atol=1e-7)
        assert fit.loglik == pytest.approx(loglik, abs=1e-3)


@pytest.mark.parametrize("kind", ["markers", "families", "chain"])
def test_a_large_x_is_not_whitened_and_gives_the_same_fit(rng, kind, monkeypatch):
    K, X, Z = relatedness(rng, kind), rng.binomial(2, 0.3, (N, 900)), rng.standard_normal(N)
    X[:, 8] = np.where(rng.random(N) < 0.03, 1, X[:, 7])
    y = X[:, [7, 500]] @ [1, -0.8] + Z + polygenic(rng, K)
    expected = l0glm.fit(X, y, kinship=K, covariates=Z)
    sets = expected.infer(X, y, kinship=K, covariates=Z).stand_ins
    monkeypatch.setattr(whitened, "_FEW_ENTRIES", 0)
    for form in (X, sparse.csc_array(X)):
        fit = l0glm.fit(form, y, kinship=K, covariates=Z)
        assert len(fit.support) == 3
        np.testing.assert_allclose(fit.coef, expected.coef, atol=1e-6)
    np.testing.assert_equal(fit.infer(X, y, kinship=K, covariates=Z).stand_ins, sets)
    h = dense_reml(np.column_stack([X, Z])[:, fit.support], y, K)[0]
    assert fit.heritability == pytest.approx(h, abs=1e-5)


def test_other_functions_take_it(rng):
    K, X = relatedness(rng, "families"), rng.standard_normal((N, 20))
    y = X[:, 3] + polygenic(rng, K)
    fit = l0glm.fit(X, y, kinship=K)
    for other in (l0glm.select(X, y, [[], [3]], kinship=K), l0glm.tune(X, y, kinship=K).best):
        np.testing.assert_allclose(other.coef, fit.coef, atol=1e-6)
        assert other.criterion() == pytest.approx(fit.criterion())
    assert 3 in l0glm.tune(X, y, criterion="cv", kinship=K).best.support
    assert l0glm.stability(X, y, kinship=K, n_resamples=5).frequency[3] == 1
    refitted = fit.summary(X, y, kinship=K)
    assert refitted.rows[1].worsening == pytest.approx(fit.summary().rows[1].worsening)
    assert "heritability" in refitted
    shifted = l0glm.fit(X, y + X[:, 0], kinship=K, offset=X[:, 0])
    np.testing.assert_allclose(shifted.coef, fit.coef, atol=1e-6)


def test_wheats_polygenic_trait_gives_few_false_markers(real_data, rng):
    X = real_data("wheat")["X"]
    background = stats.zscore(X[:, ::2])
    traits = stats.zscore(background @ rng.standard_normal((640, 6))) + rng.standard_normal(
        (599, 6)
    )
    K = background @ background.T
    assert l0glm.fit(X[:, 1::2], traits).coef.any(axis=0).all()
    assert sum(l0glm.fit(X[:, 1::2], y, kinship=K).coef.any() for y in traits.T) <= 2


def test_bad_input_is_refused(rng):
    K, X, y = relatedness(rng, "chain"), rng.standard_normal((N, 2)), rng.poisson(3, N)
    for form in (np.asarray, sparse.csr_array):
        for bad, message in (
            (np.triu(K), "symmetric"),
            (K - 0.5 * np.eye(N), "positive semidefinite"),
            (np.ones((N, N)) - 0.1 * np.eye(N), "positive semidefinite"),
            (K * np.nan, "finite"),
            (K[1:, 1:], "300 × 300"),
        ):
            with pytest.raises(ValueError, match=message):
                l0glm.fit(X, y, kinship=form(bad))
    with pytest.raises(ValueError, match="as cluster"):
        l0glm.fit(X, y, "poisson", kinship=K)
    with pytest.raises(ValueError, match="weights cannot"):
        l0glm.fit(X, y, kinship=K, weights=np.ones(N))
    with pytest.raises(ValueError, match="one trait"):
        l0glm.fit(X, X, kinship=K)


def test_a_ridge_of_n_about_halves_an_effect_whatever_the_kinships_mean(rng):
    K, X = relatedness(rng, "families"), rng.standard_normal((N, 1))
    y = X[:, 0] + polygenic(rng, K)
    for kinship in (K, K + 1):
        plain, shrunk = (l0glm.fit(X, y, kinship=kinship, penalty=0, ridge=r) for r in (0, N))
        assert shrunk.coef[0] / plain.coef[0] == pytest.approx(0.5, abs=0.01)
