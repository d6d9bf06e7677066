from .design cimport Probe
from .memory cimport Workspace
from .scorer cimport Scorer
from .task cimport Task
from .vmath cimport index


cdef class GroupGains(Workspace):
    cdef Task task
    cdef Probe probe
    cdef void** _panels  # per thread
    cdef const double* _weight
    cdef bint ready
    cdef double* _factors
    cdef index* _factor_start
    cdef double* _z

    cdef int prepare(self, const double* weight) except -1 nogil
    cdef double gain(self, index group, Scorer scorer) noexcept nogil
