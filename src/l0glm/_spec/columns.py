"""The roles of X's columns: mandatory, grouped, nonnegative, started."""

from dataclasses import dataclass

import numpy as np

from .._base.checks import Floats, Indices, Mask, as_array, encode_labels, finite_floats
from .._data.labels import pandas_index
from .._data.matrix import Matrix

NO_COLUMNS: Indices = np.empty(0, np.intp)


@dataclass(frozen=True)
class Blocks:
    """What enters or leaves whole: the groups if there are any, else the columns."""

    n_columns: int
    mandatory: Indices  #: columns
    group_of: Indices | None = None  #: per column

    @property
    def n_selectable_columns(self) -> int:
        return self.n_columns - len(self.mandatory)

    def closed(self) -> Mask | None:
        """The mandatory blocks, if there are any."""
        if not len(self.mandatory):
            return None
        closed = np.zeros(self.n_columns if self.group_of is None else len(self.lengths()), bool)
        closed[self.containing(self.mandatory)] = True
        return closed

    def containing(self, columns: Indices) -> Indices:
        return columns if self.group_of is None else self.group_of[columns]

    def columns_of(self, blocks: Indices) -> Indices:
        """Block by block, in the order given."""
        if self.group_of is None:
            return blocks
        columns = np.flatnonzero(np.isin(self.group_of, blocks))
        order = blocks.argsort()
        ranks = order[blocks.searchsorted(self.group_of[columns], sorter=order)]
        return columns[ranks.argsort(kind="stable")]

    def lengths(self) -> Indices:
        """Columns per block."""
        if self.group_of is None:
            return np.ones(self.n_columns, np.intp)
        return np.bincount(self.group_of)

    def extended(self, count: int) -> Blocks:
        """By so many mandatory columns."""
        if not count:
            return self
        more, group_of = np.arange(count), self.group_of
        if group_of is not None:
            group_of = np.append(group_of, group_of.max() + 1 + more)
        mandatory = np.append(self.mandatory, self.n_columns + more)
        return Blocks(self.n_columns + count, mandatory, group_of)

    def first(self, count: int) -> Blocks:
        """Of so many columns."""
        group_of = None if self.group_of is None else self.group_of[:count]
        return Blocks(count, self.mandatory[self.mandatory < count], group_of)

    def n_selectable(self) -> int:
        if self.group_of is None:
            return self.n_selectable_columns
        return len(self.lengths()) - len(np.unique(self.containing(self.mandatory)))


def resolve_blocks(matrix: Matrix, always_include: object, groups: object) -> Blocks:
    """A group with a mandatory column is mandatory as a whole."""
    p = matrix.shape[1]
    mandatory = NO_COLUMNS
    if always_include is not None:
        mandatory = column_indices(always_include, "always_include", matrix)
    if groups is not None:
        codes = _group_numbers(groups, matrix)
    elif matrix.encoding is not None and matrix.encoding.widths is not None:
        codes = matrix.encoding.source_of()
    else:
        return Blocks(p, mandatory)
    # Numbered by first column, so that ties go to the earlier group whatever the labels are.
    first_columns = np.unique(codes, return_index=True)[1]
    if len(first_columns) == p:
        return Blocks(p, mandatory)
    group_of = np.argsort(np.argsort(first_columns))[codes]
    return Blocks(p, np.flatnonzero(np.isin(group_of, group_of[mandatory])), group_of)


def _group_numbers(groups: object, matrix: Matrix) -> Indices:
    p, encoding = matrix.shape[1], matrix.encoding
    _, codes = encode_labels(per_column(groups, "groups", matrix), "groups")
    if codes.shape != (p,):
        raise ValueError(f"groups must have one label for each of {p} columns, not {codes.shape}")
    if encoding is not None and encoding.widths is not None:
        source_of = encoding.source_of()
        split = source_of[1:][(np.diff(source_of) == 0) & (np.diff(codes) != 0)]
        if len(split):
            raise ValueError(f"groups splits {encoding.sources[split[0]]!r}, which enters whole")
    return codes


