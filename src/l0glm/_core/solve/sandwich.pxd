from ..base.memory cimport Workspace
from ..base.vmath cimport index
from ..model.channel cimport Channel


cdef class Sandwich(Workspace):
    cdef double* _rows
    cdef double* _influence

    cdef int covariance(
        self, Channel channel, const double* solved, index count, double* out
    ) except -1 nogil
