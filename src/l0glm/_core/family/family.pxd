from libc.math cimport log

from ..base.memory cimport Workspace
from ..base.vmath cimport index

cdef enum:
    BLOCK = 256  # rows that go through the vector maths together

cdef double OVERDISPERSED_Z  # one-sided, at 5%

cdef struct Response:
    index n
    const double* y
    const double* weight  # prior weight times frequency
    const double* frequency  # NULL for ones

# The dispersion that selection assumes: deviance / count, kept within [least, most].
cdef struct Scale:
    double least
    double most
    double count
    double floor  # lower deviances count as this: the fit is exact


cdef inline double repeats_of(const Response* response, index row) noexcept nogil:
    return response.frequency[row] if response.frequency else 1


cdef inline double dispersion_at(const Scale* scale, double deviance) noexcept nogil:
    return min(max(deviance / scale.count, scale.least), scale.most)


cdef inline double scaled(const Scale* scale, double deviance) noexcept nogil:
    """-2 loglik, up to a constant."""
    cdef double dispersion = dispersion_at(scale, deviance)
    if scale.least == scale.most:
        return max(deviance, scale.floor) / dispersion
    return max(deviance, scale.floor) / dispersion + scale.count * log(dispersion)


cdef class Family(Workspace):
    cdef readonly index width  # predictors per row
    cdef readonly index n_extras
    cdef bint coupled  # the curvature has entries between rows
    cdef bint has_own_intercept  # adding a constant to the predictor changes nothing
    cdef bint is_stratified  # and nor does adding one to a stratum
    cdef bint is_canonical  # the curvature is the true Hessian, not its expectation
    cdef bint has_constant_curvature
    cdef bint is_quadratic
    cdef bint can_separate
    cdef bint is_binary  # every response is one of two classes
    cdef bint has_invalid_predictors
    cdef bint prefers_pilot  # the expansion about the empty model is misleading
    cdef bint has_log_pilot  # its pilot is plain least squares on the responses' logarithms
    cdef bint met_invalid  # some predictor has left the valid range
    cdef int threads

    cdef Response response
    cdef double count  # rows of positive weight, by frequency
    cdef double resolution  # deviances below this are rounding
    cdef double smallness  # below 1 if y is so small that curvatures are too
    cdef double* score  # width vectors: minus half the deviance's gradient
    cdef double* weight

    cdef int bind(self, Response response) except -1 nogil
    cdef int bind_rows(self, Family whole, Response rows) except -1 nogil
    cdef int use_pilot(self, bint on) except -1 nogil
    cdef void use_barrier(self, double strength) noexcept nogil
    cdef bint is_near_edge(self, const double* eta) noexcept nogil
    cdef bint is_possible(self, const double* eta) noexcept nogil
    cdef double null_predictor(self, index predictor) noexcept nogil
    cdef double evaluate(self, const double* eta) noexcept nogil
    cdef const double* weights(self, index s, index t) noexcept nogil
    cdef void curve(self, const double* x, double* out) noexcept nogil
    cdef void centre_strata(self, double* x) noexcept nogil
    cdef void split_score(self, const double* x, double* out) noexcept nogil
    cdef double profile(self, const Scale* scale, double deviance) noexcept nogil
    cdef double best_dispersion(self, const Scale* scale, double deviance) noexcept nogil
    cdef double reported_deviance(self, double deviance) noexcept nogil
    cdef double loglik(self, double deviance, double dispersion) noexcept nogil
    cdef double pearson(self, const double* eta, double* excess) noexcept nogil
    cdef void extras(self, double* out) noexcept nogil


cdef double stirling_remainder(double x, double* slope, double* bend) noexcept nogil
