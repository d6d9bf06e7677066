from ..base.memory cimport Workspace
from ..base.vmath cimport index
from ..problem.working_set cimport WorkingSet
from .node cimport Node
from .refitter cimport Refitter
from .sizes cimport Sizes

cdef enum Verdict:
    CLOSED  # no support of the node can beat the bar
    OPEN
    CHANGED  # blocks have been decided, so it is worth bounding again
    FOUND  # its IN blocks beat the bar


cdef class Bound(Workspace):
    cdef WorkingSet working
    cdef Refitter refitter
    cdef Sizes sizes
    cdef index n_doubles  # of a node's memory
    cdef double* importance  # per block: the highest is decided next
    cdef double deadline
    cdef double unsettled  # the least bound among supports whose fit did not converge

    cdef int start(self, Node* root) except -1 nogil
    cdef int visit(self, Node* node, double bar) except -1 nogil
    cdef double value_of(self, const char* state) except? -1 nogil
    cdef double estimate(self, const char* state) except? -1 nogil
    cdef int tighten(self, Node* node) except -1 nogil
    cdef int fit_all(self, Node* node, bint in_deviance) except -1 nogil
    cdef int settle_smallest(self, Node* node) except -1 nogil


cdef double now() noexcept nogil
