"""Families made of a link and a variance function."""

from libc.math cimport INFINITY, fabs, isfinite, log

from ..base.threads cimport spread_alike, worthwhile
from ..base.vmath cimport copy, dot, pieces, smallest, total, vectorised, vlog, weighted_dot
from .family cimport BLOCK, Response, repeats_of
from .links cimport IDENTITY, INVERSE, INVERSE_SQUARED, LOG, SQRT, approximate, invert, link_named

cdef enum:
    SLAB = 2 * BLOCK  # rows that one thread takes at a time
    OPERATIONS_PER_ROW = 24

cdef double NEAR_EDGE = 1e-4  # as a share of the furthest row's distance from it
cdef double UNUSUAL = 3  # dispersions, beyond the largest deviance that a row has by chance
cdef double SWAMPED = 0.3  # the responses' squared mean, over their mean square


cdef vectorised differentiate(
    const Rows* rows, const double* prior, index n, double* score, double* weight
) noexcept nogil:
    cdef index i
    cdef double ratio
    for i in range(n):
        ratio = prior[i] * rows.slope[i] / rows.variance[i]
        score[i] = ratio * rows.residual[i]
        weight[i] = ratio * rows.slope[i]


cdef vectorised differentiate_squares(
    const double* y, const double* prior, const double* eta, index n,
    double* residual, double* score, double* weight,
) noexcept nogil:
    cdef index i
    for i in range(n):
        residual[i] = y[i] - eta[i]
    for i in range(n):
        score[i] = prior[i] * residual[i]
    copy(prior, weight, n)


cdef vectorised push_from_edge(
    const double* eta, const double* prior, double edge, double side, double strength, index n,
    double* distance, double* score, double* weight,
) noexcept nogil:
    """`distance` gets 1 for absent rows, and for those at the edge that no column reaches."""
    cdef index i
    cdef double gap
    cdef double[BLOCK] push
    cdef bint counts
    for i in range(n):
        gap = side * (eta[i] - edge)
        counts = (gap > 1e-100) & (prior[i] > 0)
        distance[i] = gap if counts else 1
        push[i] = (1 if counts else 0.0) / distance[i]
    for i in range(n):
        score[i] += side * strength * push[i]
        weight[i] += strength * push[i] * push[i]


cdef double add_barrier(Glm family, index first, index n) noexcept nogil:
    cdef double result = 0, edge
    cdef double[BLOCK] distance
    cdef int side
    for side in range(-1, 2, 2):
        edge = family.lowest if side > 0 else family.highest
        if isfinite(edge):
            push_from_edge(
                family._eta + first, family.response.weight + first, edge, side, family.barrier, n,
                distance, family.score + first, family.weight + first,
            )
            vlog(distance, distance, n)
            result -= 2 * family.barrier * total(distance, n)
    return result


cdef double evaluate_block(Glm family, index first, index n) noexcept nogil:
    cdef Rows rows
    cdef const double* prior = family.response.weight + first
    if family.in_pilot:
        differentiate_squares(
            family.pilot_response + first, family.pilot_weight + first, family._eta + first, n,
            rows.residual, family.score + first, family.weight + first,
        )
        return dot(family.score + first, rows.residual, n)
    if not family.describe(family._eta + first, first, n, &rows):
        return INFINITY
    differentiate(&rows, prior, n, family.score + first, family.weight + first)
    return dot(prior, rows.deviance, n) + (add_barrier(family, first, n) if family.barrier else 0)


cdef void evaluate_slab(void* family, index slab, int thread) noexcept nogil:
    cdef index first = slab * SLAB, end = min(first + SLAB, (<Glm>family).response.n)
    cdef double deviance = 0
    while first < end:
        deviance += evaluate_block(<Glm>family, first, min(BLOCK, end - first))
        first += BLOCK
    (<Glm>family)._partial_sums[slab] = deviance


