from ..base.vmath cimport index
from ..problem.task cimport Task
from ..problem.working_set cimport Support, WorkingSet
from ..screen.shortlist cimport Shortlist
from .descent cimport Descent
from .strategy cimport Strategy


cdef class Checked(Support):
    cdef double charge  # in units of deviance; infinite before the first check

    cdef bint covers(self, Support support, double charge) noexcept nogil
    cdef int copy(self, Checked other) except -1 nogil


cdef class LocalSearch(Strategy):
    cdef Task task
    cdef WorkingSet working
    cdef Descent descent
    cdef Shortlist shortlist
    cdef const float* marginal
    cdef index cap  # of the present search
    cdef bint complete  # the working set holds every block that could enter
    cdef bint postpones_checks
    cdef bint _seeded, _has_fresh_scores, _piloted
    cdef bint _was_cut  # the last check's shortlist was full
    cdef Support _trial
    cdef Checked _checked, _waypoint, _incumbent
    cdef double _incumbent_value

    cdef int forget(self, bint keep_working_set) except -1 nogil
    cdef int admit_everything(self) except -1 nogil
    cdef void forget_working_set(self) noexcept nogil
    cdef int expand(self) except -1 nogil
    cdef int grow_to(self, index size, bint with_swaps=*) except -1 nogil
    cdef int wants_more(self, index cap) except -1 nogil
    cdef int note_waypoint(self) except -1 nogil
    cdef bint wants_marginal(self) noexcept nogil
    cdef bint _affords_gram(self) noexcept nogil
    cdef bint _is_small(self) noexcept nogil
    cdef index _first_size(self) except -1 nogil
    cdef int _seed(self) except -1 nogil
    cdef double _charge_in_deviance(self) except? -1 nogil
    cdef int _is_checked(self) except -1 nogil
    cdef int _reach_local_optimum(self, bint thorough) except -1 nogil
    cdef int _escape(self) except -1 nogil
    cdef int _admit_left_out(self) except -1 nogil
    cdef int _look_past_outliers(self) except -1 nogil
    cdef int _is_swamped(self) except -1 nogil
    cdef int _start_from_logarithms(self) except -1 nogil
    cdef int _look_by_logarithms(self) except -1 nogil
    cdef int _look_around(self) except -1 nogil
    cdef int _entrants_overlap(self) except -1 nogil
    cdef int _look_past_factors(self) except -1 nogil
    cdef int _look_by_refits(self) except -1 nogil
    cdef int _mistrusts_moves(self) except -1 nogil
    cdef int _is_crowded(self) except -1 nogil
    cdef int _suggest_pairs(self) except -1 nogil
    cdef int _may_be_masked(self, index deep) except -1 nogil
    cdef int _look_beyond(self, index size, index turns) except -1 nogil
    cdef int _check(self, index cap) except -1 nogil
    cdef int obey_cap(self, index cap) except -1 nogil
    cdef index more_by_chance(self) noexcept nogil
    cdef int _may_separate(self) except -1 nogil
    cdef int _look_for_separation(self) except -1 nogil
    cdef int _set_out(self) except -1 nogil
    cdef int _keep_if_better(self) except -1 nogil
