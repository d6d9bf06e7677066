"""What each column of X would gain in a weighted least-squares fit, from its cross products."""

from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from .linalg cimport cholesky, invert_lower, multiply
from .threads cimport spread, worthwhile
from .vmath cimport pieces, vectorised

cdef enum:
    CHUNK = 256

# Single precision cannot resolve a smaller share of a column's square.
cdef float LEAST_SHARE = 1e-5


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
    const float* regression, const float* alignment, const float* pull, const float* remainder,
    float precision, float cost, float* best,
) noexcept nogil:
    """The tableau's swap formula less the leaving column's cost, arranged not to cancel."""
    cdef index j
    cdef float gain
    for j in range(CHUNK):
        gain = (pull[j] + 2 * precision * regression[j] * alignment[j] - cost * remainder[j]) / (
            remainder[j] + precision * regression[j] * regression[j]
        )
        best[j] = max(best[j], gain)


cdef void score_chunk(Scorer scorer, index offset, float* scratch) noexcept nogil:
    cdef index k = scorer.n_basis, q = scorer.n_responses, b, t, j
    cdef index count = min(CHUNK, scorer._count - offset), first = scorer._first + offset
    cdef float* products = scratch
    cdef float* pulls = products + k * CHUNK
    cdef float* projected = pulls + q * CHUNK
    cdef float[CHUNK] remainder, least, pull, best
    cdef float cost
    if count < CHUNK:
        memset(scratch, 0, (k + q) * CHUNK * sizeof(float))
    for b in range(k + q):
        memcpy(
            products + b * CHUNK, scorer._products + scorer.slots[b] * scorer._stride + offset,
            count * sizeof(float),
        )
    for j in range(CHUNK):
        remainder[j] = (
            scorer._norms[offset + j] if scorer._norms and j < count else scorer._common_norm
        )
        best[j] = -1e30

    multiply(False, True, CHUNK, k, k, products, CHUNK, scorer._inverse_factor, k, projected, CHUNK)
    find_remainders(projected, k, remainder, least)
    multiply(
        False, False, CHUNK, k, k, projected, CHUNK, scorer._inverse_factor, k, products, CHUNK
    )
    multiply(False, True, CHUNK, k, q, pulls, CHUNK, scorer.coef, k, projected, CHUNK)
    sum_squares(pulls, q, pull)
    for b in range(scorer.n_fixed, k):
        cost = 0
        for t in range(q):
            cost += scorer.coef[b + t * k] * scorer.coef[b + t * k] / scorer._variance[b]
        improve_by_swap(
            products + b * CHUNK, projected + b * CHUNK, pull, remainder,
            1 / scorer._variance[b], cost, best,
        )

    if scorer._bounded:
        for t in range(q):
            for j in range(count):
                if scorer._bounded[first + j] and pulls[t * CHUNK + j] < 0:
                    pulls[t * CHUNK + j] = 0
        sum_squares(pulls, q, pull)
    for j in range(count):
        scorer.add_gain[first + j], scorer.swap_gain[first + j] = pull[j] / remainder[j], best[j]
    for t in range(q if scorer.standardised else 0):
        for j in range(count):
            scorer.standardised[(first + j) * q + t] = pulls[t * CHUNK + j] / sqrt(remainder[j])


cdef void score_item(void* scorer, index chunk, int thread) noexcept nogil:
    cdef index size = (2 * (<Scorer>scorer).n_basis + (<Scorer>scorer).n_responses) * CHUNK
    score_chunk(<Scorer>scorer, chunk * CHUNK, (<Scorer>scorer)._scratch + thread * size)


cdef class Scorer(Workspace):
    cdef int prepare(
        self, Panel panel, const index* basis, index n_basis, index n_fixed, const double* weight,
        index n_responses, bint keep_z,
    ) except -1 nogil:
        """The first `n_fixed` basis columns cannot leave. The caller fills `coef` and `slots`."""
        cdef index k = n_basis, i, j
        cdef double jitter = 1e-9, value
        self.n_basis, self.n_fixed, self.n_responses = k, n_fixed, n_responses
        self.floats(&self.add_gain, panel.design.p)
        self.floats(&self.swap_gain, panel.design.p)
        if keep_z:
            self.floats(&self.standardised, panel.design.p * n_responses)
        self.floats(&self.coef, k * n_responses)
        self.indices(&self.slots, k + n_responses)
        self.doubles(&self._gram, 2 * k * k)
        self.floats(&self._inverse_factor, k * k)
        self.floats(&self._variance, k)
        self.floats(&self._scratch, panel.probe.threads * (2 * k + n_responses) * CHUNK)

        cdef double* factor = self._gram + k * k
        panel.gram(basis, k, basis, k, weight, self._gram, k)
        while True:  # dependent columns only need a finite answer
            memcpy(factor, self._gram, k * k * sizeof(double))
            for j in range(k):
                factor[j + j * k] += jitter * (factor[j + j * k] + 1e-20)
            if cholesky(factor, k, k) == k or jitter > 1:
                break
            jitter *= 1000
        invert_lower(factor, k, k)
        for j in range(k):
            self._variance[j] = 0
            for i in range(k):
                value = factor[i + j * k] if i >= j else 0
                self._inverse_factor[i + j * k] = <float>value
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
        spread(
            score_item, <void*>self, pieces(count, CHUNK),
            worthwhile(threads, 8.0 * count * (self.n_basis + self.n_responses)),
        )
