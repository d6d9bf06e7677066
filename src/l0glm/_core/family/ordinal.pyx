"""Proportional odds: P(y <= k) = expit(threshold[k] - eta). Responses are class numbers.

A class's probability factorises as expit(a) expit(-b) (1 - exp(b - a)), with a and b the
distances from eta to the thresholds above and below it.
"""

from libc.math cimport INFINITY, exp, expm1, isfinite, log, sqrt

from ..base.linalg cimport tridiagonal_solve
from ..base.vmath cimport add_scaled, copy, dot, index, largest, smallest, total, vlog, zero
from .family cimport BLOCK, Family, Response
from .links cimport LOGIT, Rows, invert

cdef double SETTLED = 1e-10, ROUNDING = 1e-8  # in deviance
cdef double SHORTEST_STEP = 1e-10
cdef double LOGISTIC_WIDTH = 10  # no step of a threshold goes further beyond the predictors' range
cdef double FAR = 4  # standard deviations
cdef int MOST_STEPS = 100, TRIMS = 5


cdef void trim_moments(
    const double* x, const double* weight, index n, double* mean, double* variance
) noexcept nogil:
    """Takes them again, without the rows that they show to be outliers."""
    cdef double whole = 1e-300, first = 0, second = 0, distance
    cdef index i
    for i in range(n):
        distance = x[i] - mean[0]
        if distance * distance <= FAR * FAR * (variance[0] + 1):
            whole += weight[i]
            first += weight[i] * distance
            second += weight[i] * distance * distance
    mean[0] += first / whole
    variance[0] = max(second / whole - (first / whole) ** 2, 0)


