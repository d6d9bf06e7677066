"""Designs that strain precision or memory."""

import tracemalloc
from operator import methodcaller

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pytest import approx
from scipy import sparse

import l0glm
from enumeration import excess
from simulation import respond, simulate

FORMS = {
    "lists": np.ndarray.tolist,
    "sparse bool": lambda X: sparse.csc_array(X > 0),
    **{name: methodcaller("astype", name) for name in ("float32", "uint16", "int64", "bool", "O")},
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize(("n", "p", "density"), [(101, 13, 0.4), (203, 301, 0.3), (2001, 37, 0.03)])
def test_the_type_of_indicator_columns_changes_nothing(form, family, n, p, density, rng):
    X = (rng.random((n, p)) < density).astype(float)
    y = respond(rng, family, None, 2.5 * (X[:, 2] - X[:, -1]))
    expected = l0glm.fit(X, y, family)
    fit = l0glm.fit(FORMS[form](X), y, family)
    assert expected.support.size
    assert fit.coef == approx(expected.coef)
    assert fit.predict(FORMS[form](X)) == approx(expected.predict(X))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize(("n", "p"), [(150, 600), (5000, 20)])
def test_single_precision_is_computed_in_double(order, family, n, p):
    X, y, _ = simulate(family, n=n, p=p, signal=2)
    X = np.asarray(X + 1000, np.float32, order=order)
    assert l0glm.fit(X, y, family).coef == approx(l0glm.fit(X.astype(float), y, family).coef)


@pytest.mark.parametrize("form", [np.ascontiguousarray, np.asfortranarray, sparse.csc_array])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox"])
@pytest.mark.parametrize(("n", "p"), [(200, 8), (200, 600), (5000, 20)])
def test_columns_near_1e8_with_unit_spread(form, family, n, p):
    X, y, _ = simulate(family, n=n, p=p, signal=1.5)
    fit, expected = l0glm.fit(form(X + 1e8), y, family), l0glm.fit(X, y, family)
    assert fit.coef == approx(expected.coef, abs=1e-6)
    assert fit.loglik == approx(expected.loglik)


def test_polynomial_columns_are_solved_accurately(rng):
    x = rng.uniform(1, 2, 300)
    X, y = x[:, None] ** np.arange(1, 6), np.sin(8 * x) + 0.01 * rng.standard_normal(300)
    expected = np.polynomial.Polynomial.fit(x, y, 5)(x)
    assert l0glm.fit(X, y, penalty=0).predict(X) == approx(expected, abs=1e-6)


def test_inputs_are_not_modified(rng):
    X, y, _ = simulate("poisson")
    unsorted = sparse.csc_array(X)
    unsorted.indices, unsorted.data = unsorted.indices[::-1].copy(), unsorted.data[::-1].copy()
    options = {name: rng.integers(1, 3, 200) * 1.0 for name in ("weights", "frequency", "offset")}
    options["start"] = np.ones(8)
    inputs = [X, y, unsorted.data, unsorted.indices, *options.values()]
    before = [array.copy() for array in inputs]
    for design in (X, unsorted):
        l0glm.fit(design, y, "poisson", **options)
    for array, original in zip(inputs, before, strict=True):
        np.testing.assert_array_equal(array, original)
        assert array.flags.writeable


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_numpy_makes_no_copy_of_x(order, dtype, rng):
    X = np.asarray(rng.random((600, 6000)), dtype, order=order)
    y = 3 * X[:, 0] + rng.standard_normal(600)
    assert peak_bytes(lambda: l0glm.fit(X, y)) < X.nbytes / 4


def test_sparse_x_is_not_densified(rng):
    n = 200_000  # 320 GB if it were
    X = sparse.csc_array(
        (np.ones(2 * n), (np.arange(2 * n) // 2, rng.integers(0, n, 2 * n))), (n, n)
    )
    signal = sparse.csc_array(rng.random((n, 1)) < 0.01)
    y = signal @ np.ones(1) + rng.standard_normal(n)
    assert l0glm.fit(sparse.hstack([X, signal], format="csc"), y).support.tolist() == [n]


@given(
    X=arrays(float, st.tuples(st.integers(8, 20), st.integers(1, 5)), elements=st.integers(-2, 2)),
    seed=st.integers(0, 1000),
    intercept=st.booleans(),
    is_sparse=st.booleans(),
)
def test_tiny_degenerate_designs_reach_the_optimum(X, seed, intercept, is_sparse):
    y = X[:, 0] + np.random.default_rng(seed).standard_normal(len(X))
    design = sparse.csc_array(X) if is_sparse else X
    fit = l0glm.fit(design, y, penalty=2, intercept=intercept, max_features=5)
    assert excess(fit, X, y, intercept=intercept) < 1e-6
