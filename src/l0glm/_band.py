"""Recognises a design whose columns overlap only their neighbours."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from ._checks import Indices
from ._columns import Blocks
from ._matrix import Matrix

_LEAST_BANDED = 200  # columns
_WINDOW_IN_WIDTHS, _LEAST_WINDOW, _MOST_WINDOW = 5, 48, 512


def find_band(matrix: Matrix, blocks: Blocks) -> tuple[Indices, int] | None:
    """The selectable columns by first row and a window length, if each overlaps only neighbours."""
    data = matrix.data
    if not sparse.issparse(data) or blocks.group_of is not None or blocks.n_columns < _LEAST_BANDED:
        return None
    starts, ends = data.indptr[:-1], data.indptr[1:]
    usable = ends > starts
    usable[blocks.mandatory] = False
    columns = np.flatnonzero(usable)
    if len(columns) < _LEAST_BANDED:
        return None
    first, last = data.indices[starts[columns]], data.indices[ends[columns] - 1]
    rows = last.max() - first.min() + 1
    if 4 * (last - first + 1).max() > rows:
        return None

    # A peak's width in rows, ignoring its faint tails, and from it the columns that compete.
    sample = columns[len(columns) // 10 :: len(columns) // 5]
    peaks = [np.abs(data.data[starts[j] : ends[j]]) for j in sample]
    with np.errstate(all="ignore"):  # values that are not finite are reported by the solver
        width = max(float(peak.sum() ** 2 / (peak @ peak)) for peak in peaks) * len(columns) / rows
    if not 1.2 <= width <= min(_MOST_WINDOW, len(columns) / 2) / 4:
        return None
    window = int(min(max(_WINDOW_IN_WIDTHS * width, _LEAST_WINDOW), _MOST_WINDOW))
    return columns[np.lexsort((last, first))], window
