from ..base.memory cimport Workspace
from ..base.threads cimport Team
from ..base.vmath cimport index

# Sparse columns by rows. Entry e of row i belongs to output slot[column[e]], or to none if < 0.
cdef struct Listing:
    const index* start
    const int* column
    const double* value
    const index* slot


# A column's entries by rising row. Those left out are zero.
cdef struct Nonzeros:
    const double* values
    const int* rows  # NULL if every row has a value
    index count


cdef class Design


# A standardised column is (x - centre) * scale.
cdef class Scaling(Workspace):
    cdef double* centre
    cdef double* scale  # 0 for a column that can never matter


cdef class Probe(Workspace):
    cdef Team team
    cdef Scaling scaling
    cdef const double* weight  # of the rows
    cdef Listing listing
    cdef index n_listed
    cdef float* vectors
    cdef index n_vectors, row_step, vector_step
    cdef double* partial_sums
    cdef float* partial_products
    cdef float* tiles
    cdef index clean_tiles  # how much of them has been cleared
    cdef index _n

    cdef Probe serial(self)
    cdef int make_room(self, Design design, index n_listed, index n_vectors) except -1 nogil
    cdef void load(self, index vector, const double* x, double factor, bint weigh) noexcept nogil


cdef class Design:
    cdef readonly index n, p
    cdef readonly double entries  # how many numbers one pass reads
    cdef bint sparse  # it has `nonzeros_of`, and `cross` takes the probe's listing
    cdef index stretch  # columns worth asking for at once

    cdef bint may_centre(self, index column) noexcept nogil
    cdef Nonzeros nonzeros_of(self, index column) noexcept nogil
    cdef int moments(
        self, Probe probe, const double* weight, const double* vector, index first, index count,
        double* mean, double* deviation, double* product,
    ) except -1 nogil
    cdef int cross(
        self, Probe probe, index first, index count, float* out, index stride, float* norms
    ) except -1 nogil
    cdef int gather(
        self, Probe probe, const index* columns, index count, index first_row, index n_rows,
        double* out, index stride,
    ) except -1 nogil
