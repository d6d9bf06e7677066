from ..base.memory cimport Ranked, Workspace
from ..base.vmath cimport index
from ..model.model cimport Model
from ..problem.working_set cimport WorkingSet
from .bound cimport Bound
from .node cimport Frontier, Node
from .ranking cimport Ranking

cdef enum:
    ROUND = 64  # nodes


cdef class Tree(Workspace):
    cdef Model model
    cdef WorkingSet working
    cdef Ranking ranking
    cdef double lower_bound  # on the criterion of any support that is not in the ranking
    cdef double nodes
    cdef Frontier _frontier
    cdef Bound _first
    cdef void** _bounds  # per thread
    cdef int _threads, _n_bounds
    cdef double _deadline, _bar
    cdef Node* _round[ROUND]
    cdef Ranked* _neighbours
    cdef char* _state

    cdef int search(self, index cap) except -1 nogil
    cdef double refits(self) noexcept nogil
    cdef int _plant(self, index cap) except -1 nogil
    cdef int _offer_neighbours(self, const Node* root) except -1 nogil
    cdef double _neighbour(self, index move, bint is_estimate) except? -1 nogil
    cdef int _recruit(self) except -1 with gil
    cdef int _play_round(self) except -1 nogil
    cdef int _take_back(self, index item) except -1 nogil
    cdef void _update_bound(self) noexcept nogil
