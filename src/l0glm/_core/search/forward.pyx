"""One step along a path of sizes: the best adds up to the cap.

It makes no swaps, which on real data fit the noise and predict slightly worse.
"""

from libc.math cimport INFINITY

from ..base.vmath cimport index

cdef index SPARE = 12, PER_MEMBER = 2  # blocks that a check admits


cdef class Forward(Strategy):
    def __init__(self, LocalSearch local_search):
        self.model, self.local_search = local_search.model, local_search

    cdef int minimise(self, index cap, bint thorough) except -1 nogil:
        if cap > self.model.support.count:
            self._admit_candidates(SPARE + PER_MEMBER * cap)
            if not self.local_search.grow_to(cap):
                self.model.refit_or_empty()
        self.conclude(-INFINITY)
        return True

    cdef int _admit_candidates(self, index wanted) except -1 nogil:
        """A check of X serves until the model has doubled."""
        cdef index size = self.model.support.count, checked = self._checked_size, count
        cdef double ridge = self.model.working.shrinkage
        self.local_search._seed()
        if (
            self.local_search.complete or (size == 0 and self.local_search.wants_marginal())
            or (ridge == self._checked_ridge and checked <= size < 2 * checked)
        ):
            return 0
        self._checked_size, self._checked_ridge = size, ridge
        self.local_search.expand()
        self.local_search.shortlist.by_check(1, 0, -INFINITY)  # only for its scores
        count = self.local_search.shortlist.by_adds(wanted, INFINITY)
        return self.model.admit(self.local_search.shortlist.blocks, count)
