from ..base.memory cimport Workspace
from ..base.vmath cimport index
from ..design.design cimport Probe
from ..design.survey cimport Survey
from ..model.model cimport Model
from ..problem.task cimport Goal, Task
from ..problem.working_set cimport WorkingSet
from ..search.local_search cimport LocalSearch
from ..search.minimiser cimport Minimiser
from .proofs cimport Proofs
from .report cimport Report
from .vetoes cimport Vetoes


cdef class Solver(Workspace):
    cdef Task task
    cdef Probe probe
    cdef Survey survey
    cdef bint owns_survey
    cdef WorkingSet working
    cdef Model model
    cdef Minimiser minimiser
    cdef LocalSearch local_search
    cdef Vetoes vetoes
    cdef Proofs proofs
    cdef bint _wants_pilot
    cdef double* _row_weight

    cdef int fit_intercept(self, index first_channel) except -1 nogil
    cdef int take_survey(self) except -1 nogil
    cdef int begin(self, index first_channel, const float* marginal) except -1 nogil
    cdef int pursue(self, Goal goal) except -1 nogil
    cdef int describe(self, Report report, double* statistics, index stride) except -1 nogil
    cdef int _set_objective(self, Goal goal) except -1 nogil
    cdef int _start_from_user(self) except -1 nogil
