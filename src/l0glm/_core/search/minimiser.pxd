from ..base.vmath cimport index
from ..model.model cimport Model
from ..model.prior cimport WeakPrior
from ..problem.task cimport Goal
from .branch_and_bound cimport BranchAndBound
from .forward cimport Forward
from .local_search cimport LocalSearch
from .ridge_search cimport RidgeSearch
from .strategy cimport Outcome, Strategy
from .windows cimport Windows


cdef class Minimiser:
    cdef Model model
    cdef LocalSearch local_search
    cdef WeakPrior _prior
    cdef Windows windows  # None unless X is banded
    cdef RidgeSearch by_ridge
    cdef BranchAndBound exact
    cdef Forward _forward
    cdef index cap
    cdef Outcome outcome  # of the last strategy

    cdef int forget(self, bint keep_working_set) except -1 nogil
    cdef int select(self, Goal goal, bint thorough) except -1 nogil
    cdef int prove(self) except -1 nogil
    cdef int start(self, Goal goal) except -1 nogil
    cdef int select_by_pilot(self, Goal goal) except -1 nogil
    cdef int _apply_method(self, Goal goal, bint thorough) except -1 nogil
    cdef int _take_given(self, Goal goal) except -1 nogil
    cdef int _run(self, Strategy strategy, bint thorough) except -1 nogil
    cdef int _search(self, bint thorough) except -1 nogil
