"""Link functions, a block of rows at a time."""

from libc.math cimport M_PI, M_SQRT1_2, atan2, erfc, expm1, fabs, log, log1p, sqrt, tan

from ..base.memory cimport address
from ..base.vmath cimport copy, smallest, vectorised, vexp

import numpy as np

# Means stay above exp(-REACH), so that no weight underflows.
cdef double REACH = 300

LINKS = {
    "identity": IDENTITY,
    "log": LOG,
    "logit": LOGIT,
    "probit": PROBIT,
    "cloglog": CLOGLOG,
    "cauchit": CAUCHIT,
    "inverse": INVERSE,
    "inverse_squared": INVERSE_SQUARED,
    "sqrt": SQRT,
}


cdef Kind link_named(str name) except *:
    return LINKS[name]


cdef inline double clamp(double x, double low, double high) noexcept nogil:
    return low if x < low else high if x > high else x


cdef vectorised invert_power(Kind link, const double* eta, index n, Rows* rows) noexcept nogil:
    cdef index i
    if link == IDENTITY:
        for i in range(n):
            rows.mean[i], rows.slope[i] = eta[i], 1
    elif link == LOG:
        for i in range(n):
            rows.scratch[i] = clamp(eta[i], -REACH, REACH)
        vexp(rows.scratch, rows.mean, n)
        for i in range(n):
            rows.slope[i] = rows.mean[i]
    elif link == INVERSE:
        for i in range(n):
            rows.mean[i] = 1 / eta[i]
            rows.slope[i] = -rows.mean[i] * rows.mean[i]
    elif link == INVERSE_SQUARED:
        for i in range(n):
            rows.mean[i] = 1 / sqrt(eta[i])
            rows.slope[i] = -0.5 * rows.mean[i] / eta[i]
    else:
        for i in range(n):
            rows.mean[i], rows.slope[i] = eta[i] * eta[i], 2 * eta[i]
    for i in range(n):
        rows.rest[i] = 1 - rows.mean[i]


cdef vectorised invert_logit(const double* eta, index n, Rows* rows) noexcept nogil:
    cdef index i
    for i in range(n):
        rows.scratch[i] = clamp(eta[i], -REACH, REACH)
    vexp(rows.scratch, rows.scratch, n)
    for i in range(n):
        rows.rest[i] = 1 / (1 + rows.scratch[i])
        rows.mean[i] = rows.scratch[i] * rows.rest[i]
        rows.slope[i] = rows.mean[i] * rows.rest[i]


cdef inline void set_tails(Rows* rows, index i, double eta, double tail) noexcept nogil:
    """For a symmetric link, given the smaller of mean and rest."""
    rows.mean[i] = tail if eta < 0 else 1 - tail
    rows.rest[i] = 1 - tail if eta < 0 else tail


cdef void invert_probit(const double* eta, index n, Rows* rows) noexcept nogil:
    cdef index i
    cdef double distance
    for i in range(n):
        distance = min(fabs(eta[i]), sqrt(2 * REACH))
        set_tails(rows, i, eta[i], erfc(distance * M_SQRT1_2) / 2)
        rows.scratch[i] = -(distance * distance + log(2 * M_PI)) / 2
    vexp(rows.scratch, rows.slope, n)


cdef void invert_cloglog(const double* eta, index n, Rows* rows) noexcept nogil:
    cdef index i
    for i in range(n):
        rows.scratch[i] = clamp(eta[i], -REACH, log(REACH))
    vexp(rows.scratch, rows.slope, n)
    for i in range(n):
        rows.scratch[i] = -rows.slope[i]
    vexp(rows.scratch, rows.rest, n)
    for i in range(n):
        rows.mean[i] = 1 - rows.rest[i] if rows.slope[i] > 0.01 else -expm1(rows.scratch[i])
        rows.slope[i] *= rows.rest[i]


cdef void invert_cauchit(const double* eta, index n, Rows* rows) noexcept nogil:
    cdef index i
    for i in range(n):
        set_tails(rows, i, eta[i], atan2(1, fabs(eta[i])) / M_PI)
        rows.slope[i] = 1 / (M_PI * (1 + eta[i] * eta[i]))


cdef bint invert(Kind link, const double* eta, index n, Rows* rows) noexcept nogil:
    """Sets mean, rest and slope. False if a predictor is outside the link's range."""
    if link == LOGIT:
        invert_logit(eta, n, rows)
    elif link == PROBIT:
        invert_probit(eta, n, rows)
    elif link == CLOGLOG:
        invert_cloglog(eta, n, rows)
    elif link == CAUCHIT:
        invert_cauchit(eta, n, rows)
    else:
        invert_power(link, eta, n, rows)
    return (link != SQRT and link != INVERSE_SQUARED) or smallest(eta, n) >= 0


cdef double approximate(Kind link, double mean) noexcept nogil:
    """The link itself, closely enough for a starting value."""
    if link == IDENTITY:
        return mean
    if link == LOG:
        return log(mean)
    if link == INVERSE:
        return 1 / mean
    if link == INVERSE_SQUARED:
        return 1 / (mean * mean)
    if link == SQRT:
        return sqrt(mean)
    if link == CLOGLOG:
        return log(-log1p(-mean))
    if link == CAUCHIT:
        return tan(M_PI * (mean - 0.5))
    cdef double logit = log(mean / (1 - mean))
    # The probit's slope at the centre is 1/1.6 of the logit's; its tails grow as a root.
    return logit if link == LOGIT else logit / sqrt(2.56 + 0.4 * fabs(logit))


def inverse_link(str name, eta):
    """The means of an array of predictors."""
    cdef Kind link = link_named(name)
    means = np.array(eta, dtype=np.float64, order="C")
    cdef double* values = <double*>address(means, sizeof(double))
    cdef index n = means.size, first = 0
    cdef Rows rows
    while first < n:
        invert(link, values + first, min(BLOCK, n - first), &rows)
        copy(rows.mean, values + first, min(BLOCK, n - first))
        first += BLOCK
    return means
