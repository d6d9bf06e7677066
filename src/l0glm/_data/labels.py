"""What frames and their columns carry besides values: names, an index, an order of levels."""

import sys
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._base.checks import Indices
from .._base.containers import collected, is_dask_array, is_instance, is_lazy_frame


@dataclass(frozen=True)
class Encoding:
    """How a frame became the columns of X."""

    sources: tuple[str, ...]  #: the frame's columns, or the formula's terms
    widths: Indices | None = None  #: columns of X per source, unless all have one
    levels: dict[str, list[Any]] = field(default_factory=dict)  #: of the categorical sources
    formula: bytes | None = None  #: formulaic's own state, unpickled only to predict
    row_columns: dict[str, str] = field(default_factory=dict)  #: by argument, the column it named
    response: str | None = None  #: the formula's text before ~

    def source_of(self) -> Indices:
        """Per column of X."""
        return np.repeat(np.arange(len(self.sources)), 1 if self.widths is None else self.widths)


def is_frame(values: object) -> bool:
    columns = getattr(type(values), "columns", None)  # in a `Matrix`, a method
    if columns is None or callable(columns):
        return False
    return not is_instance(values, "dask.dataframe", "Series")


def held_frame(frame: Any, name: str = "X") -> Any:
    """As a frame of pandas, Polars or PyArrow."""
    if is_lazy_frame(frame):
        kind, advice = "LazyFrame", "collect it"
        if hasattr(type(frame), "to_dask_array"):
            kind = "Dask frame"
            advice = "call .compute() or, to leave numbers on the cluster, .to_dask_array()"
        raise TypeError(f"{name} must be a data frame in memory, not a {kind}: {advice}")
    return collected(frame)


def column_labels(frame: Any) -> list[Any]:
    labels = frame.schema.names if hasattr(type(frame), "column_names") else frame.columns
    return list(labels.tolist() if hasattr(labels, "tolist") else labels)


def response_names(y: object) -> tuple[str, ...] | None:
    """Of a frame's columns, or of one that has a name. Numbers are only places."""
    names = column_labels(y) if is_frame(y) else [getattr(y, "name", None)]
    is_named = all(isinstance(name, str) and name for name in names) and not is_dask_array(y)
    return tuple(map(str, names)) if is_named else None


def pandas_index(values: object) -> Any:
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(values, (pandas.Series, pandas.DataFrame)):
        return values.index
    return None


def check_aligned(index: Any, **arguments: object) -> None:
    """Rows are matched by position, so pandas indexes must agree. `index` is X's, if any."""
    owner = "X"
    for name, values in arguments.items():
        own = None if values is None else pandas_index(values)
        if own is None:
            continue
        if index is None:
            index, owner = own, name
        elif len(own) == len(index) and not own.equals(index):
            raise ValueError(
                f"the index of {name} differs from that of {owner}: align it with "
                f".loc[{owner}.index], or pass .to_numpy() to match rows by position"
            )


def declared_levels(values: Any, *, ordered_only: bool = False) -> list[Any] | None:
    """Of a pandas categorical, a Polars enum, an ordered Arrow dictionary, or a frame of one."""
    values = collected(values)
    if is_frame(values) and values.shape[1] == 1:
        values = values[column_labels(values)[0]]
    dtype: Any = getattr(values, "dtype", None)
    if type(dtype).__name__ == "Enum":
        return list(dtype.categories)
    if hasattr(dtype, "ordered"):
        return list(dtype.categories) if dtype.ordered or not ordered_only else None
    arrow_type = getattr(dtype, "pyarrow_dtype", getattr(values, "type", None))
    if getattr(arrow_type, "ordered", False):
        arrow = sys.modules["pyarrow"]
        chunks = values if hasattr(values, "chunks") else arrow.chunked_array(arrow.array(values))
        return list(chunks.combine_chunks().dictionary.to_pylist())
    return None


def in_declared_order(
    labels: np.ndarray, codes: Indices, order: list[Any] | None
) -> tuple[np.ndarray, Indices]:
    if order is None:
        return labels, codes
    rank = {level: i for i, level in enumerate(order)}
    places = np.argsort([rank[label] for label in labels.tolist()])
    return labels[places], np.argsort(places)[codes]
