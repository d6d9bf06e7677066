from .design cimport Probe
from .strided cimport Grid
from .vmath cimport index

cdef int cross_array(
    Grid grid, Probe probe, float* out, index stride, float* norms
) except -1 nogil
