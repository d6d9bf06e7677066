from libc.stdint cimport uint64_t

from ..base.memory cimport Ranked, Workspace
from ..base.vmath cimport index
from ..model.model cimport Model
from ..problem.working_set cimport Support, WorkingSet
from .kicks cimport Kicks
from .moves cimport Moves
from .preview cimport Preview


cdef class Descent(Workspace):
    cdef Model model
    cdef WorkingSet working
    cdef Moves moves
    cdef Kicks kicks
    cdef Preview preview
    cdef double effort  # tableau entries to visit without success before giving up
    cdef bint has_heavy_tails  # some column has gained far more than its score statistic
    cdef bint _exact  # the quadratic model is the deviance itself
    cdef bint _pending  # the moves' base is better than the model, but not refitted yet
    cdef Support _incumbent
    cdef bint _adds_allowed
    cdef index _stride
    cdef double _refitted_value  # of the last offer that lost; infinite if it got no refit
    cdef uint64_t* _tried
    cdef Ranked* _close_calls
    cdef index _n_close_calls  # -1 until they are listed
    cdef double* _optimism
    cdef double* _swap_credit
    cdef index* _kicked

    cdef int forget(self) except -1 nogil
    cdef int improve(self, bint thorough) except -1 nogil
    cdef int kick_by_refits(self) except -1 nogil
    cdef int _kick_by_refit(self, index block) except -1 nogil
    cdef int _settle(self, bint thorough) except -1 nogil
    cdef int _overshoot(self) except -1 nogil
    cdef int _prune(self, bint protect_newcomers) except -1 nogil
    cdef int _stand_at_model(self) except -1 nogil
    cdef bint _is_tiny(self) noexcept nogil
    cdef double _margin(self, double charges) except? -1 nogil
    cdef bint _was_tried(self, uint64_t fingerprint) noexcept nogil
    cdef bint _is_new(self, uint64_t fingerprint) noexcept nogil
    cdef int _offer(self, double margin, double optimism=*) except -1 nogil
    cdef int _commit(self) except -1 nogil
    cdef int _descend(self) except -1 nogil
    cdef int _list_close_calls(self) except -1 nogil
    cdef int _consider(self, index block, double change) except -1 nogil
    cdef void _learn(self, index block, double predicted, double real) noexcept nogil
    cdef int _try_close_calls(self) except -1 nogil
    cdef int _try_swaps(self) except -1 nogil
    cdef int _escape(self) except -1 nogil
    cdef int _try_kicks(self, index count, double limit) except -1 nogil
    cdef int _break_ties(self) except -1 nogil