def per_column(values: object, name: str, matrix: Matrix) -> object:
    """For a frame, spreads one value per frame column or term over the encoded columns."""
    encoding = matrix.encoding
    if encoding is None or values is None or isinstance(values, bool):
        return values
    index = pandas_index(values)
    is_named = index is not None and index.dtype.kind not in "iu"
    if is_named and tuple(map(str, index)) not in (encoding.sources, matrix.names):
        raise ValueError(f"the index of {name} differs from the columns of X: align it first")
    array = as_array(values, name)
    return array[encoding.source_of()] if array.shape[:1] == (len(encoding.sources),) else array


def column_indices(columns: object, name: str, matrix: Matrix) -> Indices:
    """Sorted and distinct, from indices, names or a mask."""
    p = matrix.shape[1]
    if isinstance(columns, (list, tuple, set, frozenset)) and any(
        isinstance(column, str) for column in columns
    ):
        columns = np.array(list(columns), dtype=object)  # keeps indices among names as numbers
    array = np.atleast_1d(
        as_array(list(columns) if isinstance(columns, (set, frozenset)) else columns, name)
    )
    if array.size == 0:
        return NO_COLUMNS
    if array.dtype.kind == "b":
        array = np.atleast_1d(as_array(per_column(columns, name, matrix), name))
        if array.shape != (p,):
            raise ValueError(f"{name} as a mask must have length {p}, not shape {array.shape}")
        return np.flatnonzero(array)
    if array.dtype.kind in "UO":
        array = np.concatenate([_named(column, name, matrix) for column in array.flat])
    if array.dtype.kind not in "iu" or array.ndim != 1:
        raise TypeError(f"{name} must be column indices, names or a mask, not {columns!r}")
    outside = array[(array < 0) | (array >= p)]
    if len(outside):
        raise ValueError(f"{name} has index {outside[0]}, out of range for {p} columns")
    return np.unique(array).astype(np.intp)


def _named(column: object, name: str, matrix: Matrix) -> np.ndarray:
    if not isinstance(column, str):
        return np.array([column])
    if matrix.encoding is not None and column in matrix.encoding.sources:
        return np.flatnonzero(matrix.encoding.source_of() == matrix.encoding.sources.index(column))
    names = matrix.names or default_names(matrix.shape[1])
    if column not in names:
        raise ValueError(f"{name} names {str(column)!r}, which is not a column of X")
    return np.array([names.index(column)])


def default_names(p: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(p))


def resolve_bounds(nonnegative: object, p: int) -> Mask | None:
    """None if no column is bounded."""
    if nonnegative is False:
        return None
    bounded = as_array(nonnegative, "nonnegative")
    if bounded.dtype.kind != "b":
        raise TypeError(f"nonnegative must be a bool, or one per column, not {nonnegative!r}")
    if bounded.ndim == 0:
        return np.ones(p, bool) if bounded else None
    if bounded.shape != (p,):
        raise ValueError(f"nonnegative must have length {p}, but has shape {bounded.shape}")
    return np.ascontiguousarray(bounded) if bounded.any() else None


def resolve_start(start: object, p: int, channels: int, contrasts: Floats | None) -> Floats:
    """Shaped (channels or 1, columns, coefficients per column)."""
    values = finite_floats(start, "start")
    second = channels if contrasts is None else len(contrasts)
    if values.shape not in ((p,), (p, second)):
        expected = f"({p},) or ({p}, {second})" if second > 1 else f"({p},)"
        raise ValueError(f"start must have shape {expected}, but has shape {values.shape}")
    if not values.any():
        raise ValueError("start is all zeros, which would exclude every column for good")
    values = values.reshape(p, -1)
    if contrasts is None:
        return np.ascontiguousarray(values.T[:, :, None])
    projected: Floats = 2 * np.broadcast_to(values, (p, second)) @ contrasts
    # A row that is the same for all classes projects to zero, but must not exclude its column.
    projected[values.any(axis=1) & ~projected.any(axis=1)] = np.finfo(float).tiny
    return projected[None]
