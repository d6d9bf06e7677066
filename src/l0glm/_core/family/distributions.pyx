"""Unit deviances, variance functions and normalising constants of the classical families."""

from libc.math cimport INFINITY, M_PI, NAN, exp, fabs, log

from ..base.vmath cimport index, largest, smallest, vectorised, vexp, vlog, weighted_dot
from .family cimport Family, Response, Scale, dispersion_at, repeats_of, scaled, stirling_remainder
from .links cimport IDENTITY, LOG, LOGIT, SQRT, Rows

cdef double LOG_2PI = log(2 * M_PI)

cdef enum:
    TABULATED = 256

# -loglik of a Poisson count at a mean equal to itself
cdef double[TABULATED] SATURATED_LOSS


cdef double saturated_loss(double y) noexcept nogil:
    """log y! - y log y + y."""
    if y < TABULATED and y == <int>y and (y == 0 or SATURATED_LOSS[<int>y]):
        return SATURATED_LOSS[<int>y]
    return (LOG_2PI + log(y)) / 2 + stirling_remainder(y, NULL, NULL)


for _count in range(TABULATED):
    SATURATED_LOSS[_count] = saturated_loss(_count)


cdef double normal_loglik(Glm family, double deviance, double dispersion) noexcept nogil:
    cdef double log_weights = family.sum_of_logs(family.response.weight, True)
    return (log_weights - deviance / dispersion - family.count * (LOG_2PI + log(dispersion))) / 2


cdef inline double uncancelled(double deviance, double u, double unit, double p) noexcept nogil:
    """A power family's deviance; by its series where u = (y - mean) / mean is so small that the
    closed form cancels. `unit` is mean^(2 - p)."""
    cdef double series = 1 - u * (p / 3) * (
        1 - u * ((p + 1) / 4) * (1 - u * ((p + 2) / 5) * (1 - u * ((p + 3) / 6)))
    )
    return unit * u * u * series if fabs(u) < 0.003 else deviance


cdef vectorised measure_gaussian(const double* y, index n, Rows* rows) noexcept nogil:
    cdef index i
    for i in range(n):
        rows.residual[i] = y[i] - rows.mean[i]
        rows.variance[i] = 1
        rows.deviance[i] = rows.residual[i] * rows.residual[i]


cdef class Gaussian(Glm):
    def __cinit__(self):
        self.power = 0

    cdef int bind(self, Response response) except -1 nogil:
        Glm.bind(self, response)
        # Residuals round at a few dozen ulps of y.
        self.resolution = 1e-28 * weighted_dot(response.y, response.y, response.weight, response.n)
        return 0

    cdef double safe_mean(self, double y) noexcept nogil:
        return y if y < 0 and self.link != LOG else Glm.safe_mean(self, y)

    cdef bint measure(self, const double* y, index n, Rows* rows) noexcept nogil:
        measure_gaussian(y, n, rows)
        return True

    cdef double loglik(self, double deviance, double dispersion) noexcept nogil:
        return normal_loglik(self, deviance, dispersion)


cdef vectorised measure_binomial(const double* y, index n, bint binary, Rows* rows) noexcept nogil:
    cdef index i
    for i in range(n):
        rows.residual[i] = y[i] * rows.rest[i] - (1 - y[i]) * rows.mean[i]
        rows.variance[i] = rows.mean[i] * rows.rest[i]
    if binary:
        for i in range(n):
            rows.scratch[i] = y[i] * rows.mean[i] + (1 - y[i]) * rows.rest[i]
        vlog(rows.scratch, rows.scratch, n)
        for i in range(n):
            rows.deviance[i] = -2 * rows.scratch[i]
        return
    for i in range(n):
        rows.deviance[i] = y[i] / rows.mean[i]
        rows.scratch[i] = (1 - y[i]) / rows.rest[i]
    vlog(rows.deviance, rows.deviance, n)
    vlog(rows.scratch, rows.scratch, n)
    for i in range(n):
        rows.deviance[i] = 2 * (y[i] * rows.deviance[i] + (1 - y[i]) * rows.scratch[i])


