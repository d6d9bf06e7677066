"""One problem from start to report: a single channel, or all that share a support."""

from libc.math cimport INFINITY

from ..base.threads cimport Team, Watch
from ..base.vmath cimport add_scaled, zero
from ..model.channel cimport Channel
from ..model.model cimport Counters
from ..problem.task cimport (
    BEYOND_CHANCE, KEEP, PREVIOUS_SIZE, REFIT, RUNNER_UP, SAME, SEARCH, of_channel,
)
from .dispersion cimport set_dispersion
from .report cimport AT_CAP, CAP, GAP, IS_VALID, SIZE, VALUE, WANTS_MORE

from ..design.dense_panel import DensePanel
from ..design.sparse_panel import SparsePanel

cdef double FULLEST_SPARSE = 0.15  # beyond this, the working set is quicker stored in full
cdef index MOST_STARTING = 256  # a user's start with more blocks only excludes


cdef inline void start_at_given(Channel channel) noexcept nogil:
    channel.read_start(channel.coef)


cdef class Solver(Workspace):
    """A thread's workspace. It borrows `survey` if there is one for all channels."""

    def __init__(self, Task task, int threads, Watch watch, Survey survey=None):
        self.task, self.owns_survey = task, survey is None
        self.survey = Survey() if survey is None else survey
        self.probe = Probe(Team(threads, watch), self.survey)
        is_sparse = task.design.sparse and (
            task.band_order != NULL
            or task.design.entries < FULLEST_SPARSE * task.design.n * task.design.p
        )
        panel = (SparsePanel if is_sparse else DensePanel)(task.design, self.probe)
        self.working = WorkingSet(task, self.survey, panel)
        self.model = Model(self.working, task.n_channels if task.shared_support else 1)
        self.minimiser = Minimiser(self.model)
        self.local_search, self.vetoes = self.minimiser.local_search, Vetoes(self.minimiser)
        self.proofs = Proofs(self.vetoes)

    cdef int fit_intercept(self, index first_channel) except -1 nogil:
        """Fits what needs no X, or the mandatory columns too if they are there already."""
        cdef index c
        self.vetoes.lift()
        # Where nothing about the working set depends on the response, the next channel keeps it.
        cdef bint keep = (
            self.local_search.complete and not self.owns_survey and self.model.shares_curvature
            and not self.task.start.data and not self.task.band_order
        )
        if not keep:
            self.working.reset(0, self.task.design.n)
        self.working.prior = 0
        self.model.penalty.price_by(NULL, 0, 0)
        self.model.use_band(False)
        self.minimiser.forget(keep)
        for c in range(self.model.n_channels):
            (<Channel>self.model.channels[c]).bind(first_channel + c)
            (<Channel>self.model.channels[c]).start_at_null()
        self.model.start_over(keep)
        self._wants_pilot = (
            self.model.first.family.prefers_pilot or not self.model.refit(self.model.support)
        )
        if self._wants_pilot:
            self.model.use_pilot(True)
            self.model.refit(self.model.support)
        self.model.anchor()
        return keep

    cdef int take_survey(self) except -1 nogil:
        """Also finds each column's product with the first channel's residual."""
        cdef const double* weight = self.model.first.family.response.weight
        cdef double share = 1.0 / self.model.n_channels
        cdef index n = self.task.design.n, c
        if self.model.n_channels > 1 and self.task.weight.stride:
            self.doubles(&self._row_weight, n)
            zero(self._row_weight, n)
            for c in range(self.model.n_channels):
                add_scaled(share, of_channel(self.task.weight, c), self._row_weight, n)
            weight = self._row_weight
        return self.survey.take(
            self.task.design, self.probe, weight, self.model.first.anchor.score,
            (self.task.has_intercept and not self.task.bounded_intercept)
            or self.model.first.family.has_own_intercept,
        )

    cdef int begin(self, index first_channel, const float* marginal) except -1 nogil:
        """Reaches the model with only mandatory columns. `marginal` goes with a borrowed survey."""
        cdef bint kept = self.fit_intercept(first_channel)
        if self.owns_survey:
            self.take_survey()
            self.local_search.shortlist.forget_survey()
            marginal = self.survey.marginal
        self.local_search.marginal = marginal
        if not kept:
            self.working.admit_mandatory()
            self.model.keep_up()
        return 0

    cdef int pursue(self, Goal goal) except -1 nogil:
        cdef bint is_first = self.model.penalty.goal == NULL
        if goal.method == RUNNER_UP:
            return self.proofs.take_next()
        self.vetoes.lift()
        self.model.counters = Counters(0, 0, 0, 0)
        self._set_objective(goal)
        if is_first and goal.method == SEARCH:
            self._start_from_user()
        if self._wants_pilot and (is_first or goal.method == REFIT):
            self.minimiser.select_by_pilot(goal)
        self.vetoes.select(goal)
        return self.proofs.prove(goal)

    cdef int _set_objective(self, Goal goal) except -1 nogil:
        cdef index cap = <index>of_channel(goal.caps, self.model.first.number)[0], c
        if goal.limit == PREVIOUS_SIZE:
            cap = min(cap, self.model.support.count)
        elif goal.limit == BEYOND_CHANCE:
            cap = min(cap, self.model.support.count + self.local_search.more_by_chance())
        if goal.limit != SAME and goal.method != KEEP:
            self.minimiser.cap = cap
        cdef double n = of_channel(goal.sample_sizes, self.model.first.number)[0]
        self.model.penalty.price_by(<void*>goal, n, 0)
        self.working.prior = goal.prior
        if goal.ridge != self.working.shrinkage:
            self.working.shrinkage = goal.ridge
            self.minimiser.forget(True)
        for c in range(self.model.n_channels):
            set_dispersion(<Channel>self.model.channels[c], goal)
        return 0

    cdef int _start_from_user(self) except -1 nogil:
        """Begins with every block that `start` has not excluded, if they are few."""
        cdef index rows = <index>self.model.first.family.count, c
        cdef index most = min(MOST_STARTING, self.minimiser.cap, rows // 2)
        if (
            not self.task.start.data or self.task.band_order
            or self.local_search.shortlist.everything() > most
        ):
            return 0
        self.local_search.admit_everything()
        self.model.support.fill()
        for c in range(self.model.n_channels):
            start_at_given(<Channel>self.model.channels[c])
        return 0

    cdef int describe(self, Report report, double* statistics, index stride) except -1 nogil:
        """`statistics` has a row for every channel of the task, `stride` apart."""
        cdef index first_entry = report.n_entries, c, column
        cdef bint valid = self.model.value < INFINITY
        cdef bint is_given = (<Goal>self.model.penalty.goal).method in (REFIT, KEEP)
        cdef bint wants_more = (
            valid and not is_given and self.local_search.wants_more(self.minimiser.cap)
        )
        cdef double* row
        self.working.prior = 0
        for c in range(self.model.n_channels):
            row = statistics + (<Channel>self.model.channels[c]).number * stride
            row[<int>VALUE], row[<int>SIZE] = self.model.value, self.model.support.count
            row[<int>CAP], row[<int>WANTS_MORE] = self.minimiser.cap, wants_more
            row[<int>GAP] = self.proofs.gap
            row[<int>AT_CAP] = self.model.support.count >= self.minimiser.cap
            if self.model.value < INFINITY:
                report.describe(self.model, <Channel>self.model.channels[c], row)
                valid &= row[<int>IS_VALID] != 0
        if valid and not self.task.relaxed:
            self.minimiser.by_ridge.ridge.shrink()
            for c in range(self.model.n_channels):
                report.replace_coefficients(
                    <Channel>self.model.channels[c], first_entry + c * self.model.first.newton.count
                )
        for c in range(self.vetoes.count):
            column = self.vetoes.columns[c]
            report.add_veto(self.model.first.number, column, self.vetoes.doubts[column])
        return 0
