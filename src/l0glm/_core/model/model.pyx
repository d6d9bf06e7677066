"""The best support so far, fitted in each channel that shares it."""

from libc.math cimport INFINITY

from ..family.family cimport scaled

cdef double TOLERANCE = 1e-4  # of a refit during the search, in -2 loglik
CLEAR_GAIN = 10 * TOLERANCE
cdef double HOPELESS = 0.1  # a trial whose best case misses its bar by this much is given up
cdef int MOST_STEPS = 100


cdef class Model(Workspace):
    def __init__(self, WorkingSet working, index n_channels):
        self.working, self.n_channels = working, n_channels
        self.first = Channel(working)
        self.shares_curvature = (
            self.first.family.has_constant_curvature
            and not self.first.family.has_invalid_predictors and working.task.weight.stride == 0
        )
        twin = self.first if self.shares_curvature else None
        others = [Channel(working, twin) for _ in range(n_channels - 1)]
        self.hold(&self.channels, [self.first] + others)
        self.support, self.penalty = Support(working), Penalty(working.task.n_classes)

    cdef int start_over(self, bint keep_gram) except -1 nogil:
        """After the channels have been bound to new responses."""
        cdef index c
        self.anchored = self.expanded = self.has_gram = False
        self.epoch += 1
        for c in range(0 if keep_gram else self.n_channels):
            (<Channel>self.channels[c]).gram.forget()
        return self.support.clear()

    cdef void void_comparisons(self) noexcept nogil:
        """The value may rise from here, so supports that have lost deserve another try."""
        self.epoch += 1

    cdef void keep_tableau(self) noexcept nogil:
        """After `adopt`, if exact moves have left the tableau standing at the new fit."""
        self.expanded = True

    cdef bint is_banded(self) noexcept nogil:
        return self.first.newton.direct.banded

    cdef int keep_up(self) except -1 nogil:
        cdef index c
        self.expanded = False
        for c in range(self.n_channels):
            (<Channel>self.channels[c]).keep_up()
        return self.support.keep_up()

    cdef int admit(self, const index* blocks, index count) except -1 nogil:
        cdef index before = self.working.n_blocks
        self.working.admit(blocks, count)
        return self.keep_up() if self.working.n_blocks > before else 0

    cdef int dismiss_selectable(self) except -1 nogil:
        """Empties the support and the working set, but for mandatory columns."""
        cdef index c
        self.working.dismiss_selectable()
        for c in range(self.n_channels):
            (<Channel>self.channels[c]).forget_from(self.working.n_columns)
        return self.start_over(False)

    cdef int use_pilot(self, bint on) except -1 nogil:
        """Needs a `refit` afterwards."""
        cdef index c
        self.has_gram = False
        for c in range(self.n_channels):
            (<Channel>self.channels[c]).use_pilot(on)
        return 0

    cdef void use_band(self, bint on) noexcept nogil:
        """On only while the selectable columns are banded and in order."""
        cdef index c
        for c in range(self.n_channels):
            (<Channel>self.channels[c]).newton.direct.banded = on

    cdef double _change_in_penalty(self, Support support) except? -1 nogil:
        return self.penalty.cost(support, -1, -1) - self.penalty.cost(self.support, -1, -1)

    cdef double _estimate(self, Support support, double optimism) except? -1 nogil:
        """The trial's value if Newton goes on to gain `optimism` times what it predicts."""
        cdef double change = self._change_in_penalty(support)
        cdef index c
        for c in range(self.n_channels):
            change += predicted_change(<Channel>self.channels[c], optimism)
        return self.value + change

    cdef int beats(
        self, Support support, bint from_tableau, double bar, double optimism
    ) except -1 nogil:
        """Refits a support while `optimism` times Newton's predicted gain would get below `bar`.

        Blocks that end up with no nonzero coefficient are taken out of it.
        """
        cdef index count = support.list_columns(), c
        cdef bint moving = True
        cdef bint borrows = self.has_gram and (
            from_tableau or self.first.family.has_constant_curvature
        )
        self.trial_value = INFINITY
        self.counters.refits += 1
        for c in range(self.n_channels):
            if not (<Channel>self.channels[c]).begin_refit(support, count, from_tableau, borrows):
                return False
        for _ in range(MOST_STEPS):
            if (
                bar < INFINITY and not self.first.family.met_invalid
                and self._estimate(support, optimism) > bar + HOPELESS
            ):
                self.trial_value = self._estimate(support, 1)
                return False
            moving = False
            for c in range(self.n_channels):
                moving |= advance(<Channel>self.channels[c])
            if not moving:
                break
        cdef double room = INFINITY
        if self.n_channels == 1 and bar < INFINITY and not self.working.bounded:
            room = bar - self.value - self._change_in_penalty(support)
        for c in range(self.n_channels):
            (<Channel>self.channels[c]).finish_at_edge(TOLERANCE, room)

        if self.working.bounded:
            self._drop_unused(support)
        self.trial_value = self.penalty.cost(support, -1, -1)
        for c in range(self.n_channels):
            self.trial_value += trial_loss(<Channel>self.channels[c])
        return self.trial_value < bar or bar == INFINITY

    cdef void _drop_unused(self, Support support) noexcept nogil:
        cdef index member, c
        cdef bint used
        for c in range(self.n_channels):
            (<Channel>self.channels[c]).store_trial()
        for member in range(support.count - 1, -1, -1):
            used = False
            for c in range(self.n_channels):
                used = used or (<Channel>self.channels[c]).trial_uses(support.members[member])
            if not used:
                support.toggle(support.members[member])

    cdef int adopt(self, Support support) except -1 nogil:
        """Makes the support that was last refitted to the end the model."""
        cdef index c
        if support is not self.support:
            self.support.assign(support)
        self.value = self.penalty.cost(support, -1, -1)
        for c in range(self.n_channels):
            self.value += (<Channel>self.channels[c]).adopt()
        self.anchored = self.expanded = False
        return 0

    cdef int refit(self, Support support) except -1 nogil:
        """Adopts a support whatever its value. False if no valid fit of it was found."""
        self.epoch += 1
        if not self.beats(support, False, INFINITY, 0):
            self.value = INFINITY
            return False
        self.adopt(support)
        return True

    cdef int refit_or_empty(self) except -1 nogil:
        """Empties the support if it has no valid fit. False if that has none either."""
        if self.refit(self.support):
            return True
        self.support.clear()
        return self.refit(self.support)

    cdef void anchor(self) noexcept nogil:
        """Brings each channel's `anchor` to the fit."""
        cdef index c
        if self.anchored:
            return
        for c in range(self.n_channels):
            (<Channel>self.channels[c]).move_anchor()
        self.has_gram &= self.first.family.has_constant_curvature
        self.anchored = True

    cdef int expand(self) except -1 nogil:
        cdef index c
        self.anchor()
        for c in range(self.n_channels):
            self.working.team.poll()
            (<Channel>self.channels[c]).expand(self.support)
        self.expanded = self.has_gram = True
        return 0


cdef double predicted_change(Channel channel, double optimism) noexcept nogil:
    return (
        scaled(&channel.local, channel.newton.value - optimism * channel.newton.decrement)
        - scaled(&channel.local, channel.deviance)
    )


cdef int advance(Channel channel) except -1 nogil:
    """Returns whether Newton had a step left to take."""
    if channel.newton.stalled or channel.newton.is_within(TOLERANCE):
        return False
    channel.newton.step()
    return True


cdef double trial_loss(Channel channel) noexcept nogil:
    return channel.family.profile(&channel.scale, channel.newton.value)
