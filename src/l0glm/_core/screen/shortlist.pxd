from ..base.memory cimport Ranked, Workspace
from ..base.vmath cimport index
from ..model.model cimport Model
from ..problem.task cimport Task
from ..problem.working_set cimport WorkingSet
from .group_gains cimport GroupGains
from .outliers cimport Outliers
from .pairs cimport PairFinder
from .scan cimport Scan


cdef class Shortlist(Workspace):
    cdef Model model
    cdef WorkingSet working
    cdef Task task
    cdef Scan scan
    cdef GroupGains groups
    cdef PairFinder pairs  # None where it cannot work
    cdef Outliers outliers  # None where no row's loss levels off
    cdef index* blocks  # the last shortlist
    cdef Ranked* _ranked
    cdef index _n_ranked, _wanted
    cdef double* _charges  # per size class

    cdef void forget_survey(self) noexcept nogil
    cdef index everything(self) except -1 nogil
    cdef index at_intervals(self, index wanted) except -1 nogil
    cdef index by_marginal(self, const float* marginal, index wanted) except -1 nogil
    cdef index by_check(self, index wanted, double surcharge, double reach) except -1 nogil
    cdef index by_adds(self, index wanted, double reach) except -1 nogil
    cdef index count_adds(self, index count) noexcept nogil
    cdef index by_outliers(self) except -1 nogil
    cdef index by_pairs(self, double bar, double correlation) except -1 nogil
    cdef bint _is_eligible(self, index block) noexcept nogil
    cdef int _open_list(self, index wanted) except -1 nogil
    cdef double _enlist(self, index block, double key, double bar) noexcept nogil
    cdef index _close_list(self) except -1 nogil
