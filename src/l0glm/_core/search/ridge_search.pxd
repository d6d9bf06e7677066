from ..problem.working_set cimport Support
from .adaptive_ridge cimport AdaptiveRidge
from .local_search cimport LocalSearch
from .strategy cimport Strategy


cdef class RidgeSearch(Strategy):
    cdef LocalSearch local_search
    cdef AdaptiveRidge ridge
    cdef Support _best
