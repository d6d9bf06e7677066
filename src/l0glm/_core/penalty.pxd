from libc.stdint cimport uint64_t

from .memory cimport Workspace
from .task cimport Goal
from .vmath cimport index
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

    cdef double cost(self, Support support, index leaving, index entering) except? -1 nogil
    cdef double next_charge(self, Support support, index size_class) except? -1 nogil
    cdef double first_charge(self, Support support, index size_class) except? -1 nogil
    cdef double _cost(self, Support support, bint empty, index fewer, index more) except? -1 nogil
    cdef int _ask(self, uint64_t key, index n_classes) except -1 with gil
