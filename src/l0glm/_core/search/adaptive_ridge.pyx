"""Adaptive ridge (Frommlet and Nuel 2016): ridge fits whose weights imitate an L0 penalty.

Each fit penalises a standardised coefficient b by (charge / 4) w b^2, with
w = (|b|^gamma + delta^gamma)^(-2 / gamma) from the fit before and b in units that move each
row by about its noise. The quarter makes it keep exactly the columns with z^2 > charge when they
are orthogonal.
"""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs

from ..base.vmath cimport copy, dot, fill, total, zero
from ..model.channel cimport Channel, present_dispersion
from ..problem.task cimport block_class
from ..problem.working_set cimport coefficients_in, first_coefficient

cdef double DELTA = 1e-5
cdef double SETTLED = 1e-9  # relative change in the squares
cdef double TOLERANCE = 1e-4  # of each ridge fit, in -2 loglik
cdef int MOST_ITERATIONS = 2000
cdef index MOST_FACTORISED = 1500  # coefficients


cdef int refit_with_ridge(
    Channel channel, const index* columns, index count, const double* ridge, bint same_columns
) except -1 nogil:
    """Moves the channel's trial coefficients toward the ridge fit."""
    cdef index width = channel.working.width, size = count * width, j, column
    channel.newton.use_direct_solver(size <= min(channel.working.n_rows * width, MOST_FACTORISED))
    if not same_columns:
        channel.newton.load(columns, count, channel.trial, channel.usable)
    for j in range(size):
        column = columns[j // width]
        channel.newton.set_ridge(j, ridge[column] + channel.working.given_ridge(column))
    channel.newton.revalue()
    if channel.newton.value == INFINITY:
        channel.newton.pull_toward(channel.coef, DBL_MAX)
    if not same_columns:
        channel.newton.assemble(None)
    channel.newton.begin()
    channel.newton.step()
    channel.newton.converge(TOLERANCE)
    channel.store_trial()
    return 0


cdef inline double trial_square(Channel channel, index block) noexcept nogil:
    cdef const double* coef = channel.trial + first_coefficient(channel.working, block)
    return dot(coef, coef, coefficients_in(channel.working, block))


cdef inline void start_at_fit(Channel channel) noexcept nogil:
    copy(channel.coef, channel.trial, channel.working.size)


cdef inline void start_at_given(Channel channel) noexcept nogil:
    channel.read_start(channel.trial)


cdef class AdaptiveRidge(Workspace):
    """Works on the blocks in `active`, and takes out those that vanish.

    The coefficients are left in each channel's `trial`.
    """

    def __init__(self, Model model):
        self.model, self.working = model, model.working
        self.active = Support(model.working)

    cdef int _prepare(self, double shrink) except -1 nogil:
        """The dispersions are `shrink` times the model's. The first fit is plain ridge."""
        cdef index c, member
        cdef double curvature = 0
        self.doubles(&self.squares, self.working.n_blocks)
        self.doubles(&self._previous, self.working.n_blocks)
        self.doubles(&self._ridge, self.working.n_columns)
        self.doubles(&self._dispersion, self.model.n_channels)
        self.model.anchor()
        for c in range(self.model.n_channels):
            self._dispersion[c] = shrink * present_dispersion(<Channel>self.model.channels[c])
            curvature += total(
                (<Channel>self.model.channels[c]).anchor.weights(0, 0), self.working.n_rows
            )
        self._unit_square = (
            self.model.n_channels * self.model.first.family.count / max(curvature, 1e-300)
        )
        for member in range(self.active.count):
            self.squares[self.active.members[member]] = self._unit_square
        return 0

    cdef int _set_ridge(self) except -1 nogil:
        cdef double gamma = self.working.task.gamma, square, weight, charge
        cdef index member, block, size_class, first, end
        zero(self._ridge, self.working.n_columns)
        for member in range(self.active.count):
            block = self.active.members[member]
            square = self.squares[block] / self._unit_square
            if gamma == 2:
                weight = 1 / (square + DELTA * DELTA)
            else:
                weight = (square ** (gamma / 2) + DELTA**gamma) ** (-2 / gamma)
            weight /= self._unit_square
            size_class = block_class(self.working.task, self.working.block_source[block])
            charge = self.model.penalty.first_charge(self.active, size_class)
            charge /= coefficients_in(self.working, block) * self.model.n_channels
            first, end = self.working.block_start[block], self.working.block_start[block + 1]
            fill(self._ridge + first, min(charge, 1e100) / 4 * weight, end - first)
        return 0

    cdef double _measure(self, const double* least) except? -1 nogil:
        """Updates the squares, to at least `least` if given. Returns their relative change."""
        cdef index member, block, c
        cdef double square, change = 0, before
        for member in range(self.active.count - 1, -1, -1):
            block, square = self.active.members[member], 0
            for c in range(self.model.n_channels):
                square += trial_square(<Channel>self.model.channels[c], block) / self._dispersion[c]
            square /= coefficients_in(self.working, block) * self.model.n_channels
            if least:
                square = max(square, least[block])
            elif square < DELTA * DELTA * self._unit_square:
                self.active.toggle(block)
            before, self.squares[block] = self.squares[block], square
            change = max(change, fabs(square - before) / (before + 1e-300))
        return change

    cdef int _iterate(self, const double* least) except -1 nogil:
        cdef index count = -1, before, c
        for _ in range(MOST_ITERATIONS):
            before, count = count, self.active.list_columns()
            self._set_ridge()
            for c in range(self.model.n_channels):
                refit_with_ridge(
                    <Channel>self.model.channels[c], self.active.columns, count, self._ridge,
                    count == before,
                )
            if self._measure(least) < SETTLED or total(self._ridge, self.working.n_columns) == 0:
                break
        for c in range(self.model.n_channels):
            (<Channel>self.model.channels[c]).newton.use_direct_solver(True)
        return 0

    cdef int select(self, double shrink) except -1 nogil:
        """The published algorithm, on the true likelihood and the whole working set."""
        cdef index c, block
        self.active.fill()
        self._prepare(shrink)
        if self.working.task.start.data:  # the first weights come from the user's coefficients
            for c in range(self.model.n_channels):
                start_at_given(<Channel>self.model.channels[c])
            zero(self._previous, self.working.n_blocks)
            self._measure(self._previous)
            for block in range(self.working.n_mandatory, self.working.n_blocks):
                if self.squares[block] == 0:  # a multinomial start that is the same for all classes
                    self.squares[block] = self._unit_square
        for c in range(self.model.n_channels):
            start_at_fit(<Channel>self.model.channels[c])
        return self._iterate(NULL)

    cdef int shrink(self) except -1 nogil:
        """The shrunk coefficients of the model's own support.

        None may fall below half its unpenalised size, where orthogonal columns vanish.
        """
        cdef index c, member, block
        self.active.assign(self.model.support)
        self._prepare(1)
        zero(self._previous, self.working.n_blocks)
        for c in range(self.model.n_channels):
            start_at_fit(<Channel>self.model.channels[c])
        self._measure(self._previous)
        for member in range(self.active.count):
            block = self.active.members[member]
            self._previous[block] = self.squares[block] / 4
        return self._iterate(self._previous)
