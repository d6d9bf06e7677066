from ..base.memory cimport Workspace
from ..base.vmath cimport index
from ..family.family cimport Family, Scale
from ..problem.working_set cimport WorkingSet
from .curvature cimport Curvature, Gram
from .equations cimport Equations, NormalEquations

cdef enum:
    MOST_PAIRS = 6


cdef class Newton(Workspace):
    cdef WorkingSet working
    cdef Family family
    cdef Curvature curvature
    cdef NormalEquations direct
    cdef Equations equations
    cdef const double* offset
    cdef Scale scale

    cdef index* columns
    cdef index count, size
    cdef double* beta
    cdef double* ridge
    cdef char* unusable
    cdef double* eta
    cdef double value  # the deviance plus the ridge term
    cdef double decrement  # how much the next step should lower it
    cdef bint stalled

    cdef double* _vectors
    cdef double* _lower
    cdef double* _gradient
    cdef double* _step
    cdef double* _trial
    cdef double* _remainder
    cdef double* _move
    cdef double* _pairs
    cdef index _n_pairs
    cdef char* _fixed
    cdef double _first_value, _least_decrement
    cdef bint _factorised
    cdef int _idle_steps, _blocked_steps, _most_blocked

    cdef void use_offset(self, const double* offset) noexcept nogil
    cdef void use_scale(self, Scale scale) noexcept nogil
    cdef int use_direct_solver(self, bint direct) except -1 nogil
    cdef void set_ridge(self, index coefficient, double ridge) noexcept nogil
    cdef void hold_fixed(self, index coefficient, bint held) noexcept nogil
    cdef void revalue(self) noexcept nogil
    cdef int load(
        self, const index* columns, index count, const double* start, const char* usable
    ) except -1 nogil
    cdef double evaluate(self, const double* beta) noexcept nogil
    cdef void pull_toward(self, const double* target, double ceiling) noexcept nogil
    cdef int assemble(self, Gram gram) except -1 nogil
    cdef int begin(self) except -1 nogil
    cdef int step(self) except -1 nogil
    cdef bint is_within(self, double tolerance) noexcept nogil
    cdef double progress(self) noexcept nogil
    cdef int converge(self, double tolerance) except -1 nogil
    cdef int finish_at_edge(
        self, const double* interior, double tolerance, double bar
    ) except -1 nogil
    cdef int factorise_at_optimum(self) except -1 nogil
    cdef void store(self, double* coef) noexcept nogil
    cdef void _mix(self, const double* target, double share) noexcept nogil
    cdef int _find_gradient(self) except -1 nogil
    cdef int _find_step(self) except -1 nogil
    cdef int _precondition(self, double* x) except -1 nogil
    cdef double _use_barrier(self, double strength) noexcept nogil
    cdef double _rounding(self) noexcept nogil
    cdef double _try_length(self, double length) noexcept nogil
    cdef double _search_line(self) noexcept nogil
