from ..base.memory cimport Ranked, Workspace
from ..base.vmath cimport index
from .moves cimport Moves


cdef class Kicks(Workspace):
    cdef Moves moves
    cdef bint tries_pairs  # of single columns in one channel; it costs a whole Gram matrix
    cdef bint adds_many
    cdef index* _suggested  # pairs of single columns, two by two
    cdef index _n_suggested
    cdef Ranked* _queue
    cdef index _count

    cdef int suggest(self, const index* columns, index count) except -1 nogil
    cdef index plan_adds(self) except -1 nogil
    cdef index plan_rest(self) except -1 nogil
    cdef int make(self, index number) except -1 nogil
    cdef int grow(self, index extra, bint with_swaps) except -1 nogil
    cdef double overlap(self, index extra) except? -1 nogil
    cdef int deflate(self, const index* blocks, index count, index extra) except -1 nogil
    cdef void _add(self, int kind, index argument, double barrier) noexcept nogil
    cdef int _add_pair(self) except -1 nogil
    cdef index _partner(self, index block) noexcept nogil
    cdef int _evict(self, index block, index partner) except -1 nogil
    cdef int _force(self, index leaving, index entering) except -1 nogil
