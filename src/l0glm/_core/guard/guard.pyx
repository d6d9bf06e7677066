"""Tests a member of the model against the residuals' own distribution, not the family's.

Let h be the change in the predictor when the member leaves and the others adjust, and u the score
without it. The statistic h'u is written sum(a_i r_i), with residuals r of equal variance. Its tail
is taken with r drawn from its own sample, which holds any outlier that the member had absorbed.
Clusters must also pass with their contributions to h'u given random signs.

A block of d coefficients is tested along its fitted direction, against the bar for d.
"""

from libc.math cimport INFINITY, M_LN2, expm1, fabs, log1p, sqrt
from libc.string cimport memcpy, memset
from scipy.special.cython_special cimport betaincinv, chdtri

from ..base.linalg cimport cholesky, solve_lower
from ..base.vmath cimport copy, dot, largest, smallest, total, weighted_dot, zero
from ..design.design cimport Nonzeros
from ..family.family cimport OVERDISPERSED_Z, scaled
from ..model.channel cimport present_dispersion
from ..problem.task cimport GUARDED, KNOWN
from ..problem.working_set cimport coefficients_in, first_coefficient
from .residuals cimport typical_square
from .saddlepoint cimport Tail, log_normal_tail, rounded, start_histogram, tally, upper_tail

# A member passes if, without a few rows, its plain z^2 keeps such a multiple of its bar.
cdef double OVERWHELMING = 3, TRUSTED = 0.5  # the latter where the data bear the family out
cdef double EXTRA_LEVERAGE = 4  # rows with a high mean are extreme in the members too
cdef double DOMINANT = 0.2, DOMINANT_RATIO = 2.5  # one row's share of the information
cdef double TOLERANCE = 1e-3  # of a refit without the member, in -2 loglik
cdef double LOCAL_MISFIT = 2.5  # times the typical square, from which a stretch has its variance


cdef inline double log_tail_of(double bar) noexcept nogil:
    return log_normal_tail(sqrt(bar))


cdef inline double root_mean_square(const double* x, const double* counts, index n) noexcept nogil:
    return sqrt(weighted_dot(x, x, counts, n) / (total(counts, n) + 1e-300))


cdef inline double gain_of(Channel channel, double loss) noexcept nogil:
    cdef double deviance = channel.deviance
    return scaled(&channel.local, deviance + loss) - scaled(&channel.local, deviance)


cdef inline void record(Verdict* verdict, Tail tail, double bar) noexcept nogil:
    cdef double shortfall = tail.log_chance - log_tail_of(bar)
    if shortfall > verdict.shortfall:
        verdict.shortfall = shortfall
        verdict.doubt = EXTREMES if tail.squared_z > bar else SPREAD


