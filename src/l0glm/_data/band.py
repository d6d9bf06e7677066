"""Recognises a design whose columns overlap only their neighbours."""

import numpy as np
from scipy import sparse

from .._base.checks import Indices

_LEAST_BANDED = 200  # columns
_WINDOW_IN_WIDTHS, _LEAST_WINDOW, _MOST_WINDOW = 5, 48, 512
_LEAST_PEAKS = 4  # that fit side by side in the rows, and in a window
_LEAST_WIDTH = 1.2  # in columns; narrower peaks do not compete, as with the levels of a factor
_SAMPLED = 5  # columns, evenly spaced


def find_band(data: sparse.csc_array, mandatory: Indices) -> tuple[Indices, int] | None:
    """The selectable columns by first row and a window length, if each overlaps only neighbours."""
    if data.shape[1] < _LEAST_BANDED:
        return None
    starts, ends = data.indptr[:-1], data.indptr[1:]
    usable = ends > starts
    usable[mandatory] = False
    columns = np.flatnonzero(usable)
    if len(columns) < _LEAST_BANDED:
        return None
    first, last = data.indices[starts[columns]], data.indices[ends[columns] - 1]
    rows = last.max() - first.min() + 1
    if _LEAST_PEAKS * (last - first + 1).max() > rows:
        return None

    # A peak's width in rows, ignoring its faint tails, and from it the columns that compete.
    sample = columns[len(columns) // (2 * _SAMPLED) :: len(columns) // _SAMPLED]
    peaks = [np.abs(data.data[starts[j] : ends[j]]) for j in sample]
    with np.errstate(all="ignore"):  # values that are not finite are reported by the solver
        width = max(float(peak.sum() ** 2 / (peak @ peak)) for peak in peaks) * len(columns) / rows
    if not _LEAST_WIDTH <= width <= min(_MOST_WINDOW, len(columns) / 2) / _LEAST_PEAKS:
        return None
    window = int(min(max(_WINDOW_IN_WIDTHS * width, _LEAST_WINDOW), _MOST_WINDOW))
    return columns[np.lexsort((last, first))], window
