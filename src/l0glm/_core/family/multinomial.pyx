"""The multinomial family. Responses are class numbers."""

from libc.math cimport INFINITY, isfinite, log

from ..base.memory cimport address
from ..base.vmath cimport add_scaled, dot, index, total, vectorised, vexp, vlog, zero
from .family cimport BLOCK, Family, Response


cdef vectorised combine(
    const double* vectors, index stride, index count, const double* factors, index step,
    index n, double* out,
) noexcept nogil:
    """The sum of `count` vectors times every step-th factor."""
    cdef index k
    zero(out, n)
    for k in range(count):
        if factors[k * step] != 0:
            add_scaled(factors[k * step], vectors + k * stride, out, n)


cdef vectorised softmax(double* logits, index stride, index classes, index n) noexcept nogil:
    cdef double[BLOCK] most
    cdef double[BLOCK] sums
    cdef double* row
    cdef index k, i
    for i in range(n):
        most[i], sums[i] = logits[i], 0
    for k in range(1, classes):
        for i in range(n):
            most[i] = max(most[i], logits[k * stride + i])
    for k in range(classes):
        row = logits + k * stride
        for i in range(n):
            row[i] = max(row[i] - most[i], -300.0)  # no weight may underflow
        vexp(row, row, n)
        add_scaled(1, row, sums, n)
    for k in range(classes):
        for i in range(n):
            logits[k * stride + i] /= sums[i]


cdef vectorised finish_covariance(
    const double* prior, const double* a, const double* b, index n, double* out
) noexcept nogil:
    cdef index i
    for i in range(n):
        out[i] = prior[i] * (out[i] - a[i] * b[i])


cdef class Multinomial(Family):
    """The classes' logits are `contrasts` (classes x width) times the predictors."""

    cdef object _contrasts
    cdef const double* contrasts
    cdef double* probability  # one vector per class
    cdef double* expected  # one vector per predictor: its contrast's mean
    cdef double* by_class

    def __init__(self, contrasts):
        self._contrasts = contrasts
        self.contrasts = <double*>address(contrasts, sizeof(double))
        self.width = contrasts.shape[1]
        self.is_canonical = self.can_separate = True

    cdef int bind(self, Response response) except -1 nogil:
        self.resolution = 1e-15 * total(response.weight, response.n)
        self.doubles(&self.probability, response.n * (self.width + 1))
        self.doubles(&self.expected, response.n * self.width)
        self.doubles(&self.by_class, self.width + 1)
        return Family.bind(self, response)

    cdef double null_predictor(self, index predictor) noexcept nogil:
        cdef double projection = 0, norm = 0, contrast
        cdef index i, k
        zero(self.by_class, self.width + 1)
        for i in range(self.response.n):
            self.by_class[<index>self.response.y[i]] += self.response.weight[i]
        for k in range(self.width + 1):
            contrast = self.contrasts[k * self.width + predictor]
            projection += contrast * log(self.by_class[k])
            norm += contrast * contrast
        return projection / norm

    cdef double evaluate(self, const double* eta) noexcept nogil:
        cdef index n = self.response.n, width = self.width, first = 0, count, i, k, s
        cdef const double* y = self.response.y
        cdef double[BLOCK] observed
        cdef double deviance = 0
        while first < n:
            count = min(BLOCK, n - first)
            for k in range(width + 1):
                combine(
                    eta + first, n, width, self.contrasts + k * width, 1, count,
                    self.probability + k * n + first,
                )
            softmax(self.probability + first, n, width + 1, count)
            for i in range(count):
                observed[i] = self.probability[<index>y[first + i] * n + first + i]
            vlog(observed, observed, count)
            deviance -= 2 * dot(self.response.weight + first, observed, count)
            for s in range(width):
                combine(
                    self.probability + first, n, width + 1, self.contrasts + s, width, count,
                    self.expected + s * n + first,
                )
                for i in range(first, first + count):
                    self.score[s * n + i] = self.response.weight[i] * (
                        self.contrasts[<index>y[i] * width + s] - self.expected[s * n + i]
                    )
            first += count
        return deviance if isfinite(deviance) else INFINITY

    cdef const double* weights(self, index s, index t) noexcept nogil:
        cdef index n = self.response.n, width = self.width, k
        for k in range(width + 1):
            self.by_class[k] = self.contrasts[k * width + s] * self.contrasts[k * width + t]
        combine(self.probability, n, width + 1, self.by_class, 1, n, self.weight)
        finish_covariance(
            self.response.weight, self.expected + s * n, self.expected + t * n, n, self.weight
        )
        return self.weight
