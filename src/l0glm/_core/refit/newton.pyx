"""Maximum likelihood on a fixed list of columns, with coefficients bounded below if asked.

A Hessian costs far more than a gradient, so each one is kept while it serves, and corrected by
the last few steps (L-BFGS). The same corrections make up for Fisher's approximation.
"""

from libc.math cimport INFINITY, fabs, isfinite, sqrt

from ..base.vmath cimport add_scaled, copy, dot, padded, weighted_dot
from ..family.family cimport dispersion_at

from .conjugate import ConjugateGradients

cdef double SLOW = 0.1  # a step that leaves this share of the decrement asks for a new Hessian
cdef double NOISE = 1e-7  # gains below this many dispersions are lost in the deviance's rounding
cdef int MOST_STEPS = 300
cdef int MOST_BLOCKED = 3  # steps that leave the valid range, before the edge is suspected
cdef double FIRST_BARRIER = 0.01, BARRIER_FALL = 30, LEAST_BARRIER = 1e-9  # in dispersions
cdef double BARRIER_START = 0.95  # of the way from the interior to the point that has jammed
cdef double BARRIER_OPTIMISM = 5  # lifting the barrier gains about twice what Newton predicts
cdef double ARMIJO = 1e-4  # the share of its predicted gain that a step must make
cdef double SHORTEST_STEP = 1e-15, LONGEST_STEP = 64
cdef double PAST_TAIL = 2  # a tail alone yields less than this many times the predicted gain
cdef int MOST_PULLS = 12  # twice by half, then by nine tenths, and at last all the way


