from .explorer cimport Explorer
from .model cimport Model
from .prior cimport WeakPrior
from .task cimport Goal
from .working_set cimport Support


cdef class Selector:
    cdef Model model
    cdef Explorer explorer
    cdef WeakPrior _prior
    cdef Support _best

    cdef int select(self, Goal goal, bint thorough) except -1 nogil
    cdef int start(self, Goal goal) except -1 nogil
    cdef int select_by_pilot(self, Goal goal) except -1 nogil
    cdef int _apply_method(self, Goal goal, bint thorough) except -1 nogil
    cdef int _take_given(self, Goal goal) except -1 nogil
    cdef int _refit_or_empty(self) except -1 nogil
    cdef int _adaptive_ridge(self) except -1 nogil
