from ..base.memory cimport Workspace
from ..base.vmath cimport index
from ..model.model cimport Model
from ..problem.working_set cimport Support, WorkingSet


cdef class AdaptiveRidge(Workspace):
    cdef Model model
    cdef WorkingSet working
    cdef Support active
    cdef double* squares  # per block: the mean square of its coefficients, over the dispersion
    cdef double _unit_square  # a square that moves each row by about its noise
    cdef double* _previous
    cdef double* _ridge  # per column
    cdef double* _dispersion  # per channel

    cdef int select(self, double shrink) except -1 nogil
    cdef int shrink(self) except -1 nogil
    cdef int _prepare(self, double shrink) except -1 nogil
    cdef int _set_ridge(self) except -1 nogil
    cdef double _measure(self, const double* least) except? -1 nogil
    cdef int _iterate(self, const double* least) except -1 nogil
