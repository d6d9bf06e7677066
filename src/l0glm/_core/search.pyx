"""One problem from start to report: a single channel, or all that share a support."""

from libc.math cimport INFINITY, M_LN2, lgamma

from .channel cimport Channel
from .family cimport Family, dispersion_at
from .report cimport AT_CAP, IS_VALID, OVERDISPERSED, SIZE, VALUE, WANTS_MORE
from .task cimport (
    ADAPTIVE_RIDGE, BEYOND_CHANCE, ESTIMATED, GIVEN, GUARDED, INHERITED, KNOWN, QUASI, REFIT, SEARCH,
    of_channel,
)
from .threads cimport Watch
from .vmath cimport add_scaled, zero

from .dense_panel import DensePanel
from .sparse_panel import SparsePanel

cdef enum:
    MOST_DISPERSIONS = 30  # rounds of the quasi families' fixed point

cdef double OVERDISPERSED_Z = 1.6449  # one-sided, at 5%
cdef double FULLEST_SPARSE = 0.15  # beyond this, the working set is quicker stored in full
cdef index MOST_STARTING = 256  # a user's start with more blocks only screens


cdef inline double log_choose(double n, double k) noexcept nogil:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


cdef void use_pearson(Channel channel) noexcept nogil:
    cdef double excess, dispersion = channel.pearson_dispersion(channel.eta, &excess)
    cdef double least = max(channel.family.resolution, 1e-290) / channel.family.count
    channel.fix_dispersion(dispersion if dispersion > least else least)


cdef bint is_overdispersed(Channel channel) noexcept nogil:
    cdef double excess
    return channel.pearson_dispersion(channel.eta, &excess) > 1 and excess > OVERDISPERSED_Z


cdef void set_dispersion(Channel channel, Goal goal) noexcept nogil:
    if goal.dispersion == KNOWN:
        channel.fix_dispersion(of_channel(goal.known_dispersion, channel.number)[0])
    elif goal.dispersion == INHERITED:
        use_pearson(channel)
    else:  # quasi families first select as if by likelihood, which lets masked effects in
        channel.free_dispersion(1 if goal.dispersion == GUARDED else 0)


