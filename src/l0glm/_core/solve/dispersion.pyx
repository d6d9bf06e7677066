"""Selection at the selected model's own Pearson dispersion, and the overdispersion guard."""

from libc.math cimport INFINITY, M_LN2, exp, fabs, log, sqrt
from libc.stdint cimport uint64_t

from ..base.vmath cimport index, total
from ..family.family cimport OVERDISPERSED_Z, Family, repeats_of
from ..guard.residuals cimport typical_square
from ..model.channel cimport present_dispersion
from ..problem.task cimport (
    ESTIMATED, GUARDED, INHERITED, KNOWN, QUASI, REMEMBERED, SEARCH, of_channel,
)

cdef enum:
    MOST_TURNS = 30

cdef double SKEWED = 1.1, MOST_SKEWED = 5  # Pearson's dispersion over deviance's
cdef double ROUGH_DISPERSION = 1.5  # what a quick search of a long Poisson signal can leave
cdef double INFLATED = 0.8  # the typical share below which misfit matters
cdef double CORRELATED = 1.3, CORRELATED_Z = 2.5  # a peak's dispersion over the rows', and its test
cdef index ROWS_PER_BLOCK = 5  # see `_finds_masked_effects`
cdef double MASKING_ROWS = 20, LOW_SHARE = 0.01
cdef index PROBED_BLOCKS = 3, ENOUGH_POSITIVES = 40  # see `_hides_strong_effects`


cdef inline double least_of(Channel channel) noexcept nogil:
    """A lower dispersion is rounding."""
    return max(channel.family.resolution, 1e-290) / channel.family.count


cdef inline double floor_of(Channel channel, Goal goal) noexcept nogil:
    return of_channel(goal.known_dispersion, channel.number)[0] if goal.known_dispersion.data else 0


cdef double pearson_of(Channel channel) noexcept nogil:
    cdef double excess, dispersion = channel.pearson_dispersion(channel.eta, &excess)
    cdef double least = least_of(channel)
    if channel.family.prefers_pilot:  # one count over a mean near zero would swamp the rest
        dispersion = min(dispersion, MOST_SKEWED * channel.deviance / channel.family.count)
        if not channel.family.is_possible(channel.eta):  # no dispersion excuses a mean of zero
            dispersion = min(dispersion, 1.0)
    return dispersion if dispersion > least else least


cdef void set_dispersion(Channel channel, Goal goal) noexcept nogil:
    """As the goal's first selection takes it."""
    channel.is_quasi = goal.dispersion == QUASI or goal.dispersion == GUARDED
    if goal.dispersion == KNOWN:
        channel.fix_dispersion(of_channel(goal.known_dispersion, channel.number)[0])
    elif goal.dispersion == INHERITED:
        channel.inherited = pearson_of(channel)
        channel.fix_dispersion(channel.inherited)
    elif goal.dispersion == REMEMBERED:
        channel.fix_dispersion(channel.inherited)
    else:
        channel.free_dispersion(floor_of(channel, goal))


cdef void test_overdispersion(Channel channel, double least) noexcept nogil:
    cdef double excess, dispersion = channel.pearson_dispersion(channel.eta, &excess)
    channel.is_quasi = dispersion > least and excess > OVERDISPERSED_Z


cdef double count_positives(Family family) noexcept nogil:
    cdef double count = 0
    cdef index i
    for i in range(family.response.n):
        if family.response.y[i] > 0 and family.response.weight[i] > 0:
            count += repeats_of(&family.response, i)
    return count