cdef class Newton(Workspace):
    """Call `load`, `assemble` and `begin`; then `step` or `converge`."""

    def __init__(self, WorkingSet working, Family family):
        self.working, self.family = working, family
        self.curvature = Curvature(working, family)
        self.equations = self.direct = NormalEquations(working.team.watch)

    cdef void use_offset(self, const double* offset) noexcept nogil:
        self.offset = offset

    cdef void use_scale(self, Scale scale) noexcept nogil:
        """Tolerances are in units of its dispersion."""
        self.scale = scale

    cdef int use_direct_solver(self, bint direct) except -1 nogil:
        """Or else conjugate gradients."""
        if direct != (self.equations is self.direct):
            with gil:
                self.equations = self.direct if direct else ConjugateGradients()
        return 0

    cdef void set_ridge(self, index coefficient, double ridge) noexcept nogil:
        """Until the next `load`. Steps need `revalue` and `begin` first."""
        self.ridge[coefficient] = ridge

    cdef void hold_fixed(self, index coefficient, bint held) noexcept nogil:
        """Until the next `load`."""
        self.unusable[coefficient] = held

    cdef void revalue(self) noexcept nogil:
        self.value = self.evaluate(self.beta)

    cdef int load(
        self, const index* columns, index count, const double* start, const char* usable
    ) except -1 nogil:
        """`start` and `usable` run over the working set's coefficients and columns."""
        cdef index width = self.family.width, size = count * width, stride = padded(size), j, source
        self.count, self.size = count, size
        self.indices(&self.columns, count)
        self.flags(&self.unusable, 2 * size)
        self._fixed = self.unusable + size
        self.doubles(&self.eta, self.working.n_rows * width)
        self.doubles(&self._vectors, (8 + 2 * MOST_PAIRS) * stride)
        self.beta, self.ridge = self._vectors, self._vectors + stride
        self._lower, self._gradient = self._vectors + 2 * stride, self._vectors + 3 * stride
        self._step, self._trial = self._vectors + 4 * stride, self._vectors + 5 * stride
        self._remainder, self._move = self._vectors + 6 * stride, self._vectors + 7 * stride
        self._pairs = self._vectors + 8 * stride
        for j in range(size):
            self.columns[j // width] = columns[j // width]
            source = columns[j // width] * width + j % width
            self.unusable[j] = not usable[columns[j // width]]
            self._lower[j] = self.working.lower[source]
            self.beta[j] = 0 if self.unusable[j] else max(start[source], self._lower[j])
            self.ridge[j] = self.working.ridge(columns[j // width])
        self.value = self.evaluate(self.beta)
        return self.working.team.poll()

    cdef void store(self, double* coef) noexcept nogil:
        """Writes the coefficients among the working set's."""
        cdef index width = self.family.width, a
        for a in range(self.count):
            copy(self.beta + a * width, coef + self.columns[a] * width, width)

    cdef double evaluate(self, const double* beta) noexcept nogil:
        self.curvature.predict(self.columns, self.count, beta, self.offset, self.eta)
        cdef double value = (
            self.family.evaluate(self.eta) + weighted_dot(beta, beta, self.ridge, self.size)
        )
        return value if isfinite(value) else INFINITY

    cdef void _mix(self, const double* target, double share) noexcept nogil:
        """`_trial` gets this share of the present point, and the rest of `target`."""
        cdef index width = self.family.width, j
        for j in range(self.size):
            self._trial[j] = 0 if self.unusable[j] else (
                share * self.beta[j]
                + (1 - share) * target[self.columns[j // width] * width + j % width]
            )

    cdef void pull_toward(self, const double* target, double ceiling) noexcept nogil:
        """Shortens the way to the working set's coefficients `target` while that helps,
        or while the value is above `ceiling`."""
        cdef double value
        cdef int turn
        for turn in range(MOST_PULLS):
            self._mix(target, 0.5 if turn < 2 else 0.1 if turn < MOST_PULLS - 1 else 0)
            value = self.evaluate(self._trial)
            if value >= self.value and self.value <= ceiling:
                self.evaluate(self.beta)
                return
            self.value = value
            copy(self._trial, self.beta, self.size)

    cdef int assemble(self, Gram gram) except -1 nogil:
        """Takes the Hessian from `gram`, or afresh if that is None."""
        self._factorised = False
        if gram is None:
            return self.equations.assemble(self.curvature, self.columns, self.count)
        return self.direct.borrow(gram, self.columns, self.count)

    cdef int begin(self) except -1 nogil:
        """Also resumes after a change of `ridge` and `value`."""
        self._factorised = self.stalled = False
        self._n_pairs = self._idle_steps = self._blocked_steps = 0
        self._most_blocked = MOST_BLOCKED if self.family.has_invalid_predictors else MOST_STEPS
        self._first_value, self._least_decrement = self.value, INFINITY
        self._find_gradient()
        return self._find_step()

    cdef int _find_gradient(self) except -1 nogil:
        cdef index j
        self.curvature.pull_back(self.columns, self.count, self.family.score, self._gradient)
        for j in range(self.size):
            self._gradient[j] -= self.ridge[j] * self.beta[j]
        return 0

    cdef int _precondition(self, double* x) except -1 nogil:
        """Divides by the corrected Hessian. A pair is a step and the gradient's fall over it."""
        cdef index size = self.size, oldest = max(self._n_pairs - MOST_PAIRS, 0), k
        cdef double[MOST_PAIRS] share
        cdef double[MOST_PAIRS] bend
        cdef double* pair
        for k in range(self._n_pairs - 1, oldest - 1, -1):
            pair = self._pairs + 2 * size * (k % MOST_PAIRS)
            bend[k - oldest] = dot(pair, pair + size, size)
            share[k - oldest] = dot(pair, x, size) / bend[k - oldest]
            add_scaled(-share[k - oldest], pair + size, x, size)
        self.equations.solve(x)
        for k in range(oldest, self._n_pairs):
            pair = self._pairs + 2 * size * (k % MOST_PAIRS)
            add_scaled(
                share[k - oldest] - dot(pair + size, x, size) / bend[k - oldest], pair, x, size
            )
        return 0

    cdef int _find_step(self) except -1 nogil:
        """Descends the quadratic model, and fixes each coefficient that reaches its bound."""
        cdef index size = self.size, j
        cdef double length, room
        cdef bint fixed, changed = False
        for j in range(size):
            fixed = self.unusable[j] or (self.beta[j] <= self._lower[j] and self._gradient[j] <= 0)
            changed |= fixed != self._fixed[j]
            self._fixed[j] = fixed
            self._step[j] = 0
        copy(self._gradient, self._remainder, size)
        self.decrement = 0
        while True:
            if changed:
                self._n_pairs = 0
            if changed or not self._factorised:
                self.working.team.poll()
                self.equations.factorise(self.ridge, self._fixed)
                self._factorised = True
            copy(self._remainder, self._move, size)
            self._precondition(self._move)
            length = 1
            for j in range(size):
                room = self._lower[j] - self.beta[j] - self._step[j]
                if length * self._move[j] < min(room, 0):
                    length = min(room, 0) / self._move[j]
            self.decrement += length * (2 - length) * dot(self._remainder, self._move, size)
            add_scaled(length, self._move, self._step, size)
            if length == 1:
                return 0
            changed = False
            for j in range(size):
                self._remainder[j] *= 1 - length
                room = self.beta[j] + self._step[j] - self._lower[j]
                if not self._fixed[j] and self._move[j] < 0 and room <= -1e-12 * self._move[j]:
                    self._fixed[j] = changed = True
                    self._step[j] = self._lower[j] - self.beta[j]
            if not changed:
                return 0

    cdef double _rounding(self) noexcept nogil:
        """The error in `value`."""
        cdef double size = fabs(self.value)
        return self.family.resolution + 1e-13 * size + sqrt(size * self.family.resolution) / 100

    cdef double _try_length(self, double length) noexcept nogil:
        cdef index j
        for j in range(self.size):
            self._trial[j] = max(self.beta[j] + length * self._step[j], self._lower[j])
        return self.evaluate(self._trial)

    cdef double _search_line(self) noexcept nogil:
        """Leaves a better point in `_trial` and `value`. Returns the step's length, or 0."""
        cdef double unit = dispersion_at(&self.scale, self.value), length = 1, value, further
        cdef double noise = NOISE * unit + self._rounding()
        cdef double slack = noise if self.decrement < noise else 0
        while True:
            value = self._try_length(length)
            if value <= self.value - ARMIJO * min(length * self.decrement, unit) + slack:
                break
            self._blocked_steps += value == INFINITY and length == 1
            length *= 0.5 if value < self.value + 4 * length * self.decrement else 0.2
            if length < SHORTEST_STEP:
                self.evaluate(self.beta)
                return 0
        # Beating the prediction near the end is the mark of an exponential tail: run down it.
        if (
            self.family.can_separate and length == 1 and 1e-12 < self.decrement < 0.01
            and self.value - value > 1.2 * self.decrement + 1e-14 * self.value
        ):
            # If the tail is one outlying row's, the other rows' gain lies beyond it.
            while True:
                further = self._try_length(4 * length)
                if not further < value:
                    self._try_length(length)
                    break
                value, length = further, 4 * length
                if length >= LONGEST_STEP or (
                    length > 4 and self.value - value < PAST_TAIL * self.decrement
                ):
                    break
        self.value = value
        return length

    cdef int step(self) except -1 nogil:
        cdef index size = self.size, j
        cdef bint was_near = self.is_within(1)
        cdef double before = self.decrement, value = self.value, length = self._search_line()
        self.working.team.poll()
        self.stalled = length == 0 or (self._blocked_steps > self._most_blocked)
        if length == 0:
            return 0

        cdef double* pair = self._pairs + 2 * size * (self._n_pairs % MOST_PAIRS)
        copy(self._gradient, pair + size, size)
        for j in range(size):
            pair[j] = self._trial[j] - self.beta[j]
        copy(self._trial, self.beta, size)
        self._find_gradient()
        add_scaled(-1, self._gradient, pair + size, size)
        self._n_pairs = self._n_pairs + 1 if dot(pair, pair + size, size) > 1e-8 * before else 0

        cdef bint misled = length != 1 or value - self.value < SLOW * before - self._rounding()
        if not misled:
            self._find_step()
        if misled or self.decrement > SLOW * before:
            if not self.family.has_constant_curvature:
                self.assemble(None)
                if self.family.is_canonical or (misled and not was_near):
                    self._n_pairs = 0
            self._find_step()

        if self.decrement < 0.5 * self._least_decrement:
            self._least_decrement, self._idle_steps = self.decrement, 0
        elif self.is_within(NOISE):
            self._idle_steps += 1
            self.stalled |= self._idle_steps > MOST_PAIRS
        return 0

    cdef bint is_within(self, double tolerance) noexcept nogil:
        """Whether -2 loglik is within about this of its least value, as far as rounding tells."""
        cdef double allowed = tolerance * dispersion_at(&self.scale, self.value)
        if tolerance >= NOISE:
            allowed += self._rounding()
        return not self.decrement > allowed

    cdef double progress(self) noexcept nogil:
        """The fall in -2 loglik since `begin`."""
        return (self._first_value - self.value) / dispersion_at(&self.scale, self.value)

    cdef int converge(self, double tolerance) except -1 nogil:
        """A bound can put a mean on the edge of its range, where the Hessian is so large that it
        promises no gain from then on. So a fresh one must agree."""
        cdef bint may_be_stiff = self.working.bounded and self.family.has_invalid_predictors
        for _ in range(MOST_STEPS + (self.size if self.working.bounded else 0)):
            if may_be_stiff and self.is_within(tolerance) and not self.stalled:
                self.assemble(None)
                self._n_pairs = 0
                self._find_step()
            if self.stalled or self.is_within(tolerance):
                break
            self.step()
        return 0

    cdef int finish_at_edge(
        self, const double* interior, double tolerance, double bar
    ) except -1 nogil:
        """Steps that halve against the edge of the valid range jam there, short of the optimum.

        If that may have happened, this follows a weakening barrier from nearer to `interior`.
        It gives up once the value cannot get below `bar`.
        """
        if not self.family.met_invalid or not self.family.has_invalid_predictors or not (
            self._blocked_steps > MOST_BLOCKED or self.family.is_near_edge(self.eta)
        ):
            return 0
        cdef double unit = dispersion_at(&self.scale, self.value), strength = FIRST_BARRIER
        cdef Scale scale = self.scale
        self._mix(interior, BARRIER_START)
        if self.evaluate(self._trial) < INFINITY:
            copy(self._trial, self.beta, self.size)
        self.scale = Scale(unit, unit, 1, -INFINITY)
        self._use_barrier(strength * unit)
        self.assemble(None)
        while True:
            self.begin()
            self._most_blocked = MOST_STEPS
            self.converge(strength / 10)
            if strength <= max(tolerance / 100, LEAST_BARRIER):
                break
            # The stronger barrier's Hessian aims at the next optimum. The weaker one's overshoots.
            self.assemble(None)
            if bar < INFINITY and self._use_barrier(0) > bar:
                self.begin()
                if self.value - BARRIER_OPTIMISM * self.decrement > bar:
                    break
            strength /= BARRIER_FALL
            self._use_barrier(strength * unit)
        self.scale = scale
        self._use_barrier(0)
        return 0

    cdef double _use_barrier(self, double strength) noexcept nogil:
        self.family.use_barrier(strength)
        self.value = self.evaluate(self.beta)
        return self.value

    cdef int factorise_at_optimum(self) except -1 nogil:
        """With the Hessian as it is assembled, and coefficients at their bounds held."""
        cdef index j
        for j in range(self.size):
            self._fixed[j] = self.unusable[j] or self.beta[j] <= self._lower[j]
        self._factorised = False
        return self.direct.factorise(self.ridge, self._fixed)
