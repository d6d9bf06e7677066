"""The search within the working set: moves in the quadratic model, confirmed by real refits."""

from libc.math cimport INFINITY, fabs
from libc.string cimport memset

from ..base.memory cimport sort_ranked
from ..base.vmath cimport fill
from ..model.model cimport CLEAR_GAIN
from ..problem.working_set cimport Support, scramble
from ..sweep.move_gains cimport spare_stand_ins
from .moves cimport PLENTY, Move

cdef enum:
    REMEMBERED = 512  # supports that have been refitted and lost
    SWAPS_PER_MEMBER = 3

# How far above the model a predicted value still earns a refit, in charges for one block. For a
# rare column the score statistic can be half the true gain, and Wald's twice the true cost.
cdef double ADD_MARGIN = 0.5, DROP_MARGIN = 1.5, MARGIN = 0.2
# A column whose outliers hold most of its curvature can gain many times its score statistic.
cdef double LONG_SHOT_MARGIN = 0.9, HEAVY_TAILED = 2.5
# Margins widen where the curvature is only an expectation, and where refits cost next to nothing.
cdef double FISHER_SLACK = 0.1, TINY_SLACK = 0.4, TINY_LEAST_SLACK = 3
cdef index TINY_ENTRIES = 4000
cdef double OPTIMISM = 8  # on an exponential tail, with an old Hessian, the true ratio is 5.4
cdef double RELATED = 0.02  # charges by which a swap beats its drop and its add taken apart
cdef double LEAST_GAIN = 1e-6
cdef double TIE = 1e-8  # the share of a member's worth within which a stand-in equals it
cdef double LEAST_CREDIT = 1e-9  # since zero would bar a block for good
cdef double ACCURATE_SHARE = 1e-6  # a tableau serves until the deviance has fallen to this share
cdef index MOST_IDLE = 32  # changes of model without a record, besides a tie for each member
cdef index NEAR_MISSES = 3  # that are forced in by a refit
cdef index FIRST_STRIDE = 16  # moves before the first refit, besides one for each member


