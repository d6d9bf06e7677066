from .design cimport Design, Probe
from .vmath cimport index


cdef class SparseDesign(Design):
    cdef tuple _arrays
    cdef const double* value
    cdef const int* row
    cdef const index* start

    cdef index length(self, Probe probe, index column) noexcept nogil
    cdef void standardise(self, Probe probe, index column, int* rows, double* values) noexcept nogil
