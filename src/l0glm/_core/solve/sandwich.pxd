from ..base.memory cimport Workspace
from ..model.channel cimport Channel


cdef class Sandwich(Workspace):
    cdef double* _rows
    cdef double* _influence

    cdef int covariance(self, Channel channel, const double* solved, double* out) except -1 nogil
