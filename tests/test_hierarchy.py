"""A formula's interactions bring in their lower terms."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import l0glm
from simulation import design, respond

FORMULA = "y ~ (a + b + c + d)**2"
TERMS = [*"abcd", *map(":".join, combinations("abcd", 2))]


def is_hierarchical(terms):
    return all(set(term.split(":")) <= set(terms) for term in terms)


def draw(rng, family="gaussian", n=120):
    X = design(rng, n, 4, 0.5)
    eta = 0.3 * X[:, 0] + 0.35 * X[:, 1] * X[:, 2] + 0.2 * X[:, 0] * X[:, 3]
    return pd.DataFrame(X + 2, columns=list("abcd")).assign(y=respond(rng, family, None, eta))


@pytest.mark.parametrize("seed", range(6))
def test_finds_the_best_hierarchical_model(seed):
    frame = draw(np.random.default_rng(seed))
    columns = {term: frame[term.split(":")].prod(axis=1) for term in TERMS}

    def bic(terms):
        X = np.column_stack([np.ones(len(frame)), *map(columns.get, terms)])
        return sm.OLS(frame.y.to_numpy(), X).fit().bic

    models = (model for k in range(11) for model in combinations(TERMS, k))
    best = min(filter(is_hierarchical, models), key=bic)
    assert l0glm.from_formula(FORMULA, frame, penalty="bic").selected == list(best)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "quasipoisson"])
def test_centring_changes_nothing(rng, family):
    frame = draw(rng, family, 1000)
    fit = l0glm.from_formula(FORMULA, frame, family)
    moved = frame.assign(b=frame.b - 2, c=10 * frame.c + 500)
    other = l0glm.from_formula(FORMULA, moved, family)
    assert "b:c" in fit.selected and is_hierarchical(fit.selected)
    assert other.selected == fit.selected
    np.testing.assert_allclose(other.predict(moved), fit.predict(frame), atol=1e-5)


def test_only_the_formulas_own_terms_come_in(rng):
    frame = draw(rng, n=400)
    frame["y"] = frame.b * frame.c + 0.1 * rng.standard_normal(400)
    assert l0glm.from_formula("y ~ a + b + b:c", frame).selected == ["b", "b:c"]
    assert l0glm.from_formula(FORMULA, frame, hierarchy=False).selected == ["b:c"]
    forced = l0glm.from_formula(FORMULA, frame, always_include=["a:d"])
    assert forced.selected == ["a", "b", "c", "d", "a:d", "b:c"]
    assert l0glm.from_formula(FORMULA, frame, max_features=2).selected == ["b", "c"]


def test_channels_factors_covariates_and_kinship(rng):
    frame = draw(rng, n=300).assign(g=rng.choice(list("uvw"), 300))
    frame["y"] = 2 * frame.a * (frame.g == "w") + frame.d + rng.standard_normal(300)
    frame["z"] = frame.b + rng.standard_normal(300)
    fit = l0glm.from_formula("y + z ~ a * g + b", frame, covariates="d")
    assert (fit.coef != 0).T.tolist() == [[1, 1, 1, 0, 1, 1, 1], [0, 0, 0, 1, 0, 0, 1]]
    K = np.kron(np.eye(100), np.ones((3, 3)))
    mixed = l0glm.from_formula("y ~ a * g + b", frame, covariates="d", kinship=K)
    assert mixed.support.tolist() == [0, 1, 2, 4, 5, 6] and mixed.heritability < 0.2


def test_functions_that_cannot_keep_it_say_so(rng):
    frame = draw(rng)
    for function in (l0glm.tune, l0glm.stability):
        with pytest.raises(ValueError, match="pass hierarchy=False"):
            function(FORMULA, frame)
    assert len(l0glm.tune(FORMULA, frame, hierarchy=False).fits) == 7
    with pytest.raises(ValueError, match="pass hierarchy=False"):
        l0glm.from_formula(FORMULA, frame, method="exact")


def test_infer_needs_the_lower_terms_mandatory(rng):
    frame = draw(rng, n=1000)
    fit = l0glm.from_formula("y ~ b * c", frame)
    with pytest.raises(ValueError, match="not in always_include"):
        fit.infer(frame)
    found = l0glm.from_formula("y ~ b * c", frame, always_include=["b", "c"]).infer(frame)
    plain = sm.formula.ols("y ~ b * c", frame).fit().conf_int().loc["b:c"]
    np.testing.assert_allclose([found.lower[2], found.upper[2]], plain, atol=1e-3)