cdef class Descent(Workspace):
    def __init__(self, Model model):
        self.model, self.working = model, model.working
        self.moves, self._adds_allowed = Moves(model), True
        self.kicks, self._incumbent = Kicks(self.moves), Support(model.working)
        self.preview = Preview(model.first, model.n_channels == 1)
        self.reserve(&self._tried, REMEMBERED, sizeof(uint64_t))
        memset(self._tried, 0, REMEMBERED * sizeof(uint64_t))

    cdef int forget(self) except -1 nogil:
        """Drops what has been learnt about the blocks."""
        self.has_heavy_tails = False
        self.moves.forget()
        return self.kicks.suggest(NULL, 0)

    cdef int improve(self, bint thorough) except -1 nogil:
        """Takes the model to a local optimum; if `thorough`, to one that kicks do not improve."""
        cdef double record = INFINITY  # which must fall, since ties and refits can raise the value
        self._settle(thorough)
        while (
            thorough and not self._exact and (self.has_heavy_tails or self._is_tiny())
            and self.model.value < record - CLEAR_GAIN
        ):
            record = self.model.value
            if not self._overshoot():
                break
            self._settle(True)
        return 0

    cdef int _settle(self, bint thorough) except -1 nogil:
        cdef double record = INFINITY
        cdef index idle = 0
        self._exact = self.model.first.family.is_quadratic
        self._stride = PLENTY if self._exact else FIRST_STRIDE + self.model.support.count
        if not self.model.expanded:
            self._stand_at_model()
        while True:
            # Two refits of one support can differ, so gains and ties can go round in a circle.
            if self._exact or self.model.value < record - LEAST_GAIN:
                record, idle = self.model.value, 0
            idle += 1
            if idle > MOST_IDLE + self.model.support.count:
                return 0
            if self._descend():
                continue
            if not self._exact and (self._try_close_calls() or (thorough and self._try_swaps())):
                continue
            if thorough and (self._escape() or self._break_ties()):
                continue
            if not self._commit():
                return 0

    cdef int _stand_at_model(self) except -1 nogil:
        self._n_close_calls, self._pending = -1, False
        return self.moves.start()

    cdef bint _is_tiny(self) noexcept nogil:
        return self.working.n_rows * self.working.n_columns * self.model.n_channels <= TINY_ENTRIES

    cdef double _margin(self, double charges) except? -1 nogil:
        cdef double charge = self.moves.charge()
        if self._is_tiny():
            return charges * charge + max(TINY_SLACK * charge, TINY_LEAST_SLACK)
        return (charges + (0 if self.model.first.family.is_canonical else FISHER_SLACK)) * charge

    cdef bint _was_tried(self, uint64_t fingerprint) noexcept nogil:
        cdef uint64_t key = fingerprint + scramble(~self.model.epoch)
        return self._tried[key % REMEMBERED] == key

    cdef bint _is_new(self, uint64_t fingerprint) noexcept nogil:
        """True only the first time. The model only improves, so no support needs a second try."""
        cdef uint64_t key = fingerprint + scramble(~self.model.epoch)
        cdef bint is_new = not self._was_tried(fingerprint)
        self._tried[key % REMEMBERED] = key
        return is_new

    cdef int _offer(self, double margin, double optimism=OPTIMISM) except -1 nogil:
        """Keeps the moves' support if it is better than their base, and else goes back there.

        Unless the quadratic model is exact, a refit decides, given a prediction within `margin`.
        """
        cdef double change = self.moves.value - self.moves.base_value
        cdef uint64_t fingerprint = self.moves.support.fingerprint
        cdef index member, block
        if not self._exact and self.moves.support.count < self.model.support.count:
            for member in range(self.model.support.count):
                block = self.model.support.members[member]
                if not self.moves.support.chosen[block]:
                    change += self.moves.drop_correction[block]
        self._refitted_value = INFINITY
        if (
            fingerprint != self.moves.base.fingerprint
            and self.moves.support.count <= self.moves.cap
            and change < (-LEAST_GAIN if self._exact else margin) and self._is_new(fingerprint)
        ):
            if self._exact:
                self._pending = True
                self.moves.save()
                return True
            if self.model.beats(self.moves.support, True, self.model.value - LEAST_GAIN, optimism):
                self.model.adopt(self.moves.support)
                self._stand_at_model()
                return True
            self._refitted_value = self.model.trial_value
        self.moves.restore()
        return False

    cdef int _commit(self) except -1 nogil:
        """Refits what exact moves have found. Returns whether they should look again."""
        cdef double before = self.model.first.deviance
        if not self._pending:
            return False
        self._pending = False
        if not self.model.beats(self.moves.support, True, self.model.value + LEAST_GAIN, OPTIMISM):
            self._stand_at_model()
            return False
        self.model.adopt(self.moves.support)
        if self.model.n_channels == 1 and self.model.first.deviance > ACCURATE_SHARE * before:
            self.model.keep_tableau()  # it is still accurate
            return False
        self._stand_at_model()
        return True

    cdef int _descend(self) except -1 nogil:
        """Many moves for one refit; fewer each time the quadratic model proves wrong.

        Returns whether the model has changed.
        """
        cdef index made
        if self.preview.is_cheap and not self._exact:
            self._list_close_calls()  # for what it teaches
        while self._stride > 1:
            made = self.moves.descend(self._stride)
            if self._exact:
                self._offer(0)
                break
            if self._offer(MARGIN):
                self._stride = min(2 * self._stride, PLENTY)
                return True
            if made == 0:
                break
            self._stride = max(made // 4, 1)
        return False

    cdef int _list_close_calls(self) except -1 nogil:
        """The adds and drops that might improve the model, the likeliest first."""
        cdef index blocks = self.working.n_blocks, member, block
        cdef double base = self.moves.value, charge = self.moves.charge(), change, retained
        cdef double drop_margin = self._margin(DROP_MARGIN if self._adds_allowed else 0)
        cdef double least_share = 1 - self._margin(ADD_MARGIN) / charge  # of the charge, to gain
        cdef double long_shot_margin = self._margin(LONG_SHOT_MARGIN)
        if self._n_close_calls >= 0:
            return 0
        self._n_close_calls = 0
        self.reserve(&self._close_calls, blocks, sizeof(Ranked))
        self.doubles(&self._optimism, blocks)
        fill(self._optimism, OPTIMISM, blocks)

        for member in range(self.moves.support.count):
            block = self.moves.support.members[member]
            change = self.moves.value_without(block) - base
            if change < drop_margin and not self.moves.locked[block]:
                self._consider(block, change)
        if self._adds_allowed and self.moves.support.count < self.moves.cap:
            self.moves.rate(-1, self.moves.selectable)
            for block in range(self.working.n_mandatory, blocks):
                change = self.moves.rated_value(-1, block) - base
                if not change < long_shot_margin:
                    continue
                retained = 1
                if self.model.n_channels == 1:
                    retained = self.preview.retained_curvature(block, charge)
                if 1 - change / charge > min(least_share, (1 - MARGIN) * retained * retained):
                    self._optimism[block] *= max(0.5 / retained, 1)
                    self._consider(block, change)
        sort_ranked(self._close_calls, self._n_close_calls)
        return 0

    cdef int _consider(self, index block, double change) except -1 nogil:
        """Lists a block whose leaving or entering is predicted to change the criterion by this."""
        cdef bint leaves = self.moves.support.chosen[block]
        cdef double price = self.model.penalty.cost(
            self.moves.support, block if leaves else -1, -1 if leaves else block
        ) - self.model.penalty.cost(self.moves.support, -1, -1)
        cdef double previewed = self.preview.change(block), loss = change - price
        if previewed:
            self._learn(block, loss, previewed)
            change = price + previewed
            if change > MARGIN / 2 * fabs(price):
                self._is_new(self.moves.support.fingerprint_toggled(block))  # it counts as tried
                return 0
        elif leaves:
            change += self.moves.drop_correction[block]
        else:
            change = price + self.moves.credit[block] * loss
        self._close_calls[self._n_close_calls] = Ranked(change, block)
        self._n_close_calls += 1
        return 0

    cdef void _learn(self, index block, double predicted, double real) noexcept nogil:
        """From the change in -2 loglik when this block alone left or entered."""
        if self.moves.support.chosen[block]:
            self.moves.drop_correction[block] = max(real - predicted, 0)
        elif predicted < 0:
            self.moves.credit[block] = min(max(real / predicted, LEAST_CREDIT), 1)
            self.has_heavy_tails |= real / predicted > HEAVY_TAILED

    cdef int _try_close_calls(self) except -1 nogil:
        cdef double base = self.moves.value, price, predicted
        cdef double cost = self.model.penalty.cost(self.moves.support, -1, -1)
        cdef index k, block
        self._list_close_calls()
        for k in range(self._n_close_calls):
            block = self._close_calls[k].item
            if self._was_tried(self.moves.support.fingerprint_toggled(block)):
                continue
            if self.moves.support.chosen[block]:
                self.moves.make(block, -1)
            else:
                self.moves.make(-1, block)
            price = self.model.penalty.cost(self.moves.support, -1, -1) - cost
            predicted = self.moves.value - base - price
            if self._offer(INFINITY, self._optimism[block]):
                self._stride = max(self._stride, 2)
                return True
            if self._refitted_value < INFINITY:
                self._close_calls[k].key = self._refitted_value - self.model.value
                self._learn(block, predicted, self._close_calls[k].key - price)
        return False

    cdef int _try_swaps(self) except -1 nogil:
        cdef index member, block, count, k
        cdef double base = self.moves.value, margin = self._margin(MARGIN), dropped, apart
        cdef Move[SWAPS_PER_MEMBER] close
        cdef bint is_single = self.working.scalar and self.model.n_channels == 1
        self.doubles(&self._swap_credit, self.working.n_blocks)
        for member in range(self.moves.support.count):
            block, count = self.moves.support.members[member], 0
            dropped = self.moves.value_without(block) + self.moves.drop_correction[block]
            if is_single:
                spare_stand_ins(
                    self.model.first.tableau, block, self.moves.credit, self._swap_credit
                )
            self.moves.rate(block, self._swap_credit if is_single else self.moves.credit)
            while count < SWAPS_PER_MEMBER:
                close[count].value = base + margin
                if not self.moves.pick(block, &close[count]):
                    break
                count += 1
            if count:
                self.moves.rate(-1, self.moves.credit)
            for k in range(count):
                # A swap that is just a drop and an unrelated add has lost with them.
                apart = dropped + self.moves.rated_value(-1, close[k].entering) - base
                if (
                    self.moves.support.count >= self.moves.cap
                    or close[k].value < apart - RELATED * self.moves.charge()
                ):
                    self.moves.make(block, close[k].entering)
                    if self._offer(INFINITY):
                        return True
        return False

    cdef int _escape(self) except -1 nogil:
        cdef double limit = self.moves.work + self.effort, unplanned
        if self._try_kicks(self.kicks.plan_adds(), limit):
            return True
        unplanned = self.moves.work
        cdef index count = self.kicks.plan_rest() if unplanned <= limit else 0
        return self._try_kicks(count, limit + self.moves.work - unplanned)

    cdef int _try_kicks(self, index count, double limit) except -1 nogil:
        cdef double margin = self._margin(MARGIN)
        cdef index k
        for k in range(count):
            if self.moves.work > limit:
                break
            if not self.kicks.make(k):
                self.moves.restore()
            elif self._offer(margin):
                return True
        return False

    cdef int _overshoot(self) except -1 nogil:
        """Adds all near misses for real, and prunes. Returns whether that improved the model.

        Heavy-tailed columns interact through single rows, which no quadratic model foresees.
        """
        cdef double before = self.model.value, margin = self._margin(ADD_MARGIN)
        cdef index k, block
        for k in range(self._n_close_calls):
            block = self._close_calls[k].item
            if (
                self._close_calls[k].key < margin and not self.moves.support.chosen[block]
                and self.moves.support.count < self.moves.cap
            ):
                self.moves.make(-1, block)
        if self.moves.support.count <= self.model.support.count or self.moves.value == INFINITY:
            return self.moves.restore()
        self._incumbent.assign(self.model.support)
        if self.model.refit(self.moves.support):
            self._prune(True)
            self._prune(False)
            if self.model.support.fingerprint == self._incumbent.fingerprint:
                return False
            if self.model.value < before - CLEAR_GAIN:
                return True
        self.model.refit(self._incumbent)
        return self._stand_at_model()

    cdef int kick_by_refits(self) except -1 nogil:
        """Evicts each member and forces each of the nearest misses in, from a refit every time.

        Returns whether that improved the model, which must be at a local optimum.
        """
        cdef double before = self.model.value
        cdef index size = self.model.support.count, count = size, k, block
        self._incumbent.assign(self.model.support)
        self.indices(&self._kicked, size + NEAR_MISSES)
        for k in range(size):
            self._kicked[k] = self._incumbent.members[k]
        sort_ranked(self._close_calls, max(self._n_close_calls, 0))
        for k in range(self._n_close_calls if size < self.moves.cap else 0):
            block = self._close_calls[k].item
            if count < size + NEAR_MISSES and not self._incumbent.chosen[block]:
                self._kicked[count] = block
                count += 1
        for k in range(count):
            if self._kick_by_refit(self._kicked[k]) and self.model.value < before - CLEAR_GAIN:
                return True
        if count:
            self.model.refit(self._incumbent)
        return False

    cdef int _kick_by_refit(self, index block) except -1 nogil:
        """Descends from the incumbent with this block held out or in. False if that is invalid."""
        cdef double credit = self.moves.credit[block]
        self.moves.support.assign(self._incumbent)
        self.moves.support.toggle(block)
        if not self.model.refit(self.moves.support) or self.model.value == INFINITY:
            return False
        self.moves.credit[block] = self.moves.selectable[block] = 0
        self.moves.locked[block] = True
        self._settle(False)
        self.moves.credit[block], self.moves.selectable[block] = credit, 1
        self.moves.locked[block] = False
        return True

    cdef int _prune(self, bint protect_newcomers) except -1 nogil:
        """Drops one block at a time, each confirmed."""
        cdef index member, block
        for member in range(self.model.support.count if protect_newcomers else 0):
            block = self.model.support.members[member]
            self.moves.locked[block] = not self._incumbent.chosen[block]
        self._stand_at_model()
        self._adds_allowed = False
        while self._try_close_calls():
            pass
        self._adds_allowed = True
        self._n_close_calls = -1
        memset(self.moves.locked, False, self.working.n_blocks)
        return 0

    cdef int _break_ties(self) except -1 nogil:
        """Replaces a member by an equally good block that comes earlier in X."""
        cdef index member, block, first
        cdef double tolerance
        for member in range(self.moves.support.count):
            block = self.moves.support.members[member]
            tolerance = TIE * fabs(self.moves.value_without(block) - self.moves.value) + LEAST_GAIN
            first = self.moves.earliest_equal(block, tolerance)
            if first != block:
                self.moves.make(block, first)
                if self._is_new(~self.moves.support.fingerprint) and self.model.beats(
                    self.moves.support, True, self.model.value + CLEAR_GAIN, OPTIMISM
                ):
                    self.model.adopt(self.moves.support)
                    self._stand_at_model()
                    return True
                self.moves.restore()
        return False
