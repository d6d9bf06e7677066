from ..base.memory cimport Workspace
from ..base.vmath cimport index
from ..design.design cimport Probe
from ..problem.task cimport Task
from .column_gains cimport ColumnGains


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
    cdef double gain(self, index group, ColumnGains gains) noexcept nogil
