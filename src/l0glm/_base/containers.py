"""Other libraries' containers, in forms that NumPy reads right. None of them is imported here."""

import sys
from typing import Any

import numpy as np


def is_instance(values: object, module: str, *names: str) -> bool:
    """Of an optional library's classes, without importing the library."""
    library = sys.modules.get(module)
    return library is not None and isinstance(
        values, tuple(getattr(library, name, ()) for name in names)
    )


def is_dask_array(values: object) -> bool:
    return is_instance(values, "dask.array", "Array")


def is_lazy_frame(values: object) -> bool:
    return is_instance(values, "dask.dataframe", "DataFrame") or is_instance(
        values, "polars", "LazyFrame"
    )


def collected(values: Any) -> Any:
    """In memory. For arguments with a value per row, which are small beside X."""
    if type(values) is np.ndarray or values is None:
        return values
    if is_instance(values, "dask.dataframe", "Series", "DataFrame", "Index"):
        return values.compute()
    if is_instance(values, "polars", "LazyFrame"):
        return values.collect()
    if is_instance(values, "pyarrow", "RecordBatch"):
        return sys.modules["pyarrow"].Table.from_batches([values])
    return values


def _is_128_bits(polars_dtype: object) -> bool:
    return is_instance(polars_dtype, "polars", "Int128", "UInt128")


def to_numpy(values: Any) -> np.ndarray:
    """What is missing stays recognisable, as None, NaN, NaT or pandas' NA."""
    values = collected(values)
    if isinstance(values, (list, tuple)):
        array = np.asarray(values)
        if array.dtype.kind in "US":  # a NaN among text has become the word
            objects = np.array(values, object)
            return objects if (objects != objects).any() else array
        return array
    if (columns := _columns(values)) is not None and len(columns):
        return np.column_stack([to_numpy(column) for column in columns])
    dtype = getattr(values, "dtype", None)
    if _is_128_bits(dtype):
        return np.array(values.to_list())
    if hasattr(getattr(dtype, "pyarrow_dtype", None), "index_type"):
        values = sys.modules["pyarrow"].array(values)
    if is_instance(getattr(values, "type", None), "pyarrow", "DictionaryType"):
        values = values.cast(values.type.value_type)  # else a null becomes one of the labels
    return np.asarray(values)


def _columns(values: Any) -> list[Any] | None:
    """Of a frame that cannot be converted whole."""
    if is_instance(values, "pyarrow", "Table"):
        return list(values.columns)
    if is_instance(values, "polars", "DataFrame") and any(map(_is_128_bits, values.dtypes)):
        return list(values.get_columns())
    if is_instance(values, "pandas", "DataFrame") and any(
        hasattr(dtype, "pyarrow_dtype") for dtype in values.dtypes
    ):
        return [column for _, column in values.items()]
    return None
