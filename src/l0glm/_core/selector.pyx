"""A goal's method, at the dispersion that the channels have been given."""

from libc.math cimport INFINITY

from .channel cimport present_dispersion
from .task cimport ADAPTIVE_RIDGE, KEEP, REFIT, SEARCH
from .vmath cimport index

cdef double LEAST_SHRINK = 1e-30  # of the empty model's dispersion: the fit is exact long before
# If the prior costs a model this much, in -2 loglik, it may favour a neighbour, or a distant model.
cdef double FELT = 0.05, HEAVY = 3, HEAVY_SHARE = 0.02


cdef class Selector:
    def __init__(self, Model model):
        self.model, self.explorer, self._best = model, Explorer(model), Support(model.working)
        self._prior = WeakPrior(model)

    cdef int select(self, Goal goal, bint thorough) except -1 nogil:
        """The model's value is infinite afterwards if no valid fit was found."""
        self._prior.lift()
        self._apply_method(goal, thorough)
        cdef double rise = self._prior.impose(goal.prior) if goal.prior else 0
        if goal.method == SEARCH and FELT < rise < INFINITY:
            self.explorer.local.forget()
            self.explorer.converge(
                thorough and rise > max(HEAVY, HEAVY_SHARE * self.model.first.deviance)
            )
        return 0

    cdef int _apply_method(self, Goal goal, bint thorough) except -1 nogil:
        if not self.start(goal):
            return 0
        if goal.method == SEARCH:
            return self.explorer.converge(thorough)
        return self._adaptive_ridge() if goal.method == ADAPTIVE_RIDGE else 0

    cdef int start(self, Goal goal) except -1 nogil:
        """Fits the support that the goal begins with. False if that has no valid fit."""
        if goal.method == REFIT:
            self._take_given(goal)
        if goal.method == REFIT or goal.method == KEEP:
            return self.model.refit(self.model.support)
        return self._refit_or_empty()

    cdef int select_by_pilot(self, Goal goal) except -1 nogil:
        """Leaves a start for the true likelihood."""
        self.model.use_pilot(True)
        if self.start(goal) and goal.method == SEARCH:
            self.explorer.converge(False)
        self.explorer.forget(True)
        return self.model.use_pilot(False)

    cdef int _take_given(self, Goal goal) except -1 nogil:
        """The goal's blocks, or all if it names none."""
        cdef index b
        self.model.use_band(False)
        if goal.blocks == NULL:
            self.explorer.admit_everything()
            return self.model.support.fill()
        self.model.admit(goal.blocks, goal.n_blocks)
        self.model.support.clear()
        for b in range(goal.n_blocks):
            self.model.support.toggle(self.model.working.place[goal.blocks[b]])
        return 0

    cdef int _refit_or_empty(self) except -1 nogil:
        if self.model.refit(self.model.support):
            return True
        self.model.support.clear()
        return self.model.refit(self.model.support)

    cdef int _adaptive_ridge(self) except -1 nogil:
        """With the dispersion unknown, tries lower and lower values and keeps the best model."""
        cdef bint known = self.model.first.scale.least == self.model.first.scale.most, too_large
        cdef double least = INFINITY, shrink = 1, assumed, found
        self.explorer.admit_everything()
        self._best.clear()
        while shrink > LEAST_SHRINK:
            self.model.support.clear()
            self.model.refit(self.model.support)
            assumed = shrink * present_dispersion(self.model.first)
            self.explorer.local.kicks.ridge.select(shrink)
            if not self.model.refit(self.explorer.local.kicks.ridge.active):
                break
            too_large = self.model.support.count > self.explorer.cap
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
        return self.explorer.obey_cap() if self._refit_or_empty() else 0