cdef class Guard(Workspace):
    def __init__(self, Model model):
        self.model, self.working, self.task = model, model.working, model.working.task
        self.units = Units(self.task)

    cdef int prepare(self, Goal goal) except -1 nogil:
        """Returns whether there is anything to judge. The tableau must stand at the model."""
        cdef index count = self.model.support.list_columns(), n = self.working.n_rows, c
        cdef index channels = self.model.n_channels
        cdef bint is_exact = True, is_equidispersed = goal.dispersion == GUARDED
        cdef double rivals = max(goal.n_candidates - self.model.support.count + 1, 1)
        self._level = -expm1(log1p(-goal.level) / rivals)
        self._banded = self.model.is_banded()
        self._linear = self._banded or (
            self.model.first.family.is_quadratic or self.model.first.family.has_invalid_predictors
        )
        self._rank, self._sample = count * self.working.width * channels, 0
        for c in range(channels):
            self._sample += (<Channel>self.model.channels[c]).family.count
            is_equidispersed &= not (<Channel>self.model.channels[c]).is_quasi
            is_exact &= (<Channel>self.model.channels[c]).deviance <= (
                10 * (<Channel>self.model.channels[c]).family.resolution
            )
        self._has_own_dispersion = is_equidispersed or goal.dispersion == KNOWN
        self._trusts_family = is_equidispersed and not self.task.cluster
        # At low counts the linear expansion would lose what the likelihood rightly finds.
        if is_exact or (self._trusts_family and self._linear):
            return False
        self.model.anchor()
        self.doubles(&self._direction, n * self.working.width)
        if not self.units.has_background(self.model.first):
            return False
        self.doubles(&self._factors, n * channels)
        self.doubles(&self._residuals, n * channels)
        self.doubles(&self._counts, n * channels)
        self._has_reach = channels * self.working.width == 1 and not (
            self._banded or self.task.cluster
        )
        self._is_even = False
        if self._has_reach:
            self._measure_rows(self.model.first)
        start_histogram(&self._signal, 1)
        for c in range(channels if self._banded else 0):
            self._measure_signal(<Channel>self.model.channels[c], c)
        return True

    cdef int _measure_rows(self, Channel channel) except -1 nogil:
        """Finds what `_is_beyond_doubt` needs."""
        cdef index n = self.working.n_rows, count = self.model.support.list_columns(), a, i
        self.units.read_rows(channel.anchor, NULL, False)
        cdef const double* counts = self.units.counts
        cdef const double* information = self.units.information
        cdef double share = self.units.proportional_share(), mean = self.units.mean_information()
        self._mean_square = self.units.mean_square()
        self._most_variance = (1 - share + share * largest(information, n) / mean) * (
            mean * self._sample / total(channel.anchor.weight, n)
        )
        for i in range(n):
            self._factors[i] = sqrt(information[i])
            self._residuals[i] = self.units.score[i] / (self._factors[i] + 1e-300)
        self._largest_residual = max(largest(self._residuals, n), -smallest(self._residuals, n))
        self.doubles(&self._reach, count)
        for a in range(count):
            self._reach[a] = self.working.panel.reach(self.model.support.columns[a], self._factors)
        # The dispersion that an unrelated column meets weighs the rows by their information.
        cdef double whole = self._sample * mean
        cdef double weighted = weighted_dot(self.units.score, self.units.score, counts, n) / whole
        cdef double concentration = weighted_dot(information, information, counts, n) / whole**2
        cdef double dispersion = self._mean_square / max(1 - self._rank / self._sample, 1e-9)
        cdef double excess = max(concentration - 1 / self._sample, 0.0)
        self._is_even = weighted < dispersion * (
            1 + sqrt(2 * excess) - EXTRA_LEVERAGE * self._rank * excess
        )
        self._plain_bar = OVERWHELMING * max(dispersion, weighted * dispersion / self._mean_square)
        if self._trusts_family and weighted < 1 + OVERDISPERSED_Z * sqrt(2 * concentration):
            self._plain_bar = TRUSTED
        # A skewed family's likelihood ratio and score differ, and passing both would cost power.
        cdef double assumed = present_dispersion(channel)
        if channel.scale.least < channel.scale.most and not channel.family.is_quadratic and (
            weighted < assumed * (1 + sqrt(2 * concentration))
        ):
            self._plain_bar = TRUSTED * assumed
        return 0

    cdef int _measure_signal(self, Channel channel, index c) except -1 nogil:
        """Where a peak's shape is off, the residuals around it get a variance of their own."""
        cdef index n = self.working.n_rows, i
        self.doubles(&self._deviations, self.model.n_channels * n)
        cdef double* deviations = self._deviations + c * n
        self.units.read_rows(channel.anchor, NULL, False)
        self.units.find_local_squares(deviations)
        cdef double typical = max(typical_square(deviations, n), 1e-300), square
        for i in range(n):
            square = deviations[i] if deviations[i] > LOCAL_MISFIT * typical else typical
            deviations[i] = sqrt(self.units.information[i] * square)
            self._residuals[i] = self.units.score[i] / (deviations[i] + 1e-300)
        tally(&self._signal, self._residuals, self.units.counts, n)
        channel.begin_refit(self.model.support, self.model.support.list_columns(), False, False)
        channel.newton.factorise_at_optimum()
        return channel.newton.direct.invert()

    cdef int judge(self, index block, Verdict* verdict) except -1 nogil:
        verdict[0] = Verdict(-INFINITY, NO_DOUBT, 0)
        self.working.team.poll()
        if self._banded:
            return self._judge_peak(block, verdict)
        return self._judge_rows(block, verdict)

    cdef double _bar(self, double size, double sample, double rank) noexcept nogil:
        """The z^2 that normal residuals pass at the level. Their variance holds the effect."""
        cdef double freedom = max(sample - rank, 1), quantile
        if not self._has_own_dispersion:
            return sample * (1 - betaincinv(freedom / 2, size / 2, self._level))
        quantile = chdtri(size, self._level)
        return sample * quantile / (quantile + freedom)

    cdef double _find_step(self, Channel channel, index block) except? -1 nogil:
        """The coefficients less those without the block, by the tableau. Returns the loss."""
        cdef index first = first_coefficient(self.working, block), width = self.working.width
        cdef index count = self.model.support.list_columns(), size = 0, a, b, j
        cdef const index* row_of = channel.tableau.row_of
        cdef const double* row
        self.indices(&self._swept, coefficients_in(self.working, block))
        for j in range(first, first + coefficients_in(self.working, block)):
            self._swept[size] = j
            size += row_of[j] >= 0
        self.doubles(&self._square, size * (size + 1))
        self.doubles(&self._step, count * width)
        zero(self._step, count * width)
        cdef double* pull = self._square + size * size
        for a in range(size):
            row = channel.tableau.rows + row_of[self._swept[a]] * channel.tableau.stride
            pull[a] = channel.coef[self._swept[a]]
            for b in range(size):
                self._square[b + a * size] = -row[self._swept[b]]
        if cholesky(self._square, size, size) < size:
            return 0
        solve_lower(self._square, size, size, pull, False)
        cdef double loss = dot(pull, pull, size)
        solve_lower(self._square, size, size, pull, True)
        for a in range(size):
            row = channel.tableau.rows + row_of[self._swept[a]] * channel.tableau.stride
            for b in range(count * width):
                j = self.model.support.columns[b // width] * width + b % width
                self._step[b] -= pull[a] * row[j] if row_of[j] >= 0 else 0
        return loss

    cdef bint _is_beyond_doubt(self, double loss, double enough) noexcept nogil:
        """By Bennett's inequality on the quadratic model, which needs no pass over the rows."""
        cdef double factor = 0
        cdef index a
        for a in range(<index>self._rank):
            factor += fabs(self._step[a]) * self._reach[a]
        cdef double mean_square = self._mean_square + loss / self._sample
        cdef double variance = self._most_variance * loss * mean_square
        cdef double term = sqrt(self._most_variance) * factor * (self._largest_residual + factor)
        cdef double x = term * loss / variance
        return variance / (term * term) * ((1 + x) * log1p(x) - x) > -enough

    cdef int _read(self, Channel channel, bint linear) except -1 nogil:
        """Fills `units` along `_step`: by the fit's quadratic model, or else at Newton's point."""
        channel.newton.curvature.predict(
            self.model.support.columns, self.model.support.list_columns(), self._step, NULL,
            self._direction,
        )
        if linear:
            return self.units.read_rows(channel.anchor, self._direction, True)
        return self.units.read_rows(channel.family, self._direction, False)

    cdef double _read_refit(self, Channel channel, index block) except? -1 nogil:
        """Reads the fit without the block in place of the quadratic model, and returns the loss.

        That is infinite if no such fit is valid.
        """
        cdef index width = self.working.width, column, j
        cdef double share_at_fit = self.units.largest_share()
        copy(channel.coef, channel.trial, self.working.size)
        for j in range(self.model.support.list_columns() * width):
            column = self.model.support.columns[j // width]
            channel.trial[column * width + j % width] -= self._step[j]
        cdef double loss = self._refit_without(channel, block) - channel.deviance
        if not loss < INFINITY:
            return INFINITY
        self._find_score_step(channel, block)
        self._read(channel, False)
        # An outlier in the column, which the fit explains perfectly, hides the other rows' scores.
        if self.units.largest_share() > max(DOMINANT, DOMINANT_RATIO * share_at_fit):
            self._find_step(channel, block)
            self._read(channel, True)
        return loss

    cdef double _refit_without(self, Channel channel, index block) except? -1 nogil:
        """From the channel's `trial`. Newton keeps all of the model's columns."""
        cdef index first = self.working.block_start[block]
        cdef index end = self.working.block_start[block + 1]
        self.flags(&self._usable, self.working.n_columns)
        memcpy(self._usable, channel.usable, self.working.n_columns)
        memset(self._usable + first, False, end - first)
        channel.newton.load(
            self.model.support.columns, self.model.support.list_columns(), channel.trial,
            self._usable,
        )
        if channel.newton.value > channel.ceiling:
            channel.newton.pull_toward(channel.null, channel.ceiling)
        if channel.newton.value < INFINITY:
            channel.newton.assemble(channel.gram)
            channel.newton.begin()
            channel.newton.converge(TOLERANCE)
        return channel.newton.value

    cdef int _find_score_step(self, Channel channel, index block) except -1 nogil:
        """Newton's first step from there, were the block let in."""
        cdef index width = self.working.width, column, j
        channel.newton.curvature.pull_back(
            channel.newton.columns, channel.newton.count, channel.family.score, self._step
        )
        for j in range(channel.newton.size):
            column = channel.newton.columns[j // width]
            channel.newton.hold_fixed(j, not channel.usable[column])
            if self._usable[column]:
                self._step[j] = 0
        if not channel.family.has_constant_curvature:
            channel.newton.assemble(None)
        channel.newton.direct.factorise(channel.newton.ridge, channel.newton.unusable)
        return channel.newton.direct.solve(self._step)

    cdef int _judge_rows(self, index block, Verdict* verdict) except -1 nogil:
        cdef index channels = self.model.n_channels, n = self.working.n_rows, filled = 0, c, i
        cdef double size = coefficients_in(self.working, block) * channels
        cdef double bar = self._bar(size, self._sample, self._rank)
        cdef double loss, unit, part, within = 0, within_variance = 0, apart = 0, sample
        cdef double inflation = 0, rank = (self._rank - size) / channels
        cdef double* factors
        cdef double* residuals
        self.doubles(&self._by_cluster, self.task.n_clusters)
        self.doubles(&self._across, n)
        zero(self._by_cluster, self.task.n_clusters)
        zero(self._across, n if channels > 1 else 0)
        for c in range(channels):
            loss = self._find_step(<Channel>self.model.channels[c], block)
            if self._has_reach and self._is_beyond_doubt(loss, log_tail_of(bar)):
                return 0
            self._read(<Channel>self.model.channels[c], True)
            if not self._linear:
                loss = self._read_refit(<Channel>self.model.channels[c], block)
            if loss == INFINITY or (
                self._has_reach and self.units.is_widespread(bar * self._plain_bar)
            ):
                return 0
            verdict.gain += gain_of(<Channel>self.model.channels[c], loss)
            if self.task.cluster:
                self.units.pool_clusters()
            n, factors, residuals = self.units.n, self._factors + filled, self._residuals + filled
            inflation += self.units.standardise(self._is_even, rank, factors, residuals) / channels
            copy(self.units.counts, self._counts + filled, n)
            filled += n
            unit = 1
            if channels > 1:  # their units are pooled
                unit = root_mean_square(residuals, self.units.counts, n) ** 2 + 1e-300
                for i in range(n):
                    factors[i], residuals[i] = factors[i] / sqrt(unit), residuals[i] / sqrt(unit)
                apart += add_across(
                    self, <Channel>self.model.channels[c], block, factors, residuals
                )
            # The rest of the statistic lies within clusters, or comes through a baseline hazard.
            within += dot(self.units.counts, self.units.contribution, n) / unit
            within -= weighted_dot(factors, residuals, self.units.counts, n)
            for i in range(n if self.task.cluster else 0):
                self._by_cluster[i] += self.units.contribution[i] / unit
                part = self.units.contribution[i] / unit - factors[i] * residuals[i]
                within_variance += part * part

        if self.task.cluster:
            sample = total(self._counts, filled)
            # Mandatory columns may vary within clusters, and then use up none of them.
            bar = self._bar(size, sample, min(self._rank, sample / 2))
        if apart > 0:
            bar *= max(weighted_dot(self._across, self._across, self._counts, n) / apart, 1)
        self._compare(filled, NULL, within, within_variance, bar * inflation, verdict)
        if self.task.cluster:
            self._judge_signs(size, total(self._counts, n), verdict)
        return 0

    cdef void _judge_signs(self, double size, double clusters, Verdict* verdict) noexcept nogil:
        cdef double[2] signs = [-1, 1]
        cdef double[2] once = [1, 1]
        cdef Histogram contributions, flips
        cdef index n = self.task.n_clusters, g
        cdef double spent = min(max(self._rank - size - 1, 0), clusters / 2), statistic = 0
        cdef double bar = chdtri(size, self._level) * clusters / (clusters - spent)
        start_histogram(&flips, 1)
        tally(&flips, signs, once, 2)
        start_histogram(&contributions, root_mean_square(self._by_cluster, self._counts, n))
        tally(&contributions, self._by_cluster, self._counts, n)
        for g in range(n):
            statistic += self._counts[g] * rounded(&contributions, self._by_cluster[g])
        cdef Tail tail = upper_tail(&contributions, &flips, 0, statistic, log_tail_of(bar))
        tail.log_chance = max(tail.log_chance, -clusters * M_LN2)
        record(verdict, tail, bar)

    cdef int _judge_peak(self, index block, Verdict* verdict) except -1 nogil:
        """Only the column's own rows are read, so the direction keeps the column's shape."""
        cdef index n = self.working.n_rows, filled = 0, c, e, row
        cdef index place = min(block, self.model.first.newton.count - 1)
        cdef Nonzeros peak = self.working.panel.nonzeros_of(block)
        cdef const double* weight
        cdef double variance, loss, step, direction, deviation, repeats
        cdef double bar = self._bar(self.model.n_channels, self._sample, self._rank)
        while self.model.first.newton.columns[place] != block:
            place -= 1
        for c in range(self.model.n_channels):
            variance = (<Channel>self.model.channels[c]).newton.direct.inverse_entry(place, place)
            if not variance > 0:
                continue
            weight = (<Channel>self.model.channels[c]).anchor.weight
            step = (<Channel>self.model.channels[c]).coef[block]
            loss = step * step / variance
            step /= sqrt(variance * self.working.panel.norm(block, weight))
            verdict.gain += gain_of(<Channel>self.model.channels[c], loss)
            for e in range(peak.count):
                row, direction = peak.rows[e], step * peak.values[e]
                deviation = self._deviations[c * n + row]
                if deviation > 0:
                    repeats = self.task.frequency[row] if self.task.frequency else 1
                    self._counts[filled] = repeats
                    self._factors[filled] = direction * weight[row] / (repeats * deviation)
                    self._residuals[filled] = self._factors[filled] + (
                        (<Channel>self.model.channels[c]).anchor.score[row] / (repeats * deviation)
                    )
                    filled += 1
        self._compare(filled, &self._signal, 0, 0, bar, verdict)
        return 0

    cdef void _compare(
        self, index n, const Histogram* others, double normal_sum, double normal_variance,
        double bar, Verdict* verdict,
    ) noexcept nogil:
        """Residuals are drawn from these n units' and from `others`, if that is not NULL."""
        cdef Histogram factors, draws
        cdef double statistic = normal_sum
        cdef index i
        start_histogram(&factors, root_mean_square(self._factors, self._counts, n))
        if others:
            draws = others[0]
        else:
            start_histogram(&draws, root_mean_square(self._residuals, self._counts, n))
        tally(&factors, self._factors, self._counts, n)
        tally(&draws, self._residuals, self._counts, n)
        for i in range(n):  # rounded as the draws are, or an outlier could beat its own chance
            statistic += self._counts[i] * (
                rounded(&factors, self._factors[i]) * rounded(&draws, self._residuals[i])
            )
        record(
            verdict, upper_tail(&factors, &draws, normal_variance, statistic, log_tail_of(bar)), bar
        )


cdef double add_across(
    Guard guard, Channel channel, index block, const double* factors, const double* residuals
) noexcept nogil:
    """Adds what the block leaves of the residuals to `_across`, and returns its sum of squares."""
    cdef index n = guard.units.n, i
    cdef const double* counts = guard.units.counts
    cdef double square = weighted_dot(factors, factors, counts, n), left, squares = 0
    cdef double slope = weighted_dot(factors, residuals, counts, n) / (square + 1e-300)
    cdef double effect = sqrt(square)
    if channel.coef[first_coefficient(guard.working, block)] < 0:
        effect = -effect
    for i in range(n):
        left = effect * (residuals[i] - slope * factors[i])
        guard._across[i] += left
        squares += counts[i] * left * left
    return squares
