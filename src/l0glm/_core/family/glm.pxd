from ..base.vmath cimport index
from .family cimport Family
from .links cimport Kind, Rows


cdef class Glm(Family):
    cdef Kind link
    cdef double power  # the variance grows as the mean to this power
    cdef double mean_response
    cdef double least_positive  # the smallest positive response
    cdef bint has_absent_rows
    cdef double lowest, highest  # valid predictors
    cdef double barrier
    cdef bint in_pilot
    cdef const double* pilot_response
    cdef const double* pilot_weight
    cdef double* _pilot
    cdef double* _partial_sums
    cdef const double* _eta

    cdef bint measure(self, const double* y, index n, Rows* rows) noexcept nogil
    cdef double variance_slope(self, double mean, double variance) noexcept nogil
    cdef double safe_mean(self, double y) noexcept nogil
    cdef bint describe(self, const double* eta, index first, index n, Rows* rows) noexcept nogil
    cdef bint is_swamped(self, const double* eta, double deviance, bint is_wide) noexcept nogil
    cdef double sum_of_logs(self, const double* values, bint per_repeat) noexcept nogil
    cdef void _set_traits(self) noexcept nogil
