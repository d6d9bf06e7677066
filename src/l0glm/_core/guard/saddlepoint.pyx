"""The upper tail of T = sum(a_i r_i), for fixed factors a and independent draws r from a sample.

T has the cumulant generating function K(t) = sum(log(mean(exp(t a_i r)))). With K'(t) = T,
Esscher's approximation is

    P = exp(K(t) - t T) exp(u^2 / 2) Phi(-u),  u = t sqrt(K''(t)).

It is exact for normal draws. Unlike Lugannani and Rice's, it stays sound where one outlier makes
the distribution lumpy, and there gives about the mid-p value.
"""

from libc.math cimport INFINITY, fabs, log, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy
from scipy.special.cython_special cimport log_ndtr

from ..base.vmath cimport dot, total, vectorised, vexp, weighted_dot, zero

# A float's exponent and first three bits number its bin, from an eighth of the typical size up.
cdef int32_t SMALLEST = (127 - 3) << 3
cdef double SETTLED = 0.05  # standard deviations between K' and T
cdef double WIDEST_STEP = 4  # as a factor
cdef int MOST_STEPS = 60

cdef struct Points:
    index n
    double values[BINS]
    double counts[BINS]
    double lowest, highest

cdef struct Cumulants:
    double value, slope, bend


cdef inline index bin_of(const Histogram* histogram, double value) noexcept nogil:
    cdef float size = <float>fabs(value * histogram.scale)
    cdef int32_t bits
    memcpy(&bits, &size, sizeof(bits))
    return 2 * min(max((bits >> 20) - SMALLEST, 0), SIZES - 1) + (value < 0)


cdef void start_histogram(Histogram* histogram, double typical) noexcept nogil:
    histogram.scale = 1 / (typical + 1e-300)
    zero(histogram.counts, BINS)
    zero(histogram.sums, BINS)


cdef void tally(
    Histogram* histogram, const double* values, const double* counts, index n
) noexcept nogil:
    cdef index i, place
    for i in range(n):
        place = bin_of(histogram, values[i])
        histogram.counts[place] += counts[i]
        histogram.sums[place] += counts[i] * values[i]


cdef double rounded(const Histogram* histogram, double value) noexcept nogil:
    cdef index place = bin_of(histogram, value)
    return histogram.sums[place] / (histogram.counts[place] + 1e-300)


cdef double log_normal_tail(double z) noexcept nogil:
    return log_ndtr(-z)


cdef void list_points(const Histogram* histogram, double centre, Points* out) noexcept nogil:
    cdef index place
    cdef double value
    out.n, out.lowest, out.highest = 0, INFINITY, -INFINITY
    for place in range(BINS):
        if histogram.counts[place] > 0:
            value = histogram.sums[place] / histogram.counts[place] - centre
            out.values[out.n], out.counts[out.n] = value, histogram.counts[place]
            out.lowest, out.highest = min(out.lowest, value), max(out.highest, value)
            out.n += 1


cdef inline double best_draw(const Points* draws, double factor) noexcept nogil:
    return draws.highest if factor > 0 else draws.lowest


cdef vectorised add_cumulants(
    const Points* factors, const Points* draws, double t, Cumulants* out
) noexcept nogil:
    """Draws are measured from the most favourable one, so that nothing overflows or cancels."""
    cdef double[BINS] gaps, tilted
    cdef double sample = total(draws.counts, draws.n), factor, best, mass, mean, square
    cdef index a, j
    for a in range(factors.n):
        factor = factors.values[a]
        best = best_draw(draws, factor)
        for j in range(draws.n):
            gaps[j] = factor * (draws.values[j] - best)
            tilted[j] = max(t * gaps[j], -600.0)
        vexp(tilted, tilted, draws.n)
        for j in range(draws.n):
            tilted[j] *= draws.counts[j]
        mass = total(tilted, draws.n)
        mean = dot(tilted, gaps, draws.n) / mass
        square = weighted_dot(gaps, gaps, tilted, draws.n) / mass
        out.value += factors.counts[a] * (t * factor * best + log(mass / sample))
        out.slope += factors.counts[a] * (factor * best + mean)
        out.bend += factors.counts[a] * max(square - mean * mean, 0.0)


cdef Tail upper_tail(
    const Histogram* factors, const Histogram* draws, double normal_variance, double observed,
    double enough,
) noexcept nogil:
    """The draws are centred, and a normal term of this variance is added to T.

    It stops at a bound on the chance once the logarithm of that is below `enough`.
    """
    cdef Points a, r
    cdef double sample = total(draws.counts, BINS), most = 0, low = 0, high = INFINITY, u, bound
    cdef Cumulants at
    cdef index j
    list_points(factors, 0, &a)
    list_points(draws, total(draws.sums, BINS) / sample, &r)
    cdef double variance = normal_variance + (
        weighted_dot(a.values, a.values, a.counts, a.n)
        * weighted_dot(r.values, r.values, r.counts, r.n) / sample
    )
    if not (observed > 0 and variance > 0):
        return Tail(0 if observed <= 0 else -INFINITY, 0)
    cdef double squared_z = observed * observed / variance
    for j in range(a.n):
        most += a.counts[j] * a.values[j] * best_draw(&r, a.values[j])
    if not normal_variance:
        observed = min(observed, most * (1 - 1e-9))

    # With heavy tails the normal approximation's t is far too large.
    cdef double largest_term = max(a.highest, -a.lowest) * max(r.highest, -r.lowest)
    cdef double t = min(observed / variance, (2 - enough) / (largest_term + 1e-300)), target
    for _ in range(MOST_STEPS):
        at = Cumulants(t * t * normal_variance / 2, t * normal_variance, normal_variance)
        add_cumulants(&a, &r, t, &at)
        bound, u = at.value - t * observed, t * sqrt(at.bend)
        if bound < enough:
            return Tail(bound, squared_z)
        if fabs(at.slope - observed) <= SETTLED * sqrt(at.bend):
            break
        if at.slope < observed:
            low = t
        else:
            high = t
        target = min(t + (observed - at.slope) / (at.bend + 1e-300), WIDEST_STEP * t)
        t = target if low < target < high else (low + high) / 2
    return Tail(bound + u * u / 2 + log_normal_tail(u), squared_z)
