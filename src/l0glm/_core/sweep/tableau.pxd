from ..base.memory cimport Ranked, Workspace
from ..base.vmath cimport index
from ..problem.working_set cimport Support, WorkingSet
from ..refit.curvature cimport Gram

cdef enum:
    WIDE = 64  # a block with more coefficients is swept in such panels, and never swapped

cdef double COLLINEAR  # a column with less than this share of its square left cannot enter
cdef double CAUTION  # gains are understated by this share, lest rounding pass for an exact fit

cdef struct State:
    double deviance
    index rank
    double* numbers  # target, diagonal, squares, rows
    index* places  # row_of, owner


cdef class Tableau(Workspace):
    cdef WorkingSet working
    cdef Gram gram
    cdef State now
    cdef State saved
    cdef index size, stride, n_squares
    cdef double* target  # a swept coefficient's value; another's product with the residual
    cdef double* diagonal  # minus a swept one's variance; another's residual square
    cdef double* squares  # the same for whole blocks
    cdef double* rows
    cdef index* row_of  # -1 unless swept
    cdef index* owner  # of each row
    cdef double* gradient  # at the point of expansion
    # The least diagonal worth entering for: above rounding, and above what a prior alone gives the
    # twin of a swept column. Infinite if unusable.
    cdef double* floor
    # Room to work in: for one column, for whatever its user reserves, and for the largest block.
    cdef double* column
    cdef double* scratch
    cdef double* small
    cdef Ranked* _ranked
    cdef index* _wanted

    cdef int expand(
        self, Support support, const double* coef, double deviance, const char* usable
    ) except -1 nogil
    cdef int save(self) except -1 nogil
    cdef void restore(self) noexcept nogil
    cdef int enter(self, index block) except -1 nogil
    cdef int leave(self, index block) except -1 nogil
    cdef int settle(self, Support support) except -1 nogil
    cdef bint uses(self, index block) noexcept nogil
    cdef void residualise(self, index j, index size, double* out) noexcept nogil
    cdef void solution(self, double* coef) noexcept nogil
    cdef index _worst_violator(self) noexcept nogil
    cdef index _best_idler(self, Support support) noexcept nogil
    cdef int _make_room(self, index rank) except -1 nogil
    cdef int _fetch(self, index coefficient) except -1 nogil
    cdef int _pivot(self, index j) except -1 nogil
    cdef int _sweep(self, index block, bint entering, const double* values) except -1 nogil
    cdef int _pivot_panel(self, index first, bint entering) except -1 nogil
    cdef void _remove_row(self, index j) noexcept nogil
    cdef void _claim_row(self, index j) noexcept nogil
    cdef void _set_square_line(self, index j, const double* line) noexcept nogil


cdef void update_squares(
    WorkingSet working, const double* column, double inverse, double* squares
) noexcept nogil


cdef inline bint may_enter(Tableau tableau, index j) noexcept nogil:
    return tableau.diagonal[j] > tableau.floor[j]


cdef inline bint would_move(Tableau tableau, index j) noexcept nogil:
    return may_enter(tableau, j) and tableau.target[j] > tableau.working.lower[j]


cdef inline double pivot_gain(Tableau tableau, index j) noexcept nogil:
    """The fall in deviance from sweeping one coefficient in or, if it is in, out."""
    return tableau.target[j] * tableau.target[j] / tableau.diagonal[j]
