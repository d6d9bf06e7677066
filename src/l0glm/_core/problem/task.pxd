from ..base.vmath cimport index
from ..design.design cimport Design
from ..family.family cimport Response

cpdef enum Method:
    SEARCH
    ADAPTIVE_RIDGE
    REFIT  # the goal's blocks
    KEEP  # the previous goal's support
    RUNNER_UP  # the next of the best few that the last proof has ranked
    FORWARD  # adds to it, up to the cap

cpdef enum Dispersion:
    KNOWN
    ESTIMATED  # by maximum likelihood, for every support
    QUASI  # Pearson's estimate in the selected model, at a fixed point
    GUARDED  # 1, unless the selected model is overdispersed
    INHERITED  # Pearson's estimate in the previous goal's model
    REMEMBERED  # the one that was last inherited

cpdef enum Limit:
    DEFAULT
    GIVEN  # by the user
    SAME  # the previous goal's cap
    PREVIOUS_SIZE  # no more blocks than the previous goal selected
    BEYOND_CHANCE  # the same, plus as many as cannot fit noise perfectly

# One array per channel, `stride` apart; a stride of 0 shares one. `data` may be NULL.
cdef struct PerChannel:
    const double* data
    index stride


cdef inline const double* of_channel(PerChannel values, index channel) noexcept nogil:
    return values.data + channel * values.stride if values.data else NULL


cdef class Goal:
    cdef list _arrays
    cdef object price
    cdef readonly Method method
    cdef Dispersion dispersion
    cdef PerChannel known_dispersion
    cdef PerChannel caps, sample_sizes
    cdef Limit limit
    cdef double prior, ridge
    cdef readonly double level
    cdef double n_candidates
    cdef bint tests_dispersion, by_sandwich
    cdef const index* blocks
    cdef index n_blocks
    cdef readonly bint reported
    cdef index n_best


cdef class Task:
    cdef list _arrays
    cdef readonly Design design
    cdef readonly object make_family
    cdef readonly index n_channels
    cdef index width  # coefficients per column
    cdef readonly bint shared_support
    cdef PerChannel y, weight, offset, start
    cdef const double* frequency
    cdef const index* cluster  # per row; NULL if rows are independent
    cdef index n_clusters
    cdef bint has_intercept, bounded_intercept
    cdef const char* bounded
    cdef const index* mandatory
    cdef index n_mandatory
    cdef index n_blocks, n_classes
    cdef const char* closed
    cdef const index* group_start
    cdef const index* group_column
    cdef const index* group_class
    cdef const index* band_order
    cdef index band_length, window
    cdef double gamma
    cdef bint relaxed
    cdef double time_limit
    cdef bint is_concave
    cdef readonly double open_gap  # of a proof that is running

    cdef Response response(self, index channel) noexcept nogil
    cdef bint may_use(self, index channel, index column) noexcept nogil


cdef inline index block_length(Task task, index block) noexcept nogil:
    return task.group_start[block + 1] - task.group_start[block] if task.group_start else 1


cdef inline index block_column(Task task, index block, index member) noexcept nogil:
    return task.group_column[task.group_start[block] + member] if task.group_start else block


cdef inline index block_class(Task task, index block) noexcept nogil:
    return task.group_class[block] if task.group_class else 0
