"""Searches and asks the guard in turn, until the guard accepts every member."""

from libc.math cimport INFINITY
from libc.string cimport memset

from ..base.memory cimport sort_ranked
from ..design.design cimport Nonzeros
from ..guard.guard cimport NO_DOUBT
from ..model.channel cimport Channel
from ..problem.task cimport KEEP, REFIT
from .dispersion cimport set_dispersion

# Searches in a row that bring no more members past the guard, before the rest are given up.
cdef int PATIENCE = 8, BANDED_PATIENCE = 3
# The criterion counts rows, and would fit the clusters' own noise with more blocks at a time.
cdef index CLUSTERS_PER_BLOCK = 5


cdef class Vetoes(Workspace):
    def __init__(self, Minimiser minimiser):
        self.minimiser, self.model = minimiser, minimiser.model
        self.working = self.model.working
        self.dispersion_search, self.guard = DispersionSearch(minimiser), Guard(minimiser.model)

    cdef int select(self, Goal goal) except -1 nogil:
        """A given support is only pruned."""
        cdef index cap = self.minimiser.cap, room = cap, most = -1, c
        cdef int idle = 0, patience = BANDED_PATIENCE if self.working.task.band_order else PATIENCE
        cdef bint is_held
        if not goal.level or goal.method == REFIT or goal.method == KEEP:
            self.dispersion_search.select(goal)
            return self._prune(goal) if goal.level else 0
        if self.working.task.cluster:
            room = max(self.working.task.n_clusters // CLUSTERS_PER_BLOCK, 1)
        while idle < patience:
            self.minimiser.cap = min(self.model.support.count + room, cap)
            self.dispersion_search.select(goal)
            is_held = cap > self.minimiser.cap == self.model.support.count
            if not (self._prune(goal) or is_held):
                break
            idle = 0 if self.model.support.count > most else idle + 1
            most = max(most, self.model.support.count)
            self.minimiser.forget(True)
            for c in range(self.model.n_channels if idle < patience else 0):
                set_dispersion(<Channel>self.model.channels[c], goal)
        self.minimiser.cap = cap
        return 0

    cdef int _prune(self, Goal goal) except -1 nogil:
        """Vetoes members until all pass, the weakest first. Returns whether there were any."""
        cdef index before = self.count, count, member, block
        cdef bint banded, is_stale
        cdef Verdict verdict
        while self._prepare(goal):
            self.reserve(&self._failures, self.model.support.count, sizeof(Ranked))
            count, banded, is_stale = 0, self.model.is_banded(), False
            for member in range(self.model.support.count):
                block = self.model.support.members[member]
                if self._fails(goal, block, &verdict):
                    self._failures[count] = Ranked(-verdict.shortfall, block)
                    count += 1
            if count == 0:
                break
            sort_ranked(self._failures, count)
            # One may pass once another has gone. Distant peaks do not affect each other.
            for member in range(count):
                block = self._failures[member].item
                if banded and self._has_failing_neighbour(member):
                    continue
                if is_stale and not self._prepare(goal):
                    break
                is_stale = False
                if self.model.support.chosen[block] and self._fails(goal, block, &verdict):
                    self._veto(block, verdict.doubt)
                    if not banded:
                        self.model.refit(self.model.support)
                        is_stale = True
            if banded:
                self.model.refit(self.model.support)
        return self.count > before

    cdef int _prepare(self, Goal goal) except -1 nogil:
        if self.model.support.count == 0 or self.model.value == INFINITY:
            return False
        if not self.guard.prepare(goal):
            return False
        if not (self.model.expanded or self.model.is_banded()):
            self.minimiser.local_search.expand()
        return True

    cdef int _fails(self, Goal goal, index block, Verdict* verdict) except -1 nogil:
        """Of a given support, only what the criterion wants can fail."""
        self.guard.judge(block, verdict)
        return verdict.shortfall > 0 and (
            goal.method != REFIT and goal.method != KEEP
            or verdict.gain > self.model.penalty.cost(self.model.support, -1, -1)
            - self.model.penalty.cost(self.model.support, block, -1)
        )

    cdef bint _has_failing_neighbour(self, index rank) noexcept nogil:
        """Whether a weaker failure shares rows with this one."""
        cdef Nonzeros own = self.working.panel.nonzeros_of(self._failures[rank].item), other
        cdef index earlier
        for earlier in range(rank):
            other = self.working.panel.nonzeros_of(self._failures[earlier].item)
            if max(own.rows[0], other.rows[0]) <= min(
                own.rows[own.count - 1], other.rows[other.count - 1]
            ):
                return True
        return False

    cdef int _veto(self, index block, Doubt doubt) except -1 nogil:
        cdef index p = self.working.task.design.p, column, c
        if self.count == 0:
            self.flags(&self.doubts, p)
            memset(self.doubts, NO_DOUBT, p)
            self.working.barred = self.doubts
        for column in range(self.working.block_start[block], self.working.block_start[block + 1]):
            self.indices(&self.columns, self.count + 1)
            self.columns[self.count] = self.working.source[column]
            self.doubts[self.working.source[column]] = doubt
            self.count += 1
            for c in range(self.model.n_channels):
                (<Channel>self.model.channels[c]).usable[column] = False
        self.model.support.toggle(block)
        return 0

    cdef int lift(self) except -1 nogil:
        """Before another goal or channel."""
        cdef index c
        if self.count == 0:
            return 0
        self.count, self.working.barred = 0, NULL
        for c in range(self.model.n_channels):
            (<Channel>self.model.channels[c]).find_usable(self.working.n_mandatory)
        return self.minimiser.forget(False)
