from ..base.memory cimport Ranked, Workspace
from ..base.vmath cimport index
from ..problem.working_set cimport WorkingSet
from .channel cimport Channel
from .model cimport Model


cdef class WeakPrior(Workspace):
    cdef Model model
    cdef WorkingSet working
    cdef double* _share  # per column of the design
    cdef double* _predictor
    cdef Ranked* _rows

    cdef void lift(self) noexcept nogil
    cdef double impose(self, double precision) except? -1 nogil
    cdef double _square(self, index column) noexcept nogil
    cdef int _relieve_members(self, index count) except -1 nogil
    cdef double _bulk_variance(self, Channel channel, index predictor) except -1 nogil
