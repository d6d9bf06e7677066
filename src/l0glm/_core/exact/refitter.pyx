"""Fits that run to convergence, apart from the model's own."""

from libc.math cimport INFINITY, fabs, sqrt

from ..base.vmath cimport copy, zero
from ..family.family cimport dispersion_at
from .node cimport FREE, IN

cdef double AIM = 1e-10, CONVERGED = 1e-7  # Newton's predicted gain, in -2 loglik
cdef int MOST_RESTARTS = 6
cdef double LEVEL = 1e-4  # the z of a column that is held as collinear


cdef class Refitter(Workspace):
    def __init__(self, Model model, WorkingSet working):
        """`working` is the model's working set, or a copy."""
        cdef Channel channel, original
        self.model, self.working = model, working
        channels = [Channel(working) for _ in range(model.n_channels)]
        self.hold(&self.channels, channels)
        self.first = channels[0]
        for c, channel in enumerate(channels):
            original = <Channel>model.channels[<index>c]
            channel.bind(original.number)
            channel.use_scale(original.scale)
            copy(original.null, channel.null, working.size)
        self.indices(&self.columns, working.n_columns)
        self.indices(&self.block_of, working.n_columns)

    cdef void list_columns(self, const char* state) noexcept nogil:
        cdef const index* starts = self.working.block_start
        cdef index block, column, turn
        self.count = 0
        for turn in range(2):
            self.n_fixed = self.count
            for block in range(self.working.n_blocks):
                if state[block] == (FREE if turn else IN):
                    for column in range(starts[block], starts[block + 1]):
                        self.columns[self.count], self.block_of[self.count] = column, block
                        self.count += 1

    cdef int _start(self, index c, index count, const double* coef) except -1 nogil:
        """Returns whether it has found a valid point."""
        cdef double cold = load(<Channel>self.channels[c], self.columns, count, NULL)
        if coef:
            if load(<Channel>self.channels[c], self.columns, count, coef) < cold:
                return True
            load(<Channel>self.channels[c], self.columns, count, NULL)
        return cold < INFINITY or load(
            <Channel>self.channels[c], self.columns, count, (<Channel>self.model.channels[c]).coef
        ) < INFINITY

    cdef int fit(self, index count, double* coef) except -1 nogil:
        """Of the first listed columns. `coef`, per channel, has a start and gets the fit.

        Without it the start is the empty model, from which collinear columns never move.
        """
        cdef index size = self.working.size, c
        cdef double loss
        self.loss, self.is_converged = 0, True
        self.refits += 1
        for c in range(self.model.n_channels):
            if not self._start(c, count, coef + c * size if coef else NULL):
                self.loss, self.is_converged = INFINITY, False
                return 0
            loss = converge(<Channel>self.channels[c])
            if coef and not self._has_converged(<Channel>self.channels[c]):
                self._start(c, count, NULL)  # a separated fit is a bad start for a smaller one
                loss = converge(<Channel>self.channels[c])
            self.loss += loss
            self.is_converged &= self._has_converged(<Channel>self.channels[c])
            if coef:
                zero(coef + c * size, size)
                (<Channel>self.channels[c]).newton.store(coef + c * size)
        return 0

    cdef bint _has_converged(self, Channel channel) noexcept nogil:
        """Extreme weights can make a column look collinear, which its gradient gives away."""
        cdef double unit = dispersion_at(&channel.scale, channel.newton.value)
        cdef index size = channel.newton.size, j
        for j in range(0 if channel.family.is_quadratic else size):
            if channel.newton.direct.held[j] and not channel.newton._fixed[j] and (
                fabs(channel.newton._gradient[j])
                > LEVEL * sqrt(unit * max(channel.newton.direct.matrix[j + j * size], 1))
            ):
                return False
        return channel.newton.is_within(CONVERGED)

    cdef bint uses_every_block(self) noexcept nogil:
        """Whether each block of the last fit has a coefficient that is not zero."""
        cdef index width = self.working.width, count = self.first.newton.count, a, c, j
        cdef bint used = False
        for a in range(self.working.n_mandatory, count):
            for c in range(self.model.n_channels):
                for j in range(a * width, (a + 1) * width):
                    used |= (<Channel>self.channels[c]).newton.beta[j] != 0
            if a + 1 == count or self.block_of[a + 1] != self.block_of[a]:
                if not used:
                    return False
                used = False
        return True

    cdef int add_wald(self, double* importance) except -1 nogil:
        """Adds the last fit's squared z values to their blocks."""
        cdef index c
        for c in range(self.model.n_channels):
            add_squared_z(<Channel>self.channels[c], self.block_of, importance)
        return 0


cdef double load(
    Channel channel, const index* columns, index count, const double* coef
) except? -1 nogil:
    channel.newton.load(columns, count, coef if coef else channel.null, channel.usable)
    return channel.newton.value


cdef double converge(Channel channel) except? -1 nogil:
    """Newton keeps an old Hessian, which may be far too large and so promise no gain. The fit
    has converged only once a fresh one agrees."""
    cdef int turn
    for turn in range(1 if channel.family.has_constant_curvature else MOST_RESTARTS):
        channel.newton.assemble(None)
        channel.newton.begin()
        if channel.newton.is_within(CONVERGED if turn else AIM):
            break
        channel.newton.converge(AIM)
    channel.finish_at_edge(AIM)
    return channel.family.profile(&channel.scale, channel.newton.value)


cdef int add_squared_z(Channel channel, const index* block_of, double* out) except -1 nogil:
    cdef double unit = dispersion_at(&channel.scale, channel.newton.value), variance
    cdef index j
    channel.newton.factorise_at_optimum()
    channel.newton.direct.invert()
    for j in range(channel.newton.size):
        variance = unit * channel.newton.direct.inverse_entry(j, j)
        if variance > 0:
            out[block_of[j // channel.working.width]] += channel.newton.beta[j] ** 2 / variance
    return 0
