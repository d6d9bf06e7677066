"""The bound for more columns than rows, where only a ridge gives any curvature.

The deviance lies above its tangent plane at any point. With g for minus half its gradient there,
a coefficient under the ridge w can lower that plane by at most g^2 / w. The point is chosen by the
perspective relaxation, solved on an active set.
"""

from libc.math cimport INFINITY, copysign, fabs, sqrt

from ..base.memory cimport Ranked, keep_lowest, sort_ranked
from ..base.vmath cimport copy, index, vectorised, zero
from ..family.family cimport dispersion_at
from ..model.channel cimport Channel
from ..model.model cimport Model
from ..problem.working_set cimport WorkingSet, coefficients_in
from .bound cimport CHANGED, CLOSED, OPEN, Bound, now
from .node cimport IN, OUT, Node

cdef int MOST_PASSES = 12, MOST_SWEEPS = 100
cdef index MOST_ENTERING = 128  # columns in one pass
cdef double SETTLED = 0.05  # the share of the shortfall that is not worth another pass
cdef double NEAR_SLOPE = 0.7  # a relaxation serves sizes down to this share of its slope
cdef double LEVEL = 1e-16  # Newton's decrement for the coefficients without a ridge


cdef vectorised subtract_column(
    const double* matrix, index size, index j, double factor, double* out
) noexcept nogil:
    cdef index i
    for i in range(size):
        out[i] -= factor * matrix[i + j * size]


