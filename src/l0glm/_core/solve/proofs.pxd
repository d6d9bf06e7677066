from ..base.vmath cimport index
from ..model.model cimport Model
from ..problem.task cimport Goal
from ..problem.working_set cimport Support
from ..search.minimiser cimport Minimiser
from .vetoes cimport Vetoes


cdef class Proofs:
    cdef Model model
    cdef Minimiser minimiser
    cdef Vetoes vetoes
    cdef double gap  # of the model
    cdef index _rank
    cdef Support _before

    cdef int prove(self, Goal goal) except -1 nogil
    cdef int take_next(self) except -1 nogil
    cdef double _find_gap(self, Goal goal) except? -1 nogil
    cdef int _settle_dispersion(self, Goal goal) except -1 nogil
