from libc.stdint cimport uint64_t

from ..base.memory cimport Workspace
from ..base.vmath cimport index
from .task cimport Goal
from .working_set cimport Support

cdef struct Remembered:
    uint64_t key
    double cost


cdef class Penalty(Workspace):
    cdef void* goal
    cdef double n  # the sample size that the criterion uses
    cdef index outside  # selected blocks that the support does not list
    cdef Remembered* _memory
    cdef index* _counts

    cdef void price_by(self, void* goal, double n, index outside) noexcept nogil
    cdef double cost(self, Support support, index leaving, index entering) except? -1 nogil
    cdef double next_charge(self, Support support, index size_class) except? -1 nogil
    cdef double first_charge(self, Support support, index size_class) except? -1 nogil
    cdef double _cost(self, Support support, bint empty, index fewer, index more) except? -1 nogil
    cdef int _ask(self, uint64_t key, index n_classes) except -1 with gil
