from ..base.vmath cimport index
from .panel cimport Panel


cdef class SparsePanel(Panel):
    cdef index* start
    cdef int* row
    cdef double* value
    cdef bint _listed  # the copy by rows is up to date; it leaves out the ones
    cdef index* row_start
    cdef int* row_column
    cdef double* row_value
    cdef index* _slot
    cdef double* _sums

    cdef int list_rows(self) except -1 nogil
    cdef double cost(self, const index* columns, index count) noexcept nogil
    cdef double times(self, index column, const double* vector) noexcept nogil
    cdef index bandwidth(self, const index* columns, index count) noexcept nogil
    cdef int band_gram(
        self, const index* columns, index count, index bandwidth, const double* weight, double* out
    ) except -1 nogil