cdef class DispersionSearch(Workspace):
    def __init__(self, Minimiser minimiser):
        self.minimiser, self.model = minimiser, minimiser.model
        self._incumbent = Support(minimiser.model.working)
        self._units = Units(minimiser.model.working.task)

    cdef int select(self, Goal goal) except -1 nogil:
        """By the goal's rule for the dispersion, which the channels must have been given."""
        if self.model.first.is_quasi:
            return self._select_as_quasi(goal)
        self.minimiser.select(goal, True)
        if goal.dispersion == ESTIMATED and self._is_guarded_signal(goal):
            self._discount_misfit(goal)
        return 0

    cdef bint _is_guarded_signal(self, Goal goal) noexcept nogil:
        cdef bint banded = self.model.working.task.band_order != NULL
        return banded and goal.level > 0 and goal.method == SEARCH

    cdef double _typical_share(self, Channel channel) except? -1 nogil:
        """Of Pearson's dispersion, what is left without the stretches that are far off."""
        cdef index n = channel.family.response.n
        self.model.anchor()
        self.doubles(&self._local_squares, n)
        self._units.read_rows(channel.anchor, NULL, False)
        self._units.find_local_squares(self._local_squares)
        cdef double squares = total(self._local_squares, n), present = 0
        cdef index i
        for i in range(n):
            present += self._local_squares[i] > 0
        return typical_square(self._local_squares, n) * present / squares if squares > 0 else 1

    cdef double _allow_for_correlation(self, Channel channel, double dispersion) except? -1 nogil:
        """That of a peak-shaped sum of the rows that `_typical_share` read, if clearly higher."""
        cdef double error, of_peaks = self._units.peak_square(self._local_squares, &error)
        if of_peaks > dispersion * max(CORRELATED, 1 + CORRELATED_Z * error):
            if self._units.has_background(channel):
                return of_peaks * (1 + min(error, 1.0))
        return dispersion

    cdef int _test_correlation(self, Goal goal) except -1 nogil:
        """Counts that were smoothed can have the family's variance, and yet vary more in sums."""
        cdef bint found = False
        cdef index c
        for c in range(self.model.n_channels if self._is_guarded_signal(goal) else 0):
            self._typical_share(<Channel>self.model.channels[c])
            if self._allow_for_correlation(<Channel>self.model.channels[c], 1) > 1:
                (<Channel>self.model.channels[c]).is_quasi = found = True
        return found

    cdef int _discount_misfit(self, Goal goal) except -1 nogil:
        """Selects again if the estimated dispersion is not the one that a peak meets.

        A few stretches of a signal can inflate it, and correlation can make it too low.
        """
        cdef bint is_off = False
        cdef double share, dispersion, excess, level = self.model.first.coef[0]
        cdef double reach = sqrt(present_dispersion(self.model.first))
        cdef index c
        for c in range(self.model.n_channels if self.model.value < INFINITY else 0):
            share = self._typical_share(<Channel>self.model.channels[c])
            dispersion = share * (<Channel>self.model.channels[c]).pearson_dispersion(
                (<Channel>self.model.channels[c]).eta, &excess
            )
            dispersion = max(dispersion, least_of(<Channel>self.model.channels[c]))
            is_off |= share <= INFLATED or dispersion < self._allow_for_correlation(
                <Channel>self.model.channels[c], dispersion
            )
        if not is_off:
            return 0
        for c in range(self.model.n_channels):
            (<Channel>self.model.channels[c]).is_quasi = True
        self._find_fixed_point(goal, True)
        for c in range(self.model.n_channels):
            set_dispersion(<Channel>self.model.channels[c], goal)
        if fabs(self.model.first.coef[0] - level) <= reach:
            return self.model.refit(self.model.support)
        # The intercept has sunk to cancel the misfit, with peaks everywhere to make up for it.
        self.model.dismiss_selectable()
        return self.minimiser.select(goal, True)

    cdef int _update_dispersion(self, Channel channel, Goal goal) except -1 nogil:
        """Returns whether it depends on the model."""
        cdef double dispersion = 1, excess
        if channel.is_quasi:
            dispersion = pearson_of(channel)
            if self._is_guarded_signal(goal):
                dispersion = min(dispersion, max(
                    self._typical_share(channel) * channel.pearson_dispersion(channel.eta, &excess),
                    least_of(channel),
                ))
                dispersion = self._allow_for_correlation(
                    channel, max(dispersion, floor_of(channel, goal))
                )
            dispersion = max(dispersion, floor_of(channel, goal))
        channel.fix_dispersion(dispersion, 10 * channel.family.resolution)
        return channel.is_quasi

    cdef int _select_as_quasi(self, Goal goal) except -1 nogil:
        """There may be several fixed points.

        Where the deviance understates the dispersion, as with many zeros, the low ones are
        overfitted, so this comes down from above. Else it starts from the model that treats the
        deviance as a sum of squares, which lets masked effects in.
        """
        cdef bint banded = self.model.working.task.band_order != NULL, any_quasi
        cdef index c
        if not self.minimiser.start(goal):
            return 0
        if banded or self._skew() <= SKEWED:
            self.minimiser.select(goal, goal.dispersion == QUASI and not banded)
        else:
            # The first turns, at inflated dispersions, would each take a pass and admit little.
            self.minimiser.local_search.postpones_checks = True
            self._find_fixed_point(goal, False)
            self.minimiser.local_search.postpones_checks = False
            self._find_fixed_point(goal, False)
            if goal.method == SEARCH and self._hides_strong_effects():
                for c in range(self.model.n_channels):
                    set_dispersion(<Channel>self.model.channels[c], goal)
                self.minimiser.select(goal, False)
        # A rough fit of a long signal can look mildly overdispersed, so the last word is the
        # thorough one's.
        if self._test(goal, ROUGH_DISPERSION if banded else 1) and banded:
            self._find_fixed_point(goal, False)  # thorough sweeps are too dear to repeat
        self._find_fixed_point(goal, True)
        if goal.level and goal.method == SEARCH and not banded and self._finds_masked_effects(goal):
            self._test(goal, 1)
            self._find_fixed_point(goal, True)
        if banded and goal.dispersion == GUARDED and self.model.value < INFINITY:
            any_quasi = self._test(goal, 1)
            if self._test_correlation(goal) or any_quasi:
                self._find_fixed_point(goal, True)
        return 0

    cdef bint _test(self, Goal goal, double least) noexcept nogil:
        """Applies the guard, if there is one. Returns whether any channel selects as quasi."""
        cdef bint any_quasi = False
        cdef index c
        for c in range(self.model.n_channels):
            if goal.dispersion == GUARDED:
                test_overdispersion(<Channel>self.model.channels[c], least)
            any_quasi |= (<Channel>self.model.channels[c]).is_quasi
        return any_quasi

    cdef double _log_deviance(self) noexcept nogil:
        """Per row, averaged over channels."""
        cdef double logs = 0
        cdef index c
        for c in range(self.model.n_channels):
            logs += log((<Channel>self.model.channels[c]).deviance + 1e-300)
        return logs / self.model.n_channels - log(self.model.first.family.count)

    cdef double _skew(self) noexcept nogil:
        cdef double logs = 0
        cdef index c
        for c in range(self.model.n_channels):
            logs += log(pearson_of(<Channel>self.model.channels[c]))
        return exp(logs / self.model.n_channels - self._log_deviance())

    cdef int _hides_strong_effects(self) except -1 nogil:
        """Strong effects on a skewed response inflate Pearson's dispersion until none pays.

        This adds a few blocks regardless, and keeps them if they halve the deviance and earn
        their charges twice over. With few positive responses, noise could do that too.
        """
        cdef double before = self._log_deviance(), charges
        cdef double enough = min(ENOUGH_POSITIVES, self.model.first.family.count / 2)
        if self.model.value == INFINITY or count_positives(self.model.first.family) < enough:
            return False
        self._incumbent.assign(self.model.support)
        cdef index size = min(self._incumbent.count + PROBED_BLOCKS, self.minimiser.cap)
        if self.minimiser.local_search.grow_to(size):
            charges = (
                self.model.penalty.cost(self.model.support, -1, -1)
                - self.model.penalty.cost(self._incumbent, -1, -1)
            ) / (self.model.first.family.count * self.model.n_channels)
            if before - self._log_deviance() > max(M_LN2, 2 * charges):
                return True
        self.model.refit(self._incumbent)
        return False

    cdef int _finds_masked_effects(self, Goal goal) except -1 nogil:
        """With few rows, many strong effects together pass for overdispersion.

        This fills a large model at a low dispersion, prunes it with the dispersion profiled out,
        and keeps what is left if that is better. Zeros do not count, as noise can separate them.
        """
        cdef double count = self.model.first.family.count
        cdef double positives = count_positives(self.model.first.family)
        cdef double before = self._log_deviance(), dispersion = self.model.first.scale.least
        cdef index cap = self.minimiser.cap, deep = <index>positives // ROWS_PER_BLOCK
        if (
            self.model.n_channels > 1 or self.model.value == INFINITY
            or not self.model.first.is_quasi or deep < self.model.support.count + PROBED_BLOCKS
            or count > MASKING_ROWS * self.model.penalty.first_charge(self.model.support, 0)
        ):
            return False
        self._incumbent.assign(self.model.support)
        self.minimiser.cap = min(deep, cap)
        self.model.first.fix_dispersion(
            max(LOW_SHARE * dispersion, floor_of(self.model.first, goal))
        )
        self.minimiser.select(goal, False)
        set_dispersion(self.model.first, goal)
        self.minimiser.select(goal, False)
        self.minimiser.cap = cap
        if self.model.value < INFINITY and self.model.support.count > self._incumbent.count and (
            positives * (before - self._log_deviance())
            > self.model.penalty.cost(self.model.support, -1, -1)
            - self.model.penalty.cost(self._incumbent, -1, -1)
        ):
            return True
        self.model.first.fix_dispersion(dispersion, 10 * self.model.first.family.resolution)
        self.model.refit(self._incumbent)
        return False

    cdef int _find_fixed_point(self, Goal goal, bint thorough) except -1 nogil:
        """Selects again until the model repeats; on a cycle, until its smallest model does."""
        cdef uint64_t[MOST_TURNS] supports
        cdef index[MOST_TURNS] sizes
        cdef index c, turn, earlier, smallest
        cdef bint any_quasi = False
        for turn in range(MOST_TURNS):
            supports[turn], sizes[turn] = self.model.support.fingerprint, self.model.support.count
            earlier, smallest = turn - 1, sizes[turn]
            while earlier >= 0 and supports[earlier] != supports[turn]:
                smallest = min(smallest, sizes[earlier])
                earlier -= 1
            if self.model.value == INFINITY or (turn and (earlier == turn - 1 or not any_quasi)):
                break
            for c in range(self.model.n_channels):
                any_quasi |= self._update_dispersion(<Channel>self.model.channels[c], goal)
            if earlier >= 0 and sizes[turn] == smallest:
                return self.model.refit(self.model.support)
            self.minimiser.select(goal, thorough)
        return 0
