"""What a Fit holds, and its predictions."""

import pickle
import weakref

import numpy as np
import pytest
from pytest import approx
from scipy import sparse, special

import l0glm
from reference import LINKS
from simulation import FAMILIES, FAMILY_LINKS, label, simulate


def test_members():
    X, y, truth = simulate()
    fit = l0glm.fit(X, y, "GAUSSIAN", penalty=6, always_include=[5])
    assert fit.support.tolist() == sorted([*truth, 5])
    assert fit.feature_names == [f"x{j}" for j in range(8)]
    assert fit.selected == [f"x{j}" for j in fit.support]
    assert np.flatnonzero(fit.coef).tolist() == fit.support.tolist()
    assert (fit.lambda_, fit.converged, fit.separated, fit.at_limit) == (6, True, False, False)
    assert all(name in str(fit.summary()) for name in fit.selected)


@pytest.mark.parametrize("columns", [[5, 1], (1, 5, 5), ["x5", 1], np.arange(8) % 4 == 1], ids=str)
def test_mandatory_columns_by_index_name_or_mask(columns):
    X, y, _ = simulate(k=0)
    assert l0glm.fit(X, y, always_include=columns).support.tolist() == [1, 5]


def test_a_fit_is_immutable():
    fit = l0glm.fit(*simulate()[:2])
    with pytest.raises(AttributeError):
        fit.coef = 0
    for array in (fit.coef, fit.support):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1


@pytest.mark.parametrize("family", FAMILIES, ids=label)
def test_a_fit_pickles_and_holds_no_x(family):
    X, y, _ = simulate(family, p=300)
    fit, rows, alive = l0glm.fit(X, y, family), X[:5].copy(), weakref.ref(X)
    stored = pickle.dumps(fit)
    assert len(stored) < X.nbytes / 50
    np.testing.assert_array_equal(pickle.loads(stored).predict(rows), fit.predict(rows))
    del X
    assert alive() is None


@pytest.mark.parametrize(
    ("family", "link"), [case for case in FAMILY_LINKS if case[0].rowwise], ids=label
)
def test_predictions_invert_the_link(family, link):
    X, y, _ = simulate(family, link)
    fit, offset = l0glm.fit(X, y, family, link=link, penalty=2), np.linspace(0, 0.01, 200)
    eta = fit.intercept + X @ fit.coef + offset
    assert fit.predict(X, offset=offset, kind="link") == approx(eta)
    assert fit.predict(sparse.csr_array(X), offset=offset) == approx(LINKS[link].mean(eta))


@pytest.mark.parametrize("labels", [[False, True], ["no", "yes"], [-1, 1], [1.0, 2.0]], ids=str)
def test_binomial_labels(labels):
    X, y, _ = simulate("binomial")
    plain = l0glm.fit(X, y, "binomial")
    fit = l0glm.fit(X, [labels[int(value)] for value in y], "binomial")
    np.testing.assert_array_equal(fit.coef, plain.coef)
    assert fit.predict(X, kind="class").tolist() == [labels[int(p > 0.5)] for p in plain.predict(X)]


def test_multinomial_coefficients_and_classes():
    X, y, _ = simulate("multinomial")
    fit = l0glm.fit(X, np.array(["c", "a", "b"])[y], "multinomial")
    assert fit.coef == approx(l0glm.fit(X, y, "multinomial").coef[:, [1, 2, 0]])
    assert fit.coef.sum(axis=1) == approx(0)
    chances = special.softmax(fit.intercept + X @ fit.coef, axis=1)
    assert fit.predict(X) == approx(chances)
    assert fit.predict(X, kind="class").tolist() == ["abc"[c] for c in chances.argmax(axis=1)]


def test_ordinal_signs_are_those_of_polr():
    X, y, _ = simulate("ordinal")
    fit = l0glm.fit(X + 5, 10 * y, "ordinal")
    below = special.expit(fit.intercept - ((X + 5) @ fit.coef)[:, None])
    assert fit.predict(X + 5).cumsum(axis=1)[:, :-1] == approx(below)
    assert np.log(fit.predict(X + 5)[np.arange(200), y]).sum() == approx(fit.loglik)
    assert set(fit.predict(X + 5, kind="class")) <= {0, 10, 20, 30}
