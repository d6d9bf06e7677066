from ..base.memory cimport Workspace
from ..base.vmath cimport index
from ..model.channel cimport Channel
from ..model.model cimport Model
from ..problem.working_set cimport WorkingSet


cdef class Refitter(Workspace):
    cdef Model model  # whose objective this has; it is only read
    cdef WorkingSet working
    cdef Channel first
    cdef void** channels
    cdef index* columns  # mandatory ones, those of IN blocks, and then those of FREE blocks
    cdef index* block_of  # per listed column
    cdef index n_fixed, count
    cdef double loss  # -2 loglik of the last fit, up to a constant; infinite if it is invalid
    cdef bint is_converged
    cdef double refits

    cdef void list_columns(self, const char* state) noexcept nogil
    cdef int fit(self, index count, double* coef) except -1 nogil
    cdef bint uses_every_block(self) noexcept nogil
    cdef int add_wald(self, double* importance) except -1 nogil
    cdef int _start(self, index c, index count, const double* coef) except -1 nogil
    cdef bint _has_converged(self, Channel channel) noexcept nogil
