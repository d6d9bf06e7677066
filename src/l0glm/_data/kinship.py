"""A relatedness matrix K, and roots of the covariance V = hK + (1 − h)I that it implies.

K is scaled to a mean diagonal of 1, so that the heritability h is a share of variance.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._base.checks import Floats, Indices, finite_floats

_ASYMMETRY = 1e-5  # of the largest entry, which single precision may cause
_NEGATIVITY = 1e-3  # of an eigenvalue, which rounding to a few decimals may cause
_LARGEST_BLOCK = 256  # related rows that are decomposed densely however few entries they have
_FULL = 0.2  # the share of entries with which larger ones are too

type Map = Callable[[Floats], Floats]  #: of an array with a row for each row of K


class Root(NamedTuple):
    """A matrix W with WᵀW = V⁻¹."""

    times: Map
    transposed_times: Map
    log_determinant: float  #: of V


class Kinship(ABC):
    n: int
    entries: int  #: roughly the multiplications that W takes for one column
    most_heritability: float

    @abstractmethod
    def root(self, heritability: float) -> Root:
        """Each whitened row is mostly its own row, so the guard can still tell an outlier."""

    def grams(self, columns: Floats) -> Callable[[float], tuple[Floats, float]]:
        """From h to the columns' Gram matrix under V⁻¹, and log |V|."""

        def at(heritability: float) -> tuple[Floats, float]:
            root = self.root(heritability)
            whitened = root.times(columns)
            return whitened.T @ whitened, root.log_determinant

        return at


class _Spectral(Kinship):
    """By the eigenvectors of each set of related rows. Sets of one size are stacked."""

    most_heritability = 1 - 1e-6

    def __init__(self, stacks: list[tuple[Indices, Floats]]) -> None:
        self._rows = [rows for rows, _ in stacks]
        values, self._vectors = zip(*(np.linalg.eigh(blocks) for _, blocks in stacks), strict=True)
        self.n = sum(rows.size for rows in self._rows)
        self.entries = sum(vectors.size for vectors in self._vectors)
        self._values = np.empty(self.n)
        for rows, own in zip(self._rows, values, strict=True):
            self._values[rows] = own
        if self._values.min() < -_NEGATIVITY:
            raise _indefinite(f"an eigenvalue of {self._values.min():.3g} times its mean diagonal")
        self._values = self._values.clip(0)

    def _rotated(self, columns: Floats, *, back: bool = False) -> Floats:
        out = np.empty(columns.shape)
        for rows, vectors in zip(self._rows, self._vectors, strict=True):
            out[rows] = (vectors if back else vectors.mT) @ columns[rows]
        return out

    def _variances(self, heritability: float) -> Floats:
        return heritability * self._values + (1 - heritability)

    def root(self, heritability: float) -> Root:
        variances = self._variances(heritability)

        def times(columns: Floats) -> Floats:
            return self._rotated(self._rotated(columns) / np.sqrt(variances)[:, None], back=True)

        return Root(times, times, float(np.log(variances).sum()))

    def grams(self, columns: Floats) -> Callable[[float], tuple[Floats, float]]:
        rotated = self._rotated(columns)

        def at(heritability: float) -> tuple[Floats, float]:
            variances = self._variances(heritability)
            return (rotated.T / variances) @ rotated, float(np.log(variances).sum())

        return at


class _Factored(Kinship):
    """By a sparse Cholesky factor for each h, where too many rows are linked for eigenvectors."""

    most_heritability = 1 - 2 * _NEGATIVITY

    def __init__(self, matrix: sparse.csc_array) -> None:
        self._matrix, self.n = matrix, matrix.shape[0]
        try:
            factors = self._factors(1 / (1 + _NEGATIVITY))
        except RuntimeError:  # a pivot was exactly zero
            raise _indefinite("a negative eigenvalue") from None
        if (factors.U.diagonal() <= 0).any() or (factors.perm_r != factors.perm_c).any():
            raise _indefinite("a negative eigenvalue")
        self.entries = 8 * factors.nnz

    def _factors(self, heritability: float) -> Any:
        from scipy.sparse.linalg import splu

        covariance = heritability * self._matrix + (1 - heritability) * sparse.eye_array(self.n)
        # With pivots on the diagonal, LU is L D Lᵀ.
        return splu(covariance.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})

    def root(self, heritability: float) -> Root:
        from scipy.sparse.linalg import spsolve_triangular

        factors = self._factors(heritability)
        lower, pivots, places = factors.L, factors.U.diagonal()[:, None], factors.perm_r
        order = np.argsort(places)

        def times(columns: Floats) -> Floats:
            solved = spsolve_triangular(lower, columns[order], unit_diagonal=True)
            return np.asarray((solved / np.sqrt(pivots))[places])

        def transposed_times(columns: Floats) -> Floats:
            scaled = columns[order] / np.sqrt(pivots)
            solved = spsolve_triangular(lower.T, scaled, lower=False, unit_diagonal=True)
            return np.asarray(solved[places])

        return Root(times, transposed_times, float(np.log(pivots).sum()))


def _indefinite(evidence: str) -> ValueError:
    return ValueError(f"kinship must be positive semidefinite, but has {evidence}")


def read_kinship(kinship: object, n: int) -> Kinship:
    if isinstance(kinship, Kinship):
        return kinship
    from scipy.sparse.csgraph import connected_components

    matrix = _checked(kinship, n)
    if not sparse.issparse(matrix) and (matrix[0].all() or np.count_nonzero(matrix) > n * n / 2):
        return _Spectral([(np.arange(n)[None], matrix[None])])
    entries = sparse.coo_array(matrix)
    entries.eliminate_zeros()
    family_of = connected_components(entries, directed=False)[1]
    sizes = np.bincount(family_of)
    filled = np.bincount(family_of[entries.row], minlength=len(sizes))
    if ((sizes > _LARGEST_BLOCK) & (filled < _FULL * sizes**2.0)).any():
        return _Factored(entries.tocsc())
    stacks, place = [], np.empty(n, np.intp)
    order = np.argsort(family_of, kind="stable")
    for size in np.unique(sizes).tolist():
        rows = order[sizes[family_of[order]] == size]
        place[rows], own = np.arange(len(rows)), sizes[family_of[entries.row]] == size
        blocks = np.zeros((len(rows), size))
        blocks[place[entries.row[own]], place[entries.col[own]] % size] = entries.data[own]
        stacks.append((rows.reshape(-1, size), blocks.reshape(-1, size, size)))
    return _Spectral(stacks)


def _checked(kinship: Any, n: int) -> Any:
    """A symmetric copy with a mean diagonal of 1."""
    if sparse.issparse(kinship):
        matrix = sparse.csc_array(kinship)
        finite_floats(matrix.data, "kinship's entries")
        matrix = matrix.astype(np.float64)
    else:
        matrix = finite_floats(kinship, "kinship")
    if matrix.shape != (n, n):
        raise ValueError(f"kinship must be {n} × {n}, as X has {n} rows, not {matrix.shape}")
    gaps = abs(matrix - matrix.T)
    if gaps.max() > _ASYMMETRY * abs(matrix).max():
        i, j = np.unravel_index(gaps.argmax(), (n, n))
        raise ValueError(
            f"kinship must be symmetric, but is {matrix[i, j]:g} at [{i}, {j}] "
            f"and {matrix[j, i]:g} at [{j}, {i}]"
        )
    if (size := matrix.diagonal().mean()) <= 0:
        raise _indefinite("no positive variance on its diagonal")
    return (matrix + matrix.T) / (2 * size)
