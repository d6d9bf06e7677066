from libc.stdint cimport uint64_t

from .memory cimport Ranked, Workspace
from .model cimport Model
from .moves cimport Moves
from .ridge cimport AdaptiveRidge
from .vmath cimport index
from .working_set cimport WorkingSet


cdef class LocalSearch(Workspace):
    cdef Model model
    cdef WorkingSet working
    cdef Moves moves
    cdef AdaptiveRidge ridge
    cdef double effort  # tableau entries to visit without success before giving up
    cdef bint _pending  # the moves' base is better than the model, but not refitted yet
    cdef index _stride
    cdef uint64_t* _tried
    cdef Ranked* _queue
    cdef double* _believed
    cdef index* _blocks

    cdef int improve(self, bint thorough) except -1 nogil
    cdef double charge(self) except? -1 nogil
    cdef int _offer(self, double margin) except -1 nogil
    cdef int _commit(self) except -1 nogil
    cdef int _descend(self) except -1 nogil
    cdef int _try_adds_and_drops(self) except -1 nogil
    cdef int _try_swaps(self) except -1 nogil
    cdef int _escape(self) except -1 nogil
    cdef index _list_kicks(self) except -1 nogil
    cdef int _kick(self, index kind, index block) except -1 nogil
    cdef int _evict(self, index block, index partner) except -1 nogil
    cdef int _force(self, index leaving, index entering) except -1 nogil
    cdef int _overshoot(self, index extra) except -1 nogil
    cdef int _start_from_ridge(self) except -1 nogil
    cdef index _partner(self, index block) noexcept nogil
    cdef int _break_ties(self) except -1 nogil