cdef class Binomial(Glm):
    """Proportions, with trials as weights."""

    def __cinit__(self):
        self.power = NAN
        self.can_separate = True

    cdef void _set_traits(self) noexcept nogil:
        Glm._set_traits(self)
        self.is_canonical = self.in_pilot or self.link == LOGIT
        self.has_invalid_predictors = self.link == LOG or self.link == IDENTITY
        self.lowest = -INFINITY if self.link == LOG else 0
        self.highest = 0 if self.link == LOG else 1

    cdef int bind(self, Response response) except -1 nogil:
        cdef index i
        cdef double trials = 0
        cdef bint binary = True
        Glm.bind(self, response)
        for i in range(response.n):
            binary &= (response.y[i] == 0) | (response.y[i] == 1)
            trials += response.weight[i]
        self.is_binary, self.smallness = binary, 1
        self.resolution = 1e-15 * trials
        return 0

    cdef int bind_rows(self, Family whole, Response rows) except -1 nogil:
        self.is_binary = whole.is_binary
        return Glm.bind_rows(self, whole, rows)

    cdef double safe_mean(self, double y) noexcept nogil:
        return 0.25 if y <= 0 else 0.75 if y >= 1 else y

    cdef double variance_slope(self, double mean, double variance) noexcept nogil:
        return 1 - 2 * mean

    cdef bint measure(self, const double* y, index n, Rows* rows) noexcept nogil:
        measure_binomial(y, n, self.is_binary, rows)
        return not self.has_invalid_predictors or smallest(rows.variance, n) > 0

    cdef double loglik(self, double deviance, double dispersion) noexcept nogil:
        cdef index i
        cdef double result = -deviance / 2, repeats, trials, y
        for i in range(0 if self.is_binary else self.response.n):
            if self.response.weight[i] > 0:
                repeats = repeats_of(&self.response, i)
                trials, y = self.response.weight[i] / repeats, self.response.y[i]
                result += repeats * (
                    saturated_loss(trials)
                    - saturated_loss(trials * y) - saturated_loss(trials * (1 - y))
                )
        return result


cdef vectorised measure_poisson(const double* y, index n, Rows* rows) noexcept nogil:
    cdef index i
    for i in range(n):
        rows.residual[i] = y[i] - rows.mean[i]
        rows.variance[i] = rows.mean[i]
        rows.rest[i] = 1 / rows.mean[i]
        rows.scratch[i] = y[i] * rows.rest[i]
    vlog(rows.scratch, rows.scratch, n)
    for i in range(n):
        rows.deviance[i] = uncancelled(
            2 * (y[i] * rows.scratch[i] - rows.residual[i]), rows.residual[i] * rows.rest[i],
            rows.mean[i], 1,
        )


cdef vectorised soften_zeros(const double* y, index n, double least, Rows* rows) noexcept nogil:
    """Keeps the weight of zero counts below 1 / least, and their score as it is."""
    cdef index i
    cdef double softened
    for i in range(n):
        softened = max(rows.mean[i], least)
        rows.variance[i] = softened if y[i] == 0 else rows.variance[i]
        rows.residual[i] = -softened if y[i] == 0 else rows.residual[i]


cdef vectorised lift_means(index n, double least, Rows* rows) noexcept nogil:
    cdef index i
    for i in range(n):
        rows.mean[i] = max(rows.mean[i], least)


cdef class Poisson(Glm):
    def __cinit__(self, link, *parameters):
        self.power = 1
        self.can_separate = link == "log"
        self.prefers_pilot = link in ("identity", "sqrt")

    cdef double safe_mean(self, double y) noexcept nogil:
        # Half a count more than observed, which is where small counts' weights are least biased.
        return max(y, 0) + self.least_positive / 2 if self.in_pilot else Glm.safe_mean(self, y)

    cdef bint measure(self, const double* y, index n, Rows* rows) noexcept nogil:
        if self.link == IDENTITY or self.link == SQRT:
            if smallest(rows.mean, n) < 0:
                return False
            # A count that no column covers is very costly, not impossible: the search goes on.
            lift_means(n, 1e-30 * self.least_positive, rows)
        measure_poisson(y, n, rows)
        # A zero count's loss is linear, yet its Fisher weight 1 / mean would pin the mean at
        # zero. That barrier is wanted only once some step has made a mean negative.
        if self.link == IDENTITY and not self.met_invalid:
            soften_zeros(y, n, 0.01 * self.least_positive, rows)
        return True

    cdef bint is_possible(self, const double* eta) noexcept nogil:
        cdef index i
        for i in range(0 if self.link == LOG else self.response.n):
            if eta[i] <= 0 < self.response.y[i] * self.response.weight[i]:
                return False
        return True

    cdef double loglik(self, double deviance, double dispersion) noexcept nogil:
        cdef index i
        cdef double result = -deviance / 2
        for i in range(self.response.n):
            result -= self.response.weight[i] * saturated_loss(self.response.y[i])
        return result


cdef vectorised measure_gamma(const double* y, index n, Rows* rows) noexcept nogil:
    cdef index i
    for i in range(n):
        rows.residual[i] = y[i] - rows.mean[i]
        rows.variance[i] = rows.mean[i] * rows.mean[i]
        rows.deviance[i] = y[i] / rows.mean[i]
    vlog(rows.deviance, rows.scratch, n)
    for i in range(n):
        rows.deviance[i] = uncancelled(
            2 * (rows.deviance[i] - 1 - rows.scratch[i]), rows.residual[i] / rows.mean[i], 1, 2
        )


