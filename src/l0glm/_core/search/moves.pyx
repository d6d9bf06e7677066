"""Adds, drops and swaps in the quadratic model. Nothing here touches the rows."""

from libc.math cimport INFINITY, fabs

from ..base.vmath cimport add_scaled, largest, position, vectorised, vlog, zero
from ..family.family cimport Scale, scaled
from ..model.channel cimport Channel, present_dispersion
from ..problem.working_set cimport scramble
from ..sweep.move_gains cimport cost_of, gains, may_replace
from ..sweep.tableau cimport Tableau

cdef double LEAST_GAIN = 1e-7  # a move that gains less is a tie
cdef double ROUNDING = 1e-13  # of a value, as a share
cdef double LEAST_CHARGE = 0.1  # so that margins do not vanish with the penalty
# Work is counted in tableau entries. Rating has a fixed cost, and is dearer for blocks' squares;
# a move updates a few vectors besides the rows.
cdef double CALL_WORK = 200, SQUARE_WORK = 16, MARGIN_ROWS = 4


cdef vectorised subtract_scaled(
    const Scale* scale, double deviance, double* gain, index n, double* merit
) noexcept nogil:
    """merit -= scaled(scale, deviance - gain), which spoils `gain`."""
    cdef Scale s = scale[0]
    cdef double left
    cdef index j
    if s.least == s.most:
        left = 1 / s.least
        for j in range(n):
            merit[j] -= (deviance - gain[j]) * left
        return
    for j in range(n):
        left = max(deviance - gain[j], s.floor)
        gain[j] = min(max(left / s.count, s.least), s.most)
        merit[j] -= left / gain[j]
    vlog(gain, gain, n)
    add_scaled(-s.count, gain, merit, n)


cdef vectorised correct_swaps(
    Tableau tableau, index leaving, double correction, double* gain
) noexcept nogil:
    """Takes the correction off each entrant's gain, unless that makes up for the leaver."""
    cdef double share = 1 / (cost_of(tableau, leaving) + 1e-300), pull, alone, levy
    cdef const double* target = tableau.target
    cdef const double* diagonal = tableau.diagonal
    cdef const double* floor = tableau.floor
    cdef const double* lower = tableau.working.lower
    cdef index j
    for j in range(tableau.size):
        pull = max(target[j], lower[j])
        alone = pull * pull / diagonal[j]
        alone = alone if diagonal[j] > floor[j] else 0
        levy = correction * min(max(1 - (gain[j] - alone) * share, 0.0), 1.0)
        gain[j] -= levy if gain[j] > 0 else 0


cdef inline double deviance_without(Channel channel, index block) noexcept nogil:
    """`block` may be -1, for none."""
    return channel.tableau.now.deviance + (cost_of(channel.tableau, block) if block >= 0 else 0)


cdef inline double loss_without(Channel channel, index block) noexcept nogil:
    return scaled(&channel.local, deviance_without(channel, block))


cdef int exchange(Channel channel, index leaving, index entering, Support after) except -1 nogil:
    if leaving >= 0:
        channel.tableau.leave(leaving)
    if entering >= 0:
        channel.tableau.enter(entering)
    return channel.tableau.settle(after)


cdef int sweep_between(Channel channel, Support now, Support after) except -1 nogil:
    cdef index member
    for member in range(now.count):
        if not after.chosen[now.members[member]]:
            channel.tableau.leave(now.members[member])
    for member in range(after.count):
        if not now.chosen[after.members[member]]:
            channel.tableau.enter(after.members[member])
    return channel.tableau.settle(after)


cdef int add_merits(
    Channel channel, index leaving, const double* credit, double* gain, double* merit
) except -1 nogil:
    """Takes each entrant's loss in this channel off `merit`."""
    gains(channel.tableau, leaving, credit, gain)
    subtract_scaled(
        &channel.local, deviance_without(channel, leaving), gain, channel.working.n_blocks, merit
    )
    return 0


