from ..base.vmath cimport index
from .design cimport Design


cdef class SparseDesign(Design):
    cdef tuple _arrays
    cdef const double* value
    cdef const int* row
    cdef const index* start
