from ..base.vmath cimport index
from ..exact.tree cimport Tree
from .local_search cimport LocalSearch
from .strategy cimport Strategy


cdef class BranchAndBound(Strategy):
    cdef LocalSearch local_search
    cdef double nodes  # since the goal began
    cdef Tree _tree
    cdef double _started

    cdef int take(self, index rank) except -1 nogil
    cdef double gap(self, index rank) noexcept nogil
    cdef bint _match(self, index rank) noexcept nogil
