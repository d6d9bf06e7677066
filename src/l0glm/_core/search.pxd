from .design cimport Probe, Survey
from .explorer cimport Explorer
from .memory cimport Workspace
from .model cimport Model
from .report cimport Report
from .selector cimport Selector
from .task cimport Goal, Task
from .veto cimport Vetoes
from .vmath cimport index
from .working_set cimport WorkingSet


cdef class Search(Workspace):
    cdef Task task
    cdef Probe probe
    cdef Survey survey
    cdef bint owns_survey
    cdef WorkingSet working
    cdef Model model
    cdef Selector selector
    cdef Explorer explorer
    cdef Vetoes vetoes
    cdef bint _wants_pilot
    cdef double* _row_weight

    cdef int fit_intercept(self, index first_channel) except -1 nogil
    cdef int take_survey(self) except -1 nogil
    cdef int begin(self, index first_channel, const float* marginal) except -1 nogil
    cdef int pursue(self, Goal goal) except -1 nogil
    cdef int describe(self, Report report, double* statistics, index stride) except -1 nogil
    cdef int _set_objective(self, Goal goal) except -1 nogil
    cdef int _start_from_user(self) except -1 nogil