cdef class Moves(Workspace):
    """A support that wanders from the model's. Its `value` compares only with its own."""

    def __init__(self, Model model):
        self.model, self.working = model, model.working
        self.support = Support(model.working)
        self.base, self._before_move = Support(model.working), Support(model.working)

    cdef void forget(self) noexcept nogil:
        """Drops what refits have taught about the blocks."""
        self._known_blocks = 0

    cdef int start(self) except -1 nogil:
        """Stands at the model, which becomes the base."""
        cdef index blocks = self.working.n_blocks, b
        self.doubles(&self.selectable, blocks)
        self.doubles(&self.credit, blocks)
        self.doubles(&self.drop_correction, blocks)
        self.flags(&self.locked, blocks)
        self.doubles(&self._merit, blocks)
        self.doubles(&self._gain, blocks)
        for b in range(self._known_blocks, blocks):
            self.selectable[b] = self.credit[b] = b >= self.working.n_mandatory
            self.drop_correction[b], self.locked[b] = 0, False
        self._known_blocks = blocks
        self._starts += 1
        self.model.expand()
        self.support.assign(self.model.support)
        self._find_value()
        return self.save()

    cdef int save(self) except -1 nogil:
        cdef index c
        for c in range(self.model.n_channels):
            (<Channel>self.model.channels[c]).tableau.save()
        self.base_value = self.value
        return self.base.assign(self.support)

    cdef int restore(self) except -1 nogil:
        cdef index c
        for c in range(self.model.n_channels):
            (<Channel>self.model.channels[c]).tableau.restore()
        self.value = self.base_value
        return self.support.assign(self.base)

    cdef int _undo(self) except -1 nogil:
        """Sweeps back, which is rare enough to beat copying the tableau before every move."""
        cdef index c
        for c in range(self.model.n_channels):
            sweep_between(<Channel>self.model.channels[c], self.support, self._before_move)
        self.support.assign(self._before_move)
        return self._find_value()

    cdef int _find_value(self) except -1 nogil:
        self.value = self.value_without(-1)
        return 0

    cdef int make(self, index leaving, index entering) except -1 nogil:
        """Blocks that the bounds then leave at zero go as well."""
        cdef index c, member
        if leaving >= 0:
            self.support.toggle(leaving)
        if entering >= 0:
            self.support.toggle(entering)
        for c in range(self.model.n_channels):
            exchange(<Channel>self.model.channels[c], leaving, entering, self.support)
        cdef index rank = self.model.first.tableau.now.rank
        if not (self.working.scalar and rank == self.support.count + self.working.n_mandatory):
            for member in range(self.support.count - 1, -1, -1):
                if not self._is_used(self.support.members[member]):
                    self.support.toggle(self.support.members[member])
        self.model.counters.moves += 1
        self.work += (rank + MARGIN_ROWS) * self.working.size * self.model.n_channels
        return self._find_value()

    cdef bint _is_used(self, index block) noexcept nogil:
        cdef index c
        for c in range(self.model.n_channels):
            if (<Channel>self.model.channels[c]).tableau.uses(block):
                return True
        return False

    cdef double value_without(self, index block) except? -1 nogil:
        cdef double value = self.model.penalty.cost(self.support, block, -1)
        cdef index c
        for c in range(self.model.n_channels):
            value += loss_without(<Channel>self.model.channels[c], block)
        return value

    cdef int rate(self, index leaving, const double* credit) except -1 nogil:
        """Gives each block a merit as the entrant after `leaving`, for `pick`.

        In one channel that is its gain in deviance; in several, minus the summed losses.
        """
        cdef index blocks = self.working.n_blocks, c, b
        cdef bint single = self.model.n_channels == 1
        cdef double correction
        if single:
            self._deviance_without = deviance_without(self.model.first, leaving)
            gains(self.model.first.tableau, leaving, credit, self._merit)
        else:
            zero(self._merit, blocks)
            for c in range(self.model.n_channels):
                add_merits(
                    <Channel>self.model.channels[c], leaving, credit, self._gain, self._merit
                )
        if single and self.working.scalar:
            if leaving >= 0 and self.drop_correction[leaving]:
                correction = self.drop_correction[leaving] * present_dispersion(self.model.first)
                correct_swaps(self.model.first.tableau, leaving, correction, self._merit)
        else:
            for b in range(blocks):
                if self.support.chosen[b] or not credit[b]:
                    self._merit[b] = -INFINITY
        for b in range(self._n_vetoes):
            if self._vetoes[b].leaving == leaving and self._vetoes[b].entering >= 0:
                self._merit[self._vetoes[b].entering] = -INFINITY
        self.work += self.model.n_channels * (
            CALL_WORK
            + (blocks if self.working.scalar else SQUARE_WORK * self.working.square_start[blocks])
        )
        return 0

    cdef double _value_with(self, index leaving, index entering, double merit) except? -1 nogil:
        cdef double loss = -merit
        if self.model.n_channels == 1:
            if not merit > 0:
                return INFINITY
            loss = scaled(&self.model.first.local, self._deviance_without - merit)
        return loss + self.model.penalty.cost(self.support, leaving, entering)

    cdef double rated_value(self, index leaving, index entering) except? -1 nogil:
        return self._value_with(leaving, entering, self._merit[entering])

    cdef double charge(self) except? -1 nogil:
        """The scale of the penalty: its charge for one more small block, or else for the first."""
        cdef double charge = self.model.penalty.next_charge(self.support, 0)
        if not 0 < charge < INFINITY:
            charge = self.model.penalty.first_charge(self.support, 0)
        return charge if LEAST_CHARGE < charge < INFINITY else LEAST_CHARGE

    cdef int pick(self, index leaving, Move* best) except -1 nogil:
        """Replaces `best` by the best rated entry not yet picked, if that is better."""
        cdef index first = self.working.n_mandatory, end = self.working.n_blocks, found = -1, b
        cdef double merit, value
        if first == end:
            return False
        if self.working.task.n_classes == 1:  # all cost the same
            merit = largest(self._merit + first, end - first)
            value = self._value_with(leaving, first, merit)
            if value < best.value:
                found, best.value = first + position(self._merit + first, merit, end - first), value
        else:
            for b in range(first, end):
                value = self._value_with(leaving, b, self._merit[b])
                if value < best.value:
                    found, best.value = b, value
        if found >= 0:
            best.leaving, best.entering = leaving, found
            self._picked_merit, self._merit[found] = self._merit[found], -INFINITY
        return found >= 0

    cdef int best_entry(self, index leaving, Move* best) except -1 nogil:
        self.rate(leaving, self.credit)
        return self.pick(leaving, best)

    cdef index earliest_equal(self, index member, double tolerance) except -1 nogil:
        """Of a member and the blocks that could replace it at the same value, the first in X."""
        cdef const index* source = self.working.block_source
        cdef index first = member, b
        cdef double correction = self.drop_correction[member], merit = 0, window = INFINITY
        if self.model.n_channels == 1 and self.working.task.n_classes == 1:
            merit = cost_of(self.model.first.tableau, member)  # near which an equal's must lie
            window = 2 * tolerance * present_dispersion(self.model.first)
            if deviance_without(self.model.first, -1) <= 2 * self.model.first.local.floor:
                window = INFINITY  # all exact fits are equal
        self.drop_correction[member] = 0
        self.rate(member, self.selectable)
        self.drop_correction[member] = correction
        for b in range(self.working.n_mandatory, self.working.n_blocks):
            if (
                fabs(self._merit[b] - merit) <= window and source[b] < source[first]
                and fabs(self.rated_value(member, b) - self.value) < tolerance
            ):
                first = b
        return first

    cdef bint _is_vetoed(self, index leaving, index entering) noexcept nogil:
        cdef index v
        for v in range(self._n_vetoes):
            if self._vetoes[v].leaving == leaving and self._vetoes[v].entering == entering:
                return True
        return False

    cdef int best_drop(self, Move* best) except -1 nogil:
        cdef index member, block
        cdef double value, cost = 0, cheapest = INFINITY
        cdef bint found = False
        cdef bint by_deviance = self.model.n_channels == 1 and self.working.task.n_classes == 1
        for member in range(self.support.count):
            block = self.support.members[member]
            if by_deviance:
                cost = cost_of(self.model.first.tableau, block)
            if cost > cheapest or self.locked[block] or self._is_vetoed(block, -1):
                continue
            if not self.drop_correction[block]:  # then no dearer one is worth a logarithm
                cheapest = cost
            value = self.value_without(block) + self.drop_correction[block]
            if value < best.value or (best.value == INFINITY and not found):
                best[0], found = Move(block, -1, value), True
        return found

    cdef int _best_swap(self, Move* best) except -1 nogil:
        """Of those that improve the value."""
        cdef index member, block
        cdef bint found = False, single = self.model.n_channels == 1
        cdef double lead = 0
        for member in range(self.support.count):
            block = self.support.members[member]
            if self.locked[block]:
                continue
            if single and not may_replace(self.model.first.tableau, block, self.credit, lead):
                self.work += self.working.size + CALL_WORK
            elif self.best_entry(block, best):
                found = True
                lead = self._picked_merit - cost_of(self.model.first.tableau, block)
        return found

    cdef bint retraces(self) noexcept nogil:
        """Whether a free descent has passed this support since `start`. It marks the way."""
        cdef uint64_t key = self.support.fingerprint + scramble(self._starts)
        cdef bint was_marked = self._trail[key % TRAIL] == key
        self._trail[key % TRAIL] = key
        return was_marked

    cdef int descend_anew(self) except -1 nogil:
        """A free descent. False, and cut short, if it joins an earlier one, whose end is known."""
        while not self.retraces():
            if not self.descend(1):
                return True
        return False

    cdef index descend(self, index most_moves) except -1 nogil:
        """Makes the best drop, else add, else swap, until none helps. Returns how many it made."""
        cdef index made = 0
        cdef double before
        cdef bint found, too_large
        cdef Move best
        self._n_vetoes = 0
        while True:
            self.working.team.poll()
            before = self.value
            too_large = self.support.count > self.cap or before == INFINITY
            if made >= most_moves and not too_large:
                break
            best.value = INFINITY if too_large else before - LEAST_GAIN - ROUNDING * fabs(before)
            found = (too_large or self.support.count > self.least) and self.best_drop(&best)
            if not found and self.support.count < self.cap:
                found = self.best_entry(-1, &best)
            if not found and not too_large:
                found = self._best_swap(&best)
            if not found:
                break

            # Predictions ignore what the bounds do to other coefficients.
            if self.working.bounded and not too_large:
                self._before_move.assign(self.support)
            self.make(best.leaving, best.entering)
            if too_large or self.value < before:
                made += 1
                self._n_vetoes = 0
                continue
            if self.working.bounded:
                self._undo()
            if self._n_vetoes == MOST_VETOES:
                break
            self._vetoes[self._n_vetoes] = best
            self._n_vetoes += 1
        self._n_vetoes = 0
        return made
