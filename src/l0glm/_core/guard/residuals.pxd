from ..base.memory cimport Workspace
from ..base.vmath cimport index
from ..family.family cimport Family
from ..model.channel cimport Channel
from ..problem.task cimport Task


cdef class Units(Workspace):
    cdef Task task
    cdef index n
    cdef double* counts  # how many units each entry stands for; the rest are per unit
    cdef double* information
    cdef double* score
    cdef double* direction
    cdef double* contribution  # to the score along the direction
    cdef double* _scratch

    cdef int read_rows(self, Family family, const double* direction, bint linear) except -1 nogil
    cdef int has_background(self, Channel channel) except -1 nogil
    cdef int pool_clusters(self) except -1 nogil
    cdef double standardise(
        self, bint is_even, double rank, double* factors, double* residuals
    ) noexcept nogil
    cdef double largest_share(self) noexcept nogil
    cdef bint is_widespread(self, double bar) noexcept nogil
    cdef double proportional_share(self) noexcept nogil
    cdef double mean_information(self) noexcept nogil
    cdef double mean_square(self) noexcept nogil
    cdef int find_local_squares(self, double* out) except -1 nogil
    cdef double peak_square(self, const double* local, double* error) noexcept nogil
    cdef void _read_classes(
        self, Family family, const double* direction, bint linear
    ) noexcept nogil


cdef double typical_square(const double* local, index n) noexcept nogil
