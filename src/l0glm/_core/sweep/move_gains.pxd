from ..base.vmath cimport index
from .tableau cimport Tableau, pivot_gain

cdef double block_cost(Tableau tableau, index block) noexcept nogil
cdef int gains(Tableau tableau, index leaving, const double* credit, double* out) except -1 nogil
cdef bint may_replace(
    Tableau tableau, index block, const double* credit, double lead
) noexcept nogil
cdef double best_pair(Tableau tableau, const double* credit, index* pair) except -1 nogil
cdef double pair_gain(Tableau tableau, index a, index b) except? -1 nogil
cdef double stand_in_correlation(Tableau tableau, index member) noexcept nogil
cdef double share_explained(Tableau tableau) noexcept nogil
cdef double share_taken(Tableau tableau, const index* blocks, index count) noexcept nogil
cdef void spare_stand_ins(
    Tableau tableau, index member, const double* credit, double* out
) noexcept nogil
cdef double estimate_correlation(Tableau tableau, index a, index b) noexcept nogil


cdef inline double cost_of(Tableau tableau, index block) noexcept nogil:
    """How much the deviance rises if this block of the model leaves."""
    if not tableau.working.scalar:
        return block_cost(tableau, block)
    return -pivot_gain(tableau, block) if tableau.row_of[block] >= 0 else 0
