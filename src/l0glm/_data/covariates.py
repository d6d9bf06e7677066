"""Mandatory columns that are kept beside X."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._base.checks import Floats, Indices, Mask, as_array
from .._base.containers import collected
from .._core.design.joined import JoinedDesign
from .arrays import read_array
from .labels import Encoding, check_aligned, column_labels, held_frame, is_frame, pandas_index
from .matrix import Columns, Matrix, dense
from .readers import read_matrix, read_new_rows


@dataclass
class JoinedMatrix(Matrix):
    """The columns of `left`, and then those of `right`."""

    left: Matrix
    right: Matrix

    def _from_both(self, indices: Indices, method: str) -> Columns:
        p = self.left.shape[1]
        is_right = indices >= p
        parts = [
            getattr(self.left, method)(indices[~is_right]),
            getattr(self.right, method)(indices[is_right] - p),
        ]
        both = np.hstack(parts) if self.is_centred else sparse.hstack(parts, format="csc")
        return both[:, np.argsort(np.argsort(is_right, kind="stable"))]

    def columns(self, indices: Indices) -> Columns:
        return self._from_both(indices, "columns")

    def finite_columns(self, indices: Indices) -> Columns:
        return self._from_both(indices, "finite_columns")

    def bad_column_error(self, column: int) -> ValueError:
        if column < self.left.shape[1]:
            return self.left.bad_column_error(column)
        return super().bad_column_error(column)

    def rows_without_rise(self, bounded: Mask | None) -> Mask:
        left, right = (None, None) if bounded is None else np.split(bounded, [self.left.shape[1]])
        return self.left.rows_without_rise(left) & self.right.rows_without_rise(right)

    def row_fingerprints(self, rows: int, columns: int) -> Floats:
        left, right = (part.row_fingerprints(rows, columns) for part in (self.left, self.right))
        return left + np.pi * right

    @property
    def is_centred(self) -> bool:
        return self.left.is_centred

    @property
    def own(self) -> Matrix:
        return self.left.own

    def band(self, mandatory: Indices) -> tuple[Indices, int] | None:
        return self.left.band(mandatory[mandatory < self.left.shape[1]])


def beside(matrix: Matrix, values: Floats, names: tuple[str, ...]) -> Matrix:
    """With these further mandatory columns."""
    if not names:
        return matrix
    stored = np.asfortranarray(values) if matrix.is_centred else sparse.csc_array(values)
    right, own = read_array(stored, compress=False), matrix.names
    labels: dict[str, Any] = matrix.labels() | {
        "names": (own or tuple(f"x{j}" for j in range(matrix.shape[1]))) + names,
        "n_beside": matrix.n_beside + len(names),
    }
    return JoinedMatrix(JoinedDesign(matrix.design, right.design), matrix, right, **labels)


def with_covariates(matrix: Matrix, covariates: object, *, intercept: bool) -> Matrix:
    """A matrix that has its covariates already stays as it is."""
    if covariates is None or matrix.covariates is not None:
        return matrix
    given = _as_table(covariates)
    with _named_as_covariates():
        read = read_matrix(given, compress=False, intercept=intercept)
        values = _values(read)
    _check_rows(matrix, values, given)
    names = read.names or tuple(f"covariate{j}" for j in range(read.shape[1]))
    if shared := set(names).intersection(matrix.names or ()):
        raise ValueError(f"{min(shared)!r} is a column of both X and covariates: drop one of them")
    if not names:
        return matrix
    # Without an encoding of a frame, their number is all that new rows must match.
    encoding = read.encoding or Encoding((), np.array([len(names)]))
    index = pandas_index(given) if matrix.index is None else matrix.index
    return replace(beside(matrix, values, names), covariates=encoding, index=index)


def with_new_covariates(
    matrix: Matrix, X: object, covariates: object, encoding: Encoding, names: tuple[str, ...]
) -> Matrix:
    """Like those of a fit, which had these `names`. By default they are looked for in X."""
    if covariates is None:
        if not (is_frame(X) and encoding.sources and _has_columns(X, encoding.sources)):
            raise ValueError("the fit had covariates, so pass the covariates of these rows too")
        covariates = X
    given = _as_table(covariates)
    with _named_as_covariates():
        values = _values(read_new_rows(given, encoding if encoding.sources else None))
    _check_rows(matrix, values, given)
    if values.shape[1] != len(names):
        raise ValueError(
            f"covariates must have {len(names)} columns, as in the fit, not {values.shape[1]}"
        )
    return replace(beside(matrix, values, names), covariates=encoding)


def _has_columns(frame: object, names: tuple[str, ...]) -> bool:
    return set(names) <= set(map(str, column_labels(held_frame(frame))))


def _as_table(covariates: Any) -> object:
    covariates = collected(covariates)
    if is_frame(covariates) or sparse.issparse(covariates):
        return covariates
    if isinstance(getattr(covariates, "name", None), str) and hasattr(covariates, "to_frame"):
        return covariates.to_frame()
    array = as_array(covariates, "covariates", "column")
    if array.dtype.kind in "UT":
        raise TypeError("covariates must be numbers or a frame: only a formula takes their names")
    return array[:, None] if array.ndim == 1 else array


def _values(read: Matrix) -> Floats:
    return dense(read.finite_columns(np.arange(read.shape[1])))


def _check_rows(matrix: Matrix, values: Floats, given: object) -> None:
    if len(values) != matrix.shape[0]:
        raise ValueError(
            f"covariates must have {matrix.shape[0]} rows, as X has, not {len(values)}"
        )
    check_aligned(matrix.index, covariates=given)


@contextmanager
def _named_as_covariates() -> Iterator[None]:
    """The readers' messages speak of X."""
    try:
        yield
    except (ValueError, TypeError) as error:
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(re.sub(r"^X('s)?\b", "covariates", str(error))) from None
