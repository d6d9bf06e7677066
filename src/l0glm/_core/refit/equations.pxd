from ..base.memory cimport Workspace
from ..base.threads cimport Watch
from ..base.vmath cimport index
from .curvature cimport Curvature, Gram


cdef class Equations(Workspace):
    cdef index size
    cdef char* held  # coefficients that `solve` leaves at zero

    cdef int assemble(self, Curvature curvature, const index* columns, index count) except -1 nogil
    cdef int factorise(self, const double* ridge, const char* fixed) except -1 nogil
    cdef int solve(self, double* x) except -1 nogil


cdef class NormalEquations(Equations):
    cdef Watch watch
    cdef bint banded  # the selectable columns overlap only their neighbours
    cdef index border, bandwidth
    cdef double* matrix  # size x border
    cdef double* band
    cdef double* factor
    cdef double* band_factor
    cdef double* inverse_band

    cdef int _resize(self, index size, index border, index bandwidth) except -1 nogil
    cdef int borrow(self, Gram gram, const index* columns, index count) except -1 nogil
    cdef bint _factorise_band(self, const double* ridge) noexcept nogil
    cdef int _factorise_border(self, const double* ridge) except -1 nogil
    cdef int invert(self) except -1 nogil
    cdef double inverse_entry(self, index i, index j) noexcept nogil
