from .guard cimport Doubt, Guard, Verdict
from .memory cimport Ranked, Workspace
from .model cimport Model
from .quasi cimport Quasi
from .selector cimport Selector
from .task cimport Goal
from .vmath cimport index
from .working_set cimport WorkingSet


cdef class Vetoes(Workspace):
    cdef Model model
    cdef WorkingSet working
    cdef Selector selector
    cdef Quasi quasi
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
