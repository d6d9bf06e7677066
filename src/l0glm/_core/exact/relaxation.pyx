"""The perspective relaxation of a quadratic, with its diagonal optimised.

Take a slope s > 0 and any r for which M = G - diag(r^2) / s is positive definite. With
u = inv(M) (c - r), every b with support S has

    R - 2 c'b + b'Gb + s |S| = R - (c - r)'u + (b - u)'M(b - u) + sum over S of (r b - s)^2 / s.

The last two terms are not negative, so the first two are a bound, which a Cholesky factor of M
certifies. It is concave in r, and is raised by Newton's method under the barrier log det M.
The columns of a block share its slope equally.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, log

from ..base.linalg cimport cholesky, solve_lower
from ..base.vmath cimport copy, dot, vectorised
from .bound cimport CHANGED, CLOSED, OPEN, now
from .node cimport FREE, IN, OUT
from .quadratic cimport invert

cdef int MOST_STEPS = 40, MOST_HALVINGS = 12
cdef double BARRIER = 1  # times the shortfall per column
cdef double BARRIER_FALL = 3  # the most in one step
cdef double WORTHWHILE = 0.1  # the share of the shortfall that a step must promise
cdef double RETREAT = 0.99  # from the edge, where the parent's solution lies
cdef double MANY_DECIDED = 0.1  # the share of columns that makes a smaller problem worth setting up


cdef vectorised fill_hessian(
    const double* inverse, const double* bend, const double* push, double barrier, index m,
    double* out,
) noexcept nogil:
    cdef index i, j
    cdef double entry
    for j in range(m):
        for i in range(j, m):
            entry = inverse[i + j * m]
            out[i + j * m] = entry * (2 * bend[i] * bend[j] + barrier * push[i] * push[j] * entry)


cdef class Relaxation(Workspace):
    def __init__(self, Quadratic quadratic, Sizes sizes):
        self.quadratic, self.sizes = quadratic, sizes

    cdef int decide_by_dropping(self, Node* node, double* importance) except -1 nogil:
        """Takes in the blocks that no winner can do without. Returns a `Verdict`."""
        cdef double floor = self.quadratic.whole - self.quadratic.rounding
        cdef int verdict = OPEN
        cdef index block
        if not self.sizes.lift_all(floor):
            return CLOSED
        if self.quadratic.tangled >= 0:
            importance[self.quadratic.refitter.block_of[self.quadratic.tangled]] = INFINITY
            return OPEN
        cdef double room = self.sizes.highest_ceiling() - floor
        self.quadratic.find_drop_costs(importance, room)
        for block in range(self.sizes.working.n_blocks):
            if node.state[block] == FREE and importance[block] >= room:
                node.state[block], verdict = IN, CHANGED
        return verdict

    cdef int tighten(self, Node* node, double* dual, double* importance) except -1 nogil:
        """`dual` is r, over the working set. Returns a `Verdict`."""
        cdef index decided = 0, turn, j
        cdef const index* place = self.quadratic.place
        cdef double decrement, wanted
        cdef int found
        self.is_solved = False
        if not self._load(node, dual):
            return OPEN
        for turn in range(MOST_STEPS):
            self.sizes.working.team.poll()
            if not self._lift_floors():
                return CLOSED
            self._rescale()
            self.shortfall = self.sizes.shortfall(self._value(1), self.slope)
            self._invert()
            found = self._probe(node)
            if found < 0:
                return CLOSED
            decided += found
            wanted = max(BARRIER * self.shortfall / self.m, self.barrier / BARRIER_FALL)
            self.barrier = min(self.barrier, wanted) if turn else wanted
            if decided > MANY_DECIDED * self.m or now() > self.quadratic.deadline:
                break
            decrement = self._find_step()
            if not decrement > WORTHWHILE * self.shortfall or not self._take_step(decrement):
                break
        node.slope, node.barrier, self.is_solved = self.slope, self.barrier, True
        for j in range(self.m):
            importance[self.quadratic.refitter.block_of[place[j]]] = 0
        for j in range(self.m):
            dual[self.quadratic.refitter.columns[place[j]]] = self._dual[j]
            importance[self.quadratic.refitter.block_of[place[j]]] += (
                self.coef[j] ** 2 * self.quadratic.free_gram[j + j * self.m]
            )
        return CHANGED if decided > MANY_DECIDED * self.m else OPEN

    cdef double charge_at(self, const double* coef, const double* step, double far) noexcept nogil:
        """What stands in for the penalty, this far along a step in the listed coefficients."""
        cdef double charge = 0, slope, fraction
        cdef index j, place
        for j in range(self.m):
            slope, place = self.slope / self._blocks[j], self.quadratic.place[j]
            fraction = min(fabs(self._dual[j] * (coef[place] + far * step[place])) / slope, 1)
            charge += slope * fraction * (2 - fraction)
        return charge

    cdef int _load(self, Node* node, const double* dual) except -1 nogil:
        """Returns whether there is a point to start from."""
        cdef index m = self.quadratic.n_free, first = 0, j, k
        cdef const index* place = self.quadratic.place
        cdef const index* block_of = self.quadratic.refitter.block_of
        if m == 0 or self.quadratic.tangled >= 0 or self.sizes.bar == INFINITY:
            return False
        self.m = m
        self.doubles(&self._factor, m * m)
        self.doubles(&self._hessian, m * m)
        self.doubles(&self._vectors, 8 * m)
        self.coef, self._dual = self._vectors, self._vectors + m
        self._trial, self._step = self._vectors + 2 * m, self._vectors + 3 * m
        self._gradient, self._blocks = self._vectors + 4 * m, self._vectors + 5 * m
        self._cross_solved, self._dual_solved = self._vectors + 6 * m, self._vectors + 7 * m
        for j in range(m):
            self._dual[j] = dual[self.quadratic.refitter.columns[place[j]]]
            if j + 1 == m or block_of[place[j + 1]] != block_of[place[j]]:
                for k in range(first, j + 1):
                    self._blocks[k] = j + 1 - first
                first = j + 1
        self.slope, self.barrier = node.slope, node.barrier
        if not self.slope > 0:
            self.slope = self.sizes.usual_slope()
        if not 0 < self.slope < INFINITY:
            self.slope = (self.quadratic.smallest - self.quadratic.whole) / m
        if not self.slope > 0:
            return False
        for k in range(4):
            for j in range(m):
                self._dual[j] *= RETREAT if k == 0 else 0.8 if k < 3 else 0
            if self._factorise(self._dual):
                return True
        return False

    cdef bint _factorise(self, const double* dual) noexcept nogil:
        cdef index m = self.m, j
        cdef double* factor = self._factor
        for j in range(m):
            copy(self.quadratic.free_gram + j + j * m, factor + j + j * m, m - j)
            factor[j + j * m] -= dual[j] * dual[j] * self._blocks[j] / self.slope
        if cholesky(factor, m, m) < m:
            return False
        copy(self.quadratic.free_cross, self._cross_solved, m)
        copy(dual, self._dual_solved, m)
        solve_lower(factor, m, m, self._cross_solved, False)
        solve_lower(factor, m, m, self._dual_solved, False)
        self._log_determinant = 0
        for j in range(m):
            self._log_determinant += 2 * log(factor[j + j * m])
        return self._log_determinant == self._log_determinant

    cdef double _value(self, double scaling) noexcept nogil:
        """With r times `scaling` and the slope times its square, which leaves M as it is."""
        cdef double value = self.quadratic.smallest - self.quadratic.rounding
        cdef index j
        for j in range(self.m):
            value -= (self._cross_solved[j] - scaling * self._dual_solved[j]) ** 2
        return value

    cdef bint _lift_floors(self) noexcept nogil:
        """Each size takes the scaling that is best for it."""
        cdef double base = self._value(0), floor
        cdef double mixed = dot(self._cross_solved, self._dual_solved, self.m)
        cdef double square = dot(self._dual_solved, self._dual_solved, self.m)
        cdef index size
        base -= 4 * self.m * DBL_EPSILON * (self.quadratic.smallest - base)
        for size in range(self.sizes.node.least, self.sizes.node.most + 1):
            floor = base + mixed * mixed / (square + self.slope * (size - self.sizes.n_in))
            if floor > self.sizes.floor[size]:
                self.sizes.floor[size] = floor
        return self.sizes.narrow()

    cdef void _rescale(self) noexcept nogil:
        """Takes the scaling that is best for the worst size, by bisection.

        A difference quotient in the slope tells which size that is.
        """
        cdef double mixed = dot(self._cross_solved, self._dual_solved, self.m)
        cdef double square = dot(self._dual_solved, self._dual_solved, self.m)
        cdef double low = 0.7, high = 1.4, scaling = 1, slope, rise
        cdef index j
        if not mixed > 0:
            return
        for _ in range(14):
            slope = self.slope * scaling * scaling
            rise = self.sizes.shortfall(self.sizes.shortfall(0, slope), 1.000001 * slope)
            if mixed > scaling * square + 1e6 * rise / scaling:
                low = scaling
            else:
                high = scaling
            scaling = (low + high) / 2
        self.slope *= scaling * scaling
        for j in range(self.m):
            self._dual[j] *= scaling
            self._dual_solved[j] *= scaling

    cdef void _invert(self) noexcept nogil:
        """Finds u, and replaces the factor by the inverse of M."""
        cdef index m = self.m, j
        for j in range(m):
            self.coef[j] = self._cross_solved[j] - self._dual_solved[j]
        solve_lower(self._factor, m, m, self.coef, True)
        invert(self._factor, m)

    cdef int _probe(self, Node* node) noexcept nogil:
        """Decides the blocks for which the identity's last two terms rule out one choice.

        Returns their number, or -1 if both are ruled out for one.
        """
        cdef double slope, variance, if_in, if_out
        cdef index block, j
        cdef int decided = 0
        for j in range(self.m):
            slope, variance = self.slope / self._blocks[j], self._factor[j + j * self.m]
            if_out = self.coef[j] ** 2 / variance
            if_in = (slope - self._dual[j] * self.coef[j]) ** 2 / (
                slope + self._dual[j] ** 2 * variance
            )
            if not (if_in >= self.shortfall or if_out >= self.shortfall):
                continue
            block = self.quadratic.refitter.block_of[self.quadratic.place[j]]
            decided += node.state[block] == FREE
            if if_in >= self.shortfall:
                if node.state[block] == IN:
                    return -1
                node.state[block], node.is_fitted = OUT, False
            if if_out >= self.shortfall:
                if node.state[block] == OUT:
                    return -1
                node.state[block] = IN
        return decided

    cdef double _find_step(self) noexcept nogil:
        """Returns Newton's decrement."""
        cdef index m = self.m, j
        cdef double* bend = self._step
        cdef double* push = self._trial
        for j in range(m):
            push[j] = 2 * self._dual[j] * self._blocks[j] / self.slope
            bend[j] = 1 - push[j] * self.coef[j]
        fill_hessian(self._factor, bend, push, self.barrier, m, self._hessian)
        cdef double square
        for j in range(m):
            square = self.coef[j] ** 2 + self.barrier * self._factor[j + j * m]
            self._gradient[j] = 2 * self.coef[j] - push[j] * square
            self._hessian[j + j * m] += 2 * square * self._blocks[j] / self.slope
        if cholesky(self._hessian, m, m) < m:
            return 0
        copy(self._gradient, self._step, m)
        solve_lower(self._hessian, m, m, self._step, False)
        solve_lower(self._hessian, m, m, self._step, True)
        return dot(self._gradient, self._step, m)

    cdef bint _take_step(self, double decrement) noexcept nogil:
        cdef double before = self._value(1) + self.barrier * self._log_determinant, length = 1
        cdef index j
        for _ in range(MOST_HALVINGS):
            for j in range(self.m):
                self._trial[j] = self._dual[j] + length * self._step[j]
            if self._factorise(self._trial) and (
                self._value(1) + self.barrier * self._log_determinant
                > before + 0.1 * length * decrement
            ):
                copy(self._trial, self._dual, self.m)
                return True
            length /= 2
        return False
