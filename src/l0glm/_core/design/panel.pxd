from ..base.memory cimport Workspace
from ..base.threads cimport Team
from ..base.vmath cimport index
from .design cimport Design, Nonzeros, Probe


cdef class Panel(Workspace):
    cdef Design design
    cdef Probe probe
    cdef Team team
    cdef bint is_sparse
    cdef index first_row, n, count

    cdef int reset(self, index first_row, index n) except -1 nogil
    cdef int truncate(self, index count) except -1 nogil
    cdef int append(self, const index* columns, index count) except -1 nogil
    cdef Nonzeros nonzeros_of(self, index column) noexcept nogil
    cdef index batch_size(self) noexcept nogil
    cdef void add_product(
        self, const index* columns, index count, const double* coef, index step, double* out
    ) noexcept nogil
    cdef int correlate(
        self, const index* columns, index count, const double* vectors, index n_vectors,
        double* out, index stride,
    ) except -1 nogil
    cdef int gram(
        self, const index* left, index n_left, const index* right, index n_right,
        const double* weight, double* out, index stride,
    ) except -1 nogil
    cdef double norm(self, index column, const double* weight) noexcept nogil
    cdef double damped_norm(self, index column, const double* weight, double step) noexcept nogil
    cdef double reach(self, index column, const double* factor) noexcept nogil
    cdef int aim(self, const index* columns, index count, index n_more) except -1 nogil
