from ..base.memory cimport Workspace
from ..base.vmath cimport index
from ..family.family cimport Family, Scale
from ..problem.penalty cimport Penalty
from ..problem.working_set cimport Support, WorkingSet
from .node cimport Node


cdef class Sizes(Workspace):
    cdef WorkingSet working
    cdef Penalty penalty
    cdef Scale scale  # turns a deviance into -2 loglik
    cdef Family family  # or None; its `profile` then does that
    cdef double bar  # the criterion that a support must get below
    cdef Node* node
    cdef index n_in, n_free  # blocks
    # Per number of blocks:
    cdef double* charge  # the least penalty
    cdef double* ceiling  # the deviance that would tie with the bar
    cdef double* floor  # the least deviance that there can be
    cdef Support _counted
    cdef index* _free_by_class

    cdef int begin(self, Node* node, double bar) except -1 nogil
    cdef int recount(self) except -1 nogil
    cdef double charge_of(self, const char* state) except? -1 nogil
    cdef bint lift_all(self, double floor) noexcept nogil
    cdef bint narrow(self) noexcept nogil
    cdef double highest_ceiling(self) noexcept nogil
    cdef double shortfall(self, double intercept, double slope) noexcept nogil
    cdef double usual_slope(self) noexcept nogil
    cdef double _loss(self, double deviance) noexcept nogil
    cdef double _deviance(self, double loss) noexcept nogil
    cdef void record_bound(self) noexcept nogil
