"""Ways out of a local optimum: an uphill move that is protected for one descent."""

from libc.math cimport INFINITY

from ..base.memory cimport sort_ranked
from ..sweep.move_gains cimport best_pair, estimate_correlation, pair_gain, share_taken
from .moves cimport PLENTY, Move

cdef enum Kind:
    EVICT  # a member, which may not return
    EVICT_PAIR  # and its partner
    REPLACE  # a member by one of its best stand-ins, which may not leave
    FORCE  # a block in
    PAIR  # add the two columns that do best together
    GROW  # add several blocks, swap at that size, then prune
    KINDS

cdef index MOST_FORCED = 4  # of the best outsiders, one at a time
cdef index STAND_INS = 4  # that are tried for an entangled member
cdef index LEAST_GROWTH = 4  # blocks
cdef double ENTANGLED = 0.3  # correlation of two estimates
cdef double LEAST_FACTOR = 0.08  # the share of a sample of X that one of its blocks accounts for
cdef double LATE = 2  # the barrier, in charges, given to a kick that costs much and seldom helps


cdef class Kicks(Workspace):
    def __init__(self, Moves moves):
        self.moves = moves
        self.adds_many = True

    cdef void _add(self, int kind, index argument, double barrier) noexcept nogil:
        self._queue[self._count] = Ranked(barrier, argument * <index>KINDS + kind)
        self._count += 1

    cdef int suggest(self, const index* columns, index count) except -1 nogil:
        """These columns of the design, which the working set holds, may help in pairs."""
        cdef index j
        self._n_suggested = count
        self.indices(&self._suggested, count)
        for j in range(count):
            self._suggested[j] = self.moves.working.place[columns[j]]
        return 0

    cdef index plan_adds(self) except -1 nogil:
        """Lists the kicks that go first, and cost nothing to plan. Returns their number."""
        cdef index size = self.moves.support.count
        self._count = 0
        self.moves.retraces()  # a descent that comes back here has failed
        self.reserve(
            &self._queue, (3 + STAND_INS) * size + MOST_FORCED + <index>KINDS, sizeof(Ranked)
        )
        if self.tries_pairs or self._n_suggested:
            self._add(PAIR, 0, 0)
        if self.adds_many:
            self._add(GROW, LEAST_GROWTH, 0)
        return self._count

    cdef index plan_rest(self) except -1 nogil:
        """Lists the others in their place, the gentlest first."""
        cdef index size = self.moves.support.count, blocks = self.moves.working.n_blocks
        cdef index member, block, rank
        cdef bint is_entangled
        cdef double base = self.moves.value, charge = self.moves.charge(), dropped, barrier
        cdef Move move
        self._count = 0
        for member in range(size):
            block = self.moves.support.members[member]
            dropped = self.moves.value_without(block) + self.moves.drop_correction[block]
            move.value = INFINITY
            self.moves.best_entry(block, &move)
            barrier = min(dropped, move.value) - base
            self._add(EVICT, block, barrier)
            if move.value < (dropped + base) / 2:  # the two may do better side by side
                self._add(FORCE, move.entering, barrier + charge)
            is_entangled = self._partner(block) >= 0
            if is_entangled:
                self._add(EVICT_PAIR, block, barrier)
            # An entangled pair moves together, so the second-best half of a move may be right.
            for rank in range(STAND_INS if is_entangled else 1):
                if move.value < INFINITY and (rank or dropped < move.value):
                    self._add(
                        REPLACE, block * blocks + move.entering, move.value - base + rank * charge
                    )
                move.value = INFINITY
                self.moves.pick(block, &move)
        self.moves.rate(-1, self.moves.credit)
        for _ in range(MOST_FORCED):
            move.value = INFINITY
            if self.moves.pick(-1, &move):
                self._add(FORCE, move.entering, move.value - base + charge / 2)
        if self.adds_many:
            self._add(GROW, 2 * LEAST_GROWTH, LATE * charge)
        sort_ranked(self._queue, self._count)
        return self._count

    cdef int make(self, index number) except -1 nogil:
        """Makes a planned kick, and descends from there. False if that led nowhere new."""
        cdef index kind = self._queue[number].item % KINDS
        cdef index argument = self._queue[number].item // KINDS
        cdef index blocks = self.moves.working.n_blocks
        self.moves.model.counters.kicks += 1
        if kind == EVICT or kind == EVICT_PAIR:
            return self._evict(argument, self._partner(argument) if kind == EVICT_PAIR else -1)
        if kind == REPLACE:
            return self._force(argument // blocks, argument % blocks)
        if kind == FORCE:
            return self._force(-1, argument)
        if kind == PAIR:
            self._add_pair()
        else:
            self.grow(argument, True)
        return self.moves.descend_anew()

    cdef int _add_pair(self) except -1 nogil:
        cdef index[2] pair
        cdef index k, a, b
        cdef double most = 0, gain
        if self.tries_pairs:
            most = best_pair(self.moves.model.first.tableau, self.moves.credit, pair)
        for k in range(self._n_suggested // 2):
            a, b = self._suggested[2 * k], self._suggested[2 * k + 1]
            if not (self.moves.support.chosen[a] or self.moves.support.chosen[b]):
                gain = pair_gain(self.moves.model.first.tableau, a, b)
                if gain > most:
                    most, pair[0], pair[1] = gain, a, b
        if most:
            self.moves.make(-1, pair[0])
            self.moves.make(-1, pair[1])
        return 0

    cdef index _partner(self, index block) noexcept nogil:
        """The member whose estimate is most entangled with this one's, or -1 if none is."""
        cdef index member, other, found = -1
        cdef double most = ENTANGLED, correlation
        for member in range(self.moves.support.count):
            other = self.moves.support.members[member]
            correlation = estimate_correlation(self.moves.model.first.tableau, block, other)
            if other != block and correlation > most:
                found, most = other, correlation
        return found

    cdef int _evict(self, index block, index partner) except -1 nogil:
        cdef index other = partner if partner >= 0 else block
        cdef double credit = self.moves.credit[block], other_credit = self.moves.credit[other]
        self.moves.credit[block] = self.moves.credit[other] = 0
        self.moves.make(block, -1)
        if self.moves.support.chosen[other]:
            self.moves.make(other, -1)
        cdef index made = self.moves.descend(PLENTY)
        self.moves.credit[block], self.moves.credit[other] = credit, other_credit
        # After a single move, the best one is the way back.
        return (made <= 1 and partner < 0) or self.moves.descend_anew()

    cdef int _force(self, index leaving, index entering) except -1 nogil:
        self.moves.make(leaving, entering)
        self.moves.locked[entering] = True
        cdef index made = self.moves.descend(PLENTY)
        self.moves.locked[entering] = False
        return made == 0 or self.moves.descend_anew()

    cdef int grow(self, index extra, bint with_swaps) except -1 nogil:
        """Adds the best blocks one by one, whatever they cost, and ignoring the cap."""
        cdef index cap = self.moves.cap
        cdef Move move
        for _ in range(extra):
            move.value = INFINITY
            if (
                self.moves.model.first.tableau.now.rank + 2 >= self.moves.model.first.family.count
                or not self.moves.best_entry(-1, &move)
            ):
                break
            self.moves.make(-1, move.entering)
        if with_swaps:
            self.moves.cap = self.moves.least = self.moves.support.count
            self.moves.descend(PLENTY)
            self.moves.cap, self.moves.least = cap, 0
        return 0

    cdef double overlap(self, index extra) except? -1 nogil:
        """The mean share of the other outsiders that the next few entrants account for."""
        self.grow(extra, False)
        cdef index first = self.moves.working.n_mandatory
        cdef double share = share_taken(
            self.moves.model.first.tableau, self.moves.working.block_source + first,
            self.moves.working.n_blocks - first,
        )
        self.moves.restore()
        return share

    cdef int deflate(self, const index* blocks, index count, index extra) except -1 nogil:
        """Adds, one by one, those of the task's `blocks` that account for much of the others."""
        cdef index best, block, k
        cdef double most, share
        for _ in range(extra):
            best, most = -1, LEAST_FACTOR
            for k in range(count):
                block = self.moves.working.place[blocks[k]]
                if not self.moves.support.chosen[block]:
                    self.moves.make(-1, block)
                    share = share_taken(self.moves.model.first.tableau, blocks, count)
                    if share > most and self.moves.value < INFINITY:
                        best, most = block, share
                    self.moves.restore()
            if best < 0:
                break
            self.moves.make(-1, best)
            self.moves.save()
        return 0
