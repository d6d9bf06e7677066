from .channel cimport Channel
from .model cimport Model
from .selector cimport Selector
from .task cimport Goal
from .working_set cimport Support


cdef class Quasi:
    cdef Selector selector
    cdef Model model
    cdef Support _incumbent

    cdef int select(self, Goal goal) except -1 nogil
    cdef bint _test(self, Goal goal, double least) noexcept nogil
    cdef double _log_deviance(self) noexcept nogil
    cdef double _skew(self) noexcept nogil
    cdef int _hides_strong_effects(self) except -1 nogil
    cdef int _find_fixed_point(self, Goal goal, bint thorough) except -1 nogil


cdef void set_dispersion(Channel channel, Goal goal) noexcept nogil
