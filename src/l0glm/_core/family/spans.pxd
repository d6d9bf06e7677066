from ..base.memory cimport Workspace
from ..base.vmath cimport index


cdef class Spans(Workspace):
    cdef index n_rows, n_times, n_levels
    cdef index* _cells  # two per row
    cdef double* _table

    cdef int set_row(self, index row, index first, index last) except -1 nogil
    cdef void sum_rows(self, const double* by_row, double* by_time) noexcept nogil
    cdef void sum_times(self, const double* by_time, double* by_row) noexcept nogil