cdef class Search(Workspace):
    """A thread's workspace. It borrows `survey` if there is one for all channels."""

    def __init__(self, Task task, int threads, Watch watch, Survey survey=None):
        cdef Family family = task.make_family()
        self.task, self.probe = task, Probe(threads, watch)
        self.owns_survey = survey is None
        self.survey = Survey() if survey is None else survey
        is_sparse = task.design.sparse and (
            task.band_order != NULL or task.design.entries < FULLEST_SPARSE * task.design.n * task.design.p
        )
        panel = (SparsePanel if is_sparse else DensePanel)(task.design, self.probe)
        self.working = WorkingSet(task, self.survey, panel, family.width)
        self.model = Model(self.working, task.n_channels if task.shared_support else 1)
        self.explorer = Explorer(self.model)
        self.best, self.report = Support(self.working), Report(family.width)
        self.flags(&self._overdispersed, self.model.n_channels)

    cdef int fit_intercept(self, index first_channel) except -1 nogil:
        """Fits what needs no X, or the mandatory columns too if they are there already."""
        cdef index c
        # Where nothing about the working set depends on the response, the next channel keeps it.
        cdef bint keep = (
            self.explorer.complete and not self.owns_survey and self.model.shares_curvature
            and not self.task.start.data and not self.task.band_order
        )
        if not keep:
            self.working.reset(0, self.task.design.n)
        self.working.prior = 0
        self.model.penalty.goal = NULL
        self.explorer.forget(keep)
        for c in range(self.model.n_channels):
            (<Channel>self.model.channels[c]).bind(first_channel + c)
            (<Channel>self.model.channels[c]).newton.direct.banded = False
            (<Channel>self.model.channels[c]).start_at_null()
        self.model.start_over(keep)
        self._wants_pilot = self.model.first.family.prefers_pilot or not self.model.refit(self.model.support)
        if self._wants_pilot:
            self.model.use_pilot(True)
            self.model.refit(self.model.support)
        self.model.anchor()
        return keep

    cdef int take_survey(self) except -1 nogil:
        """Also finds each column's product with the first channel's residual."""
        cdef const double* weight = self.model.first.family.response.weight
        cdef index n = self.task.design.n, c, position
        if self.model.n_channels > 1 and self.task.weight.stride:
            self.doubles(&self._row_weight, n)
            zero(self._row_weight, n)
            for c in range(self.model.n_channels):
                add_scaled(1.0 / self.model.n_channels, of_channel(self.task.weight, c), self._row_weight, n)
            weight = self._row_weight
        return self.survey.take(
            self.task.design, self.probe, weight, self.model.first.anchor.score,
            (self.task.has_intercept and not self.task.bounded_intercept)
            or self.model.first.family.has_own_intercept,
        )

    cdef int begin(self, index first_channel, const float* marginal) except -1 nogil:
        """Reaches the model with only mandatory columns. `marginal` goes with a borrowed survey."""
        cdef index c
        cdef bint kept = self.fit_intercept(first_channel)
        if self.owns_survey:
            self.take_survey()
            marginal = self.survey.marginal
        self.probe.centre, self.probe.scale = self.survey.centre, self.survey.scale
        self.explorer.marginal = marginal
        if self.task.group_start:
            self.explorer.screen.groups.ready &= not self.owns_survey
        if not kept:
            self.working.admit_mandatory()
            self.model.keep_up()
        if self.task.n_mandatory and self.model.first.family.can_separate and not self.task.bounded:
            for c in range(self.model.n_channels):
                (<Channel>self.model.channels[c]).exclude_aliased()
        return 0

    cdef int pursue(self, Goal goal) except -1 nogil:
        cdef bint is_first = self.model.penalty.goal == NULL
        cdef bint is_quasi = goal.dispersion == QUASI or goal.dispersion == GUARDED
        self._set_objective(goal)
        if is_first and goal.method == SEARCH:
            self._start_from_user()
        if self._wants_pilot and (is_first or goal.method == REFIT):
            self._solve_with_pilot(goal)
        self._solve(goal, not (is_quasi and self.task.band_order))
        if is_quasi and self.model.value < INFINITY:
            self._settle_dispersion(goal)
        return 0

    cdef int _set_objective(self, Goal goal) except -1 nogil:
        cdef index cap = <index>of_channel(goal.caps, self.model.first.number)[0], c
        if goal.limit != GIVEN:
            cap = min(
                cap, self.model.support.count + (self._more_by_chance() if goal.limit == BEYOND_CHANCE else 0)
            )
        self.explorer.cap = cap
        self.model.penalty.goal = <void*>goal
        self.model.penalty.n = of_channel(goal.sample_sizes, self.model.first.number)[0]
        self.working.prior = goal.prior
        for c in range(self.model.n_channels):
            set_dispersion(<Channel>self.model.channels[c], goal)
            self._overdispersed[c] = False
        return 0

    cdef index _more_by_chance(self) noexcept nogil:
        """The most blocks that can be added before noise may well be fitted perfectly.

        k of p columns can tell about C(p, k) C(n, k) outcomes apart (Cover 1965), and the
        observed one has probability exp(-deviance / 2) under the present model. Beyond a coin
        toss per row, a model runs away long before it is perfect.
        """
        cdef double p = self.task.n_blocks, n = self.model.first.family.count
        cdef double size = <double>self.task.design.p / max(p, 1), deviance = 0
        cdef index k, c
        for c in range(self.model.n_channels):
            deviance += min((<Channel>self.model.channels[c]).deviance / self.working.width, 2 * M_LN2 * n)
        for k in range(1, <index>(min(p, n / size) / 2) + 1):
            if log_choose(p, k) + self.model.n_channels * log_choose(n, k * size) > deviance / 2:
                return k - 1
        return self.task.n_blocks

    cdef int _start_from_user(self) except -1 nogil:
        """Begins with every block that `start` has not excluded, if they are few."""
        cdef index most = min(MOST_STARTING, self.explorer.cap, <index>self.model.first.family.count // 2), c
        if not self.task.start.data or self.task.band_order or self.explorer.screen.everything() > most:
            return 0
        self.explorer.admit_everything()
        self.model.support.fill()
        for c in range(self.model.n_channels):
            (<Channel>self.model.channels[c]).read_start((<Channel>self.model.channels[c]).coef)
        return 0

    cdef int _refit_or_empty(self) except -1 nogil:
        """False if neither the model nor the empty one has a valid fit."""
        if self.model.refit(self.model.support):
            return True
        self.model.support.clear()
        return self.model.refit(self.model.support)

    cdef int _solve_with_pilot(self, Goal goal) except -1 nogil:
        self.model.use_pilot(True)
        if goal.method == REFIT:
            self._refit_given(goal)
        else:
            self.model.refit(self.model.support)
            if goal.method == SEARCH:
                self.explorer.converge(False)
        self.explorer.forget(True)
        return self.model.use_pilot(False)

    cdef int _solve(self, Goal goal, bint thorough) except -1 nogil:
        if goal.method == REFIT:
            return self._refit_given(goal)
        if not self._refit_or_empty():
            return 0
        return self.explorer.converge(thorough) if goal.method == SEARCH else self._adaptive_ridge()

    cdef int _refit_given(self, Goal goal) except -1 nogil:
        """On the goal's blocks, or on all if it names none."""
        cdef index b, c
        if goal.blocks == NULL:
            self.explorer.admit_everything()
            self.model.support.fill()
        else:
            self.model.admit(goal.blocks, goal.n_blocks)
            self.model.support.clear()
        for b in range(goal.n_blocks):
            self.model.support.toggle(self.working.place[goal.blocks[b]])
        for c in range(self.model.n_channels):
            (<Channel>self.model.channels[c]).newton.direct.banded = False
        return self.model.refit(self.model.support)

    cdef int _adaptive_ridge(self) except -1 nogil:
        """With the dispersion unknown, tries lower and lower values and keeps the best model."""
        cdef bint known = self.model.first.scale.least == self.model.first.scale.most
        cdef double least = INFINITY, shrink = 1, assumed
        self.explorer.admit_everything()
        self.best.clear()
        while True:
            self.model.support.clear()
            self.model.refit(self.model.support)
            assumed = shrink * dispersion_at(&self.model.first.local, self.model.first.deviance)
            self.explorer.local.kicks.ridge.select(shrink)
            if not self.model.refit(self.explorer.local.kicks.ridge.active):
                break
            if self.model.support.count > self.explorer.cap and least < INFINITY:
                break
            if self.model.value < least or least == INFINITY:
                least = self.model.value
                self.best.assign(self.model.support)
            elif assumed < dispersion_at(&self.model.first.local, self.model.first.deviance) / 2:
                break
            if known or shrink < 1e-30 or self.model.support.count > self.explorer.cap:
                break
            shrink = min(
                shrink / 2,
                shrink * dispersion_at(&self.model.first.local, self.model.first.deviance) / assumed,
            )
        self.model.support.assign(self.best)
        if self._refit_or_empty():
            self.explorer.obey_cap()
        return 0

    cdef int _settle_dispersion(self, Goal goal) except -1 nogil:
        """Selects again at the selected model's Pearson dispersion, until the model repeats."""
        cdef uint64_t[MOST_DISPERSIONS] supports
        cdef index[MOST_DISPERSIONS] sizes
        cdef index c, turn, earlier, smallest
        cdef bint any_quasi = False, was_plain = not self.task.band_order
        for c in range(self.model.n_channels):
            self._overdispersed[c] = goal.dispersion == QUASI or is_overdispersed(<Channel>self.model.channels[c])
            any_quasi |= self._overdispersed[c]
            was_plain &= (<Channel>self.model.channels[c]).deviance <= (<Channel>self.model.channels[c]).scale.count
        for turn in range(MOST_DISPERSIONS):
            supports[turn], sizes[turn] = self.model.support.fingerprint, self.model.support.count
            earlier, smallest = turn - 1, sizes[turn]
            while earlier >= 0 and supports[earlier] != supports[turn]:
                smallest = min(smallest, sizes[earlier])
                earlier -= 1
            for c in range(self.model.n_channels):
                if self._overdispersed[c]:
                    use_pearson(<Channel>self.model.channels[c])
                else:
                    (<Channel>self.model.channels[c]).fix_dispersion(1)
            if (earlier >= 0 and sizes[turn] == smallest) or (not any_quasi and (was_plain or turn)):
                break
            self._solve(goal, True)
        return self.model.refit(self.model.support)

    cdef int describe(self, Goal goal, index goal_number, double* statistics, index stride) except -1 nogil:
        """`statistics` has a row for every goal and channel, `stride` apart."""
        cdef index c, run, first_entry = self.report.n_entries
        cdef bint valid = self.model.value < INFINITY
        cdef bint wants_more = valid and goal.method != REFIT and self.explorer.wants_more()
        cdef double* row
        self.working.prior = 0
        for c in range(self.model.n_channels):
            run = goal_number * self.task.n_channels + (<Channel>self.model.channels[c]).number
            row = statistics + run * stride
            row[<int>VALUE], row[<int>SIZE] = self.model.value, self.model.support.count
            row[<int>AT_CAP], row[<int>WANTS_MORE] = self.model.support.count >= self.explorer.cap, wants_more
            row[<int>OVERDISPERSED] = self._overdispersed[c]
            if self.model.value < INFINITY:
                self.report.describe(self.model, <Channel>self.model.channels[c], run, row)
                valid &= row[<int>IS_VALID] != 0
        if valid and not self.task.relaxed:
            self.explorer.local.kicks.ridge.shrink()
            for c in range(self.model.n_channels):
                self.report.replace_coefficients(
                    <Channel>self.model.channels[c], first_entry + c * self.model.first.newton.count
                )
        return 0
