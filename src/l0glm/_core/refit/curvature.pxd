from ..base.memory cimport Workspace
from ..base.vmath cimport index
from ..family.family cimport Family
from ..problem.working_set cimport WorkingSet


cdef class Curvature(Workspace):
    cdef WorkingSet working
    cdef Family family
    cdef double* _vectors
    cdef double* _products

    cdef void predict(
        self, const index* columns, index count, const double* coef, const double* offset,
        double* eta,
    ) noexcept nogil
    cdef int pull_back(
        self, const index* columns, index count, const double* vectors, double* out
    ) except -1 nogil
    cdef int block(
        self, const index* left, index n_left, const index* right, index n_right,
        double* out, index stride,
    ) except -1 nogil
    cdef int _coupled_block(
        self, const index* left, index n_left, const index* right, index n_right,
        double* out, index stride,
    ) except -1 nogil


cdef class Gram(Curvature):
    cdef double* squares  # the diagonal blocks, one after another
    cdef double* _columns
    cdef index _stride
    cdef index* _slot  # per panel column, or -1
    cdef index* _cached  # per slot
    cdef index _n_cached, _known_columns, _known_blocks

    cdef void forget(self) noexcept nogil
    cdef int keep_up(self) except -1 nogil
    cdef int fetch(self, const index* columns, index count) except -1 nogil


cdef inline bint has_column(Gram gram, index column) noexcept nogil:
    return gram._slot[column] >= 0


cdef inline const double* gram_column(Gram gram, index coefficient) noexcept nogil:
    """Over all of the working set's coefficients. It must have been fetched."""
    cdef index width = gram.working.width
    if width == 1:
        return gram._columns + gram._slot[coefficient] * gram._stride
    return (
        gram._columns
        + (gram._slot[coefficient // width] * width + coefficient % width) * gram._stride
    )
