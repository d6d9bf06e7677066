from ..base.memory cimport Workspace
from ..base.vmath cimport index


cdef class ColumnGains(Workspace):
    cdef index n_basis, n_responses, n_fixed
    cdef float* add_gain  # per column of the design, like the next
    cdef float* swap_gain
    cdef bint keeps_statistics  # the next two
    cdef float* standardised  # each column's z for every response
    cdef float* share  # of each column's square, that the basis leaves
    cdef float* coef  # basis x responses, in the residuals' units
    cdef index* slots  # where the products with each basis column, then each residual, lie
    cdef double ridge  # added to each column's square, times its squared `spread`
    cdef const double* spread
    cdef double* _factor
    cdef float* _inverse_factor
    cdef float* _variance
    cdef float* _scratch
    cdef const float* _products
    cdef const float* _norms
    cdef float _common_norm
    cdef index _stride, _first, _count
    cdef const char* _bounded

    cdef int prepare(
        self, index p, int threads, const double* gram, index n_basis, index n_fixed,
        index n_responses,
    ) except -1 nogil
    cdef void score(
        self, const float* products, index stride, const float* norms, float common_norm,
        const char* bounded, index first, index count, int threads,
    ) noexcept nogil
