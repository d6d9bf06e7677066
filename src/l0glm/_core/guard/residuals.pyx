"""A fit's residuals by independent unit, a row or a cluster, and how their spread varies."""

from libc.math cimport INFINITY, sqrt

from ..base.vmath cimport (
    add_scaled, copy, dot, fill, largest, position, total, vectorised, weighted_dot, zero,
)
from ..design.design cimport Nonzeros
from ..family.family cimport repeats_of

cdef double MOST_PROPORTIONAL = 0.95  # so that a unit with next to no information stays quiet
cdef int FEW_UNITS = 3
cdef double MOST_INFLATED = 3
cdef index PEAKS_PER_WINDOW = 16  # that are sampled: about three to a width
cdef double MISFIT = 5  # times the typical square, from which a stretch of a signal is atypical


cdef vectorised spread_out(
    Units units, double constant, double slope, double* factors, double* residuals
) noexcept nogil:
    cdef const double* information = units.information
    cdef const double* direction = units.direction
    cdef const double* score = units.score
    cdef double deviation
    cdef index i
    for i in range(units.n):
        deviation = sqrt(information[i] * (constant + slope * information[i]))
        factors[i] = direction[i] * deviation
        residuals[i] = score[i] / deviation if deviation > 0 else 0


cdef vectorised square_residuals(Units units, double* out) noexcept nogil:
    cdef const double* information = units.information
    cdef const double* score = units.score
    cdef index i
    for i in range(units.n):
        out[i] = score[i] * score[i] / information[i] if information[i] > 0 else 0


