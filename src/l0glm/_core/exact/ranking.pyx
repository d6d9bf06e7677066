"""The best few supports so far."""

from libc.math cimport INFINITY
from libc.string cimport memcmp, memcpy, memmove

from .node cimport IN, OUT

TOLERANCE = 1e-6


cdef class Ranking(Workspace):
    """Of supports that tie within the tolerance, the one that was offered first stays ahead."""

    def __init__(self, index n_blocks, index wanted):
        self.n_blocks, self.wanted = n_blocks, wanted

    cdef double bar(self) noexcept nogil:
        """The criterion that a support must get below to be listed."""
        return self.values[self.count - 1] - TOLERANCE if self.count == self.wanted else INFINITY

    cdef const char* state(self, index rank) noexcept nogil:
        return self._states + rank * self.n_blocks

    cdef int offer(self, const char* state, double value) except -1 nogil:
        """The support is the IN blocks."""
        cdef index size = self.n_blocks, rank = 0, k
        if not value < self.bar():
            return 0
        self.doubles(&self.values, self.count + 1)
        self.flags(&self._states, (self.count + 2) * size)
        cdef char* offered = self._states + (self.count + 1) * size
        for k in range(size):
            offered[k] = IN if state[k] == IN else OUT
        for k in range(self.count):
            if memcmp(offered, self.state(k), size) == 0:
                return 0
            if not value < self.values[k] - TOLERANCE:
                rank = k + 1
        memmove(self.values + rank + 1, self.values + rank, (self.count - rank) * sizeof(double))
        memmove(self._states + (rank + 1) * size, self.state(rank), (self.count - rank) * size)
        memcpy(self._states + rank * size, offered, size)
        self.values[rank], self.count = value, min(self.count + 1, self.wanted)
        return 0
