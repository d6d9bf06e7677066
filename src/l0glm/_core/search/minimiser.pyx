"""A goal's method, at the dispersion that the channels have been given."""

from libc.math cimport INFINITY

from ..problem.task cimport ADAPTIVE_RIDGE, FORWARD, KEEP, REFIT, SEARCH

# If the prior costs a model this much, in -2 loglik, it may favour a neighbour, or a distant model.
cdef double FELT = 0.05, HEAVY = 3, HEAVY_SHARE = 0.02


cdef class Minimiser:
    def __init__(self, Model model):
        self.model, self.local_search = model, LocalSearch(model)
        if model.working.task.band_order:
            self.windows = Windows(model)
        self.by_ridge, self._prior = RidgeSearch(self.local_search), WeakPrior(model)
        self.exact = BranchAndBound(self.local_search)
        self._forward = Forward(self.local_search)

    cdef int forget(self, bint keep_working_set) except -1 nogil:
        """After a change of response, of the family's weights or of the barred columns."""
        if self.windows is not None:
            self.windows.forget()
        return self.local_search.forget(keep_working_set)

    cdef int _run(self, Strategy strategy, bint thorough) except -1 nogil:
        cdef bint is_finished = strategy.minimise(self.cap, thorough)
        self.outcome = strategy.outcome
        return is_finished

    cdef int _search(self, bint thorough) except -1 nogil:
        if self.windows is not None:
            self.local_search.forget_working_set()
            if self._run(self.windows, thorough):
                return 0
            self.model.use_band(False)  # the cap binds, which no window can judge
            self.forget(False)
        return self._run(self.local_search, thorough)

    cdef int select(self, Goal goal, bint thorough) except -1 nogil:
        """The model's value is infinite afterwards if no valid fit was found."""
        self._prior.lift()
        self.outcome.lower_bound = -INFINITY
        self._apply_method(goal, thorough)
        cdef double rise = self._prior.impose(goal.prior) if goal.prior else 0
        if goal.method == SEARCH and FELT < rise < INFINITY:
            self.local_search.descent.forget()
            self._search(
                thorough and rise > max(HEAVY, HEAVY_SHARE * self.model.first.deviance)
            )
        return 0

    cdef int prove(self) except -1 nogil:
        """After `select`, under the prior as that has left it."""
        return self._run(self.exact, True)

    cdef int _apply_method(self, Goal goal, bint thorough) except -1 nogil:
        if not self.start(goal):
            return 0
        if goal.method == SEARCH:
            return self._search(thorough)
        if goal.method == FORWARD:
            return self._run(self._forward, thorough)
        return self._run(self.by_ridge, thorough) if goal.method == ADAPTIVE_RIDGE else 0

    cdef int start(self, Goal goal) except -1 nogil:
        """Fits the support that the goal begins with. False if that has no valid fit."""
        if goal.method == REFIT:
            self._take_given(goal)
        if goal.method == REFIT or goal.method == KEEP:
            return self.model.refit(self.model.support)
        return self.model.refit_or_empty()

    cdef int select_by_pilot(self, Goal goal) except -1 nogil:
        """Leaves a start for the true likelihood."""
        self.model.use_pilot(True)
        if self.start(goal) and goal.method == SEARCH:
            self._search(False)
        self.forget(True)
        return self.model.use_pilot(False)

    cdef int _take_given(self, Goal goal) except -1 nogil:
        """The goal's blocks, or all if it names none."""
        cdef index b
        self.model.use_band(False)
        if goal.blocks == NULL:
            self.local_search.admit_everything()
            return self.model.support.fill()
        self.model.admit(goal.blocks, goal.n_blocks)
        self.model.support.clear()
        for b in range(goal.n_blocks):
            self.model.support.toggle(self.model.working.place[goal.blocks[b]])
        return 0
