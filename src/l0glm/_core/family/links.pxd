from ..base.vmath cimport index
from .family cimport BLOCK

# A block of rows on its way from predictor to deviance.
cdef struct Rows:
    double mean[BLOCK]
    double rest[BLOCK]  # 1 - mean, without cancellation
    double slope[BLOCK]  # d mean / d predictor
    double residual[BLOCK]
    double variance[BLOCK]
    double deviance[BLOCK]  # at unit weight
    double scratch[BLOCK]

cdef enum Kind:
    IDENTITY
    LOG
    LOGIT
    PROBIT
    CLOGLOG
    CAUCHIT
    INVERSE
    INVERSE_SQUARED
    SQRT

cdef Kind link_named(str name) except *
cdef bint invert(Kind link, const double* eta, index n, Rows* rows) noexcept nogil
cdef double approximate(Kind link, double mean) noexcept nogil
