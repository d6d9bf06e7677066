"""Inference on a mean m, from a z = m + t that is seen only if |z| > c, or only if z > c.

t has Student's distribution, with tail T. For z > 0 the chance of a larger one, given that, is

    S(m) = T(z - m) / (T(c - m) + T(c + m)),

without the last term if the cut is one-sided. Solving S(m) = a / 2, 1 / 2 and 1 - a / 2 gives a
lower bound, a median-unbiased estimate and an upper bound: the equal-tailed form of the
conditional intervals of Weinstein, Fithian and Benjamini (2013).
"""

from libc.math cimport INFINITY, copysign, exp, fabs, log, log1p, sqrt
from scipy.special.cython_special cimport log_ndtr, stdtr, stdtrit

from ..base.vmath cimport index

import numpy as np

cdef double MANY = 100  # degrees of freedom, from which a transformation to the normal will do
cdef double TOLERANCE = 1e-9
cdef int MOST_STEPS = 100

cdef struct Seen:
    double z
    double cut
    double freedom
    bint one_sided


cdef double log_tail(double t, double freedom) noexcept nogil:
    cdef double root
    if freedom < MANY:
        return log(max(stdtr(freedom, -t), 1e-308))
    # The first two terms of Hill's (1970) expansion.
    root = sqrt((freedom - 0.5) * log1p(t * t / freedom))
    return log_ndtr(-copysign(root + root * (root * root + 3) / (48 * (freedom - 0.5) ** 2), t))


cdef double log_chance(const Seen* seen, double mean) noexcept nogil:
    cdef double near = log_tail(seen.cut - mean, seen.freedom)
    cdef double far = -INFINITY if seen.one_sided else log_tail(seen.cut + mean, seen.freedom)
    cdef double selected = max(near, far) + log1p(exp(-fabs(near - far)))
    return log_tail(seen.z - mean, seen.freedom) - selected


cdef double mean_at(const Seen* seen, double chance, double quantile) noexcept nogil:
    """By the Illinois method, from the answer without a cut, which is z + `quantile`."""
    cdef double target = log(chance), high = seen.z + quantile, low, step = 1, mean
    cdef double at_high = log_chance(seen, high) - target, at_low, at_mean
    cdef int side = 0
    if seen.one_sided and high <= 0:
        return 0
    if at_high < TOLERANCE or seen.cut == 0 and not seen.one_sided:
        return high
    while True:  # a cut only raises the chance
        low = max(high - step, 0) if seen.one_sided else high - step
        at_low = log_chance(seen, low) - target
        if not at_low > 0:
            break
        if seen.one_sided and low == 0:
            return 0
        high, at_high, step = low, at_low, 2 * step
    for _ in range(MOST_STEPS):
        mean = low + (high - low) * at_low / (at_low - at_high)
        at_mean = log_chance(seen, mean) - target
        if not fabs(at_mean) > TOLERANCE:
            break
        if at_mean > 0:
            high, at_high, at_low, side = mean, at_mean, at_low / (1 + (side > 0)), 1
        else:
            low, at_low, at_high, side = mean, at_mean, at_high / (1 + (side < 0)), -1
    return mean


def invert(
    const double[:] z, const double[:, :] cuts, const unsigned char[:] one_sided,
    const double[:] freedom, double level,
):
    """Four rows: lower bounds, estimates, upper bounds, and p-values for a mean of zero.

    `cuts` has the highest and the lowest that each cut may be. The test and the end toward zero
    take the highest, so that both ends err outward. Under a one-sided cut the mean is
    taken to be nonnegative, and the test is one-sided.
    """
    cdef double[:, ::1] out = np.empty((4, len(z)))
    cdef double tail = (1 - level) / 2, quantile, sign
    cdef Seen seen
    cdef index j
    for j in range(len(z)):
        seen = Seen(fabs(z[j]), min(cuts[0, j], fabs(z[j])), freedom[j], one_sided[j])
        sign, quantile = copysign(1, z[j]), stdtrit(seen.freedom, 1 - tail)
        out[0 if sign > 0 else 2, j] = sign * mean_at(&seen, tail, -quantile)
        out[3, j] = exp(log_tail(seen.z, seen.freedom) - log_tail(seen.cut, seen.freedom))
        seen.cut = min(cuts[1, j], seen.z)
        out[1, j] = sign * mean_at(&seen, 0.5, 0)
        out[2 if sign > 0 else 0, j] = sign * mean_at(&seen, 1 - tail, quantile)
    return out.base
