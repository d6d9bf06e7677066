"""The exact search, from whatever model another has left."""

from libc.math cimport INFINITY

from ..exact.bound cimport now
from ..exact.node cimport IN
from ..exact.ranking cimport TOLERANCE
from ..problem.task cimport Goal


cdef class BranchAndBound(Strategy):
    def __init__(self, LocalSearch local_search):
        """The time limit counts from now. The local search admits the columns."""
        self.model, self.local_search, self._started = local_search.model, local_search, now()

    cdef int minimise(self, index cap, bint thorough) except -1 nogil:
        self.local_search.admit_everything()
        with gil:
            self._tree = Tree(
                self.model, (<Goal>self.model.penalty.goal).n_best,
                self._started + self.model.working.task.time_limit,
            )
        self._tree.search(cap)
        self.model.counters.refits += self._tree.refits()
        self.nodes += self._tree.nodes
        self.take(0)
        self.conclude(self.model.value - self.gap(0))
        return True

    cdef int take(self, index rank) except -1 nogil:
        """Moves the model to one of the best few. False if there are not so many."""
        if rank >= self._tree.ranking.count:
            return False
        if self._match(rank):
            if not self.model.refit(self.model.support):
                return False
            if self._match(rank):  # that looser refit has left a faint block at its bound
                self.model.value = self._tree.ranking.values[rank]
        return True

    cdef bint _match(self, index rank) noexcept nogil:
        """Gives the model this rank's support. Returns whether it had another."""
        cdef const char* state = self._tree.ranking.state(rank)
        cdef bint differs = False
        cdef index block
        for block in range(self.model.working.n_mandatory, self.model.working.n_blocks):
            if (state[block] == IN) != (self.model.support.chosen[block] != 0):
                self.model.support.toggle(block)
                differs = True
        return differs

    cdef double gap(self, index rank) noexcept nogil:
        """How much lower the criterion at this rank could be."""
        if rank >= self._tree.ranking.count or not self.model.working.task.is_concave:
            return INFINITY
        cdef double gap = self._tree.ranking.values[rank] - self._tree.lower_bound
        return gap if gap > TOLERANCE else 0
