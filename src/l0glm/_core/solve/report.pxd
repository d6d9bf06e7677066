from ..base.memory cimport Workspace
from ..base.vmath cimport index
from ..model.channel cimport Channel
from ..model.model cimport Model
from .sandwich cimport Sandwich

cpdef enum Statistic:  # of one goal in one channel; the family's extras follow
    IS_VALID
    DEVIANCE
    LOGLIK
    PEARSON
    ASSUMED_DISPERSION  # the one that selection used
    VALUE  # the criterion that selection minimised, up to a constant of the data
    GAP  # how much lower that could be; infinite if nothing has been proved
    SIZE
    CAP
    CONVERGED
    SEPARATED
    AT_CAP
    WANTS_MORE
    OVERDISPERSED
    BY_SANDWICH  # the covariances need no dispersion
    N_STATISTICS

cpdef enum Field:  # of one column in a model; its coefficients and their covariances follow
    CHANNEL
    COLUMN  # -1 for the intercept
    LOSS_WITHOUT  # the rise in -2 loglik if its block left, by the quadratic model
    DIVERGES
    DOUBT  # why the guard vetoed the column, which then is not in the model
    N_FIELDS

cpdef enum Pair:  # of two columns in a model; the covariances between their coefficients follow
    PAIR_CHANNEL
    FIRST_COLUMN
    SECOND_COLUMN
    N_PAIR_FIELDS


cdef class Report(Workspace):
    cdef double* entries
    cdef index n_entries, entry_size
    cdef double* pairs
    cdef index n_pairs, pair_size
    cdef double* _solved
    cdef char* _diverges
    cdef double* _scratch
    cdef double* _square
    cdef Sandwich _sandwich

    cdef int describe(self, Model model, Channel channel, double* statistics) except -1 nogil
    cdef void replace_coefficients(self, Channel channel, index first_entry) noexcept nogil
    cdef int _drop_aliased(self, Channel channel) except -1 nogil
    cdef int add_veto(self, index channel, index column, int doubt) except -1 nogil
    cdef int _find_divergence(self, Channel channel) except -1 nogil
    cdef int _tame(self, Channel channel) except -1 nogil
    cdef int _write_entries(self, Channel channel, bint by_sandwich) except -1 nogil
    cdef int _covariance(
        self, Channel channel, index place, bint by_sandwich, double* out
    ) except -1 nogil
    cdef int _write_pairs(self, Channel channel, bint by_sandwich, index n_solved) except -1 nogil
    cdef int _write_losses(self, Channel channel, double* entry) except -1 nogil
