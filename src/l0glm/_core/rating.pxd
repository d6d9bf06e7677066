from .tableau cimport Tableau, promise
from .vmath cimport index

cdef double block_cost(Tableau tableau, index block) noexcept nogil
cdef int gains(Tableau tableau, index leaving, const double* trust, double* out) except -1 nogil
cdef bint may_replace(
    Tableau tableau, index block, const double* trust, double lead
) noexcept nogil
cdef double best_pair(Tableau tableau, const double* trust, index* pair) except -1 nogil
cdef double pair_gain(Tableau tableau, index a, index b) except? -1 nogil
cdef double likeness(Tableau tableau, index member) noexcept nogil
cdef double share_explained(Tableau tableau) noexcept nogil
cdef double share_taken(Tableau tableau, const index* blocks, index count) noexcept nogil
cdef void trust_stand_ins(
    Tableau tableau, index member, const double* trust, double* out
) noexcept nogil
cdef double kinship(Tableau tableau, index a, index b) noexcept nogil


cdef inline double cost_of(Tableau tableau, index block) noexcept nogil:
    """How much the deviance rises if this block of the model leaves."""
    if not tableau.working.scalar:
        return block_cost(tableau, block)
    return -promise(tableau, block) if tableau.row_of[block] >= 0 else 0
