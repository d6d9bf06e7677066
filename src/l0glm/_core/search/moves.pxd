from libc.stdint cimport uint64_t

from ..base.memory cimport Workspace
from ..base.vmath cimport index
from ..model.model cimport Model
from ..problem.working_set cimport Support, WorkingSet

cdef enum:
    MOST_VETOES = 8
    TRAIL = 256  # supports that are remembered
    PLENTY = 100000  # moves

cdef struct Move:
    index leaving  # a block, or -1
    index entering
    double value  # predicted afterwards


cdef class Moves(Workspace):
    cdef Model model
    cdef WorkingSet working
    cdef Support support
    cdef double value
    cdef index cap, least
    cdef double work  # tableau entries visited so far
    cdef double* selectable  # per block: 1, or 0 if mandatory
    cdef double* credit  # per block: the share of its predicted gain that is real; 0 bars it
    cdef double* drop_correction  # and what to add to its predicted cost of leaving
    cdef char* locked
    cdef Support base  # where `restore` goes back to
    cdef double base_value
    cdef Support _before_move
    cdef double* _merit
    cdef double* _gain
    cdef double _deviance_without, _picked_merit
    cdef index _known_blocks
    cdef Move _vetoes[MOST_VETOES]
    cdef index _n_vetoes
    cdef uint64_t _trail[TRAIL]
    cdef uint64_t _starts

    cdef void forget(self) noexcept nogil
    cdef int start(self) except -1 nogil
    cdef int save(self) except -1 nogil
    cdef int restore(self) except -1 nogil
    cdef int make(self, index leaving, index entering) except -1 nogil
    cdef double value_without(self, index block) except? -1 nogil
    cdef int rate(self, index leaving, const double* credit) except -1 nogil
    cdef double rated_value(self, index leaving, index entering) except? -1 nogil
    cdef double charge(self) except? -1 nogil
    cdef int pick(self, index leaving, Move* best) except -1 nogil
    cdef index earliest_equal(self, index member, double tolerance) except -1 nogil
    cdef int best_drop(self, Move* best) except -1 nogil
    cdef int best_entry(self, index leaving, Move* best) except -1 nogil
    cdef index descend(self, index most_moves) except -1 nogil
    cdef int descend_anew(self) except -1 nogil
    cdef bint retraces(self) noexcept nogil
    cdef int _undo(self) except -1 nogil
    cdef int _best_swap(self, Move* best) except -1 nogil
    cdef bint _is_used(self, index block) noexcept nogil
    cdef int _find_value(self) except -1 nogil
    cdef double _value_with(self, index leaving, index entering, double merit) except? -1 nogil
    cdef bint _is_vetoed(self, index leaving, index entering) noexcept nogil