cdef class Ordinal(Family):
    """Vectors over thresholds have a spare entry at each end: class k lies between k and k + 1."""

    cdef index classes
    cdef bint started
    cdef double* class_weight
    cdef double* edges
    cdef double* previous
    cdef double* gradient
    cdef double* step
    cdef double* diagonal  # of the thresholds' Hessian
    cdef double* beside
    cdef double* factor
    cdef double* last_eta
    cdef double* weight_above  # each row's curvature at the threshold above it

    def __init__(self, index classes):
        self.classes = classes
        self.n_extras = classes - 1
        self.coupled = self.has_own_intercept = self.is_canonical = self.can_separate = True

    cdef int bind(self, Response response) except -1 nogil:
        cdef index i, size = self.classes + 1
        self.doubles(&self.class_weight, size)
        self.doubles(&self.edges, size)
        self.doubles(&self.previous, size)
        self.doubles(&self.gradient, size)
        self.doubles(&self.step, size)
        self.doubles(&self.diagonal, size)
        self.doubles(&self.beside, size)
        self.doubles(&self.factor, 2 * size)
        self.doubles(&self.weight_above, response.n)
        self.doubles(&self.last_eta, response.n)
        zero(self.class_weight, size)
        for i in range(response.n):
            self.class_weight[<index>response.y[i]] += response.weight[i]
        self.resolution = 1e-15 * total(response.weight, response.n)
        self.started = False
        return Family.bind(self, response)

    cdef void guess_edges(self, const double* eta) noexcept nogil:
        """Matches the class shares, as though eta plus the noise were logistic."""
        cdef index k, n = self.response.n
        cdef const double* prior = self.response.weight
        cdef double whole = total(prior, n), below = 0, mean = 0, variance = INFINITY
        for _ in range(TRIMS):
            trim_moments(eta, prior, n, &mean, &variance)
        self.edges[0], self.edges[self.classes] = -INFINITY, INFINITY
        for k in range(1, self.classes):
            below += self.class_weight[k - 1]
            self.edges[k] = mean + log(below / (whole - below)) * sqrt(1 + variance / 3)

    cdef double evaluate_at_edges(self, const double* eta) noexcept nogil:
        """The deviance with the thresholds as they are, and all derivatives."""
        cdef index first = 0, n, i, k
        cdef double deviance = 0, gap, pull, prior
        cdef Rows above, below
        zero(self.gradient, self.classes + 1)
        zero(self.diagonal, self.classes + 1)
        for k in range(1, self.classes - 1):
            gap = self.edges[k + 1] - self.edges[k]
            if not gap > 0:
                return INFINITY
            deviance -= 2 * self.class_weight[k] * log(-expm1(-gap))
            pull = self.class_weight[k] / expm1(gap)
            self.beside[k] = pull / expm1(-gap)
            self.gradient[k] -= pull
            self.gradient[k + 1] += pull
            self.diagonal[k] -= self.beside[k]
            self.diagonal[k + 1] -= self.beside[k]

        while first < self.response.n:
            n = min(BLOCK, self.response.n - first)
            for i in range(n):
                k = <index>self.response.y[first + i]
                above.residual[i] = self.edges[k + 1] - eta[first + i]
                below.residual[i] = self.edges[k] - eta[first + i]
            invert(LOGIT, above.residual, n, &above)
            invert(LOGIT, below.residual, n, &below)
            for i in range(n):
                k, prior = <index>self.response.y[first + i], self.response.weight[first + i]
                above.deviance[i] = above.mean[i] * below.rest[i]
                self.score[first + i] = prior * (below.mean[i] - above.rest[i])
                self.weight_above[first + i] = prior * above.slope[i]
                self.weight[first + i] = prior * (above.slope[i] + below.slope[i])
                self.gradient[k + 1] += prior * above.rest[i]
                self.gradient[k] -= prior * below.mean[i]
                self.diagonal[k + 1] += prior * above.slope[i]
                self.diagonal[k] += prior * below.slope[i]
            vlog(above.deviance, above.deviance, n)
            deviance -= 2 * dot(self.response.weight + first, above.deviance, n)
            first += n
        return deviance if isfinite(deviance) else INFINITY

    cdef void solve(self, double* x) noexcept nogil:
        """Divides a vector over thresholds by their Hessian."""
        cdef index size = self.classes - 1
        copy(self.diagonal + 1, self.factor, size)
        copy(self.beside + 1, self.factor + size, size - 1)
        if not tridiagonal_solve(self.factor, self.factor + size, size, x + 1):
            zero(x + 1, size)
        x[0] = x[self.classes] = 0

    cdef inline double pull_on(self, index i) noexcept nogil:
        """The change in row i's score when the thresholds move by `step`."""
        cdef index k = <index>self.response.y[i]
        return self.weight[i] * self.step[k] + self.weight_above[i] * (
            self.step[k + 1] - self.step[k]
        )

    cdef double optimise_edges(self, const double* eta, double deviance) noexcept nogil:
        """Newton's method from the thresholds last evaluated, whose deviance is given."""
        cdef index k, i
        cdef double gain, length, trial
        cdef double reach = largest(eta, self.response.n) - smallest(eta, self.response.n)
        for _ in range(MOST_STEPS):
            copy(self.gradient, self.step, self.classes + 1)
            self.solve(self.step)
            gain = dot(self.gradient, self.step, self.classes + 1)
            if gain < SETTLED:  # the last step is too short to need an evaluation
                add_scaled(1, self.step, self.edges, self.classes + 1)
                for i in range(self.response.n):
                    self.score[i] += self.pull_on(i)
                return deviance - gain
            copy(self.edges, self.previous, self.classes + 1)
            length = sqrt(dot(self.step, self.step, self.classes + 1))
            length = min(1, (reach + LOGISTIC_WIDTH) / length)
            while True:
                for k in range(1, self.classes):
                    self.edges[k] = self.previous[k] + length * self.step[k]
                trial = self.evaluate_at_edges(eta)
                if trial <= deviance + ROUNDING or not length > SHORTEST_STEP:
                    break
                length /= 4
            if length <= SHORTEST_STEP:  # some row lies beyond the link's reach
                return trial
            deviance = trial
        return deviance

    cdef double evaluate(self, const double* eta) noexcept nogil:
        cdef double deviance = INFINITY
        cdef index n = self.response.n
        if self.started:
            add_scaled(-1, eta, self.last_eta, n)
            self.follow(self.last_eta)
            add_scaled(-1, self.step, self.edges, self.classes + 1)
            deviance = self.evaluate_at_edges(eta)
        copy(eta, self.last_eta, n)
        if deviance > 2 * total(self.class_weight, self.classes) * log(self.classes):
            self.guess_edges(eta)  # the last thresholds do worse than a uniform guess
            deviance = self.evaluate_at_edges(eta)
        self.started = deviance < INFINITY
        return self.optimise_edges(eta, deviance) if self.started else INFINITY

    cdef void follow(self, const double* x) noexcept nogil:
        """`step` gets the best thresholds' derivative along a change x in the predictor."""
        cdef index i, k
        zero(self.step, self.classes + 1)
        for i in range(self.response.n):
            k = <index>self.response.y[i]
            self.step[k + 1] += self.weight_above[i] * x[i]
            self.step[k] += (self.weight[i] - self.weight_above[i]) * x[i]
        self.solve(self.step)

    cdef void curve(self, const double* x, double* out) noexcept nogil:
        """As the thresholds follow x, they take back part of each row's own curvature."""
        cdef index i
        self.follow(x)
        for i in range(self.response.n):
            out[i] = self.weight[i] * x[i] - self.pull_on(i)

    cdef void split_score(self, const double* x, double* out) noexcept nogil:
        """The thresholds follow x, and add their own scores."""
        cdef index i, k
        cdef double above, below, pull
        self.follow(x)
        for i in range(self.response.n):
            k = <index>self.response.y[i]
            above, below = self.edges[k + 1] - self.last_eta[i], self.edges[k] - self.last_eta[i]
            pull = 1 / expm1(self.edges[k + 1] - self.edges[k])
            out[i] = x[i] * self.score[i] + self.response.weight[i] * (
                self.step[k + 1] * (pull + 1 / (1 + exp(above)))
                - self.step[k] * (pull + 1 / (1 + exp(-below)))
            )

    cdef void extras(self, double* out) noexcept nogil:
        copy(self.edges + 1, out, self.classes - 1)
