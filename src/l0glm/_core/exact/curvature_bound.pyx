"""The bound for logistic and Poisson models, and for least squares with bounded coefficients.

A support that beats the bar has a deviance below the node's ceiling, which confines each row's
predictor to a range. Within those ranges the deviance lies above a quadratic that touches it at
any chosen point, and that quadratic is relaxed as in least squares.
"""

from libc.math cimport INFINITY, fabs, sqrt

from ..base.linalg cimport divide_by_factor
from ..base.vmath cimport (
    add_scaled, copy, dot, fill, index, padded, pieces, total, vectorised, vexp, vlog, weighted_dot,
    zero,
)
from ..family.family cimport BLOCK
from ..family.glm cimport Glm
from ..family.links cimport LOGIT
from ..model.channel cimport Channel
from ..model.model cimport Model
from ..problem.working_set cimport WorkingSet
from .bound cimport CLOSED, OPEN, Bound
from .node cimport Node
from .quadratic cimport Quadratic
from .relaxation cimport Relaxation

cdef double ONE = 1
cdef double SHORTEST = 0.01, LONGEST = 250  # distances in the predictor that can be computed with
cdef double WIDER = 1.25  # each guess at the ranges, than the last one's outcome
cdef int MOST_GUESSES = 16, MOST_TANGENTS = 2
cdef double LEAST_MOVE = 0.02
cdef double FAINT = 1e-6  # below this share of the mean curvature, a row may hide a direction


cdef vectorised lower_to_secant(
    const double* eta, const double* end, double side, bint is_logistic, index n, double* out
) noexcept nogil:
    """Lowers `out` to the curvature of the parabola that touches a row's deviance at `eta` and
    meets it at `end`. That has one peak as `end` moves, so a range's least is at an end."""
    cdef double[BLOCK] distance
    cdef double[BLOCK] mean
    cdef double[BLOCK] rise
    cdef index i
    for i in range(n):
        distance[i] = side * max(side * (end[i] - eta[i]), SHORTEST)
        if is_logistic:  # mirrored, so that the mean is the smaller probability
            distance[i] = -distance[i] if eta[i] > 0 else distance[i]
            mean[i] = -fabs(eta[i])
        else:
            mean[i] = eta[i]
    vexp(mean, mean, n)
    vexp(distance, rise, n)
    if is_logistic:
        for i in range(n):
            mean[i] /= 1 + mean[i]
            rise[i] = 1 + mean[i] * (rise[i] - 1)
        vlog(rise, rise, n)
        for i in range(n):
            rise[i] -= 1e-15
    else:
        for i in range(n):
            rise[i] = mean[i] * (rise[i] - 1)
    for i in range(n):
        out[i] = min(out[i], max(2 * (rise[i] - mean[i] * distance[i]) / distance[i] ** 2, 0))


cdef vectorised add_squares(const double* x, index n, double* out) noexcept nogil:
    cdef index i
    for i in range(n):
        out[i] += x[i] * x[i]


