"""What the solver asks of a likelihood. A family never sees X."""

from libc.math cimport NAN, log

from ..base.memory cimport address
from ..base.vmath cimport copy, zero

import numpy as np

OVERDISPERSED_Z = 1.6449


cdef class Family(Workspace):
    """Turns predictors into a deviance, its gradient and its curvature.

    Parameters that belong to no column (thresholds, a baseline hazard) are profiled out inside
    `evaluate`, and reported as extras.
    """

    def __cinit__(self):
        self.width = 1
        self.threads = 1
        self.smallness = 1

    cdef int bind(self, Response response) except -1 nogil:
        """Starts afresh on this response, which the caller keeps alive."""
        cdef index i
        cdef double count = 0
        self.response = response
        for i in range(response.n):
            if response.weight[i] > 0:
                count += repeats_of(&response, i)
        self.count = count
        self.doubles(&self.score, response.n * self.width)
        return self.doubles(&self.weight, response.n)

    cdef int bind_rows(self, Family whole, Response rows) except -1 nogil:
        """Becomes `whole` on some of its rows, with the extras held fixed.

        While `whole` uses its pilot, they must be a range within its own arrays.
        """
        raise NotImplementedError("this family's rows cannot be fitted apart")

    cdef int use_pilot(self, bint on) except -1 nogil:
        """Switches to a least-squares stand-in that is finite for every predictor, or back."""
        return 0

    cdef void use_barrier(self, double strength) noexcept nogil:
        """Adds -2 * strength * log(distance to the edge of the valid range) for every row."""

    cdef bint is_near_edge(self, const double* eta) noexcept nogil:
        return False

    cdef bint is_possible(self, const double* eta) noexcept nogil:
        """False where `evaluate` is finite only so that a search can go on."""
        return True

    cdef double null_predictor(self, index predictor) noexcept nogil:
        """Roughly the best constant predictor."""
        return 0

    cdef double evaluate(self, const double* eta) noexcept nogil:
        """The deviance (infinite outside the valid range). Sets the score and the curvature."""
        return NAN

    cdef const double* weights(self, index s, index t) noexcept nogil:
        """Each row's curvature between predictors s and t. Valid until the next call."""
        return self.weight

    cdef void curve(self, const double* x, double* out) noexcept nogil:
        """The curvature times x, both as `width` vectors."""
        cdef index n = self.response.n, s, t, i
        cdef const double* weight
        zero(out, n * self.width)
        for s in range(self.width):
            for t in range(self.width):
                weight = self.weights(s, t)
                for i in range(n):
                    out[s * n + i] += weight[i] * x[t * n + i]

    cdef void centre_strata(self, double* x) noexcept nogil:
        """If `is_stratified`, takes off the strata's means and zeroes the rows that never count."""

    cdef void split_score(self, const double* x, double* out) noexcept nogil:
        """Each row's contribution to the score along x, a change in the predictors."""
        cdef index n = self.response.n, t, i
        zero(out, n)
        for t in range(self.width):
            for i in range(n):
                out[i] += x[t * n + i] * self.score[t * n + i]

    cdef double profile(self, const Scale* scale, double deviance) noexcept nogil:
        """-2 loglik up to a constant, at the best dispersion that `scale` allows."""
        return scaled(scale, deviance)

    cdef double best_dispersion(self, const Scale* scale, double deviance) noexcept nogil:
        return dispersion_at(scale, deviance)

    cdef double reported_deviance(self, double deviance) noexcept nogil:
        return deviance

    cdef double loglik(self, double deviance, double dispersion) noexcept nogil:
        """With all normalising constants."""
        return -deviance / 2

    cdef double pearson(self, const double* eta, double* excess) noexcept nogil:
        """Pearson's statistic; `excess` gets the version of it that tests overdispersion."""
        excess[0] = NAN
        return NAN

    cdef void extras(self, double* out) noexcept nogil:
        pass

    def deviance(self, y, weight, frequency, eta):
        """The arrays are float64 and C-contiguous, and `eta` has shape (width, n)."""
        cdef Response response
        response.n, response.y = len(y), <double*>address(y, sizeof(double))
        response.weight = <double*>address(weight, sizeof(double))
        response.frequency = <double*>address(frequency, sizeof(double))
        self.bind(response)
        return self.evaluate(<double*>address(eta, sizeof(double)))

    def derivatives(self, y, weight, eta, direction):
        """The deviance, the score and the curvature times `direction`, at `eta`."""
        cdef size_t size = sizeof(double)
        score, curved = np.empty_like(eta), np.empty_like(eta)
        deviance = self.deviance(y, weight, None, eta)
        copy(self.score, <double*>address(score, size), eta.size)
        self.curve(<double*>address(direction, size), <double*>address(curved, size))
        return deviance, score, curved


cdef double stirling_remainder(double x, double* slope, double* bend) noexcept nogil:
    """log gamma(x) - (x - 1/2) log x + x - log(2 pi)/2, and its first two derivatives.

    Likelihoods written with it do not cancel at huge counts or shapes.
    """
    cdef double far = x, product = 1, harmonic = 0, squares = 0
    while far < 12:  # from here the series below is exact to rounding
        product *= far
        harmonic += 1 / far
        squares += 1 / (far * far)
        far += 1
    cdef double r = 1 / far, q = r * r
    cdef double value = r * (
        1. / 12 - q * (1. / 360 - q * (1. / 1260 - q * (1. / 1680 - q * (1. / 1188))))
    )
    cdef double first = -q * (
        1. / 12 - q * (1. / 120 - q * (1. / 252 - q * (1. / 240 - q * (1. / 132))))
    )
    cdef double second = q * r * (
        1. / 6 - q * (1. / 30 - q * (1. / 42 - q * (1. / 30 - q * (5. / 66))))
    )
    cdef double log_far, log_x
    if far != x:
        log_far, log_x = log(far), log(x)
        value += (far - 0.5) * log_far - (x - 0.5) * log_x - (far - x) - log(product)
        first += log_far - log_x - r / 2 + 0.5 / x - harmonic
        second += r + q / 2 - 1 / x - 0.5 / (x * x) + squares
    if slope:
        slope[0], bend[0] = first, second
    return value
