"""However X is stored, the fit is that of a clean copy, and X is left as it was."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import l0glm
from simulation import FAMILIES, label, simulate


def unsorted(X):
    flipped = sparse.csc_array(X[::-1])
    rows = len(X) - 1 - flipped.indices
    return sparse.csc_array((flipped.data, rows, flipped.indptr), shape=X.shape)


def repeated(X):
    half = sparse.csr_array(X / 2)
    arrays = half.data.repeat(2), half.indices.repeat(2), 2 * half.indptr
    return sparse.csr_array(arrays, shape=X.shape)


def stored_zeros(X):
    full = sparse.csc_array(np.ones(X.shape))
    full.data[:] = X.ravel(order="F")
    return full


def long_indices(X):
    matrix = sparse.csc_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def read_only(X):
    return np.broadcast_to(X, X.shape)


def read_only_sparse(X):
    matrix = unsorted(X)
    for array in (matrix.data, matrix.indices, matrix.indptr):
        array.flags.writeable = False
    return matrix


def strided(X):
    return X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3]


def backwards(X):
    return np.flip(np.flip(X).copy())


def swapped(X):
    return X.astype(X.dtype.newbyteorder())


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)


FORMS = [
    sparse.csr_array, sparse.csc_matrix, sparse.coo_array, unsorted, repeated, stored_zeros,
    long_indices, read_only_sparse, read_only, strided, backwards, swapped, unaligned,
    np.asfortranarray, np.ma.masked_array, np.float16, np.longdouble, np.int8,
]  # fmt: skip


@pytest.mark.parametrize("family", FAMILIES, ids=label)
@pytest.mark.parametrize("p", [8, 600])
def test_every_form_of_x(family, p):
    X, y, _ = simulate(family, n=250, p=p, signal=2)
    X = np.where(np.abs(X) > 1.5, np.rint(X), 0)
    expected = l0glm.fit(X, y, family, n_threads=1)
    assert len(expected.support)
    for form in FORMS:
        held = form(X)
        before = pickle.dumps(held)
        found = l0glm.fit(held, y, family, n_threads=1)
        assert_allclose(found.coef, expected.coef, rtol=1e-5, err_msg=form.__name__)
        assert pickle.dumps(held) == before, form.__name__


@pytest.mark.parametrize("family", FAMILIES, ids=label)
@pytest.mark.parametrize("form", [read_only, backwards, swapped, unaligned, np.ma.masked_array])
def test_every_form_of_the_rows(family, form, rng):
    X, y, _ = simulate(family)
    y, weights = y.astype(float), rng.integers(1, 4, len(X)).astype(float)
    found = l0glm.fit(X, form(y), family, weights=form(weights))
    assert_array_equal(found.coef, l0glm.fit(X, y, family, weights=weights).coef)


@pytest.mark.parametrize("family", FAMILIES, ids=label)
@pytest.mark.parametrize("name", ["X", "y", "weights"])
def test_masked_values_are_missing(family, name):
    X, y, _ = simulate(family)
    arguments = {"X": X, "y": y, "weights": np.ones(len(X))}
    arguments[name] = np.ma.masked_array(arguments[name])
    arguments[name][17] = np.ma.masked
    with pytest.raises(ValueError, match=f"{name} .*missing.* row 17"):
        l0glm.fit(family=family, **arguments)
