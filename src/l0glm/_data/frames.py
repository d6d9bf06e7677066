"""Data frames as matrices: numbers as they are, and categories as indicator columns."""

from collections import Counter
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from .._base.checks import Floats, Indices, Mask, refuse_missing_genotypes
from .._base.containers import is_instance, to_numpy
from .._base.extras import import_extra
from .._base.missing import MISSING_CODE, has_missing_genotype, missing_labels
from . import text_columns
from .arrays import read_array
from .labels import Encoding, column_labels, declared_levels, in_declared_order, pandas_index
from .matrix import Columns, Matrix

if TYPE_CHECKING:
    import narwhals as nw
else:
    nw = import_extra("narwhals.stable.v2", "frames")

_MOST_DENSE_INDICATORS = 200


class Factor(NamedTuple):
    levels: list[Any]
    codes: Indices


class Nonzeros(NamedTuple):
    rows: Indices
    values: Floats


type Series = nw.Series[Any]
type Frame = nw.DataFrame[Any]
type Column = Floats | Factor | Nonzeros


def read_frame(X: Any, *, intercept: bool) -> Matrix:
    """Without an intercept, the first categorical column keeps its reference level."""
    array = _all_numbers(X)
    if array is not None:
        matrix, sources = read_array(array), column_names(X)
        return replace(matrix, names=sources, encoding=Encoding(sources), index=pandas_index(X))
    frame, sources = open_frame(X), column_names(X)
    columns = [read_column(series) for series in frame.iter_columns()]
    names, widths = [], []
    levels: dict[str, list[Any]] = {}
    for source, column in zip(sources, columns, strict=True):
        own = [source]
        if isinstance(column, Factor):
            has_reference = (intercept or bool(levels)) and len(column.levels) > 1
            own = [f"{source}[{level}]" for level in column.levels[has_reference:]]
            levels[source] = column.levels
        names += own
        widths.append(len(own))
    _refuse_repeats(names)
    encoding = Encoding(sources, np.array(widths) if levels else None, levels)
    matrix = read_array(_assemble(columns, widths, len(X)))
    return replace(matrix, names=tuple(names), encoding=encoding, index=pandas_index(X))


def like_fitted(X: Any, encoding: Encoding) -> Columns:
    """The values of a new frame, in the columns of a fit. Other columns are ignored."""
    sources = column_names(X)
    if sources == encoding.sources and not encoding.levels:
        array = _all_numbers(X)
        if array is not None and not np.isnan(array.sum()):
            return array
    place = {source: j for j, source in enumerate(sources)}
    if absent := [source for source in encoding.sources if source not in place]:
        raise ValueError(f"X lacks column {absent[0]!r}, which the fit had")
    frame = open_frame(X)[:, [place[source] for source in encoding.sources]]
    if sources != encoding.sources:
        return like_fitted(frame.to_native(), encoding)
    columns = [
        read_like(series, encoding.levels.get(source))
        for source, series in zip(sources, frame.iter_columns(), strict=True)
    ]
    return _assemble(columns, np.bincount(encoding.source_of()).tolist(), len(frame))


def named_column(X: Any, name: str, argument: str) -> Any:
    """The column that a per-row argument names."""
    frame = open_frame(X)
    if name not in frame.columns:
        raise ValueError(f"{argument} names {name!r}, which is not a column of data")
    return frame[name].to_native()


