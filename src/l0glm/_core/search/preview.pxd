from ..base.memory cimport Workspace
from ..base.vmath cimport index
from ..design.panel cimport Panel
from ..family.family cimport Family
from ..model.channel cimport Channel


cdef class Preview(Workspace):
    cdef Channel channel
    cdef Panel panel
    cdef Family family
    cdef bint is_cheap
    cdef double* _rows
    cdef const double* _x
    cdef double _coef, _ridge

    cdef double retained_curvature(self, index column, double charge) noexcept nogil
    cdef double change(self, index column) except? -1 nogil
    cdef double _correction(self, index column) except? -1 nogil
    cdef int _gather(self, index column) except -1 nogil
    cdef double _deviance(self, double step, double* gradient, double* curvature) noexcept nogil
