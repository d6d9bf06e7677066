"""The default criterion keeps its promise, and degenerate likelihoods give sound models."""

import numpy as np
import pytest
from pytest import approx
from scipy import optimize

import l0glm
from reference import LINKS, reference_fit, unit_deviance
from simulation import FAMILIES, design, label, predictor, respond, simulate


@pytest.mark.parametrize("family", FAMILIES, ids=label)
def test_noise_is_rarely_selected(family, rng):
    # A 5% chance gives over 12 in 100 less than once in 600 times. The benchmarks are finer.
    X = design(rng, 100, 150)
    eta = predictor(family, None, np.zeros((100, 3) if family.name == "multinomial" else 100))
    fits = (l0glm.fit(X, respond(rng, family, None, eta), family) for _ in range(100))
    assert sum(fit.support.size > 0 for fit in fits) <= 12


@pytest.mark.parametrize("family", ["poisson", "quasipoisson", "negative_binomial", "tweedie"])
def test_zero_heavy_noise_is_rarely_selected(family, rng):
    # Columns that separate the zeros lower Pearson's φ, which must not let still more in.
    fit = l0glm.fit(design(rng, 200, 500), rng.poisson(0.1, (200, 40)), family)
    assert fit.coef.any(axis=0).sum() <= 7


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_noise_is_rarely_selected_for_a_shared_support(family, rng):
    X = design(rng, 100, 150)
    responses = (respond(rng, family, None, np.zeros((100, 8))) for _ in range(100))
    assert (
        sum(l0glm.fit(X, Y, family, shared_support=True).support.size > 0 for Y in responses) <= 12
    )


def test_noise_stays_out_of_a_logistic_model_near_separation(rng):
    X = design(rng, 100, 500)
    eta = np.tile(X[:, :3] @ [[3], [-3], [3]], 200)
    chosen = l0glm.fit(X, respond(rng, "binomial", None, eta), "binomial").coef != 0
    assert chosen[:3].mean() > 0.95
    assert chosen[3:].any(axis=0).mean() < 0.075


def test_the_separation_guard_leaves_coefficients_and_loglik_plain():
    X, y, truth = simulate("binomial", n=100, signal=3)
    fit, expected = l0glm.fit(X, y, "binomial"), reference_fit(X[:, truth], y, "binomial")
    assert fit.coef[truth] == approx(expected.coef)
    assert fit.loglik == approx(expected.loglik)


def overdispersed(rng, family):
    X = design(rng, 300, 60)
    eta = X[:, 5] + rng.standard_normal(300)
    if family == "poisson":
        return X, rng.poisson(np.exp(2 + eta / 2)), {}
    return X, rng.binomial(40, 1 / (1 + np.exp(-eta))) / 40, {"weights": np.full(300, 40)}


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_overdispersed_data_select_as_the_quasi_family(family, rng):
    X, y, options = overdispersed(rng, family)
    fit, quasi = (l0glm.fit(X, y, name, **options) for name in (family, "quasi" + family))
    assert fit.support.tolist() == quasi.support.tolist() == [5]
    assert fit.overdispersed
    assert "overdispersed" in str(fit.summary())
    assert fit.loglik == approx(reference_fit(X[:, [5]], y, family, **options).loglik)


@pytest.mark.parametrize("family", ["poisson", "binomial"])
@pytest.mark.parametrize(
    "option", [{"dispersion": 1}, {"penalty": "eaic"}, {"penalty": 11}], ids=str
)
def test_the_overdispersion_guard_is_the_defaults_alone(family, option, rng):
    X, y, options = overdispersed(rng, family)
    fit = l0glm.fit(X, y, family, **options, **option)
    assert len(fit.support) > 2 and not len(fit.vetoed)
    assert fit.overdispersed == ("overdispersed" in fit.summary()) == ("dispersion" not in option)


