"""Two designs side by side, each read where it is."""

from ..base.vmath cimport index
from .design cimport Design, Nonzeros, Probe, Scaling


cdef class Shifted:
    """While it is entered, the probe numbers its columns as the right design does."""

    cdef Probe probe
    cdef Scaling whole
    cdef index first

    def __init__(self, Probe probe, index first):
        self.probe, self.whole, self.first = probe, probe.scaling, first

    def __enter__(self):
        # A scaling of its own, because other threads share the whole one.
        cdef Scaling part = Scaling()
        part.centre, part.scale = self.whole.centre + self.first, self.whole.scale + self.first
        self.probe.scaling = part

    def __exit__(self, *_):
        self.probe.scaling = self.whole


cdef class JoinedDesign(Design):
    """Both must be sparse, or neither."""

    cdef Design left, right

    def __init__(self, Design left, Design right):
        self.left, self.right = left, right
        self.n, self.p, self.entries = left.n, left.p + right.p, left.entries + right.entries
        self.sparse, self.stretch = left.sparse, left.stretch

    cdef bint may_centre(self, index column) noexcept nogil:
        if column < self.left.p:
            return self.left.may_centre(column)
        return self.right.may_centre(column - self.left.p)

    cdef Nonzeros nonzeros_of(self, index column) noexcept nogil:
        if column < self.left.p:
            return self.left.nonzeros_of(column)
        return self.right.nonzeros_of(column - self.left.p)

    cdef int moments(
        self, Probe probe, const double* weight, const double* vector, index first, index count,
        double* mean, double* deviation, double* product,
    ) except -1 nogil:
        cdef index own = min(max(self.left.p - first, 0), count)
        if own:
            self.left.moments(probe, weight, vector, first, own, mean, deviation, product)
        if own < count:
            self.right.moments(
                probe, weight, vector, first + own - self.left.p, count - own, mean + own,
                deviation + own, product + own,
            )
        return 0

    cdef int cross(
        self, Probe probe, index first, index count, float* out, index stride, float* norms
    ) except -1 nogil:
        cdef index own = min(max(self.left.p - first, 0), count)
        if own:
            self.left.cross(probe, first, own, out, stride, norms)
        if own < count:
            with gil:
                with Shifted(probe, self.left.p):
                    with nogil:
                        self.right.cross(
                            probe, first + own - self.left.p, count - own, out + own, stride,
                            norms + own if norms else NULL,
                        )
        return 0

    cdef int gather(
        self, Probe probe, const index* columns, index count, index first_row, index n_rows,
        double* out, index stride,
    ) except -1 nogil:
        cdef index start = 0, end, column
        while start < count:
            end = start
            while end < count and columns[end] < self.left.p:
                end += 1
            if end > start:
                self.left.gather(
                    probe, columns + start, end - start, first_row, n_rows, out + start * stride,
                    stride,
                )
            if end < count:
                column = columns[end] - self.left.p
                with gil:
                    with Shifted(probe, self.left.p):
                        self.right.gather(
                            probe, &column, 1, first_row, n_rows, out + end * stride, stride
                        )
            start = end + 1
        return 0
