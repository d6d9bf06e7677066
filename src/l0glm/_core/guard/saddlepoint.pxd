from ..base.vmath cimport index

cdef enum:
    SIZES = 8 * 18  # bins for each sign
    BINS = 2 * SIZES

# Numbers, each rounded to the mean of those that have its sign and nearly its size.
cdef struct Histogram:
    double scale
    double counts[BINS]
    double sums[BINS]

cdef struct Tail:
    double log_chance
    double squared_z  # what the normal approximation would go by


cdef void start_histogram(Histogram* histogram, double typical) noexcept nogil
cdef void tally(
    Histogram* histogram, const double* values, const double* counts, index n
) noexcept nogil
cdef double rounded(const Histogram* histogram, double value) noexcept nogil
cdef double log_normal_tail(double z) noexcept nogil
cdef Tail upper_tail(
    const Histogram* factors, const Histogram* draws, double normal_variance, double observed,
    double enough,
) noexcept nogil
