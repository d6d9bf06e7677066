"""X as a design that the solver can read in place."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .._base.checks import Floats, Indices, Mask, as_array, to_floats
from .._base.missing import CODE_ADVICE, MISSING_CODE, has_missing_genotype, looks_like_genotypes
from .._core.dense import DenseDesign
from .._core.sparse import SparseDesign
from .._core.strided import DTYPES, GENOTYPES
from .labels import Encoding

_DTYPE_NUMBERS = {np.dtype(name): number for number, name in enumerate(DTYPES)}
_DTYPE_NUMBERS[np.dtype(bool)] = DTYPES.index("uint8")

# A dense array is compressed if that takes no more than this share of its bytes.
_COMPRESSED_SHARE = 0.2
_BYTES_PER_NONZERO = 12
_LEAST_COMPRESSED = 1 << 15  # entries
_SLAB = 1 << 25  # entries read between chances to interrupt


@dataclass
class Matrix:
    """`data` is a NumPy array or a canonical CSC array, and `design` reads it."""

    data: Any
    design: Any
    names: tuple[str, ...] | None = None
    encoding: Encoding | None = None
    index: Any = None  #: of a pandas frame

    @property
    def shape(self) -> tuple[int, int]:
        return self.design.n, self.design.p

    def columns(self, indices: Indices) -> Any:
        """These columns in double precision, sparse if X is."""
        return self.data[:, indices].astype(np.float64)

    def describe_column(self, column: int) -> str:
        return f"column {column if self.names is None else repr(self.names[column])}"

    def bad_column_error(self, column: int) -> ValueError:
        """For a column whose moments are not finite."""
        values = _flat(self.columns(np.array([column])))
        if self.data.dtype == np.int8:  # which has no other way to be bad
            return missing_genotype_error(
                np.argmax(values == MISSING_CODE), self.describe_column(column)
            )
        row = int(np.argmax(np.where(np.isnan(values), np.inf, np.abs(values))))
        place = f"{values[row]} at row {row}, {self.describe_column(column)}"
        if np.isfinite(values[row]):
            return ValueError(f"X is too large to square, so rescale it: it is {place}")
        return ValueError(f"X must be finite, but is {place}")

    def rows_without_rise(self, bounded: Mask | None) -> Mask:
        """Where no coefficients give Xβ > 0, if the `bounded` ones must be nonnegative."""
        stuck = _flat(self.data.max(axis=1)) <= 0 if self.shape[1] else np.ones(self.shape[0], bool)
        if stuck.any() and self.shape[1] and (bounded is None or not bounded.all()):
            free = self.data if bounded is None else self.data[:, np.flatnonzero(~bounded)]
            stuck &= _flat(free.min(axis=1)) >= 0
        return np.asarray(stuck)

    def row_fingerprints(self, rows: int, columns: int) -> Floats:
        """Equal for equal rows, and almost surely for no others, in X's top left corner."""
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


def missing_genotype_error(row: object, column: str) -> ValueError:
    return ValueError(f"X has a missing value at row {row}, {column}: {CODE_ADVICE}")


def in_memory(X: object, *, compress: bool = True) -> Matrix:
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
    return Matrix(array, design)


def is_readable_in_place(array: Any) -> bool:
    return array.dtype in _DTYPE_NUMBERS and array.flags.aligned


def _flat(values: Any) -> Any:
    return np.asarray(values.toarray() if sparse.issparse(values) else values).ravel()


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(f"X must have two dimensions, rows and columns, but has shape {shape}")
    if not 0 < shape[0] < 2**31:
        raise ValueError(f"X must have from 1 to 2**31 - 1 rows, but has {shape[0]}")
    if shape[1] >= 2**31:
        raise ValueError(f"X must have at most 2**31 - 1 columns, but has {shape[1]}")


def _sample(array: Any) -> Any:
    """A grid of at most 13 x 17 entries."""
    return array[:: array.shape[0] // 13 + 1, :: array.shape[1] // 17 + 1]


def _compressed(array: Any, design: Any) -> Any:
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


def _from_sparse(X: Any) -> Matrix:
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
        raise missing_genotype_error(data.indices[entry], f"column {column}")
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
    return Matrix(data, design)
