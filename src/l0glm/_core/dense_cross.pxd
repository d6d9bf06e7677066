from .design cimport Probe
from .strided cimport Grid
from .vmath cimport index

cdef int cross(Grid grid, Probe probe, float* out, index stride, float* norms) except -1 nogil
