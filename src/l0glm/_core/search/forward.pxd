from ..base.vmath cimport index
from .local_search cimport LocalSearch
from .strategy cimport Strategy


cdef class Forward(Strategy):
    cdef LocalSearch local_search
    cdef index _checked_size  # of the model from which X was last checked
    cdef double _checked_ridge

    cdef int _admit_candidates(self, index wanted) except -1 nogil