cdef class Gamma(Glm):
    """A row of prior weight w has shape w / dispersion."""

    cdef bint equal_weights

    def __cinit__(self):
        self.power = 2

    cdef int bind(self, Response response) except -1 nogil:
        self.equal_weights = not response.frequency and (
            smallest(response.weight, response.n) == largest(response.weight, response.n)
        )
        return Glm.bind(self, response)

    cdef bint measure(self, const double* y, index n, Rows* rows) noexcept nogil:
        measure_gamma(y, n, rows)
        return smallest(rows.mean, n) > 0

    cdef double shape_terms(self, double precision, double* slope, double* bend) noexcept nogil:
        """The sum of 2 stirling_remainder(shape), and its derivatives in log(precision)."""
        cdef index i
        cdef double result = 0, repeats, shape, first, second
        slope[0] = bend[0] = 0
        for i in range(1 if self.equal_weights else self.response.n):
            if self.response.weight[i] > 0:
                repeats = repeats_of(&self.response, i)
                shape = precision * self.response.weight[i] / repeats
                if self.equal_weights:
                    repeats = self.count
                result += 2 * repeats * stirling_remainder(shape, &first, &second)
                slope[0] += 2 * repeats * shape * first
                bend[0] += 2 * repeats * shape * (first + shape * second)
        return result

    cdef double best_dispersion(self, const Scale* scale, double deviance) noexcept nogil:
        cdef double dispersion = dispersion_at(scale, deviance), slope, bend, step = INFINITY
        if dispersion == scale.least or self.in_pilot:
            return dispersion
        cdef double precision = self.count / deviance
        for _ in range(50):  # Newton's method; the function is convex in log(precision)
            self.shape_terms(precision, &slope, &bend)
            step = (self.count - slope - deviance * precision) / (bend + deviance * precision)
            precision *= exp(step)
            if fabs(step) < 1e-5:
                break
        return 1 / precision

    cdef double profile(self, const Scale* scale, double deviance) noexcept nogil:
        cdef double slope, bend
        if scale.least == scale.most or self.in_pilot or deviance == INFINITY:
            return scaled(scale, deviance)
        cdef double dispersion = self.best_dispersion(scale, deviance)
        return (
            max(deviance, scale.floor) / dispersion + self.count * log(dispersion)
            + self.shape_terms(1 / dispersion, &slope, &bend)
        )

    cdef double loglik(self, double deviance, double dispersion) noexcept nogil:
        cdef double slope, bend
        return (
            normal_loglik(self, deviance, dispersion) - self.sum_of_logs(self.response.y, False)
            - self.shape_terms(1 / dispersion, &slope, &bend) / 2
        )


cdef vectorised measure_inverse_gaussian(const double* y, index n, Rows* rows) noexcept nogil:
    cdef index i
    cdef double relative
    for i in range(n):
        rows.residual[i] = y[i] - rows.mean[i]
        rows.variance[i] = rows.mean[i] * rows.mean[i] * rows.mean[i]
        relative = rows.residual[i] / rows.mean[i]
        rows.deviance[i] = relative * relative / y[i]


cdef class InverseGaussian(Glm):
    def __cinit__(self):
        self.power = 3

    cdef bint measure(self, const double* y, index n, Rows* rows) noexcept nogil:
        measure_inverse_gaussian(y, n, rows)
        return smallest(rows.variance, n) > 0

    cdef double loglik(self, double deviance, double dispersion) noexcept nogil:
        cdef double log_responses = self.sum_of_logs(self.response.y, False)
        return normal_loglik(self, deviance, dispersion) - 1.5 * log_responses


cdef vectorised raise_to(const double* x, double exponent, index n, double* out) noexcept nogil:
    cdef index i
    vlog(x, out, n)
    for i in range(n):
        out[i] *= exponent
    vexp(out, out, n)


cdef vectorised measure_tweedie(const double* y, index n, double p, Rows* rows) noexcept nogil:
    cdef index i
    cdef double saturated
    raise_to(rows.mean, 1 - p, n, rows.scratch)
    raise_to(y, 2 - p, n, rows.deviance)
    for i in range(n):
        saturated = rows.deviance[i] / ((1 - p) * (2 - p)) if y[i] > 0 else 0
        rows.residual[i] = y[i] - rows.mean[i]
        rows.variance[i] = rows.mean[i] / rows.scratch[i]
        rows.deviance[i] = uncancelled(
            2 * (saturated + rows.scratch[i] * (rows.mean[i] / (2 - p) - y[i] / (1 - p))),
            rows.residual[i] / rows.mean[i], rows.scratch[i] * rows.mean[i], p,
        )


cdef class Tweedie(Glm):
    """For a power above 1, other than 2."""

    def __init__(self, str link, double power):
        self.power = power
        self.can_separate = link == "log" and power < 2
        super().__init__(link)

    cdef bint measure(self, const double* y, index n, Rows* rows) noexcept nogil:
        measure_tweedie(y, n, self.power, rows)
        return smallest(rows.mean, n) > 0

    cdef double loglik(self, double deviance, double dispersion) noexcept nogil:
        return NAN
