from ..base.memory cimport Ranked, Workspace
from ..base.vmath cimport index
from ..design.design cimport Design, Probe
from ..model.channel cimport Channel
from ..model.model cimport Model
from ..problem.working_set cimport WorkingSet
from .column_gains cimport ColumnGains


cdef class Scan(Workspace):
    cdef Model model
    cdef WorkingSet working
    cdef Design design
    cdef Probe probe
    cdef ColumnGains gains
    cdef double* _weight
    cdef double* _gram
    cdef double* _mixing
    cdef index* _basis
    cdef index _n_basis, _n_fixed
    cdef float* _products  # of X with a working column, or a residual, per slot
    cdef index* _slot  # per working column, or -1
    cdef index _known_columns, _n_slots
    cdef index* _fresh  # the working columns that the next pass multiplies by
    cdef Ranked* _ranked
    cdef float* _norms
    cdef bint _by_strata  # columns count only for how they vary within strata
    cdef bint has_within
    cdef float* _within  # those squares, per column of the design
    cdef double* _centred
    cdef double* _last_coef  # the fit whose residual products follow the kept ones
    cdef index _last_columns
    cdef double _last_unit, _read_deviance

    cdef void forget(self) noexcept nogil
    cdef int run(self) except -1 nogil
    cdef int _choose_basis(self) except -1 nogil
    cdef double _weigh_rows(self) except -1 nogil
    cdef int _find_gram(self, double factor) except -1 nogil
    cdef void _add_ridge(self) noexcept nogil
    cdef int _find_within(self) except -1 nogil
    cdef int _centre_basis(self) except -1 nogil
    cdef int _add_residuals(self, Channel channel, index first) except -1 nogil
    cdef index _assign_slots(self, index n_responses, bint looks_ahead) except -1 nogil
    cdef index _list_entrants(self, index wanted, index* out) except -1 nogil
    cdef void _update_residual(self, Channel channel) noexcept nogil
    cdef int _remember_fit(self, Channel channel) except -1 nogil
    cdef int _scan(self, index n_products, bint reads_x, bint keep, bint plain) except -1 nogil
