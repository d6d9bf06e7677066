from .channel cimport Channel
from .design cimport Design, Probe
from .groups cimport GroupGains
from .memory cimport Ranked, Workspace
from .model cimport Model
from .scorer cimport Scorer
from .task cimport Task
from .vmath cimport index
from .working_set cimport WorkingSet


cdef class Screen(Workspace):
    cdef Model model
    cdef WorkingSet working
    cdef Task task
    cdef Design design
    cdef Probe probe
    cdef Scorer scorer
    cdef GroupGains groups
    cdef index* blocks  # the last shortlist
    cdef Ranked* _ranked
    cdef index _n_ranked, _wanted
    cdef double* _weight
    cdef double* _mixing
    cdef index* _basis
    cdef index _n_basis, _n_fixed
    cdef index* _fresh
    cdef index* _slot
    cdef index _known_columns, _n_slots
    cdef float* _products
    cdef double* _last_coef  # the fit whose residual products follow the kept ones
    cdef index _last_columns
    cdef double _last_unit, _read_deviance
    cdef float* _norms
    cdef double* _charges

    cdef void forget(self) noexcept nogil
    cdef index everything(self) except -1 nogil
    cdef index by_marginal(self, const float* marginal, index wanted) except -1 nogil
    cdef index check(self, index wanted, double surcharge, double reach) except -1 nogil
    cdef bint _is_eligible(self, index block) noexcept nogil
    cdef int _open_list(self, index wanted) except -1 nogil
    cdef double _enlist(self, index block, double key, double bar) noexcept nogil
    cdef index _close_list(self) except -1 nogil
    cdef int _choose_basis(self) except -1 nogil
    cdef int _weigh_rows(self) except -1 nogil
    cdef int _add_residuals(self, Channel channel, index first) except -1 nogil
    cdef index _assign_slots(self, index n_responses, bint look_ahead) except -1 nogil
    cdef void _update_residual(self, Channel channel) noexcept nogil
    cdef int _multiply(self) except -1 nogil
