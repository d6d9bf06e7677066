"""Data frames as matrices: numbers as they are, and categories as indicator columns."""

import re
import unicodedata
import warnings
from collections import Counter
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ._checks import Floats, Indices, Mask, is_instance
from ._extras import import_extra
from ._labelled import Encoding, column_labels, declared_levels, in_declared_order, pandas_index
from ._matrix import Matrix, in_memory

nw = import_extra("narwhals.stable.v2", "frames")

_MOST_DENSE_INDICATORS = 200
_NUMBER = re.compile(
    r"[-+−(\s$€£¥]*(\d[\d.,'’\s]*|[.,]\d+)(e[-+]?\d+)?[-)\s%$€£¥]*", flags=re.IGNORECASE
)


class _Factor(NamedTuple):
    levels: list[Any]
    codes: Indices


def from_frame(X: Any, *, intercept: bool) -> Matrix:
    """Without an intercept, the first categorical column keeps its reference level."""
    array = _all_numbers(X)
    if array is not None:
        matrix, sources = in_memory(array), column_names(X)
        return replace(matrix, names=sources, encoding=Encoding(sources), index=pandas_index(X))
    frame, sources = open_frame(X), column_names(X)
    columns = [read_column(series) for series in frame.iter_columns()]
    names, widths = [], []
    levels: dict[str, list[Any]] = {}
    for source, column in zip(sources, columns, strict=True):
        own = [source]
        if isinstance(column, _Factor):
            has_reference = (intercept or bool(levels)) and len(column.levels) > 1
            own = [f"{source}[{level}]" for level in column.levels[has_reference:]]
            levels[source] = column.levels
        names += own
        widths.append(len(own))
    _refuse_repeats(names)
    encoding = Encoding(sources, np.array(widths) if levels else None, levels)
    matrix = in_memory(_assemble(columns, widths, len(X)))
    return replace(matrix, names=tuple(names), encoding=encoding, index=pandas_index(X))


def like_fitted(X: Any, encoding: Encoding) -> Any:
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


def open_frame(X: Any) -> Any:
    """As a narwhals frame."""
    if pandas_index(X) is not None or hasattr(type(X), "column_names"):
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
            return X.to_numpy()
        if all(
            dtype.kind in "iuf" and str(getattr(dtype, "fill_value", "")) in ("0", "0.0")
            for dtype in dtypes
        ):
            return X.sparse.to_coo()
    elif is_instance(X, "polars", "DataFrame") and len(X):
        if set(map(type, X.row(0))) <= {float, int}:  # a third of the time that `dtypes` takes
            array = X.to_numpy()
            return None if array.dtype.kind == "O" else array
    elif is_instance(X, "pyarrow", "Table") and 0 not in X.shape:
        types = import_extra("pyarrow.types", "frames")
        if all(types.is_floating(kind) or types.is_integer(kind) for kind in set(X.schema.types)):
            (batch,) = X.combine_chunks().to_batches()
            return batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
    return None


def read_column(series: Any) -> Floats | _Factor:
    """As numbers or categories, by its dtype."""
    values = _values(series)
    is_categorical = series.dtype in (nw.Categorical, nw.Enum)
    if not is_categorical and _holds_numbers(values):
        return np.asarray(values, np.float64)
    factor = _factor(series.name, values, declared_levels(series.to_native()))
    if not is_categorical:
        _refuse_misread_text(series.name, factor)
    return factor


def read_like(series: Any, levels: list[Any] | None) -> Floats | _Factor:
    """As numbers, or as these categories."""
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
    return _Factor(levels, codes)


def _values(series: Any) -> Any:
    name = str(series.name)
    if series.dtype.is_temporal() or series.dtype.is_nested():
        raise TypeError(f"X's column {name!r} has dtype {series.dtype}: convert it to numbers")
    _refuse_missing(name, np.asarray(series.is_null().to_numpy(), bool))
    values = np.asarray(series.to_native())
    if values.dtype.kind not in "biufOU":
        raise TypeError(f"X's column {name!r} must hold numbers or labels, not {values.dtype}")
    if values.dtype.kind == "f":
        _refuse_missing(name, np.isnan(values))
    return values


