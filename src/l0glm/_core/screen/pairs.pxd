from ..base.memory cimport Ranked, Workspace
from ..base.vmath cimport index
from ..design.design cimport Design, Probe
from .column_gains cimport ColumnGains

cdef enum:
    SAMPLED_ROWS = 64
    MOST_PAIRS = 8


cdef class PairFinder(Workspace):
    cdef Design design
    cdef Probe probe
    cdef ColumnGains gains
    cdef index columns[2 * MOST_PAIRS]  # of the last pairs found, two by two
    cdef bint has_sample
    cdef float* _sample  # strips of LANES columns, by rows
    cdef float* _traits
    cdef double* _gathered
    cdef index* _numbers
    cdef Ranked* _halves
    cdef index* _partners
    cdef index _n_halves, _stride
    cdef float _bar

    cdef index find(self, double bar, double correlation, const double* weight) except -1 nogil
    cdef int _take_sample(self, const double* weight) except -1 nogil
    cdef int _list_halves(self, double least_gain) except -1 nogil
    cdef index _keep_best(self) noexcept nogil
