"""Sends each kind of X to its one reader."""

from dataclasses import replace

import numpy as np

from .._base.checks import Indices
from .._base.containers import is_dask_array, is_instance
from .arrays import is_readable_in_place, read_array
from .labels import Encoding, held_frame, is_frame, pandas_index
from .matrix import Matrix
from .plink import read_bed
from .streamed import read_streamed


def is_bed(X: object) -> bool:
    return is_instance(X, "bed_reader", "open_bed")


def read_matrix(X: object, *, compress: bool = True, intercept: bool = True) -> Matrix:
    """`intercept` says whether the model has a constant, which affects how a frame is encoded."""
    if isinstance(X, Matrix):
        return X
    if is_bed(X):
        return read_bed(X)
    if is_dask_array(X) or (isinstance(X, np.memmap) and not is_readable_in_place(X)):
        return read_streamed(X)
    if is_frame(X):
        from .frames import read_frame  # it needs an extra

        return read_frame(held_frame(X), intercept=intercept)
    return read_array(X, compress=compress)


def read_new_rows(X: object, encoding: Encoding | None) -> Matrix:
    """In the columns of a fit. A frame is matched by name if the fit was of a frame."""
    if encoding is None or not is_frame(X):
        return read_matrix(X, compress=False)
    # Each reader needs an extra of its own.
    if encoding.formula is None:
        from .frames import like_fitted
    else:
        from .formula_terms import like_fitted
    values = like_fitted(held_frame(X), encoding)
    return replace(read_array(values, compress=False), index=pandas_index(X))


def read_sources(X: object, encoding: Encoding, sources: Indices) -> Matrix:
    """Of a frame, the columns that these of a fit's sources became."""
    if encoding.formula is None:
        from .frames import like_fitted

        names = tuple(encoding.sources[source] for source in sources)
        widths = None if encoding.widths is None else encoding.widths[sources]
        levels = {name: encoding.levels[name] for name in names if name in encoding.levels}
        values = like_fitted(held_frame(X), Encoding(names, widths, levels))
    else:
        from .formula_terms import some_like_fitted

        values = some_like_fitted(held_frame(X), encoding, sources)
    return read_array(values, compress=False)
