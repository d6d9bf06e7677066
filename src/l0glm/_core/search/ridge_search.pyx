"""Adaptive ridge alone, on all columns."""

from libc.math cimport INFINITY

from ..base.vmath cimport index
from ..model.channel cimport present_dispersion

cdef double LEAST_SHRINK = 1e-30  # of the empty model's dispersion: the fit is exact long before


cdef class RidgeSearch(Strategy):
    def __init__(self, LocalSearch local_search):
        """The local search admits the columns, and prunes a model that is above the cap."""
        self.model, self.local_search = local_search.model, local_search
        self.ridge, self._best = AdaptiveRidge(self.model), Support(local_search.working)

    cdef int minimise(self, index cap, bint thorough) except -1 nogil:
        """With the dispersion unknown, tries lower and lower values and keeps the best model."""
        cdef bint known = self.model.first.scale.least == self.model.first.scale.most, too_large
        cdef double least = INFINITY, shrink = 1, assumed, found
        self.local_search.admit_everything()
        self._best.clear()
        while shrink > LEAST_SHRINK:
            self.model.support.clear()
            self.model.refit(self.model.support)
            assumed = shrink * present_dispersion(self.model.first)
            self.ridge.select(shrink)
            if not self.model.refit(self.ridge.active):
                break
            too_large = self.model.support.count > cap
            found = present_dispersion(self.model.first)
            if least == INFINITY or (self.model.value < least and not too_large):
                least = self.model.value
                self._best.assign(self.model.support)
            elif assumed < found / 2:
                break
            if known or too_large:
                break
            shrink *= min(0.5, found / assumed)
        self.model.support.assign(self._best)
        if self.model.refit_or_empty():
            self.local_search.obey_cap(cap)
        self.conclude(-INFINITY)
        return True