def open_frame(X: Any) -> Frame:
    """As a narwhals frame, whose names are text."""
    if pandas_index(X) is not None:
        X = X.set_axis(column_names(X), axis="columns")
    elif hasattr(type(X), "column_names"):
        column_names(X)  # narwhals refuses repeats too, but less clearly
    frame = nw.from_native(X, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        raise TypeError(f"X must be a data frame in memory, not a {type(X).__name__}: collect it")
    return frame


def column_names(X: Any) -> tuple[str, ...]:
    """As text. They must be distinct."""
    if is_instance(X, "polars", "DataFrame"):  # which allows no others
        return tuple(X.columns)
    if pandas_index(X) is not None and X.columns.inferred_type == "string" and X.columns.is_unique:
        return tuple(column_labels(X))
    names = list(map(str, column_labels(X)))
    _refuse_repeats(names)
    return tuple(names)


def _refuse_repeats(names: list[str]) -> None:
    if len(set(names)) < len(names):
        raise ValueError(f"X has more than one column {Counter(names).most_common(1)[0][0]!r}")


def _all_numbers(X: Any) -> Any:
    """In one conversion, if the dtypes allow. Even opening a wide frame in narwhals is slow."""
    if is_instance(X, "pandas", "DataFrame"):
        listed = X.dtypes.tolist()  # hashing thousands of equal dtypes is slow
        dtypes = set(listed[:1] if listed and listed.count(listed[0]) == len(listed) else listed)
        if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes):
            is_mixed = len(dtypes) > 1 and np.dtype(np.int8) in dtypes
            return None if is_mixed and _hides_missing(X.select_dtypes(np.int8)) else X.to_numpy()
        if len(dtypes) == 1 and listed[0].kind in "iuf" and _is_sparse(listed[0]):
            return X.sparse.to_coo()
    elif is_instance(X, "polars", "DataFrame") and len(X):
        kinds = set(map(type, X.row(0)))  # a third of the time that `dtypes` takes
        if kinds <= {float, int}:
            polars = import_extra("polars", "frames")
            try:
                array = X.to_numpy()
            except polars.exceptions.InvalidOperationError:  # NumPy has no 128-bit integers
                return None
            is_widened = int in kinds and array.dtype != np.int8
            if is_widened and _hides_missing(X.select(polars.col(polars.Int8))):
                return None
            return None if array.dtype.kind == "O" else array
    elif is_instance(X, "pyarrow", "Table") and 0 not in X.shape:
        types, listed = import_extra("pyarrow.types", "frames"), X.schema.types
        dtypes = set(listed)
        if all(
            (types.is_floating(kind) and not types.is_float16(kind)) or types.is_integer(kind)
            for kind in dtypes
        ):
            if any(map(types.is_int8, dtypes)):  # the tensor has floats
                small = X.select([j for j, kind in enumerate(listed) if types.is_int8(kind)])
                if _hides_missing(_tensor(small)):
                    return None
            return _tensor(X)
    return None


def _tensor(table: Any) -> Any:
    (batch,) = table.combine_chunks().to_batches()
    return batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()


def _hides_missing(int8_columns: object) -> bool:
    """Whether widening them might turn a missing genotype into a number."""
    return MISSING_CODE in np.asarray(int8_columns)


def _is_sparse(dtype: Any) -> bool:
    """Whether it is pandas' sparse dtype, with zeros left out."""
    fill = getattr(dtype, "fill_value", None)
    return isinstance(fill, (Real, np.bool_)) and fill == 0 and dtype.kind in "biuf"


def _nonzeros(series: Series) -> Nonzeros | None:
    """Of a sparse column. If one is bad, reading it whole says where."""
    native = series.to_native()
    if not _is_sparse(getattr(native, "dtype", None)):
        return None
    values = native.array.sp_values
    if np.isnan(values).any() or has_missing_genotype(values, values.dtype):
        return None
    return Nonzeros(native.array.sp_index.indices, values.astype(np.float64))


def read_column(series: Series, *, as_labels: bool = False) -> Column:
    """As numbers or categories, by its dtype. With `as_labels`, any text is meant as it is."""
    if (nonzeros := _nonzeros(series)) is not None:
        return nonzeros
    name, values = str(series.name), _values(series)
    is_categorical = series.dtype in (nw.Categorical, nw.Enum)
    if not is_categorical and _holds_numbers(values):
        return np.asarray(values, np.float64)
    factor = _factor(name, values, declared_levels(series.to_native()))
    if not is_categorical:
        _refuse_missing(name, missing_labels(np.array(factor.levels, object))[factor.codes])
        if not as_labels:
            text_columns.refuse_numbers(name, factor.levels, factor.codes)
        text_columns.check_spellings(name, factor.levels)
    return factor


