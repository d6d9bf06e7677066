"""The passes over a dense X, against NumPy, in shapes that leave every tile ragged."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from l0glm._core.design import callback
from l0glm._data.arrays import read_array

LAYOUTS = {
    "by rows": np.ascontiguousarray,
    "by columns": np.asfortranarray,
    "strided rows": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed columns": lambda X: np.asfortranarray(X[::-1])[::-1],
}
SHAPES = [(1, 1), (7, 50), (101, 1033), (97, 2311), (1100, 53), (2203, 199)]


@pytest.mark.parametrize("dtype", ["float64", "float32", "int16"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("n", "p"), SHAPES)
def test_moments_and_products(n, p, layout, dtype, rng):
    X = LAYOUTS[layout]((10_000 + 10 * rng.standard_normal((n, p))).astype(dtype))
    design, exact = read_array(X).design, X.astype(float)
    weight, vector = rng.uniform(0.5, 2, n), rng.standard_normal(n)

    mean, deviation, product = callback.moments(design, weight, vector)
    assert_allclose(mean, np.average(exact, 0, weight), 1e-12)
    assert_allclose(deviation**2, np.average((exact - mean) ** 2, 0, weight), atol=1e-8)
    assert_allclose(product, vector @ (exact - mean), atol=1e-7)

    scale, vectors = rng.uniform(0.05, 0.1, p), rng.standard_normal((n, 19), np.float32)
    *products, norms = callback.cross(design, mean, scale, weight, vectors, True)
    standardised = (exact - mean) * scale
    assert_allclose(products, vectors.T @ standardised, atol=1e-5 * np.sqrt(n))
    assert_allclose(norms, weight @ standardised**2, 1e-5, 1e-9)
