from ..base.memory cimport Workspace
from ..base.vmath cimport index
from ..model.channel cimport Channel
from ..model.model cimport Model
from ..problem.task cimport Goal, Task
from ..problem.working_set cimport WorkingSet
from .residuals cimport Units
from .saddlepoint cimport Histogram

cpdef enum Doubt:  # why a block failed
    NO_DOUBT
    SPREAD  # the residuals vary enough to give such an effect by chance
    EXTREMES  # they do not, but their tails are heavy enough

cdef struct Verdict:
    double shortfall  # the logarithm of the chance over the highest allowed; positive fails
    Doubt doubt
    double gain  # in -2 loglik, roughly


cdef class Guard(Workspace):
    cdef Model model
    cdef WorkingSet working
    cdef Task task
    cdef Units units
    cdef double _level  # for one block
    cdef bint _banded, _linear, _trusts_family, _has_own_dispersion
    cdef double _rank, _sample  # coefficients and units, over all channels
    cdef double _mean_square, _largest_residual, _most_variance
    cdef double _plain_bar  # the dispersion for `is_widespread`, with its margin
    cdef bint _is_even  # the Pearson residuals' variance does not grow with the information
    cdef double* _reach  # per column of the model; empty unless `_has_reach`
    cdef bint _has_reach
    cdef double* _step  # over the model's coefficients
    cdef double* _square
    cdef index* _swept
    cdef char* _usable
    cdef double* _direction
    cdef double* _factors  # for each channel's units in turn, like the next two
    cdef double* _residuals
    cdef double* _counts
    cdef double* _by_cluster
    cdef double* _across  # per row: the channels' residuals, combined as the block's effects are
    cdef double* _deviations  # of the scores of a banded design, per channel and row
    cdef Histogram _signal  # the residuals of a banded design

    cdef int prepare(self, Goal goal) except -1 nogil
    cdef int judge(self, index block, Verdict* verdict) except -1 nogil
    cdef int _measure_rows(self, Channel channel) except -1 nogil
    cdef int _measure_signal(self, Channel channel, index c) except -1 nogil
    cdef double _find_step(self, Channel channel, index block) except? -1 nogil
    cdef bint _is_beyond_doubt(self, double loss, double enough) noexcept nogil
    cdef int _read(self, Channel channel, bint linear) except -1 nogil
    cdef double _read_refit(self, Channel channel, index block) except? -1 nogil
    cdef double _refit_without(self, Channel channel, index block) except? -1 nogil
    cdef int _find_score_step(self, Channel channel, index block) except -1 nogil
    cdef double _bar(self, double size, double sample, double rank) noexcept nogil
    cdef int _judge_rows(self, index block, Verdict* verdict) except -1 nogil
    cdef int _judge_peak(self, index block, Verdict* verdict) except -1 nogil
    cdef void _judge_signs(self, double size, double clusters, Verdict* verdict) noexcept nogil
    cdef void _compare(
        self, index n, const Histogram* others, double normal_sum, double normal_variance,
        double bar, Verdict* verdict,
    ) noexcept nogil
