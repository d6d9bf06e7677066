from ..base.vmath cimport index
from .design cimport Probe
from .strided cimport Grid

cdef int cross_array(
    Grid grid, Probe probe, float* out, index stride, float* norms
) except -1 nogil