cdef class RidgeBound(Bound):
    """A node's memory is the relaxed solution."""

    cdef Channel channel
    cdef double slope
    cdef double base  # the floor with no free block
    cdef double relaxed  # the relaxation's value at the point, which no floor from it can pass
    cdef double fractions  # of free blocks in the relaxed solution
    cdef index n_active, n_terms
    cdef index* active  # columns
    cdef double* share  # per column: the part of the slope that each of its coefficients bears
    cdef char* is_active
    cdef double* gradient  # over the listed columns
    cdef double* remainder
    cdef double* hessian
    cdef double* spare
    cdef Ranked* terms  # minus what each free block can gain
    cdef Ranked* entering

    def __init__(self, Model model, WorkingSet working, double deadline, Bound original=None):
        super().__init__(model, working, deadline)
        self.channel, self.n_doubles = self.refitter.first, working.size
        self.sizes.scale, self.sizes.family = model.first.scale, self.channel.family
        self.indices(&self.active, working.n_columns)
        self.doubles(&self.share, working.n_columns)
        self.flags(&self.is_active, working.n_columns)
        self.doubles(&self.gradient, working.size)
        self.doubles(&self.remainder, working.size)
        self.reserve(&self.terms, working.n_blocks, sizeof(Ranked))
        self.reserve(&self.entering, working.n_columns, sizeof(Ranked))

    cdef int start(self, Node* root) except -1 nogil:
        copy(self.refitter.model.first.coef, root.memory, self.working.size)
        return 0

    cdef void _list_active(self, const double* coef) noexcept nogil:
        cdef index width = self.working.width, a, t, column
        self.n_active = 0
        for a in range(self.refitter.count):
            column = self.refitter.columns[a]
            self.share[column] = 0 if a < self.refitter.n_fixed else (
                1.0 / coefficients_in(self.working, self.refitter.block_of[a])
            )
            self.is_active[column] = a < self.refitter.n_fixed or self.working.ridge(column) == 0
            for t in range(width):
                self.is_active[column] |= coef[column * width + t] != 0
            self.active[self.n_active] = column
            self.n_active += self.is_active[column]

    cdef int _descend(self, double* coef, double tolerance) except -1 nogil:
        """Coordinate descent on the deviance's expansion. False if there is no valid point."""
        cdef index width = self.working.width, size = self.n_active * width, i, j, column
        cdef double ridge, knee, pull, bend, value, gain
        self.channel.newton.load(self.active, self.n_active, coef, self.channel.usable)
        if self.channel.newton.value == INFINITY:
            return False
        self.channel.newton.assemble(None)
        self.doubles(&self.hessian, size * size)
        for j in range(size):
            for i in range(j, size):
                value = self.channel.newton.direct.matrix[i + j * size]
                self.hessian[i + j * size] = self.hessian[j + i * size] = value
        self.channel.newton.curvature.pull_back(
            self.active, self.n_active, self.channel.family.score, self.remainder
        )
        cdef double* beta = self.channel.newton.beta
        for _ in range(MOST_SWEEPS):
            gain = 0
            for j in range(size):
                bend, ridge = self.hessian[j + j * size], self.channel.newton.ridge[j]
                if self.channel.newton.unusable[j] or not bend > 0:
                    continue
                column = self.active[j // width]
                knee = sqrt(self.slope * self.share[column] * ridge)
                pull = self.remainder[j] + bend * beta[j]
                value = min(max(fabs(pull) - knee, 0) / bend, fabs(pull) / (bend + ridge))
                value = max(copysign(value, pull), self.working.lower[column * width])
                if value != beta[j]:
                    subtract_column(self.hessian, size, j, value - beta[j], self.remainder)
                    gain += bend * (value - beta[j]) ** 2
                    beta[j] = value
            if gain < tolerance:
                break
        return True

    cdef int _level(self) except -1 nogil:
        """A tangent plane is a bound only if it is level along the coefficients without a ridge."""
        cdef index j
        for j in range(self.channel.newton.size):
            if self.channel.newton.ridge[j] > 0:
                self.channel.newton.hold_fixed(j, True)
        self.channel.newton.revalue()
        if self.channel.newton.value == INFINITY:
            return False
        self.channel.newton.begin()
        self.channel.newton.converge(LEVEL)
        return self.channel.newton.is_within(100 * LEVEL)

    cdef int _lift_floors(self, const double* coef) except -1 nogil:
        """Also adds the columns that the relaxation wants most to the active ones."""
        cdef index width = self.working.width, n_entering = 0, a, j, t, column, block
        cdef double ridge, slope, pull, beta, gain, fraction, reach = self.channel.newton.value
        self.channel.newton.curvature.pull_back(
            self.refitter.columns, self.refitter.count, self.channel.family.score, self.gradient
        )
        self.base = self.relaxed = self.channel.newton.value
        self.fractions = self.n_terms = 0
        for a in range(self.refitter.count):
            column, block = self.refitter.columns[a], self.refitter.block_of[a]
            if a >= self.refitter.n_fixed and block != self.refitter.block_of[a - 1]:
                self.terms[self.n_terms], self.importance[block] = Ranked(0, block), 0
                self.n_terms += 1
            ridge, slope, gain = self.working.ridge(column), self.slope * self.share[column], 0
            if ridge == 0 or not self.channel.usable[column]:
                continue
            for t in range(width):
                j = column * width + t
                pull, beta = self.gradient[a * width + t], coef[j]
                self.base += beta * (2 * pull - ridge * beta)
                reach += beta * (pull - ridge * beta)
                gain += max(pull, self.working.lower[j]) ** 2 / ridge
                if slope and beta:
                    fraction = min(fabs(beta) * sqrt(ridge / slope), 1)
                    self.relaxed += ridge * beta * beta * (1 / fraction - 1) + slope * fraction
                    self.fractions += fraction * self.share[column]
                    self.importance[block] += beta * beta
            if a < self.refitter.n_fixed:
                self.base -= gain
                continue
            self.terms[self.n_terms - 1].key -= gain
            if gain > slope and not self.is_active[column]:
                self.entering[n_entering] = Ranked(-gain, column)
                n_entering += 1
        self._list_active(coef)
        for a in range(keep_lowest(self.entering, n_entering, MOST_ENTERING)):
            self.active[self.n_active] = self.entering[a].item
            self.is_active[self.entering[a].item] = True
            self.n_active += 1
        self.base -= 1e-13 * fabs(self.channel.newton.value)
        return self._take_best_terms(reach)

    cdef bint _take_best_terms(self, double reach) noexcept nogil:
        """In least squares, the residual times t gives the floor 2 t reach - t^2 (2 reach - plain),
        and each size takes its best t."""
        cdef index room = self.sizes.node.most - self.sizes.n_in, a
        cdef double* floors = self.sizes.floor + self.sizes.n_in + 1
        cdef double plain = self.base, floor
        room = keep_lowest(self.terms, self.n_terms, room)
        sort_ranked(self.terms, room)
        for a in range(room):
            plain += self.terms[a].key
            floor = plain
            if self.channel.family.is_quadratic and reach > 0:
                floor = reach * reach / (2 * reach - plain)
            if floor > floors[a]:
                floors[a] = floor
        return self.sizes.narrow()

    cdef double _intercept(self) noexcept nogil:
        """Of the floor as a line with the present slope."""
        cdef double value = self.base
        cdef index a
        for a in range(self.n_terms):
            value += min(self.terms[a].key + self.slope, 0)
        return value

    cdef int _relax(self, double* coef, double slope, index size) except -1 nogil:
        """Until this size closes, or will not. Returns a `Verdict`: CHANGED for no bound."""
        cdef double unit = dispersion_at(&self.sizes.scale, self.sizes.ceiling[size]), shortfall
        cdef double tolerance = 1e-3 * unit
        self.slope = slope
        self._list_active(coef)
        for _ in range(MOST_PASSES):
            if not (self._descend(coef, tolerance) and self._level()):
                copy(self.refitter.model.first.coef, coef, self.working.size)
                return CHANGED
            self.channel.newton.store(coef)
            if not self._lift_floors(coef):
                return CLOSED
            shortfall = self.sizes.ceiling[size] + slope * (size - self.sizes.n_in) - self.relaxed
            tolerance = 1e-5 * unit
            if (
                self.relaxed - self._intercept() < SETTLED * fabs(shortfall)
                or self.sizes.floor[size] >= self.sizes.ceiling[size] or now() > self.deadline
            ):
                break
        return OPEN

    cdef int _close_large_sizes(self, Node* node, double slope) except -1 nogil:
        """Under an estimated dispersion they have lower slopes. Returns whether any has closed."""
        cdef index most = node.most, size = node.least
        cdef double local
        self.doubles(&self.spare, self.working.size)
        copy(node.memory, self.spare, self.working.size)
        while size < node.most and now() < self.deadline:
            size += 1
            local = self.sizes.ceiling[size - 1] - self.sizes.ceiling[size]
            if self.sizes.floor[size] < self.sizes.ceiling[size] and 0 < local < NEAR_SLOPE * slope:
                slope = max(local, slope / 2)
                if self._relax(self.spare, slope, size) != OPEN:
                    break
        return node.most < most

    cdef int _probe(self, Node* node) noexcept nogil:
        """Decides the blocks whose other choice would close the node. Returns if any is in."""
        cdef double shortfall = self.sizes.shortfall(self._intercept(), self.slope), surplus
        cdef bint any_in = False
        cdef index a
        for a in range(self.n_terms):
            surplus = -self.terms[a].key - self.slope
            if fabs(surplus) >= shortfall:
                node.state[self.terms[a].item] = IN if surplus > 0 else OUT
                any_in |= surplus > 0
        return any_in

    cdef int tighten(self, Node* node) except -1 nogil:
        cdef int verdict = self.settle_smallest(node)
        if verdict != OPEN or self.sizes.bar == INFINITY:
            zero(self.importance, self.working.n_blocks)
            return verdict
        self.sizes.lift_all(0)
        cdef double slope = max(self.sizes.usual_slope(), node.slope)
        if not 0 < slope < INFINITY:
            slope = self.sizes.ceiling[node.least] / self.channel.family.count
        verdict = self._relax(node.memory, slope, node.least) if node.least <= node.most else CLOSED
        if verdict != OPEN:
            return CLOSED if verdict == CLOSED else OPEN
        # Where the cap binds, the slope is its price.
        node.slope = slope * min(max(sqrt(self.fractions / (node.most - self.sizes.n_in)), 0.5), 2)
        if self._probe(node):
            return CHANGED
        if node.depth == 0 and self.sizes.recount():
            self.refitter.list_columns(node.state)
            if self._close_large_sizes(node, slope):
                return CHANGED
        return OPEN
