"""X as a dense or sparse array, which the core reads in place."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .._base.checks import Floats, Indices, Mask, as_array, to_floats
from .._base.missing import CODE_ADVICE, MISSING_CODE, has_missing_genotype, looks_like_genotypes
from .._core.design.dense import DenseDesign
from .._core.design.sparse import SparseDesign
from .._core.design.strided import DTYPES, GENOTYPES
from .band import find_band
from .matrix import Columns, Matrix, check_shape, flat

_DTYPE_NUMBERS = {np.dtype(name): number for number, name in enumerate(DTYPES)}
_DTYPE_NUMBERS[np.dtype(bool)] = DTYPES.index("uint8")

# A dense array is compressed if that takes no more than this share of its bytes.
_COMPRESSED_SHARE = 0.2
_BYTES_PER_NONZERO = 12
_LEAST_COMPRESSED = 1 << 15  # entries
_SLAB = 1 << 25  # entries read between chances to interrupt


@dataclass
class ArrayMatrix(Matrix):
    """Of anything that is sliced and reduced as a NumPy array is."""

    data: Any

    def columns(self, indices: Indices) -> Columns:
        return self.data[:, indices].astype(np.float64)

    def finite_columns(self, indices: Indices) -> Columns:
        columns = super().finite_columns(indices)
        if has_missing_genotype(columns, self.data.dtype):
            raise self.bad_column_error(int(indices[(columns == MISSING_CODE).any(0).argmax()]))
        return columns

    def bad_column_error(self, column: int) -> ValueError:
        if self.data.dtype != np.int8:  # which has no other way to be bad
            return super().bad_column_error(column)
        row = np.argmax(self.columns(np.array([column])) == MISSING_CODE)
        return _missing_genotype_error(row, self.describe_column(column))

    def rows_without_rise(self, bounded: Mask | None) -> Mask:
        stuck = flat(self.data.max(axis=1)) <= 0 if self.shape[1] else np.ones(self.shape[0], bool)
        if stuck.any() and self.shape[1] and (bounded is None or not bounded.all()):
            free = self.data if bounded is None else self.data[:, np.flatnonzero(~bounded)]
            stuck &= flat(free.min(axis=1)) >= 0
        return np.asarray(stuck)

    def row_fingerprints(self, rows: int, columns: int) -> Floats:
        block = self.data[:rows, :columns]
        factors = np.random.default_rng(0).uniform(1, 2, block.shape[1])
        # Not a BLAS product, which may round equal rows differently.
        if sparse.issparse(block):
            return np.asarray(block @ factors)
        fingerprints, step = np.zeros(block.shape[0]), max(_SLAB // block.shape[0], 1)
        for first in range(0, block.shape[1], step):
            slab = slice(first, first + step)
            fingerprints += np.asarray(np.einsum("ij,j->i", block[:, slab], factors[slab]))
        return fingerprints


class SparseMatrix(ArrayMatrix):
    """`data` is a canonical CSC array."""

    @property
    def is_centred(self) -> bool:
        return False

    def band(self, mandatory: Indices) -> tuple[Indices, int] | None:
        return find_band(self.data, mandatory)


def _missing_genotype_error(row: object, column: str) -> ValueError:
    return ValueError(f"X has a missing value at row {row}, {column}: {CODE_ADVICE}")


def read_array(X: object, *, compress: bool = True) -> Matrix:
    """Of an array or a sparse matrix. With `compress`, nearly all zeros count as sparse."""
    if sparse.issparse(X):
        return _from_sparse(X)
    array = as_array(X, "X", "column")
    check_shape(array.shape)
    if array.dtype not in _DTYPE_NUMBERS:
        array = to_floats(array, "X")
    if not array.flags.aligned:
        array = array.copy()
    number = _DTYPE_NUMBERS[array.dtype]
    # The solver's first pass then finds the missing ones, as it finds NaN.
    is_genotypes = array.dtype == np.int8 and looks_like_genotypes(_sample(array))
    design = DenseDesign(array, number, GENOTYPES if is_genotypes else number)
    if compress and array.size >= _LEAST_COMPRESSED and not isinstance(X, np.memmap):
        compressed = _compressed(array, design)
        if compressed is not None and not (is_genotypes and MISSING_CODE in compressed.data):
            return _from_sparse(compressed)
    return ArrayMatrix(design, array)


def is_readable_in_place(array: np.ndarray) -> bool:
    return array.dtype in _DTYPE_NUMBERS and array.flags.aligned


def _sample(array: np.ndarray) -> np.ndarray:
    """A grid of at most 13 x 17 entries."""
    return array[:: array.shape[0] // 13 + 1, :: array.shape[1] // 17 + 1]


def _compressed(array: np.ndarray, design: DenseDesign) -> sparse.sparray | None:
    n, p = array.shape
    share = _COMPRESSED_SHARE * array.itemsize / _BYTES_PER_NONZERO
    sample = _sample(array)  # rules out most dense arrays at once
    if np.count_nonzero(sample) > 2 * share * sample.size + 2:
        return None
    found = design.nonzeros(int(share * array.size))
    if found is None:
        return None
    *arrays, by_columns = found
    return (sparse.csc_array if by_columns else sparse.csr_array)(tuple(arrays), shape=(n, p))


def _from_sparse(X: sparse.sparray) -> Matrix:
    check_shape(X.shape)
    if X.dtype.kind not in "biuf":
        raise TypeError(f"X must hold real numbers, not {X.dtype}")
    if X.dtype.kind == "b":
        X = X.tocsc(copy=True)
        X.sum_duplicates()  # repeated entries of a bool matrix mean True, not 2
    # A view, so that the flags that SciPy caches while checking do not land on the user's object.
    data = sparse.csc_array(X.astype(np.float64, copy=False))
    rows = data.indices[: data.indptr[-1]]
    if len(rows) and not 0 <= rows.min() <= rows.max() < data.shape[0]:
        raise ValueError("X is a sparse matrix with row indices out of range")
    if has_missing_genotype(data.data, X.dtype):
        entry = np.argmax(data.data == MISSING_CODE)
        column = np.searchsorted(data.indptr, entry, "right") - 1
        raise _missing_genotype_error(data.indices[entry], f"column {column}")
    if not (data.has_canonical_format and data.data.all()):
        data = data.copy()
        data.sum_duplicates()
        data.eliminate_zeros()
    design = SparseDesign(
        data.shape[0],
        np.ascontiguousarray(data.data),
        np.ascontiguousarray(data.indices, np.int32),
        np.ascontiguousarray(data.indptr, np.intp),
    )
    return SparseMatrix(design, data)