cdef class Glm(Family):
    """A subclass supplies `measure` and `loglik`. The curvature is Fisher's information."""

    def __init__(self, str link):
        self.link = link_named(link)
        self._set_traits()

    cdef void _set_traits(self) noexcept nogil:
        cdef Kind link = self.link
        # The link is the mean to this power, with 0 for the logarithm.
        cdef double exponent = (
            1 if link == IDENTITY else 0.5 if link == SQRT else 0 if link == LOG
            else -1 if link == INVERSE else -2 if link == INVERSE_SQUARED else INFINITY
        )
        self.is_canonical = self.in_pilot or exponent == 1 - self.power
        self.has_constant_curvature = self.in_pilot or (
            exponent == 1 - self.power / 2 and link != SQRT
        )
        self.is_quadratic = self.is_canonical and self.has_constant_curvature
        self.has_invalid_predictors = isfinite(exponent) and link != LOG and not (
            link == IDENTITY and self.power == 0
        )
        self.lowest, self.highest = 0 if self.power else -INFINITY, INFINITY

    cdef void use_barrier(self, double strength) noexcept nogil:
        self.barrier = strength
        self._set_traits()
        self.has_constant_curvature &= strength == 0

    cdef bint is_near_edge(self, const double* eta) noexcept nogil:
        cdef double nearest = INFINITY, furthest = 0, distance
        cdef index i
        for i in range(self.response.n if self.has_invalid_predictors and not self.in_pilot else 0):
            distance = min(eta[i] - self.lowest, self.highest - eta[i])
            if distance > 0 and self.response.weight[i] > 0:
                nearest, furthest = min(nearest, distance), max(furthest, distance)
        return nearest < NEAR_EDGE * furthest

    cdef bint measure(self, const double* y, index n, Rows* rows) noexcept nogil:
        """Sets residual, variance and deviance from the means. False if one is invalid."""
        return False

    cdef double variance_slope(self, double mean, double variance) noexcept nogil:
        return self.power * variance / mean if mean else 0

    cdef double safe_mean(self, double y) noexcept nogil:
        """A mean near y, strictly inside the valid range."""
        return y if y > 0 else self.least_positive

    cdef int bind(self, Response response) except -1 nogil:
        cdef index i, n = response.n
        cdef double least = INFINITY
        Family.bind(self, response)
        for i in range(n):
            if 0 < response.y[i] < least and response.weight[i] > 0:
                least = response.y[i]
        self.least_positive = least if least < INFINITY else 1
        self.mean_response = dot(response.weight, response.y, n) / total(response.weight, n)
        self.has_absent_rows = smallest(response.weight, n) == 0
        self.met_invalid = False
        self.use_pilot(False)
        self.has_log_pilot = self.link == LOG and self.power > 0 and not self.has_invalid_predictors
        cdef double unit = max(fabs(self.mean_response), self.least_positive) ** (2 - self.power)
        self.resolution = 1e-26 * unit * total(response.weight, n)  # means round at 1e-13
        self.smallness = (
            min(self.mean_response ** (2 - self.power), 1.0) if self.mean_response > 0 else 1
        )
        return self.doubles(&self._partial_sums, pieces(n, SLAB))

    cdef int bind_rows(self, Family whole, Response rows) except -1 nogil:
        cdef index n = rows.n
        Family.bind(self, rows)
        self.resolution = whole.resolution * n / whole.response.n
        self.least_positive = (<Glm>whole).least_positive
        self.mean_response = (<Glm>whole).mean_response
        self.has_absent_rows = (<Glm>whole).has_absent_rows
        self.met_invalid = False
        self.in_pilot = (<Glm>whole).in_pilot
        if self.in_pilot:
            self.pilot_response = (<Glm>whole).pilot_response + (rows.y - whole.response.y)
            self.pilot_weight = (<Glm>whole).pilot_weight + (rows.y - whole.response.y)
        self._set_traits()
        return self.doubles(&self._partial_sums, pieces(n, SLAB))

    cdef int use_pilot(self, bint on) except -1 nogil:
        """The stand-in is the expansion about means close to the responses."""
        cdef index n = self.response.n, first = 0, count, i
        cdef double[BLOCK] eta
        cdef Rows rows
        self.in_pilot = on
        self._set_traits()
        if not on:
            return 0
        self.doubles(&self._pilot, 2 * n)
        self.pilot_response, self.pilot_weight = self._pilot, self._pilot + n
        while first < n:
            count = min(BLOCK, n - first)
            for i in range(count):
                eta[i] = approximate(self.link, self.safe_mean(self.response.y[first + i]))
            self.describe(eta, first, count, &rows)
            differentiate(
                &rows, self.response.weight + first, count, rows.scratch, self._pilot + n + first
            )
            for i in range(count):
                self._pilot[first + i] = eta[i] + rows.residual[i] / rows.slope[i]
            first += count
        if self.has_log_pilot:  # their own weights would leave the fit to the largest responses
            copy(self.response.weight, self._pilot + n, n)
        return 0

    cdef bint is_swamped(self, const double* eta, double deviance, bint is_wide) noexcept nogil:
        """Whether a few responses would mislead a search from the fit last evaluated.

        On wide data, chance columns fit the largest ones. And where the variance grows as fast as
        the squared mean, a response far below its mean has no pull to match its deviance.
        """
        cdef const double* y = self.response.y
        cdef const double* weight = self.response.weight
        cdef index n = self.response.n, lowest = 0, i
        cdef double least = 0
        cdef Rows rows
        if is_wide and (
            self.mean_response * dot(weight, y, n) < SWAMPED * weighted_dot(y, y, weight, n)
        ):
            return True
        if self.power < 2:
            return False
        for i in range(n):
            if self.score[i] < least * self.weight[i]:
                lowest, least = i, self.score[i] / self.weight[i]
        self.describe(eta + lowest, lowest, 1, &rows)
        return rows.deviance[0] * total(weight, n) > (2 * log(self.count) + UNUSUAL) * deviance

    cdef double null_predictor(self, index predictor) noexcept nogil:
        if self.is_quadratic and not self.in_pilot:
            return self.mean_response
        return approximate(self.link, self.safe_mean(self.mean_response))

    cdef bint describe(self, const double* eta, index first, index n, Rows* rows) noexcept nogil:
        """Fills `rows` for the n <= BLOCK responses from `first`, whose predictors are `eta`."""
        cdef double[BLOCK] present
        cdef double harmless
        cdef index i
        if self.has_absent_rows:
            harmless = self.null_predictor(0)
            for i in range(n):
                present[i] = eta[i] if self.response.weight[first + i] > 0 else harmless
            eta = present
        return invert(self.link, eta, n, rows) and self.measure(self.response.y + first, n, rows)

    cdef double evaluate(self, const double* eta) noexcept nogil:
        cdef index n = self.response.n, slabs = pieces(n, SLAB)
        self._eta = eta
        cdef int threads = worthwhile(self.threads, n * OPERATIONS_PER_ROW)
        spread_alike(evaluate_slab, <void*>self, slabs, threads)
        cdef double deviance = total(self._partial_sums, slabs)
        if isfinite(deviance):
            return deviance if self.barrier else max(deviance, 0)
        self.met_invalid = True
        return INFINITY

    cdef double pearson(self, const double* eta, double* excess) noexcept nogil:
        """`excess` omits each row's skewness term, which makes its variance 2 at any mean."""
        cdef index first = 0, count, i
        cdef double statistic = 0, skew = 0, slope
        cdef const double* prior
        cdef Rows rows
        while first < self.response.n:
            count, prior = min(BLOCK, self.response.n - first), self.response.weight + first
            self.describe(eta + first, first, count, &rows)
            for i in range(count):
                rows.scratch[i] = rows.residual[i] / rows.variance[i]
            statistic += weighted_dot(rows.scratch, rows.residual, prior, count)
            for i in range(count):
                if prior[i] > 0:
                    slope = self.variance_slope(rows.mean[i], rows.variance[i])
                    skew += repeats_of(&self.response, first + i) * rows.scratch[i] * slope
            first += count
        excess[0] = statistic - skew
        return statistic

    cdef double sum_of_logs(self, const double* values, bint per_repeat) noexcept nogil:
        """Over the rows present, by frequency; of values / frequency if `per_repeat`."""
        cdef index first = 0, count, i
        cdef double result = 0
        cdef double[BLOCK] logs
        cdef double[BLOCK] repeats
        while first < self.response.n:
            count = min(BLOCK, self.response.n - first)
            for i in range(count):
                repeats[i], logs[i] = 0, 1
                if self.response.weight[first + i] > 0:
                    repeats[i] = repeats_of(&self.response, first + i)
                    logs[i] = values[first + i] / repeats[i] if per_repeat else values[first + i]
            vlog(logs, logs, count)
            result += dot(repeats, logs, count)
            first += count
        return result
