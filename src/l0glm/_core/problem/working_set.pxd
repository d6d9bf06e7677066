from libc.stdint cimport uint64_t

from ..base.memory cimport Workspace
from ..base.threads cimport Team
from ..base.vmath cimport index
from ..design.panel cimport Panel
from ..design.survey cimport Survey
from .task cimport Task


cdef class WorkingSet(Workspace):
    cdef Task task
    cdef Survey survey
    cdef Panel panel
    cdef Team team
    cdef index n_rows
    cdef index width  # coefficients per column
    cdef index n_columns, n_blocks, n_mandatory
    cdef index size  # coefficients; those of column c start at c * width
    cdef bint scalar  # every block is one coefficient
    cdef bint bounded
    cdef double shrinkage  # the goal's ridge
    cdef double prior  # its weak prior, while that is imposed
    cdef const double* prior_share  # per column of the design; NULL for ones
    cdef index* all_columns  # 0, 1, 2, ...
    cdef index* source  # per column: the design's column, or -1 for the ones
    cdef double* lower  # per coefficient: 0 or minus infinity
    cdef index* block_start  # per block: its first column
    cdef index* block_source  # the task's block, or -1 if mandatory
    cdef index* square_start  # where its square starts among the Gram matrix's diagonal blocks
    cdef index* place  # per block of the task: its number here, or 0
    cdef const char* barred  # per column of the design; NULL for none

    cdef int reset(self, index first_row, index n_rows) except -1 nogil
    cdef int admit_mandatory(self) except -1 nogil
    cdef int admit(self, const index* blocks, index count) except -1 nogil
    cdef int dismiss_selectable(self) except -1 nogil
    cdef int _make_room(self, index more_blocks, index more_columns) except -1 nogil
    cdef void _add_column(self, index source, bint bounded) noexcept nogil
    cdef void _end_block(self, index source) noexcept nogil
    cdef bint may_use(self, index channel, index source) noexcept nogil
    cdef double ridge(self, index column) noexcept nogil
    cdef double given_ridge(self, index column) noexcept nogil
    cdef double weak_ridge(self, index column) noexcept nogil


cdef class Support(Workspace):
    cdef WorkingSet working
    cdef index count
    cdef index* members
    cdef char* chosen  # per block
    cdef index* by_class
    cdef uint64_t fingerprint
    cdef index* columns
    cdef index _known_blocks

    cdef int clear(self) except -1 nogil
    cdef int fill(self) except -1 nogil
    cdef int keep_up(self) except -1 nogil
    cdef int assign(self, Support other) except -1 nogil
    cdef bint includes(self, Support other) noexcept nogil
    cdef uint64_t fingerprint_toggled(self, index block) noexcept nogil
    cdef void toggle(self, index block) noexcept nogil
    cdef index list_columns(self) except -1 nogil


cdef inline index first_coefficient(WorkingSet working, index block) noexcept nogil:
    return working.block_start[block] * working.width


cdef inline index coefficients_in(WorkingSet working, index block) noexcept nogil:
    return (working.block_start[block + 1] - working.block_start[block]) * working.width


cdef inline uint64_t scramble(uint64_t x) noexcept nogil:
    """SplitMix64's mixing function."""
    x = (x + 1) * 0x9E3779B97F4A7C15ULL
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)
