"""Proves a search's model best, under the objective that this very model gives rise to.

The tree needs a fixed objective. But a model that it finds may fail the guard, or have another
Pearson dispersion, and then the proof is made again.
"""

from libc.math cimport INFINITY

from ..base.vmath cimport index
from ..model.channel cimport Channel
from ..problem.task cimport GUARDED, QUASI

cdef int FREE_TURNS = 4  # after these, a dispersion that still moves is taken to cycle


cdef class Proofs:
    def __init__(self, Vetoes vetoes):
        self.vetoes, self.minimiser, self.model = vetoes, vetoes.minimiser, vetoes.model
        self._before = Support(vetoes.working)

    cdef int prove(self, Goal goal) except -1 nogil:
        """If the goal asks for it. Sets `gap`."""
        self._rank, self.minimiser.exact.nodes = 0, 0
        self.gap = self._find_gap(goal) if goal.n_best else INFINITY
        return 0

    cdef int take_next(self) except -1 nogil:
        """The next best under the same objective. The value is infinite if there is none."""
        self._rank += 1
        if self.model.value < INFINITY and self.minimiser.exact.take(self._rank):
            self.gap = self.minimiser.exact.gap(self._rank)
        else:
            self.model.value = self.gap = INFINITY
        return 0

    cdef double _find_gap(self, Goal goal) except? -1 nogil:
        cdef int turns = 0
        cdef bint is_quasi
        while self.model.value < INFINITY:
            is_quasi = self._settle_dispersion(goal)
            self._before.assign(self.model.support)
            self.minimiser.prove()
            if self.model.support.fingerprint == self._before.fingerprint:
                return self.minimiser.exact.gap(0)
            if goal.level and self.vetoes._prune(goal):
                self.minimiser.forget(True)
                continue
            if not is_quasi:
                return self.minimiser.exact.gap(0)
            turns += 1
            if turns > FREE_TURNS and goal.n_best > 1:  # a ranking needs only a common dispersion
                return self.minimiser.exact.gap(0)
            if turns > FREE_TURNS and (
                self._before.count <= self.model.support.count or turns > 2 * FREE_TURNS
            ):
                self.model.refit(self._before)
                return max(self.model.value - self.minimiser.outcome.lower_bound, 1e-6)
        return INFINITY

    cdef int _settle_dispersion(self, Goal goal) except -1 nogil:
        """Returns whether it depends on the model."""
        cdef bint is_quasi = False
        cdef index c
        if goal.dispersion != QUASI and goal.dispersion != GUARDED:
            return False
        for c in range(self.model.n_channels):
            is_quasi |= self.vetoes.dispersion_search._update_dispersion(
                <Channel>self.model.channels[c], goal
            )
        self.model.refit(self.model.support)
        return is_quasi