cdef class CurvatureBound(Bound):
    """After the drop tree's, a node's memory has the relaxation's r, the point of touch, and the
    rows' lowest and highest predictors."""

    cdef Quadratic quadratic
    cdef Relaxation relaxation
    cdef Channel channel
    cdef bint is_quadratic, is_logistic
    cdef index n
    cdef double* dual
    cdef double* tangent
    cdef double* low
    cdef double* high
    cdef double* curvature  # per row
    cdef double* centre
    cdef double* radius
    cdef double* rows
    cdef double* coef  # in the list's order

    def __init__(self, Model model, WorkingSet working, double deadline, Bound original=None):
        super().__init__(model, working, deadline)
        self.channel, self.n = self.refitter.first, working.n_rows
        self.is_quadratic = self.channel.family.is_quadratic
        self.is_logistic = (<Glm>self.channel.family).link == LOGIT
        self.sizes.scale = model.first.scale
        self.n_doubles += 2 * working.size + (0 if self.is_quadratic else 2 * self.n)
        self.quadratic = Quadratic(self.refitter, deadline)
        self.relaxation = Relaxation(self.quadratic, self.sizes)
        self.doubles(&self.curvature, padded(self.n))
        self.doubles(&self.centre, self.n)
        self.doubles(&self.radius, self.n)
        self.doubles(&self.coef, working.size)

    cdef void _open(self, Node* node) noexcept nogil:
        self.dual = node.memory + self.working.n_blocks + self.working.size
        self.tangent = self.dual + self.working.size
        self.low = self.tangent + self.working.size
        self.high = self.low + (0 if self.is_quadratic else self.n)

    cdef int start(self, Node* root) except -1 nogil:
        self._open(root)
        copy(self.refitter.model.first.coef, self.tangent, self.working.size)
        return Bound.start(self, root)

    cdef int _touch(self, const double* coef) except -1 nogil:
        """Evaluates the deviance at these coefficients. Returns whether that is safe."""
        cdef const double* eta
        cdef index i
        self.channel.newton.load(
            self.refitter.columns, self.refitter.count, coef, self.channel.usable
        )
        eta = self.channel.newton.eta
        for i in range(0 if self.is_quadratic or self.is_logistic else self.n):
            if not fabs(eta[i]) < LONGEST:
                return False
        return self.channel.newton.value < INFINITY

    cdef void _find_curvature(self) noexcept nogil:
        cdef const double* weight = self.channel.family.response.weight
        cdef const double* eta = self.channel.newton.eta
        cdef index first, count, i, piece
        if self.is_quadratic:
            copy(weight, self.curvature, self.n)
            return
        for piece in range(pieces(self.n, BLOCK)):
            first = piece * BLOCK
            count = min(BLOCK, self.n - first)
            for i in range(first, first + count):
                self.curvature[i] = INFINITY
            lower_to_secant(
                eta + first, self.low + first, -1, self.is_logistic, count, self.curvature + first
            )
            if self.is_logistic:
                lower_to_secant(
                    eta + first, self.high + first, 1, True, count, self.curvature + first
                )
        for i in range(self.n):
            self.curvature[i] *= weight[i]
            if not max(fabs(eta[i]), eta[i] - self.low[i], self.high[i] - eta[i]) < LONGEST:
                self.curvature[i] = 0  # which convexity allows over any range

    cdef bint _has_faint_rows(self) noexcept nogil:
        cdef const double* weight = self.channel.family.response.weight
        cdef double least = FAINT * total(self.curvature, self.n) / total(weight, self.n)
        cdef index i
        for i in range(self.n):
            if not self.curvature[i] >= least * weight[i]:
                return True
        return not least > 0

    cdef int _expand(self) except -1 nogil:
        """Makes the quadratic that touches at the last point. Returns whether it is a bound."""
        cdef index count = self.refitter.count, i, j
        cdef const index* columns = self.refitter.columns
        cdef const double* beta = self.channel.newton.beta
        cdef double constant = self.channel.newton.value, ridge
        self._find_curvature()
        self.quadratic.resize(count)
        cdef double* matrix = self.quadratic.matrix
        cdef double* cross = self.quadratic.cross
        self.working.panel.gram(columns, count, columns, count, self.curvature, matrix, count)
        self.channel.newton.curvature.pull_back(columns, count, self.channel.family.score, cross)
        for j in range(count):
            ridge = self.channel.newton.ridge[j]
            matrix[j + j * count] += ridge
            cross[j] -= ridge * beta[j]
            if beta[j] <= self.working.lower[columns[j]]:  # going up from here only costs more
                cross[j] = max(cross[j], 0)
            constant += 2 * cross[j] * beta[j]
        for j in range(count):
            self.coef[j] = dot(matrix + j + j * count, beta + j, count - j)
            for i in range(j):
                self.coef[j] += matrix[j + i * count] * beta[i]
            cross[j] += self.coef[j]
        if not self.quadratic.reduce(constant + dot(self.coef, beta, count)):
            return False
        return self.is_quadratic or not (self.quadratic.has_skipped and self._has_faint_rows())

    cdef int _find_ranges(self) except -1 nogil:
        """Of the predictors where the quadratic is below the ceiling: `centre` and `radius`."""
        cdef index count = self.refitter.count, n = self.n, stride = padded(n), i, j
        cdef double room = max(
            self.sizes.highest_ceiling() - self.quadratic.whole + self.quadratic.rounding, 0
        )
        self.quadratic.solve(NULL, self.coef)
        self.channel.newton.curvature.predict(
            self.refitter.columns, count, self.coef, self.channel.newton.offset, self.centre
        )
        self.doubles(&self.rows, stride * count)
        zero(self.rows, stride * count)
        for j in range(count):
            if not self.quadratic.skipped[j]:
                self.working.panel.add_product(
                    self.refitter.columns + j, 1, &ONE, 1, self.rows + j * stride
                )
        divide_by_factor(self.quadratic.matrix, count, True, self.rows, n, stride)
        zero(self.radius, n)
        for j in range(count):
            add_squares(self.rows + j * stride, n, self.radius)
        for i in range(n):
            self.radius[i] = sqrt(room * self.radius[i]) * (1 + 1e-6) + 1e-9
        return 0

    cdef int _enclose(self) except -1 nogil:
        """Guesses ranges until the quadratic that they give keeps strictly within them.

        The supports below the ceiling lie in a convex set around the fit, so none is outside.
        """
        cdef const double* eta = self.channel.newton.eta
        cdef const double* weight = self.channel.family.response.weight
        cdef double reach
        cdef bint is_inside
        cdef index i
        copy(eta, self.low, self.n)
        copy(eta, self.high, self.n)
        for _ in range(MOST_GUESSES):
            if not self._expand():
                return False
            self._find_ranges()
            is_inside = True
            for i in range(self.n):
                reach = self.radius[i] + fabs(self.centre[i] - eta[i]) if weight[i] > 0 else 0
                if not reach < INFINITY:
                    return False
                is_inside &= reach < self.high[i] - eta[i] or self.curvature[i] == 0
            if is_inside:
                fill(self.low, -INFINITY, self.n)  # for the last quadratic's ranges to replace
                fill(self.high, INFINITY, self.n)
                return True
            for i in range(self.n):
                reach = self.radius[i] + fabs(self.centre[i] - eta[i]) if weight[i] > 0 else 0
                self.low[i], self.high[i] = eta[i] - WIDER * reach, eta[i] + WIDER * reach
        return False

    cdef void _narrow_ranges(self) noexcept nogil:
        cdef index i
        for i in range(self.n):
            self.low[i] = max(self.low[i], min(self.centre[i] - self.radius[i], self.high[i]))
            self.high[i] = min(self.high[i], max(self.centre[i] + self.radius[i], self.low[i]))

    cdef void _move_tangent(self) noexcept nogil:
        """Toward the relaxed solution, which overshoots since the curvature is too low.

        It goes as far as lowers the relaxation with the true curvature.
        """
        cdef const index* columns = self.refitter.columns
        cdef const double* beta = self.channel.newton.beta
        cdef const double* ridge = self.channel.newton.ridge
        cdef index count = self.refitter.count, j
        cdef double length = 1, best = 0, least, value
        self.quadratic.solve(self.relaxation.coef, self.coef)
        add_scaled(-1, beta, self.coef, count)
        self.channel.newton.curvature.predict(columns, count, self.coef, NULL, self.centre)
        cdef double pull = dot(self.channel.family.score, self.centre, self.n) - weighted_dot(
            beta, self.coef, ridge, count
        )
        cdef double bend = weighted_dot(
            self.centre, self.centre, self.channel.family.weight, self.n
        ) + weighted_dot(self.coef, self.coef, ridge, count)
        least = self.relaxation.charge_at(beta, self.coef, 0)
        while length > LEAST_MOVE:
            value = length * (length * bend - 2 * pull)
            value += self.relaxation.charge_at(beta, self.coef, length)
            if value < least:
                best, least = length, value
            length *= 0.8
        for j in range(count):
            self.tangent[columns[j]] += best * self.coef[j]

    cdef int tighten(self, Node* node) except -1 nogil:
        cdef int verdict = self.settle_smallest(node) if self.fit_all(node, True) else CLOSED
        if verdict != OPEN or node.loss == -INFINITY or self.sizes.bar == INFINITY:
            return verdict
        self._open(node)
        if not self._touch(node.memory + self.working.n_blocks):
            return OPEN
        if self.is_quadratic or node.is_enclosed:
            if not self._expand():
                return OPEN
            if not self.is_quadratic:
                self._find_ranges()
        elif not self._enclose():
            return OPEN
        if not self.is_quadratic:
            node.is_enclosed = True
            self._narrow_ranges()
        verdict = self.relaxation.decide_by_dropping(node, self.importance)
        if verdict != OPEN or self.quadratic.tangled >= 0:
            return verdict
        if self.working.bounded:  # only at the fit is it known which bounds bind
            return self.relaxation.tighten(node, self.dual, self.importance)
        for _ in range(MOST_TANGENTS):
            if not (self._touch(self.tangent) and self._expand()):
                break
            verdict = self.relaxation.tighten(node, self.dual, self.importance)
            if verdict == CLOSED or not self.relaxation.is_solved:
                break
            self._move_tangent()
            if verdict != OPEN:
                break
        return verdict
