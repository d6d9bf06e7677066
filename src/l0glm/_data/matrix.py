"""The interface through which everything reads X, whatever form it has."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

import numpy as np
from scipy import sparse

from .._base.checks import Floats, Indices, Mask
from .._core.design.design import Design
from .labels import Encoding

type Columns = Floats | sparse.csc_array


@dataclass(frozen=True)
class Variants:
    """What a PLINK file says of its columns."""

    chromosomes: np.ndarray
    positions: np.ndarray  #: in base pairs
    alleles: np.ndarray  #: the one that is counted, and the other
    means: Floats  #: which stand for missing calls
    n_missing: int


@dataclass
class Matrix(ABC):
    """A new kind of X is a subclass, a compiled `Design`, and a line in `read_matrix`."""

    design: Design  #: makes the core's passes
    _: KW_ONLY
    names: tuple[str, ...] | None = None
    encoding: Encoding | None = None
    index: object = None  #: of a pandas frame
    variants: Variants | None = None
    n_beside: int = 0  #: the last columns, which are mandatory and not X's own
    covariates: Encoding | None = None  #: of those, if the user gave any

    @abstractmethod
    def columns(self, indices: Indices) -> Columns:
        """These columns in double precision, sparse if X is."""

    @abstractmethod
    def rows_without_rise(self, bounded: Mask | None) -> Mask:
        """Where no coefficients give Xβ > 0, if the `bounded` ones must be nonnegative."""

    @abstractmethod
    def row_fingerprints(self, rows: int, columns: int) -> Floats:
        """Equal for equal rows, and almost surely for no others, in X's top left corner."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.design.n, self.design.p

    @property
    def is_centred(self) -> bool:
        """Whether the core centres every column."""
        return True

    @property
    def own(self) -> Matrix:
        """X as it was given, without what is kept beside it."""
        return self

    def band(self, mandatory: Indices) -> tuple[Indices, int] | None:
        """If the other columns overlap only neighbours: those by first row, and a window length."""
        return None

    def labels(self) -> dict[str, Any]:
        """The keyword fields, for a matrix that is made from this one."""
        return {each.name: getattr(self, each.name) for each in fields(Matrix) if each.kw_only}

    def finite_columns(self, indices: Indices) -> Columns:
        """`columns`, or an error that says where one is missing or not finite."""
        columns = self.columns(indices)
        if not np.isfinite(columns if isinstance(columns, np.ndarray) else columns.data).all():
            finite = np.isfinite(flat(abs(columns).sum(axis=0)))
            raise self.bad_column_error(int(indices[np.argmin(finite)]))
        return columns

    def describe_column(self, column: int) -> str:
        return f"column {column if self.names is None else repr(self.names[column])}"

    def bad_column_error(self, column: int) -> ValueError:
        """For a column whose moments are not finite."""
        values = flat(self.columns(np.array([column])))
        row = int(np.argmax(np.where(np.isnan(values), np.inf, np.abs(values))))
        place = f"{values[row]} at row {row}, {self.describe_column(column)}"
        if np.isfinite(values[row]):
            return ValueError(f"X is too large to square, so rescale it: it is {place}")
        return ValueError(f"X must be finite, but is {place}")


def dense(values: Columns) -> Floats:
    return np.asarray(sparse.coo_array(values).toarray() if sparse.issparse(values) else values)


def flat(values: Columns) -> Floats:
    return dense(values).ravel()


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(f"X must have two dimensions, rows and columns, but has shape {shape}")
    if not 0 < shape[0] < 2**31:
        raise ValueError(f"X must have from 1 to 2**31 - 1 rows, but has {shape[0]}")
    if shape[1] >= 2**31:
        raise ValueError(f"X must have at most 2**31 - 1 columns, but has {shape[1]}")
