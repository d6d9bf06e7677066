"""Tells the forms of X apart."""

import numpy as np

from .._base.containers import is_dask_array
from .labels import held_frame, is_frame
from .matrix import Matrix, in_memory, is_readable_in_place
from .streamed import as_streamed


def as_matrix(X: object, *, compress: bool = True, intercept: bool = True) -> Matrix:
    """`intercept` says whether the model has a constant, which affects how a frame is encoded."""
    if isinstance(X, Matrix):
        return X
    if is_dask_array(X) or (isinstance(X, np.memmap) and not is_readable_in_place(X)):
        return as_streamed(X)
    if is_frame(X):
        from .frames import from_frame  # it needs an extra

        return from_frame(held_frame(X), intercept=intercept)
    return in_memory(X, compress=compress)
