from ..base.memory cimport Workspace
from ..base.vmath cimport index
from .refitter cimport Refitter


cdef class Quadratic(Workspace):
    cdef Refitter refitter  # lists the columns
    cdef double deadline
    cdef index size, n_fixed
    cdef double* matrix  # G's lower triangle, and then its factor
    cdef double* cross  # c, and then divided by the factor
    cdef char* skipped  # per listed column: it depends on earlier ones
    cdef double smallest, whole  # the minimum over the fixed columns, and over all
    cdef double rounding  # the most that those can be off by
    cdef bint has_skipped
    cdef index tangled  # a free column that depends on other free blocks, or -1
    # The free columns that add something to the fixed ones, with those swept out:
    cdef index n_free
    cdef index* place  # in the list
    cdef double* free_gram
    cdef double* free_cross
    cdef double* _diagonal
    cdef double* _scratch
    cdef char* _scratch_skipped

    cdef int resize(self, index size) except -1 nogil
    cdef int reduce(self, double constant) except -1 nogil
    cdef int find_drop_costs(self, double* costs, double matters) except -1 nogil
    cdef void solve(self, const double* free_coef, double* out) noexcept nogil
    cdef int _eliminate(self, index first, index end) except -1 nogil
    cdef int _skip_idle(self) except -1 nogil
    cdef index _block_end(self, index first) noexcept nogil


cdef void invert(double* factor, index n) noexcept nogil
