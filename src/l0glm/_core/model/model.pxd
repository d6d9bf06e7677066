from ..base.memory cimport Workspace
from ..base.vmath cimport index
from ..problem.penalty cimport Penalty
from ..problem.working_set cimport Support, WorkingSet
from .channel cimport Channel

cdef double CLEAR_GAIN  # in the criterion: more than refits can differ by

cdef struct Counters:
    double scans  # of X
    double refits
    double moves  # in the quadratic model
    double kicks


cdef class Model(Workspace):
    cdef WorkingSet working
    cdef Channel first
    cdef void** channels
    cdef index n_channels
    cdef Support support
    cdef Penalty penalty
    cdef double value  # the criterion, up to a constant
    cdef double trial_value  # the same for the last support tried; an estimate if it was cut short
    cdef Counters counters  # each searcher adds its own work
    cdef bint shares_curvature
    cdef bint anchored, expanded, has_gram
    cdef index epoch  # goes up whenever values stop being comparable with earlier ones

    cdef int start_over(self, bint keep_gram) except -1 nogil
    cdef void void_comparisons(self) noexcept nogil
    cdef void keep_tableau(self) noexcept nogil
    cdef bint is_banded(self) noexcept nogil
    cdef int keep_up(self) except -1 nogil
    cdef int admit(self, const index* blocks, index count) except -1 nogil
    cdef int dismiss_selectable(self) except -1 nogil
    cdef int use_pilot(self, bint on) except -1 nogil
    cdef void use_band(self, bint on) noexcept nogil
    cdef int beats(
        self, Support support, bint from_tableau, double bar, double optimism
    ) except -1 nogil
    cdef int adopt(self, Support support) except -1 nogil
    cdef int refit(self, Support support) except -1 nogil
    cdef int refit_or_empty(self) except -1 nogil
    cdef void anchor(self) noexcept nogil
    cdef int expand(self) except -1 nogil
    cdef double _change_in_penalty(self, Support support) except? -1 nogil
    cdef double _estimate(self, Support support, double optimism) except? -1 nogil
    cdef void _drop_unused(self, Support support) noexcept nogil
