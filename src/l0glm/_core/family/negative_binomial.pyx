"""The negative binomial family, with variance mean + mean^2 / theta."""

from libc.math cimport INFINITY, exp, fabs, log, log1p

from ..base.vmath cimport dot, index, largest, vectorised, vlog, zero
from .distributions cimport Poisson
from .family cimport BLOCK, Family, Response, stirling_remainder
from .glm cimport Glm
from .links cimport Rows

cdef enum:
    TALLIED = 1024  # whole counts below this are summed by value

# Estimates stay within these; at the upper one the family is Poisson for any practical purpose.
cdef double LEAST_THETA = 1e-6, MOST_THETA = 1e8
cdef double CANCELLING = 1e4  # a mean this many times too large drowns its deviance in Poisson's


cdef vectorised log_ratios(const double* y, index n, double theta, Rows* rows) noexcept nogil:
    """log((y + theta) / (mean + theta)) into `scratch`, accurately also for a huge theta."""
    cdef index i
    cdef double[BLOCK] ratio
    cdef double change
    for i in range(n):
        ratio[i] = (y[i] + theta) / (rows.mean[i] + theta)
    vlog(ratio, rows.scratch, n)
    for i in range(n):
        change = (y[i] - rows.mean[i]) / (rows.mean[i] + theta)
        rows.scratch[i] += (change - (ratio[i] - 1)) / ratio[i] if ratio[i] > 0.5 else 0


cdef vectorised overdisperse(const double* y, index n, double theta, Rows* rows) noexcept nogil:
    """Turns Poisson deviances and variances into negative binomial ones."""
    cdef index i
    log_ratios(y, n, theta, rows)
    for i in range(n):
        rows.deviance[i] += 2 * (y[i] - rows.mean[i] - (y[i] + theta) * rows.scratch[i])
        rows.variance[i] *= 1 + rows.mean[i] / theta
    for i in range(n if largest(rows.mean, n) > CANCELLING else 0):
        if rows.mean[i] > CANCELLING * (y[i] + theta):
            rows.deviance[i] = -2 * (y[i] + theta) * rows.scratch[i]
            rows.deviance[i] += 2 * y[i] * log(y[i] / rows.mean[i]) if y[i] else 0


cdef vectorised differentiate(const double* y, index n, double theta, Rows* rows) noexcept nogil:
    """Half the deviance's first and second derivatives in theta, into `scratch` and `rest`."""
    cdef index i
    cdef double change
    for i in range(n):
        change = (y[i] - rows.mean[i]) / (rows.mean[i] + theta)
        rows.scratch[i] = change - rows.scratch[i]
        rows.rest[i] = -change * change / (y[i] + theta)


cdef class NegativeBinomial(Poisson):
    """With theta estimated, `evaluate` is -2 loglik above the saturated Poisson model's."""

    cdef double theta
    cdef bint theta_is_known
    cdef bint estimating
    cdef double* values  # the distinct positive counts
    cdef double* tallies  # their total weights
    cdef index n_values

    def __init__(self, str link, theta):
        self.theta_is_known = theta is not None
        self.theta = theta or 1
        self.n_extras = 1
        super().__init__(link)

    cdef void _set_traits(self) noexcept nogil:
        Glm._set_traits(self)
        self.is_canonical = self.in_pilot

    cdef int bind(self, Response response) except -1 nogil:
        cdef double[TALLIED] by_value
        cdef index i
        cdef double y
        self.doubles(&self.values, response.n)
        self.doubles(&self.tallies, response.n)
        self.n_values = 0
        zero(by_value, TALLIED)
        for i in range(response.n):
            y = response.y[i]
            if y < TALLIED and y == <index>y:
                by_value[<index>y] += response.weight[i]
            else:
                self.record(y, response.weight[i])
        for i in range(1, TALLIED):
            self.record(i, by_value[i])
        self.estimating = not self.theta_is_known
        if self.estimating:
            self.theta = 1
        Glm.bind(self, response)
        self.resolution *= 1e12  # this deviance is a difference of terms as large as y
        return 0

    cdef void record(self, double y, double weight) noexcept nogil:
        if weight > 0:
            self.values[self.n_values], self.tallies[self.n_values] = y, weight
            self.n_values += 1

    cdef int bind_rows(self, Family whole, Response rows) except -1 nogil:
        self.theta, self.estimating = (<NegativeBinomial>whole).theta, False
        return Glm.bind_rows(self, whole, rows)

    cdef bint measure(self, const double* y, index n, Rows* rows) noexcept nogil:
        if not Poisson.measure(self, y, n, rows):
            return False
        overdisperse(y, n, self.theta, rows)
        return True

    cdef double saturation_gap(self, double* slope, double* bend) noexcept nogil:
        """Twice the saturated Poisson loglik less this family's, and its derivatives in theta."""
        cdef double theta = self.theta, gap = 0, y, first, second, own_first, own_second
        cdef double own = stirling_remainder(theta, &own_first, &own_second)
        cdef index i
        slope[0] = bend[0] = 0
        for i in range(self.n_values):
            y = self.values[i]
            gap += self.tallies[i] * (
                log1p(y / theta) + 2 * (own - stirling_remainder(y + theta, &first, &second))
            )
            slope[0] += self.tallies[i] * (2 * (own_first - first) - y / (theta * (y + theta)))
            bend[0] += self.tallies[i] * (
                2 * (own_second - second) + y * (y + 2 * theta) / (theta * (y + theta)) ** 2
            )
        return gap

    cdef bint estimate_theta(self, const double* eta) noexcept nogil:
        """Newton's method in log(theta), from the last estimate. False if `eta` is invalid."""
        cdef double low = -INFINITY, high = INFINITY, slope, bend, here, target
        cdef index first, n
        cdef Rows rows
        for _ in range(100):
            self.saturation_gap(&slope, &bend)
            first = 0
            while first < self.response.n:
                n = min(BLOCK, self.response.n - first)
                if not self.describe(eta + first, first, n, &rows):
                    return False
                differentiate(self.response.y + first, n, self.theta, &rows)
                slope += 2 * dot(self.response.weight + first, rows.scratch, n)
                bend += 2 * dot(self.response.weight + first, rows.rest, n)
                first += n
            slope, bend = self.theta * slope, self.theta * (slope + self.theta * bend)

            here = log(self.theta)
            if slope > 0:
                high = here
            else:
                low = here
            target = here - slope / max(bend, fabs(slope) / 2, 1e-300)  # a step of at most 2
            if not low <= target <= high:
                target = (low + high) / 2
            self.theta = min(max(exp(target), LEAST_THETA), MOST_THETA)
            if fabs(log(self.theta) - here) < 1e-4:
                break
        return True

    cdef double evaluate(self, const double* eta) noexcept nogil:
        cdef double slope, bend
        if self.in_pilot or not self.estimating:
            return Glm.evaluate(self, eta)
        if not self.estimate_theta(eta):
            self.met_invalid = True
            return INFINITY
        return Glm.evaluate(self, eta) + self.saturation_gap(&slope, &bend)

    cdef double reported_deviance(self, double deviance) noexcept nogil:
        cdef double slope, bend
        return deviance - self.saturation_gap(&slope, &bend) if self.estimating else deviance

    cdef double loglik(self, double deviance, double dispersion) noexcept nogil:
        cdef double slope, bend
        if not self.estimating:
            deviance += self.saturation_gap(&slope, &bend)
        return Poisson.loglik(self, deviance, dispersion)

    cdef void extras(self, double* out) noexcept nogil:
        out[0] = self.theta
