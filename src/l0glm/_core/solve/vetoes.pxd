from ..base.memory cimport Ranked, Workspace
from ..base.vmath cimport index
from ..guard.guard cimport Doubt, Guard, Verdict
from ..model.model cimport Model
from ..problem.task cimport Goal
from ..problem.working_set cimport WorkingSet
from ..search.minimiser cimport Minimiser
from .dispersion cimport DispersionSearch


cdef class Vetoes(Workspace):
    cdef Model model
    cdef WorkingSet working
    cdef Minimiser minimiser
    cdef DispersionSearch dispersion_search
    cdef Guard guard
    cdef char* doubts  # per column of the design: a `Doubt`
    cdef index* columns  # that have been vetoed
    cdef index count
    cdef Ranked* _failures

    cdef int select(self, Goal goal) except -1 nogil
    cdef int lift(self) except -1 nogil
    cdef int _prune(self, Goal goal) except -1 nogil
    cdef int _prepare(self, Goal goal) except -1 nogil
    cdef int _fails(self, Goal goal, index block, Verdict* verdict) except -1 nogil
    cdef bint _has_failing_neighbour(self, index rank) noexcept nogil
    cdef int _veto(self, index block, Doubt doubt) except -1 nogil
