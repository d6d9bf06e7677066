from ..base.memory cimport Workspace
from ..base.vmath cimport index
from .node cimport Node
from .quadratic cimport Quadratic
from .sizes cimport Sizes


cdef class Relaxation(Workspace):
    cdef Quadratic quadratic
    cdef Sizes sizes
    cdef double* coef  # u: the relaxed solution, over the quadratic's free columns
    cdef bint is_solved  # `coef` is set
    cdef double shortfall  # the deviance by which the node is still open
    cdef index m
    cdef double slope, barrier
    cdef double* _vectors
    cdef double* _dual
    cdef double* _trial
    cdef double* _step
    cdef double* _gradient
    cdef double* _blocks  # per column: how many its block has
    cdef double* _cross_solved
    cdef double* _dual_solved
    cdef double* _factor
    cdef double* _hessian
    cdef double _log_determinant

    cdef int decide_by_dropping(self, Node* node, double* importance) except -1 nogil
    cdef int tighten(self, Node* node, double* dual, double* importance) except -1 nogil
    cdef double charge_at(self, const double* coef, const double* step, double far) noexcept nogil
    cdef int _load(self, Node* node, const double* dual) except -1 nogil
    cdef bint _factorise(self, const double* dual) noexcept nogil
    cdef double _value(self, double scaling) noexcept nogil
    cdef bint _lift_floors(self) noexcept nogil
    cdef void _rescale(self) noexcept nogil
    cdef void _invert(self) noexcept nogil
    cdef int _probe(self, Node* node) noexcept nogil
    cdef double _find_step(self) noexcept nogil
    cdef bint _take_step(self, double decrement) noexcept nogil
