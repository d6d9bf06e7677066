"""X behind Python calls, and the kernels of an ordinary design for whoever answers them."""

from libc.string cimport memcpy

from ..base.memory cimport address
from ..base.threads cimport Team, Watch
from ..base.vmath cimport copy, index, pieces
from .design cimport Design, Probe, Scaling

import numpy as np


cdef object copied(const double* values, index n):
    """The solver's own arrays may move or go while a task still refers to them."""
    array = np.empty(n)
    copy(values, <double*>address(array, sizeof(double)), n)
    return array


cdef class CallbackDesign(Design):
    """Forwards each pass to `source`, which has these methods:

    moments(first, count, weight, vector): as `moments` below, for that range of columns.
    cross(first, count, centre, scale, weight, vectors, with_norms): likewise.
    columns(indices, rows): a slice of those columns as they are, in double precision.
    """

    cdef object _source

    def __init__(self, source, index n, index p, index stretch):
        self._source, self.n, self.p, self.stretch = source, n, p, stretch
        self.entries = <double>n * p

    cdef int moments(
        self, Probe probe, const double* weight, const double* vector, index first, index count,
        double* mean, double* deviation, double* product,
    ) except -1 nogil:
        cdef const double[:, ::1] found
        with gil:
            found = self._source.moments(
                first, count, copied(weight, self.n), copied(vector, self.n)
            )
        copy(&found[0, 0], mean, count)
        copy(&found[1, 0], deviation, count)
        copy(&found[2, 0], product, count)
        return 0

    cdef int cross(
        self, Probe probe, index first, index count, float* out, index stride, float* norms
    ) except -1 nogil:
        cdef const float[:, ::1] found
        cdef float[:, ::1] vectors
        cdef index v
        with gil:
            vectors = <float[:probe.n_vectors, :probe.vector_step]>probe.vectors
            found = self._source.cross(
                first, count, copied(probe.scaling.centre + first, count),
                copied(probe.scaling.scale + first, count), copied(probe.weight, self.n),
                np.array(vectors[:, :self.n]).T, norms != NULL,
            )
        for v in range(probe.n_vectors):
            memcpy(out + v * stride, &found[v, 0], count * sizeof(float))
        if norms:
            memcpy(norms, &found[probe.n_vectors, 0], count * sizeof(float))
        return 0

    cdef int gather(
        self, Probe probe, const index* columns, index count, index first_row, index n_rows,
        double* out, index stride,
    ) except -1 nogil:
        cdef const double[:, :] found
        cdef double centre, scale
        cdef index i, j
        if count == 0:
            return 0
        with gil:
            indices = np.array([columns[j] for j in range(count)], np.intp)
            found = self._source.columns(indices, slice(first_row, first_row + n_rows))
        for j in range(count):
            centre, scale = probe.scaling.centre[columns[j]], probe.scaling.scale[columns[j]]
            for i in range(n_rows):
                out[i + j * stride] = (found[i, j] - centre) * scale
        return 0


def moments(Design design, const double[::1] weight, const double[::1] vector):
    """Three rows: each column's weighted mean, its deviation, and (x - mean)'vector."""
    cdef Probe probe = Probe(Team(1, Watch()), None)
    cdef double[:, ::1] out = np.empty((3, design.p))
    cdef index piece, first
    with nogil:
        for piece in range(pieces(design.p, design.stretch)):
            first = piece * design.stretch
            design.moments(
                probe, &weight[0], &vector[0], first, min(design.stretch, design.p - first),
                &out[0, first], &out[1, first], &out[2, first],
            )
    return np.asarray(out)


def cross(
    Design design, const double[::1] centre, const double[::1] scale, const double[::1] weight,
    const float[:, :] vectors, bint with_norms,
):
    """A row of `Design.cross`'s products for each column of `vectors`, then one of norms."""
    cdef Scaling scaling = Scaling()
    cdef Probe probe = Probe(Team(1, Watch()), scaling)
    cdef index n_vectors = vectors.shape[1], piece, first, v, i
    cdef float[:, ::1] out = np.empty((n_vectors + with_norms, design.p), np.float32)
    with nogil:
        scaling.centre, scaling.scale = <double*>&centre[0], <double*>&scale[0]
        probe.weight = &weight[0]
        probe.make_room(design, 0, n_vectors)
        for v in range(n_vectors):
            for i in range(design.n):
                probe.vectors[i * probe.row_step + v * probe.vector_step] = vectors[i, v]
        for piece in range(pieces(design.p, design.stretch)):
            first = piece * design.stretch
            design.cross(
                probe, first, min(design.stretch, design.p - first), &out[0, first], design.p,
                &out[n_vectors, first] if with_norms else NULL,
            )
    return np.asarray(out)
