from ..base.memory cimport Workspace
from ..base.vmath cimport index

cdef double TOLERANCE  # in the criterion: what a proof may be off by


cdef class Ranking(Workspace):
    cdef index n_blocks, wanted, count
    cdef double* values
    cdef char* _states

    cdef double bar(self) noexcept nogil
    cdef const char* state(self, index rank) noexcept nogil
    cdef int offer(self, const char* state, double value) except -1 nogil