def test_true_poisson_counts_are_not_called_overdispersed():
    X, y, _ = simulate("poisson", signal=3)
    fit = l0glm.fit(X, y, "poisson")
    assert not fit.overdispersed
    assert "overdispersed" not in str(fit.summary())


def test_noise_columns_beside_real_counts(real_data, rng):
    data = real_data("nmes1988")
    p = data["X"].shape[1]
    X = np.column_stack([data["X"], rng.standard_normal((len(data["y"]), 100))])
    assert (l0glm.fit(X, data["y"], "poisson", dispersion=1).support >= p).sum() > 10
    assert (l0glm.fit(X, data["y"], "poisson").support >= p).sum() == 0


@pytest.mark.parametrize(
    ("family", "link"),
    [("binomial", "logit"), ("binomial", "probit"), ("binomial", "cloglog"), ("poisson", "log")],
)
@pytest.mark.parametrize("penalty", [0, 4])
def test_partial_separation_is_scored_by_the_supremum(family, link, penalty):
    X, y, _ = simulate(family, link, p=3)
    rare = np.arange(200) < 20
    y[rare] = 0
    fit = l0glm.fit(np.column_stack([X, rare]), y, family, link=link, penalty=penalty)
    assert fit.separating == ["x3"]
    assert fit.loglik == approx(reference_fit(X[~rare], y[~rare], family, link).loglik, abs=1e-4)
    assert -20 < fit.coef[3] < -1


def test_a_strong_effect_is_not_called_separation(rng):
    X = design(rng, 80, 10)
    y = (X[:, 3] > 0).astype(int)
    y[np.argsort(np.abs(X[:, 3]))[:4]] ^= 1  # the classes overlap a little
    fit = l0glm.fit(X, y, "binomial")
    assert not fit.separated
    assert fit.coef[fit.support] == approx(reference_fit(X[:, [3]], y, "binomial").coef)


@pytest.mark.parametrize(
    ("family", "link", "mean"),
    [
        ("binomial", "identity", lambda x: np.clip(2 * x - 0.5, 0, 1)),
        ("binomial", "log", lambda x: np.minimum(np.exp(3 * x - 2), 1)),
        ("poisson", "identity", lambda x: np.maximum(10 * x - 4, 0)),
        ("poisson", "sqrt", lambda x: np.maximum(5 * x - 2, 0) ** 2),
    ],
)
def test_an_optimum_on_the_edge_of_the_valid_range(family, link, mean, rng):
    x = np.linspace(0, 1, 200)
    y = rng.binomial(1, mean(x)) if family == "binomial" else rng.poisson(mean(x))
    fit = l0glm.fit(x[:, None], y, family, link=link, penalty=0)
    # The predictor is valid everywhere if it is at both ends: a box, for SciPy to search.
    edges = {"identity": (1e-12, 1 - 1e-12), "log": (None, -1e-12)}
    bounds = edges[link] if family == "binomial" else (1e-12, None)

    def deviance(ends):
        return unit_deviance(fit.family, y, LINKS[link].mean(ends[0] * (1 - x) + ends[1] * x)).sum()

    start = np.full(2, LINKS[link].of_mean(y.mean()))
    best = optimize.minimize(deviance, start, bounds=[bounds] * 2, method="Nelder-Mead", tol=1e-10)
    assert fit.deviance == approx(best.fun, abs=1e-4)
    assert fit.predict(x[:, None]).min() >= 0


def test_theta_of_counts_that_are_not_overdispersed(rng):
    X = design(rng, 200, 5)
    y = rng.binomial(10, 1 / (1 + np.exp(-X[:, 0] / 2)))
    fit, poisson = (l0glm.fit(X, y, name, penalty=4) for name in ("negative_binomial", "poisson"))
    assert fit.theta > 1e5
    assert fit.coef == approx(poisson.coef, abs=1e-5)
    assert fit.loglik == approx(poisson.loglik, abs=1e-3)
