"""The search within the working set: moves in the quadratic model, confirmed by real refits."""

from libc.math cimport INFINITY, fabs
from libc.string cimport memset

from .memory cimport sort_ranked
from .moves cimport Move
from .tableau cimport BASE, BEST
from .task cimport block_class
from .working_set cimport Support, scramble

cdef enum:
    REMEMBERED = 512  # supports that have been refitted and lost
    PLENTY = 100000  # moves

cdef enum Kick:
    EVICT
    EVICT_PAIR
    REPLACE
    FORCE
    OVERSHOOT
    RIDGE
    KINDS

# How far above the model a predicted value still earns a refit, in charges for one block. For a
# rare column the score statistic can be half the true gain, and Wald's twice the true cost.
cdef double ADD_MARGIN = 0.5, DROP_MARGIN = 1.5, SWAP_MARGIN = 0.2
cdef double LEAST_GAIN = 1e-6


cdef class LocalSearch(Workspace):
    def __init__(self, Model model):
        self.model, self.working = model, model.working
        self.moves, self.ridge = Moves(model), AdaptiveRidge(model)
        self.reserve(&self._tried, REMEMBERED, sizeof(uint64_t))
        memset(self._tried, 0, REMEMBERED * sizeof(uint64_t))

    cdef int improve(self, bint thorough) except -1 nogil:
        """Takes the model to a local optimum; if `thorough`, to one that kicks do not improve."""
        cdef bint exact = self.model.first.family.is_quadratic
        self._stride = PLENTY if exact else 16 + self.model.support.count
        if not self.model.expanded:
            self.moves.start()
        while True:
            if self._descend():
                continue
            if not exact and (self._try_adds_and_drops() or (thorough and self._try_swaps())):
                continue
            if thorough and (self._escape() or self._break_ties()):
                continue
            if not self._commit():
                return 0

    cdef double charge(self) except? -1 nogil:
        """What the penalty asks for one more block of the smallest size, or asked for the first."""
        cdef double charge = self.model.penalty.next_charge(self.moves.support, 0)
        return charge if charge < INFINITY else self.model.penalty.first_charge(self.moves.support, 0)

    cdef int _offer(self, double margin) except -1 nogil:
        """Keeps the moves' support if it is better than their base, and else goes back there.

        Unless the quadratic model is exact, a refit decides, given a prediction within `margin`.
        """
        cdef double change = self.moves.value - self.moves.saved_value[<int>BASE]
        cdef uint64_t fingerprint = self.moves.support.fingerprint
        cdef uint64_t key = fingerprint + scramble(self.model.epoch)
        self.model.trial_value = INFINITY
        if (
            fingerprint != (<Support>self.moves.saved[<int>BASE]).fingerprint
            and self.moves.support.count <= self.moves.cap and self._tried[key % REMEMBERED] != key
        ):
            if self.model.first.family.is_quadratic:
                if change < -LEAST_GAIN:
                    self._tried[key % REMEMBERED] = key  # rounding must not lead in circles
                    self._pending = True
                    self.moves.save(BASE)
                    return True
            elif change < margin:
                self._tried[key % REMEMBERED] = key
                if self.model.beats(self.moves.support, True, self.model.value - LEAST_GAIN):
                    self.model.adopt(self.moves.support)
                    self.moves.start()
                    return True
        self.moves.restore(BASE)
        return False

    cdef int _commit(self) except -1 nogil:
        """Refits what exact moves have found. Returns whether they should look again."""
        cdef double before = self.model.first.deviance
        if not self._pending:
            return False
        self._pending = False
        if not self.model.beats(self.moves.support, True, self.model.value + LEAST_GAIN):
            self.moves.start()
            return False
        self.model.adopt(self.moves.support)
        if self.model.n_channels == 1 and self.model.first.deviance > 1e-6 * before:
            self.model.expanded = True  # the tableau already stands there, and is still accurate
            return False
        self.moves.start()
        return True

    cdef int _descend(self) except -1 nogil:
        """Many moves for one refit; fewer each time the quadratic model proves wrong."""
        cdef index made
        while self._stride > 1:
            made = self.moves.descend(self._stride)
            if made == 0:
                self.moves.restore(BASE)
                return False
            if self._offer(0):
                self._stride = min(2 * self._stride, PLENTY)
                return not self.model.first.family.is_quadratic
            if self.model.first.family.is_quadratic:
                return False
            self._stride = max(made // 4, 1)
        return False

    cdef int _try_adds_and_drops(self) except -1 nogil:
        """Refits each close call, and learns by how much its prediction was off."""
        cdef index blocks = self.working.n_blocks, count = 0, member, block, b
        cdef double base = self.moves.value, charge = self.charge(), predicted, real, cost
        cdef Move move
        self.reserve(&self._queue, blocks, sizeof(Ranked))
        self.doubles(&self._believed, blocks)
        for member in range(self.moves.support.count):
            block = self.moves.support.members[member]
            predicted = self.moves.value_without(block) - base
            if predicted < DROP_MARGIN * charge:
                self._queue[count] = Ranked(predicted + self.moves.toll[block], block)
                count += 1
        if self.moves.support.count < self.moves.cap:
            for b in range(blocks):
                self._believed[b] = b >= self.working.n_mandatory
            self.moves.rate(-1, self._believed)
            move.value = base + ADD_MARGIN * charge
            while self.moves.pick(-1, &move):
                predicted = charge + self.moves.trust[move.entering] * (move.value - base - charge)
                self._queue[count] = Ranked(predicted, move.entering)
                count += 1
                move.value = base + ADD_MARGIN * charge
        sort_ranked(self._queue, count)

        for b in range(count):
            block = self._queue[b].item
            cost = self.model.penalty.cost(self.moves.support, -1, -1)
            if self.moves.support.chosen[block]:
                self.moves.make(block, -1)
            else:
                self.moves.make(-1, block)
            cost = self.model.penalty.cost(self.moves.support, -1, -1) - cost
            predicted = self.moves.value - base
            if self._offer(INFINITY):
                self._stride = max(self._stride, 2)
                return True
            real = self.model.trial_value - self.model.value
            if real < INFINITY and self.moves.support.chosen[block]:
                self.moves.toll[block] = max(real - predicted, 0)
            elif real < INFINITY and predicted < cost:
                self.moves.trust[block] = min(max((cost - real) / (cost - predicted), 1e-9), 1)
        return False

    cdef int _try_swaps(self) except -1 nogil:
        cdef index member, block
        cdef double bar = self.moves.value + SWAP_MARGIN * self.charge()
        cdef Move[3] close
        cdef index count, k
        for member in range(self.moves.support.count):
            block = self.moves.support.members[member]
            self.moves.rate(block, self.moves.trust)
            for count in range(4):
                if count == 3:
                    break
                close[count].value = bar
                if not self.moves.pick(block, &close[count]):
                    break
            for k in range(count):
                self.moves.make(block, close[k].entering)
                if self._offer(INFINITY):
                    return True
        return False

    cdef int _escape(self) except -1 nogil:
        """Kicks the support out of its optimum and descends again, the gentlest kicks first."""
        cdef index count = self._list_kicks(), k
        cdef double limit = self.moves.work + self.effort, margin = SWAP_MARGIN * self.charge()
        for k in range(count):
            if self.moves.work > limit:
                break
            self._kick(self._queue[k].item % KINDS, self._queue[k].item // KINDS)
            if self._offer(margin):
                return True
        return False

    cdef index _list_kicks(self) except -1 nogil:
        cdef index size = self.moves.support.count, count = 0, member, block
        cdef double base = self.moves.value, charge = self.charge(), dropped
        cdef Move move
        self.reserve(&self._queue, 3 * size + 16, sizeof(Ranked))
        for member in range(size):
            block = self.moves.support.members[member]
            dropped = self.moves.value_without(block) + self.moves.toll[block]
            move.value = INFINITY
            self.moves.best_entry(block, &move)
            self._queue[count] = Ranked(min(dropped, move.value) - base, block * KINDS + EVICT)
            count += 1
            if dropped < move.value < INFINITY:
                self._queue[count] = Ranked(move.value - base, block * KINDS + REPLACE)
                count += 1
            if self._partner(block) >= 0:
                self._queue[count] = Ranked(
                    min(dropped, move.value) - base + charge, block * KINDS + EVICT_PAIR
                )
                count += 1
        self.moves.rate(-1, self.moves.trust)
        for member in range(8):
            move.value = INFINITY
            if self.moves.pick(-1, &move):
                self._queue[count] = Ranked(move.value - base, move.entering * KINDS + FORCE)
                count += 1
        self._queue[count] = Ranked(0, (2 + size // 2) * KINDS + OVERSHOOT)
        self._queue[count + 1] = Ranked(charge, RIDGE)
        sort_ranked(self._queue, count + 2)
        return count + 2

    cdef index _partner(self, index block) noexcept nogil:
        """The member whose estimate is most entangled with this one's, or -1 if none is."""
        cdef index member, other, found = -1
        cdef double most = 0.3, kinship
        for member in range(self.moves.support.count):
            other = self.moves.support.members[member]
            kinship = self.model.first.tableau.kinship(block, other)
            if other != block and kinship > most:
                found, most = other, kinship
        return found

    cdef int _kick(self, index kind, index block) except -1 nogil:
        cdef Move move
        if kind == EVICT:
            return self._evict(block, -1)
        if kind == EVICT_PAIR:
            return self._evict(block, self._partner(block))
        if kind == REPLACE:
            move.value = INFINITY
            return self._force(block, move.entering) if self.moves.best_entry(block, &move) else 0
        if kind == FORCE:
            return self._force(-1, block)
        return self._overshoot(block) if kind == OVERSHOOT else self._start_from_ridge()

    cdef int _evict(self, index block, index partner) except -1 nogil:
        cdef double trust = self.moves.trust[block], other = self.moves.trust[max(partner, 0)]
        self.moves.trust[block] = self.moves.trust[max(partner, 0)] = 0
        self.moves.make(block, -1)
        if partner >= 0 and self.moves.support.chosen[partner]:
            self.moves.make(partner, -1)
        cdef index made = self.moves.descend(PLENTY)
        self.moves.trust[block], self.moves.trust[max(partner, 0)] = trust, other
        if made > 1 or partner >= 0:
            self.moves.descend(PLENTY)
        return 0

    cdef int _force(self, index leaving, index entering) except -1 nogil:
        self.moves.make(leaving, entering)
        self.moves.locked[entering] = True
        cdef index made = self.moves.descend(PLENTY)
        self.moves.locked[entering] = False
        if made:
            self.moves.descend(PLENTY)
        return 0

    cdef int _overshoot(self, index extra) except -1 nogil:
        cdef Move move
        for _ in range(extra):
            move.value = INFINITY
            if (
                self.model.first.tableau.now.rank + 2 >= self.model.first.family.count
                or not self.moves.best_entry(-1, &move)
            ):
                break
            self.moves.make(-1, move.entering)
        self.moves.descend(PLENTY)
        return 0

    cdef int _start_from_ridge(self) except -1 nogil:
        cdef index size = self.moves.support.count, member, block
        cdef Move move
        self.ridge.active.assign(self.moves.support)
        self.moves.rate(-1, self.moves.trust)
        for _ in range(min(size + 12, <index>self.model.first.family.count // 2 - size)):
            move.value = INFINITY
            if not self.moves.pick(-1, &move):
                break
            self.ridge.active.toggle(move.entering)
        self.ridge.propose(0.5)
        for member in range(size - 1, -1, -1):
            if member < self.moves.support.count:
                block = self.moves.support.members[member]
                if not self.ridge.active.chosen[block]:
                    self.moves.make(block, -1)
        for member in range(self.ridge.active.count):
            if not self.moves.support.chosen[self.ridge.active.members[member]]:
                self.moves.make(-1, self.ridge.active.members[member])
        self.moves.descend(PLENTY)
        return 0

    cdef int _break_ties(self) except -1 nogil:
        """Replaces a member by an equally good block that comes earlier in X."""
        cdef index member, block, first
        cdef double tolerance
        cdef Move move
        cdef uint64_t key
        for member in range(self.moves.support.count):
            block = first = self.moves.support.members[member]
            tolerance = 1e-8 * fabs(self.moves.value_without(block) - self.moves.value) + LEAST_GAIN
            self.moves.rate(block, self.moves.trust)
            move.value = self.moves.value + self.moves.toll[block] + tolerance
            while self.moves.pick(block, &move):
                if (
                    self.working.block_source[move.entering] < self.working.block_source[first]
                    and move.value > self.moves.value + self.moves.toll[block] - tolerance
                ):
                    first = move.entering
                move.value = self.moves.value + self.moves.toll[block] + tolerance
            if first != block:
                self.moves.make(block, first)
                key = ~self.moves.support.fingerprint + scramble(self.model.epoch)
                if self._tried[key % REMEMBERED] != key:
                    self._tried[key % REMEMBERED] = key
                    if self.model.beats(self.moves.support, True, self.model.value + 1e-3):
                        self.model.adopt(self.moves.support)
                        self._pending = False
                        self.moves.start()
                        return True
                self.moves.restore(BASE)
        return False
