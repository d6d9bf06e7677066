from ..base.memory cimport Workspace
from ..guard.residuals cimport Units
from ..model.channel cimport Channel
from ..model.model cimport Model
from ..problem.task cimport Goal
from ..problem.working_set cimport Support
from ..search.minimiser cimport Minimiser


cdef class DispersionSearch(Workspace):
    cdef Minimiser minimiser
    cdef Model model
    cdef Support _incumbent
    cdef Units _units
    cdef double* _local_squares

    cdef int select(self, Goal goal) except -1 nogil
    cdef bint _is_guarded_signal(self, Goal goal) noexcept nogil
    cdef double _typical_share(self, Channel channel) except? -1 nogil
    cdef double _allow_for_correlation(self, Channel channel, double dispersion) except? -1 nogil
    cdef int _test_correlation(self, Goal goal) except -1 nogil
    cdef int _discount_misfit(self, Goal goal) except -1 nogil
    cdef int _update_dispersion(self, Channel channel, Goal goal) except -1 nogil
    cdef int _select_as_quasi(self, Goal goal) except -1 nogil
    cdef int _finds_masked_effects(self, Goal goal) except -1 nogil
    cdef bint _test(self, Goal goal, double least) noexcept nogil
    cdef double _log_deviance(self) noexcept nogil
    cdef double _skew(self) noexcept nogil
    cdef int _hides_strong_effects(self) except -1 nogil
    cdef int _find_fixed_point(self, Goal goal, bint thorough) except -1 nogil


cdef void set_dispersion(Channel channel, Goal goal) noexcept nogil