def _refuse_missing(name: str, missing: Mask) -> None:
    if missing.any():
        raise ValueError(
            f"X's column {name!r} has a missing value at row {missing.argmax()} "
            f"({missing.sum()} in all): drop or fill them"
        )


def _holds_numbers(values: Any) -> bool:
    if values.dtype.kind == "O":
        return all(isinstance(value, (Real, Decimal, np.bool_)) for value in values)
    return values.dtype.kind in "biuf"


def _factor(name: object, values: Any, order: list[Any] | None) -> _Factor:
    """Levels that occur, in declared order or else sorted."""
    seen: dict[Any, int] = {}  # hashing is far quicker than sorting every row's text
    codes = np.array([seen.setdefault(value, len(seen)) for value in values.tolist()], np.intp)
    if order is None and not (all(isinstance(v, str) for v in seen) or _holds_numbers(values)):
        kinds = ", ".join(sorted({type(level).__name__ for level in seen}))
        raise TypeError(f"X's column {str(name)!r} must hold numbers or text, not {kinds}")
    labels = np.fromiter(seen, object, len(seen))
    labels, codes = in_declared_order(labels, codes, order or sorted(seen))
    return _Factor(labels.tolist(), codes)


def _refuse_misread_text(name: object, factor: _Factor) -> None:
    stripped = [level.strip() for level in factor.levels]
    _refuse_missing(str(name), np.array([not level for level in stripped], bool)[factor.codes])
    numeric = np.array([bool(_NUMBER.fullmatch(level)) for level in stripped], bool)
    if numeric.any() and max(numeric.mean(), numeric[factor.codes].mean()) >= 0.5:
        # An entry that is no plain number is the likely cause.
        odd = np.array([not re.fullmatch(r"-?\d*\.?\d+", level) for level in factor.levels])
        row = int(odd[factor.codes].argmax())
        raise ValueError(
            f"X's column {str(name)!r} looks like numbers that were read as text, such as "
            f"{factor.levels[factor.codes[row]]!r} at row {row}: convert it to numbers or, "
            "if these are labels, to a categorical dtype"
        )
    _check_spellings(str(name), factor.levels)


def _check_spellings(name: str, levels: list[str]) -> None:
    """Levels that look the same are refused. Those like "Aa" and "AA" may be meant."""
    first_spelling: dict[str, tuple[str, str]] = {}
    doubt = None
    for level in levels:
        looks = "".join(filter(str.isprintable, unicodedata.normalize("NFKC", level))).strip()
        other, other_looks = first_spelling.setdefault(looks.casefold().rstrip("."), (level, looks))
        if other == level:
            continue
        doubt = (
            f"X's column {name!r} has levels {other!a} and {level!a}, which differ only in spaces "
            "or spelling: merge them or, if both are meant, use a categorical dtype"
        )
        if other_looks == looks:
            raise ValueError(doubt)
    if doubt:
        warnings.warn(doubt, stacklevel=2)


def _assemble(columns: list[Floats | _Factor], widths: list[int], n: int) -> Any:
    is_sparse = sum(widths) - len(widths) > _MOST_DENSE_INDICATORS
    parts = []
    for column, width in zip(columns, widths, strict=True):
        if not isinstance(column, _Factor):
            parts.append(sparse.csc_array(column[:, None]) if is_sparse else column[None])
            continue
        places = column.codes - (len(column.levels) - width)
        if is_sparse:
            rows = np.flatnonzero(places >= 0)
            parts.append(sparse.csc_array((np.ones(len(rows)), (rows, places[rows])), (n, width)))
        else:
            parts.append(places == np.arange(width)[:, None])
    return sparse.hstack(parts, "csc") if is_sparse else np.concatenate(parts, dtype=np.float64).T