cdef class Units(Workspace):
    """A unit's score has a variance of about its information times the dispersion."""

    def __init__(self, Task task):
        self.task = task

    cdef int read_rows(self, Family family, const double* direction, bint linear) except -1 nogil:
        """Where the family was last evaluated or, if `linear`, one `direction` before that.

        `direction` is a change in the predictors, or NULL for none.
        """
        cdef index n = family.response.n, i
        self.n = n
        self.doubles(&self.counts, n)
        self.doubles(&self.information, n)
        self.doubles(&self.score, n)
        self.doubles(&self.direction, n)
        self.doubles(&self.contribution, n)
        self.doubles(&self._scratch, max(2 + family.width, 4) * n)
        copy(family.score, self.score, n)
        if not (family.coupled or family.is_binary or family.width > 1):
            copy(family.weight, self.information, n)
        else:  # a class's residual is bounded, and dividing by its deviation would only skew it
            copy(family.response.weight, self.information, n)
        if direction == NULL:
            zero(self.direction, n)
        elif family.coupled or family.width > 1:
            family.split_score(direction, self.contribution)
            self._read_classes(family, direction, linear)
        else:
            copy(direction, self.direction, n)
            for i in range(n if linear else 0):
                self.score[i] += family.weight[i] * direction[i]
            for i in range(n):
                self.contribution[i] = direction[i] * self.score[i]
        for i in range(n):
            self.counts[i] = repeats_of(&family.response, i) if family.response.weight[i] > 0 else 0
        for i in range(n if family.response.frequency else 0):
            self.information[i] /= max(self.counts[i], 1)
            self.score[i] /= max(self.counts[i], 1)
            self.contribution[i] /= max(self.counts[i], 1)
        return 0

    cdef void _read_classes(
        self, Family family, const double* direction, bint linear
    ) noexcept nogil:
        """One direction and one score per row, whose product is about its contribution."""
        cdef index n = self.n, longest = 0, i, t
        cdef double* lengths = self._scratch
        cdef double* alignment = lengths + n
        cdef double* curved = alignment + n
        if family.coupled or linear:
            family.curve(direction, curved)
        if family.coupled:  # the direction less what a baseline hazard or the thresholds take up
            for i in range(n):
                self.direction[i] = curved[i] / family.weight[i] if family.weight[i] else 0
            for i in range(n if linear else 0):
                self.score[i] += curved[i]
                self.contribution[i] += self.direction[i] * curved[i]
            return
        for i in range(n * family.width if linear else 0):
            self.contribution[i % n] += direction[i] * curved[i]
        zero(lengths, 2 * n)
        for t in range(family.width):
            for i in range(n):
                lengths[i] += direction[t * n + i] * direction[t * n + i]
        for i in range(n):
            longest = i if lengths[i] > lengths[longest] else longest
        for t in range(family.width):
            add_scaled(direction[t * n + longest], direction + t * n, alignment, n)
        for i in range(n):
            self.direction[i] = sqrt(lengths[i]) if alignment[i] > 0 else -sqrt(lengths[i])
            self.score[i] = self.contribution[i] / self.direction[i] if lengths[i] else 0

    cdef int has_background(self, Channel channel) except -1 nogil:
        """False if the means are valid only through the members, which then cannot be chance."""
        if channel.usable[0] or not channel.family.has_invalid_predictors:
            return True
        self.doubles(&self._scratch, channel.working.n_rows * channel.working.width)
        channel.newton.curvature.predict(
            channel.working.all_columns, channel.working.n_mandatory, channel.coef,
            channel.newton.offset, self._scratch,
        )
        return channel.family.evaluate(self._scratch) < INFINITY and (
            channel.family.is_possible(self._scratch)
        )

    cdef int pool_clusters(self) except -1 nogil:
        """A cluster has its rows' sums, and their mean direction."""
        cdef index clusters = self.task.n_clusters, i, g
        cdef double* sums = self._scratch
        cdef double information
        zero(sums, 4 * clusters)
        for i in range(self.n):
            if self.counts[i]:
                g, information = self.task.cluster[i], self.counts[i] * self.information[i]
                sums[4 * g] += information
                sums[4 * g + 1] += self.counts[i] * self.score[i]
                sums[4 * g + 2] += information * self.direction[i]
                sums[4 * g + 3] += self.counts[i] * self.contribution[i]
        self.n = clusters
        for g in range(clusters):
            self.counts[g] = sums[4 * g] > 0
            self.information[g], self.score[g] = sums[4 * g], sums[4 * g + 1]
            self.direction[g] = sums[4 * g + 2] / (sums[4 * g] + 1e-300)
            self.contribution[g] = sums[4 * g + 3]
        return 0

    cdef double largest_share(self) noexcept nogil:
        """Of the information along the direction, that one unit holds."""
        cdef double most = 0, whole = 0, own
        cdef index i
        for i in range(self.n):
            own = self.information[i] * self.direction[i] * self.direction[i]
            most, whole = max(most, own), whole + self.counts[i] * own
        return most / (whole + 1e-300)

    cdef bint is_widespread(self, double bar) noexcept nogil:
        """Whether the plain score test's z^2 passes this without the most favourable few units."""
        cdef double* counts = self._scratch
        cdef double* offered = counts + self.n
        cdef index best, i
        copy(self.counts, counts, self.n)
        copy(self.contribution, offered, self.n)
        for _ in range(FEW_UNITS):
            best = position(offered, largest(offered, self.n), self.n)
            counts[best] = max(counts[best] - 1, 0.0)
            offered[best] = offered[best] if counts[best] else -INFINITY
        cdef double statistic = dot(counts, self.contribution, self.n)
        for i in range(self.n):
            counts[i] *= self.information[i]
        return statistic > sqrt(bar * weighted_dot(self.direction, self.direction, counts, self.n))

    cdef double mean_information(self) noexcept nogil:
        return dot(self.counts, self.information, self.n) / total(self.counts, self.n)

    cdef double mean_square(self) noexcept nogil:
        """Of the Pearson residuals."""
        square_residuals(self, self._scratch)
        return dot(self.counts, self._scratch, self.n) / total(self.counts, self.n)

    cdef double proportional_share(self) noexcept nogil:
        """The share of the Pearson residuals' variance that is proportional to the information.

        It is 0 under prior weights, and 1 under sampling weights or a random factor in the mean.
        """
        cdef double mean = self.mean_information(), sample = total(self.counts, self.n)
        cdef double squares = weighted_dot(self.information, self.information, self.counts, self.n)
        cdef double variation = squares / (sample * mean * mean) - 1
        if not variation > 1e-9:
            return 0
        cdef double weighted = weighted_dot(self.score, self.score, self.counts, self.n)
        cdef double share = (weighted / (sample * mean * self.mean_square()) - 1) / variation
        return min(share, MOST_PROPORTIONAL) if share > 0 else 0

    cdef double standardise(
        self, bint is_even, double rank, double* factors, double* residuals
    ) noexcept nogil:
        """Splits direction times score into a factor and a residual of constant variance.

        Returns by how much that may understate the variance, where a few units hold most of it:
        a model of this rank shrinks both their residuals and their direction. For an unrelated
        column, the variance is the direction's mean square times the scores' sum of squares.
        """
        cdef double share = 0 if is_even else self.proportional_share()
        spread_out(self, 1 - share, share / self.mean_information(), factors, residuals)
        if is_even:
            return 1
        cdef double sample = total(self.counts, self.n)
        cdef double* squares = self._scratch
        cdef index i
        for i in range(self.n):
            squares[i] = (factors[i] / self.direction[i]) ** 2 if self.direction[i] else 0
        cdef double concentration = weighted_dot(squares, squares, self.counts, self.n) / (
            dot(squares, self.counts, self.n) ** 2 + 1e-300
        )
        cdef double excess = max(concentration - 1 / sample, 0.0)
        cdef double most = min(1 + 2 * (rank * excess + sqrt(2 * excess)), MOST_INFLATED)
        cdef double ratio = (
            weighted_dot(self.direction, self.direction, self.counts, self.n)
            * weighted_dot(self.score, self.score, self.counts, self.n)
        ) / (
            weighted_dot(factors, factors, self.counts, self.n)
            * weighted_dot(residuals, residuals, self.counts, self.n) + 1e-300
        )
        return max(min(ratio, most), 1.0)

    cdef int find_local_squares(self, double* out) except -1 nogil:
        """The mean squared Pearson residual about each row of a banded design."""
        cdef index n = self.n, i, first, end
        cdef index reach = max(self.task.window * n // (4 * self.task.band_length), 12)
        cdef double* squares = self._scratch
        square_residuals(self, squares)
        for i in range(n):  # running sums would lose a quiet stretch after a huge misfit
            first, end = max(i - reach, 0), min(i + reach + 1, n)
            if i % max(reach // 4, 1) == 0:
                fill(out + i, dot(self.counts + first, squares + first, end - first) / (
                    total(self.counts + first, end - first) + 1e-300
                ), min(reach // 4, n - i))
        return 0

    cdef double peak_square(self, const double* local, double* error) noexcept nogil:
        """The mean square of the banded columns' z, leaving out atypical stretches of `local`.

        Unlike the rows' mean square, it holds their correlation. `error` is its relative one.
        """
        cdef index step = max(self.task.window // PEAKS_PER_WINDOW, 1), place = 0, e, row
        cdef double bar = MISFIT * typical_square(local, self.n), squares = 0, count = 0, sample = 0
        cdef double score, variance, worst, spacing = <double>step * self.n / self.task.band_length
        cdef Nonzeros peak
        while place < self.task.band_length:
            peak = self.task.design.nonzeros_of(self.task.band_order[place])
            score = variance = worst = 0
            for e in range(peak.count):
                row = peak.rows[e]
                score += peak.values[e] * self.counts[row] * self.score[row]
                variance += peak.values[e] ** 2 * self.counts[row] * self.information[row]
                worst = max(worst, local[row])
            if variance > 0 and worst <= bar:
                squares, count = squares + score * score / variance, count + 1
                sample += min(spacing * dot(peak.values, peak.values, peak.count) / (
                    total(peak.values, peak.count) ** 2 + 1e-300
                ), 1.0)
            place += step
        error[0] = sqrt(2 / (sample + 1e-300))
        return squares / max(count, 1)


cdef double typical_square(const double* local, index n) noexcept nogil:
    """The mean of those local squares that are not far above it. Zero marks an absent stretch."""
    cdef double mean = INFINITY, squares, bar
    cdef index kept = n + 1, before = n + 2, i
    while 0 < kept < before:
        before, kept, squares, bar = kept, 0, 0, MISFIT * mean
        for i in range(n):
            if 0 < local[i] <= bar:
                kept, squares = kept + 1, squares + local[i]
        mean = squares / max(kept, 1)
    return mean
