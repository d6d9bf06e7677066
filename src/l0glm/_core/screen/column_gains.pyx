"""What each column of X would gain in a weighted least-squares fit, from its cross products."""

from libc.math cimport sqrtf
from libc.string cimport memcpy, memset

from ..base.linalg cimport cholesky, invert_lower
from ..base.threads cimport APART, spread_alike, worthwhile
from ..base.vmath cimport LANES, NARROW, Ahead, cross_6x16, in_groups, pieces, vectorised

cdef enum:
    CHUNK = 5 * LANES  # columns scored together; an odd number of cache lines
    CHUNKS_PER_ITEM = 3

cdef enum Shape:
    FULL
    LOWER
    UPPER

# Single precision cannot resolve a smaller share of a column's square.
cdef float LEAST_SHARE = 1e-5
cdef float UNRESOLVED = 1e-9  # the share that such a column's add is given the benefit of


cdef void transform(
    const float* matrix, index row_step, index column_step, index rows, index columns, Shape shape,
    const float* chunk, float* out,
) noexcept nogil:
    """A small matrix, padded with zeros, times a chunk. BLAS would spend most time packing."""
    cdef index band, row, first, end, group, lane
    for band in range(pieces(rows, NARROW)):
        row = band * NARROW
        first = row if shape == UPPER else 0
        end = min(row + NARROW, columns) if shape == LOWER else columns
        for group in range(CHUNK // LANES):
            lane = group * LANES
            cross_6x16(
                matrix + row * row_step + first * column_step, column_step, row_step,
                chunk + first * CHUNK + lane, CHUNK, end - first, out + row * CHUNK + lane,
                CHUNK, False, Ahead(NULL, 0, 0),
            )


cdef vectorised find_remainders(
    const float* projected, index n_basis, float* remainder, float* least
) noexcept nogil:
    """`remainder` holds the columns' squares at first."""
    cdef index b, j
    for j in range(CHUNK):
        least[j] = LEAST_SHARE * remainder[j] + <float>1e-30
    for b in range(n_basis):
        for j in range(CHUNK):
            remainder[j] -= projected[b * CHUNK + j] * projected[b * CHUNK + j]
    for j in range(CHUNK):
        remainder[j] = max(remainder[j], least[j])


cdef vectorised sum_squares(const float* pulls, index count, float* out) noexcept nogil:
    cdef index t, j
    for j in range(CHUNK):
        out[j] = 0
    for t in range(count):
        for j in range(CHUNK):
            out[j] += pulls[t * CHUNK + j] * pulls[t * CHUNK + j]


cdef vectorised improve_by_swap(
    const float* regression, const float* alignment, float factor, const float* pull,
    const float* remainder, float precision, float cost, float* best,
) noexcept nogil:
    """The tableau's swap formula less the leaving column's cost, arranged not to cancel."""
    cdef index j
    cdef float gain, twice = 2 * precision * factor
    for j in range(CHUNK):
        gain = (pull[j] + twice * regression[j] * alignment[j] - cost * remainder[j]) / (
            remainder[j] + precision * regression[j] * regression[j]
        )
        best[j] = max(best[j], gain)


cdef vectorised write_ratios(
    const float* above, const float* below, float factor, index count, float* out
) noexcept nogil:
    cdef index j
    for j in range(count):
        out[j] = factor * above[j] / below[j]


cdef vectorised write_statistics(
    const float* pulls, const float* remainder, index n_responses, index count, float* out
) noexcept nogil:
    cdef index t, j
    for t in range(n_responses):
        for j in range(count):
            out[j * n_responses + t] = pulls[t * CHUNK + j] / sqrtf(remainder[j])


cdef inline index scratch_size(ColumnGains gains) noexcept nogil:
    return (2 * in_groups(gains.n_basis) + gains.n_responses) * CHUNK


cdef void score_chunk(ColumnGains gains, index offset, float* scratch) noexcept nogil:
    cdef index k = gains.n_basis, q = gains.n_responses, b, t, j
    cdef index count = min(CHUNK, gains._count - offset), first = gains._first + offset
    cdef float* products = scratch
    cdef float* projected = products + in_groups(k) * CHUNK
    cdef float* pulls = projected + in_groups(k) * CHUNK
    cdef float[CHUNK] remainder, least, pull, best
    cdef float cost
    if count < CHUNK:
        memset(scratch, 0, scratch_size(gains) * sizeof(float))
    for b in range(k + q):
        memcpy(
            products + b * CHUNK if b < k else pulls + (b - k) * CHUNK,
            gains._products + gains.slots[b] * gains._stride + offset, count * sizeof(float),
        )
    for j in range(CHUNK):
        remainder[j], best[j] = gains._common_norm, -1e30
    if gains._norms:
        memcpy(remainder, gains._norms + offset, count * sizeof(float))
    for j in range(count if gains.ridge else 0):
        remainder[j] += <float>(gains.ridge * gains.spread[first + j] * gains.spread[first + j])

    transform(gains._inverse_factor, 1, in_groups(k), k, k, LOWER, products, projected)
    find_remainders(projected, k, remainder, least)
    transform(gains._inverse_factor, in_groups(k), 1, k, k, UPPER, projected, products)
    if q > 1:  # else a member's alignment with the residuals is just its coefficient times `pulls`
        transform(gains.coef, 1, k, k, q, FULL, pulls, projected)
    sum_squares(pulls, q, pull)
    for b in range(gains.n_fixed, k):
        cost = 0
        for t in range(q):
            cost += gains.coef[b + t * k] * gains.coef[b + t * k] / gains._variance[b]
        improve_by_swap(
            products + b * CHUNK, projected + b * CHUNK if q > 1 else pulls,
            1 if q > 1 else gains.coef[b], pull, remainder, 1 / gains._variance[b], cost, best,
        )

    if gains._bounded:
        for t in range(q):
            for j in range(count):
                if gains._bounded[first + j] and pulls[t * CHUNK + j] < 0:
                    pulls[t * CHUNK + j] = 0
        sum_squares(pulls, q, pull)
    for j in range(CHUNK):
        pull[j] *= 1 if remainder[j] > least[j] else LEAST_SHARE / UNRESOLVED
    write_ratios(pull, remainder, 1, count, gains.add_gain + first)
    memcpy(gains.swap_gain + first, best, count * sizeof(float))
    if gains.keeps_statistics:
        write_ratios(remainder, least, LEAST_SHARE, count, gains.share + first)
        write_statistics(pulls, remainder, q, count, gains.standardised + first * q)


cdef void score_item(void* context, index item, int thread) noexcept nogil:
    cdef float* scratch = (<ColumnGains>context)._scratch
    scratch += thread * (scratch_size(<ColumnGains>context) + APART)
    cdef index end = pieces((<ColumnGains>context)._count, CHUNK), chunk
    for chunk in range(item * CHUNKS_PER_ITEM, min((item + 1) * CHUNKS_PER_ITEM, end)):
        score_chunk(<ColumnGains>context, chunk * CHUNK, scratch)


cdef class ColumnGains(Workspace):
    cdef int prepare(
        self, index p, int threads, const double* gram, index n_basis, index n_fixed,
        index n_responses,
    ) except -1 nogil:
        """The first `n_fixed` basis columns cannot leave. The caller fills `coef` and `slots`."""
        cdef index k = n_basis, i, j
        cdef double jitter = 1e-9, value
        self.n_basis, self.n_fixed, self.n_responses = k, n_fixed, n_responses
        self.floats(&self.add_gain, p)
        self.floats(&self.swap_gain, p)
        if self.keeps_statistics:
            self.floats(&self.share, p)
            self.floats(&self.standardised, p * n_responses)
        self.floats(&self.coef, k * n_responses + NARROW)
        memset(self.coef + k * n_responses, 0, NARROW * sizeof(float))
        self.indices(&self.slots, k + n_responses)
        self.doubles(&self._factor, k * k)
        self.floats(&self._inverse_factor, in_groups(k) ** 2)
        memset(self._inverse_factor, 0, in_groups(k) ** 2 * sizeof(float))
        self.floats(&self._variance, k)
        self.floats(&self._scratch, threads * (scratch_size(self) + APART))

        cdef double* factor = self._factor
        while True:  # dependent columns only need a finite answer
            memcpy(factor, gram, k * k * sizeof(double))
            for j in range(k):
                factor[j + j * k] += jitter * (factor[j + j * k] + 1e-20)
            if cholesky(factor, k, k) == k or jitter > 1:
                break
            jitter *= 1000
        invert_lower(factor, k, k)
        for j in range(k):
            self._variance[j] = 0
            for i in range(j, k):
                value = factor[i + j * k]
                self._inverse_factor[i + j * in_groups(k)] = <float>value
                self._variance[j] += <float>(value * value)
        return 0

    cdef void score(
        self, const float* products, index stride, const float* norms, float common_norm,
        const char* bounded, index first, index count, int threads,
    ) noexcept nogil:
        """For the design's columns from `first`, with which `products` and `norms` start."""
        self._products, self._stride, self._norms = products, stride, norms
        self._common_norm, self._bounded = common_norm, bounded
        self._first, self._count = first, count
        spread_alike(
            score_item, <void*>self, pieces(count, CHUNK * CHUNKS_PER_ITEM),
            worthwhile(threads, 8.0 * count * (self.n_basis + self.n_responses)),
        )
