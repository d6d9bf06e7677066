from ..base.memory cimport Workspace
from ..base.vmath cimport index
from ..model.model cimport Counters, Model

cdef struct Outcome:
    double value  # of the model that is left; infinite if it has no valid fit
    double lower_bound  # on the value of any model within the cap
    Counters counters  # since the goal began


cdef class Strategy(Workspace):
    cdef Model model
    cdef Outcome outcome

    cdef int minimise(self, index cap, bint thorough) except -1 nogil
    cdef void conclude(self, double lower_bound) noexcept nogil