def read_like(series: Series, levels: list[Any] | None) -> Column:
    """As numbers, or as these categories."""
    if levels is None and (nonzeros := _nonzeros(series)) is not None:
        return nonzeros
    name, values = str(series.name), _values(series)
    if levels is None:
        if not _holds_numbers(values):
            raise ValueError(f"X's column {name!r} held numbers in the fit, but now holds text")
        return np.asarray(values, np.float64)
    known = {level: code for code, level in enumerate(levels)}
    codes = np.array([known.get(value, -1) for value in values.tolist()], np.intp)
    if (codes < 0).any():
        row = int(codes.argmin())
        raise ValueError(
            f"X's column {name!r} has level {values.tolist()[row]!r} at row {row}, "
            "which the fit never saw"
        )
    return Factor(levels, codes)


def _values(series: Series) -> np.ndarray:
    name = str(series.name)
    if series.dtype.is_temporal() or series.dtype.is_nested():
        raise TypeError(f"X's column {name!r} has dtype {series.dtype}: convert it to numbers")
    _refuse_missing(name, np.asarray(series.is_null().to_numpy(), bool))
    values = to_numpy(series.to_native())
    if values.dtype.kind not in "biufOUT":
        raise TypeError(f"X's column {name!r} must hold numbers or labels, not {values.dtype}")
    # An Arrow dictionary may have its null among the labels, where `is_null` does not look.
    if values.dtype.kind in "fT" or (values.dtype.kind == "O" and series.dtype == nw.Categorical):
        _refuse_missing(
            name, np.equal(values, None) if values.dtype.kind == "O" else missing_labels(values)
        )
    refuse_missing_genotypes(values, f"X's column {name!r}")
    return values


def _refuse_missing(name: str, missing: Mask) -> None:
    if missing.any():
        raise ValueError(
            f"X's column {name!r} has a missing value at row {missing.argmax()} "
            f"({missing.sum()} in all): drop or fill them"
        )


def _holds_numbers(values: np.ndarray) -> bool:
    if values.dtype.kind == "O":
        return all(isinstance(value, (Real, Decimal, np.bool_)) for value in values)
    return values.dtype.kind in "biuf"


def _factor(name: object, values: np.ndarray, order: list[Any] | None) -> Factor:
    """Levels that occur, in declared order or else sorted."""
    seen: dict[Any, int] = {}  # hashing is far quicker than sorting every row's text
    codes = np.array([seen.setdefault(value, len(seen)) for value in values.tolist()], np.intp)
    if order is None and not (all(isinstance(v, str) for v in seen) or _holds_numbers(values)):
        kinds = ", ".join(sorted({type(level).__name__ for level in seen}))
        raise TypeError(f"X's column {str(name)!r} must hold numbers or text, not {kinds}")
    labels = np.fromiter(seen, object, len(seen))
    labels, codes = in_declared_order(labels, codes, order or sorted(seen))
    return Factor(labels.tolist(), codes)


def _assemble(columns: list[Column], widths: list[int], n: int) -> Columns:
    if sum(widths) - len(widths) > _MOST_DENSE_INDICATORS or Nonzeros in map(type, columns):
        return _assemble_sparse(columns, widths, n)
    parts = [
        _places(column, width) == np.arange(width)[:, None]
        if isinstance(column, Factor)
        else np.asarray(column)[None]
        for column, width in zip(columns, widths, strict=True)
    ]
    return np.concatenate(parts, dtype=np.float64).T


def _places(factor: Factor, width: int) -> Indices:
    """Each row's indicator; negative for the reference level."""
    return factor.codes - (len(factor.levels) - width)


def _assemble_sparse(columns: list[Column], widths: list[int], n: int) -> Columns:
    parts, first = [], 0
    for column, width in zip(columns, widths, strict=True):
        if isinstance(column, Factor):
            places = _places(column, width)
            rows = np.flatnonzero(places >= 0)
            parts.append((np.ones(len(rows)), rows, first + places[rows]))
        else:
            if not isinstance(column, Nonzeros):
                column = Nonzeros(np.flatnonzero(column), column[column != 0])
            parts.append((column.values, column.rows, np.full(len(column.rows), first)))
        first += width
    values, *coordinates = map(np.concatenate, zip(*parts, strict=True))
    return sparse.csc_array((values, tuple(coordinates)), (n, first))
