"""X that is read one chunk at a time: Dask arrays, and memmaps that need converting.

Each chunk goes through the ordinary dense kernels, wherever it lives.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from .._base.checks import Floats, Indices
from .._core.design import callback
from .arrays import ArrayMatrix, read_array
from .matrix import Matrix, check_shape

type Singles = NDArray[np.float32]

_FAN_IN = 8  # results that one task merges
_DASK_STRETCH = 1 << 18  # columns per round trip to the scheduler
_MEMMAP_STRETCH, _MEMMAP_ROWS = 2048, 1024


def read_streamed(X: Any) -> Matrix:
    if X.dtype.kind not in "biuf":
        raise TypeError(f"X must hold real numbers, not {X.dtype}")
    chunks = _MemmapChunks(X) if isinstance(X, np.memmap) else _DaskChunks(X)
    check_shape(chunks.data.shape)
    n, p = chunks.data.shape
    design = callback.CallbackDesign(chunks, n, p, chunks.stretch)
    return _StreamedMatrix(design, chunks.data)


def spans(lengths: Sequence[int]) -> list[slice]:
    """Consecutive slices of these lengths."""
    return [slice(*ends) for ends in pairwise(accumulate(lengths, initial=0))]


def with_known_chunks(array: Any) -> Any:
    """A Dask array made from a frame or by a mask does not know its own shape."""
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def _columns(data: Any, indices: Indices) -> Floats:
    return np.asarray(data[:, indices]).astype(np.float64, copy=False)


class _StreamedMatrix(ArrayMatrix):
    def columns(self, indices: Indices) -> Floats:
        return _columns(self.data, indices)


class _Moments(NamedTuple):
    """Of some columns, over some rows."""

    weight: float
    vector_sum: float
    mean: Floats
    deviation: Floats
    product: Floats


def _chunk_moments(chunk: ArrayLike, weight: Floats, vector: Floats) -> _Moments:
    total = weight.sum()
    # Rows without weight count for nothing in the merge, but must be finite all the same.
    found = callback.moments(
        read_array(np.asarray(chunk), compress=False).design,
        weight if total else np.ones(len(weight)),
        vector,
    )
    return _Moments(total, vector.sum(), *found)


def _merge_moments(*parts: _Moments) -> _Moments:
    weights, vector_sums, means, deviations, products = map(np.array, zip(*parts, strict=True))
    shares = weights / (weights.sum() or 1)
    # About one part's own means, so that a constant column has no spread at all.
    origin = means[weights.argmax()]
    with np.errstate(all="ignore"):  # the solver names a column that is not finite
        shift = shares @ (means - origin)
        gaps = means - origin - shift
        deviation = np.sqrt(shares @ (deviations**2 + gaps**2))
        product = products.sum(axis=0) + vector_sums @ gaps
        return _Moments(weights.sum(), vector_sums.sum(), origin + shift, deviation, product)


def _chunk_cross(
    chunk: ArrayLike,
    weight: Floats,
    vectors: Singles,
    centre: Floats,
    scale: Floats,
    with_norms: bool,
) -> Singles:
    design = read_array(np.asarray(chunk), compress=False).design
    return np.asarray(callback.cross(design, centre, scale, weight, vectors, with_norms))


def _add(*parts: Singles) -> Singles:
    return sum(parts[1:], parts[0])


class _Chunks:
    """Answers a `CallbackDesign`. Subclasses say how X is cut, and where the work runs."""

    data: Any
    stretch: int

    def _cut(self, part: Any) -> tuple[list[slice], list[slice], Any]:
        """The spans of rows and of columns, and the chunks by [row span, column span]."""
        raise NotImplementedError

    def _defer(self, value: Any) -> Any:
        """A function or an argument, as tasks take it."""
        return value

    def _collect(self, results: list[Any]) -> Sequence[Any]:
        return results

    def _scan(
        self,
        part: Any,
        kernel: Callable[..., Any],
        merge: Callable[..., Any],
        by_row: Sequence[np.ndarray],
        by_column: Sequence[np.ndarray] = (),
    ) -> Sequence[Any]:
        """For each span of columns, the kernel's results merged over the rows in a fixed order."""
        row_spans, column_spans, chunks = self._cut(part)
        kernel, merge = self._defer(kernel), self._defer(merge)
        row_inputs = {
            i: [self._defer(values[rows]) for values in by_row]
            for i, rows in enumerate(row_spans)
            if rows.stop > rows.start
        }
        merged = []
        for j, columns in enumerate(column_spans):
            if columns.stop == columns.start:
                continue
            inputs = [self._defer(values[columns]) for values in by_column]
            results = [kernel(chunks[i, j], *row_inputs[i], *inputs) for i in row_inputs]
            while len(results) > 1:
                results = [
                    merge(*results[i : i + _FAN_IN]) for i in range(0, len(results), _FAN_IN)
                ]
            merged += results
        return self._collect(merged)

    def moments(self, first: int, count: int, weight: Floats, vector: Floats) -> Floats:
        part = self.data[:, first : first + count]
        found = self._scan(part, _chunk_moments, _merge_moments, (weight, vector))
        return np.hstack([np.array([each.mean, each.deviation, each.product]) for each in found])

    def cross(
        self,
        first: int,
        count: int,
        centre: Floats,
        scale: Floats,
        weight: Floats,
        vectors: Singles,
        with_norms: bool,
    ) -> Singles:
        part = self.data[:, first : first + count]
        kernel = partial(_chunk_cross, with_norms=with_norms)
        return np.hstack(self._scan(part, kernel, _add, (weight, vectors), (centre, scale)))

    def columns(self, indices: Indices, rows: slice) -> Floats:
        return _columns(self.data[rows], indices)


class _MemmapChunks(_Chunks):
    def __init__(self, X: np.ndarray) -> None:
        self.data, self.stretch = X, _MEMMAP_STRETCH

    def _cut(self, part: Any) -> tuple[list[slice], list[slice], Any]:
        n, p = part.shape
        height = _MEMMAP_ROWS * _MEMMAP_STRETCH // p
        rows = [slice(first, first + height) for first in range(0, n, height)]
        return rows, [slice(0, p)], {(i, 0): part[span] for i, span in enumerate(rows)}


def _plain(chunk: Any) -> Any:
    if sparse.issparse(chunk):
        return chunk.toarray().astype(np.float64, copy=False)
    return np.ma.filled(chunk.astype(np.float64), np.nan)


class _DaskChunks(_Chunks):
    def __init__(self, X: Any) -> None:
        from dask.array.utils import meta_from_array

        X = with_known_chunks(X)
        if type(meta_from_array(X)) is not np.ndarray:
            X = X.map_blocks(_plain, meta=np.empty((0,) * X.ndim))
        # Whole chunks, so that a pass reads each of them once.
        width = max((*X.chunksize[1:], 1))
        self.data, self.stretch = X, max(_DASK_STRETCH // width, 1) * width

    def _cut(self, part: Any) -> tuple[list[slice], list[slice], Any]:
        return spans(part.chunks[0]), spans(part.chunks[1]), part.to_delayed()

    def _defer(self, value: Any) -> Any:
        from dask.delayed import delayed

        return delayed(value, pure=False, traverse=False)

    def _collect(self, results: list[Any]) -> Sequence[Any]:
        from dask.base import compute

        return list(compute(*results))
