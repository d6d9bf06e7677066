"""The final fit of a selected model, at full precision and in X's units."""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN
from libc.string cimport memset

from ..base.linalg cimport cholesky, solve_lower
from ..base.memory cimport address
from ..base.vmath cimport copy, dot, weighted_dot, zero
from ..family.family cimport OVERDISPERSED_Z, scaled
from ..problem.task cimport Goal

import numpy as np

cdef double TOLERANCE = 1e-15  # in -2 loglik, which leaves z values right to about 1e-7
cdef double CONVERGED_WITHIN = 1e-6
# Along a direction with less curvature per unit weight than this, the likelihood has no maximum.
cdef double FLAT = 1e-11
cdef double FIRM = 4  # a coefficient with a higher z^2 is finite, however flat an outlier makes it
cdef double SATURATED = 1e-9  # a row with less curvature per unit weight is fitted perfectly
cdef double WEAK_PRIOR = 1 / 2.5**2  # precision, per standardised coefficient
# A whole covariance is kept only where it costs little beside the fit.
cdef double MOST_COVARIANCES = 1 << 20, MOST_INFLUENCES = 1 << 24
cdef index MOST_BANDED = 100  # columns


def weak_prior() -> float:
    return WEAK_PRIOR


cdef bint has_saturated_rows(Channel channel) noexcept nogil:
    cdef const double* weight = channel.family.weights(0, 0)
    cdef index i
    if channel.family.coupled or channel.family.width > 1:
        return True  # their weights do not tell
    for i in range(channel.family.response.n):
        if weight[i] < SATURATED * channel.family.smallness * channel.family.response.weight[i]:
            return True
    return False


cdef void add_to_ridge(Channel channel, double more) noexcept nogil:
    cdef index j, column
    for j in range(channel.newton.size):
        column = channel.newton.columns[j // channel.working.width]
        channel.newton.set_ridge(j, channel.working.ridge(column) + more)


cdef double plain_deviance(Channel channel) noexcept nogil:
    """At Newton's point, without the ridge's term."""
    cdef const double* beta = channel.newton.beta
    cdef double term = weighted_dot(beta, beta, channel.newton.ridge, channel.newton.size)
    return channel.newton.value - term


cdef int find_variances(Channel channel, double ridge, double* out) except -1 nogil:
    cdef index j
    add_to_ridge(channel, ridge)
    channel.newton.factorise_at_optimum()
    channel.newton.direct.invert()
    for j in range(channel.newton.size):
        out[j] = channel.newton.direct.inverse_entry(j, j)
    return 0


cdef bint keeps_pairs(Channel channel, bint by_sandwich) noexcept nogil:
    cdef double size = channel.newton.size
    cdef index units = channel.working.task.n_clusters or channel.working.n_rows
    return (
        size * size * channel.working.task.n_channels <= MOST_COVARIANCES
        and not (by_sandwich and size * units > MOST_INFLUENCES)
        and not (channel.newton.direct.banded and size > MOST_BANDED)
    )


cdef object table_of(const double* rows, index count, index size):
    table = np.empty((count, size))
    if count:
        copy(rows, <double*>address(table, sizeof(double)), table.size)
    return table


cdef inline double* coefficients_of(double* entry) noexcept nogil:
    return entry + <index>N_FIELDS


cdef class Report(Workspace):
    """One thread's entries for one goal: a row of `Field`s for every column of every model."""

    def __init__(self, index width):
        self.entry_size = <index>N_FIELDS + width + width * width
        self.pair_size = <index>N_PAIR_FIELDS + width * width
        self._sandwich = Sandwich()

    def tables(self):
        return (
            table_of(self.entries, self.n_entries, self.entry_size),
            table_of(self.pairs, self.n_pairs, self.pair_size),
        )

    cdef int describe(self, Model model, Channel channel, double* statistics) except -1 nogil:
        """Leaves the channel's own fit as it is. The working set's prior must be off."""
        cdef index count = model.support.list_columns()
        cdef bint constant = channel.family.has_constant_curvature
        cdef double excess
        cdef bint by_sandwich = (<Goal>model.penalty.goal).by_sandwich
        statistics[<int>BY_SANDWICH] = by_sandwich
        statistics[<int>IS_VALID] = channel.begin_refit(model.support, count, False, model.has_gram)
        if not statistics[<int>IS_VALID]:
            return 0
        if not channel.working.bounded and (
            channel.family.can_separate or not channel.family.has_invalid_predictors
        ):
            self._drop_aliased(channel)
        channel.newton.converge(TOLERANCE)
        channel.finish_at_edge(TOLERANCE)
        if not channel.family.is_possible(channel.newton.eta):
            statistics[<int>IS_VALID] = False
            return 0
        cdef double deviance = plain_deviance(channel)
        cdef double dispersion = channel.family.best_dispersion(&channel.scale, deviance)
        statistics[<int>CONVERGED] = channel.newton.is_within(CONVERGED_WITHIN)
        statistics[<int>DEVIANCE] = channel.family.reported_deviance(deviance)
        statistics[<int>LOGLIK] = channel.family.loglik(deviance, dispersion)
        statistics[<int>ASSUMED_DISPERSION] = channel.family.best_dispersion(
            &channel.scale, channel.newton.value
        )
        statistics[<int>PEARSON] = channel.pearson_dispersion(channel.newton.eta, &excess)
        statistics[<int>OVERDISPERSED] = (
            (<Goal>model.penalty.goal).tests_dispersion and statistics[<int>PEARSON] > 1
            and excess > OVERDISPERSED_Z
        )

        if not constant:
            channel.newton.assemble(None)
        statistics[<int>SEPARATED] = self._find_divergence(channel)
        if statistics[<int>SEPARATED]:
            self._tame(channel)
        channel.family.extras(statistics + <int>N_STATISTICS)
        return self._write_entries(channel, by_sandwich)

    cdef int add_veto(self, index channel, index column, int doubt) except -1 nogil:
        self.doubles(&self.entries, (self.n_entries + 1) * self.entry_size)
        cdef double* entry = self.entries + self.n_entries * self.entry_size
        zero(entry, self.entry_size)
        entry[<int>CHANNEL], entry[<int>COLUMN], entry[<int>DOUBT] = channel, column, doubt
        self.n_entries += 1
        return 0

    cdef int _drop_aliased(self, Channel channel) except -1 nogil:
        """If collinear columns share a slope, as under a prior, restarts Newton without the later.

        They are told apart at the empty model, where no row's weight has vanished.
        """
        cdef index size = channel.newton.size, j
        cdef bint is_shared = False
        for j in range(size):
            is_shared |= channel.newton.direct.held[j] != 0 and channel.newton.beta[j] != 0
        if not is_shared:
            return 0
        channel.newton.load(
            channel.newton.columns, channel.newton.count, channel.null, channel.usable
        )
        if channel.newton.value == INFINITY:
            channel.newton.pull_toward(channel.coef, -INFINITY)
        channel.newton.assemble(None)
        channel.newton.begin()
        for j in range(size):
            channel.newton.hold_fixed(j, channel.newton.direct.held[j])
        return 0

    cdef int _find_divergence(self, Channel channel) except -1 nogil:
        """Marks the coefficients whose variance only a tiny ridge keeps finite."""
        cdef index size = channel.newton.size, j
        cdef double flat = FLAT * channel.family.smallness * channel.working.survey.total_weight
        cdef bint found = False
        self.flags(&self._diverges, size)
        memset(self._diverges, False, size)
        if not (channel.family.can_separate and has_saturated_rows(channel)):
            return False
        self.doubles(&self._scratch, 2 * size)
        channel.newton.factorise_at_optimum()
        for j in range(size):  # a collinear column is flat too, but has never moved
            if channel.newton.direct.held[j] and channel.newton.beta[j] == 0:
                channel.newton.hold_fixed(j, True)
        find_variances(channel, flat, self._scratch)
        find_variances(channel, 100 * flat, self._scratch + size)
        for j in range(size):  # a hundredfold ridge leaves a true variance as it is
            self._diverges[j] = self._scratch[j] > 10 * self._scratch[size + j]
            found |= self._diverges[j]
        if found:
            find_variances(channel, 0, self._scratch)
            found = False
            for j in range(size):
                self._diverges[j] &= not 0 < FIRM * self._scratch[j] < channel.newton.beta[j] ** 2
                found |= self._diverges[j]
        add_to_ridge(channel, 0)
        return found

    cdef int _tame(self, Channel channel) except -1 nogil:
        """Refits with a weak prior on the diverging coefficients, so that they are finite."""
        cdef index width = channel.working.width, j, column
        cdef double spread
        zero(channel.trial, channel.working.size)
        for j in range(channel.newton.size):
            column = channel.newton.columns[j // width]
            if column and self._diverges[j]:
                spread = channel.working.survey.spread[channel.working.source[column]]
                channel.newton.set_ridge(j, WEAK_PRIOR * channel.family.smallness * spread * spread)
            elif column:
                channel.trial[column * width + j % width] = channel.newton.beta[j]
            else:
                channel.trial[j] = channel.null[j] if self._diverges[j] else channel.newton.beta[j]
        channel.newton.revalue()
        channel.newton.pull_toward(channel.trial, DBL_MAX)
        channel.newton.assemble(None)
        channel.newton.begin()
        channel.newton.converge(TOLERANCE)
        return channel.newton.assemble(None)

    cdef int _write_entries(self, Channel channel, bint by_sandwich) except -1 nogil:
        cdef index width = channel.working.width, count = channel.newton.count, a, s, t, source
        self.doubles(&self.entries, (self.n_entries + count) * self.entry_size)
        cdef double* first = self.entries + self.n_entries * self.entry_size
        cdef double* entry
        cdef double scale, inverse
        cdef bint has_pairs = keeps_pairs(channel, by_sandwich)
        cdef index n_solved = 1, part = width * channel.newton.size
        if by_sandwich or (has_pairs and channel.newton.direct.banded):
            n_solved = count
        self.doubles(&self._solved, has_pairs * n_solved * part)
        channel.newton.factorise_at_optimum()
        for a in range(n_solved):
            entry = first + a * self.entry_size
            self._covariance(channel, a, by_sandwich, coefficients_of(entry) + width)
            if has_pairs:
                copy(self._scratch + part, self._solved + a * part, part)
        channel.newton.direct.invert()
        if has_pairs:
            self._write_pairs(channel, by_sandwich, n_solved)
        for a in range(count):
            entry = first + a * self.entry_size
            source = channel.working.source[channel.newton.columns[a]]
            entry[<int>CHANNEL], entry[<int>COLUMN] = channel.number, source
            entry[<int>DIVERGES] = entry[<int>DOUBT] = 0
            for t in range(width):
                entry[<int>DIVERGES] = entry[<int>DIVERGES] or self._diverges[a * width + t]
                for s in range(width if a and not by_sandwich else 0):
                    scale = channel.working.survey.scale[source]
                    inverse = channel.newton.direct.inverse_entry(a * width + s, a * width + t)
                    coefficients_of(entry)[width + s + t * width] = inverse * scale * scale
        self._write_losses(channel, first)
        channel.store_trial()
        self.replace_coefficients(channel, self.n_entries)
        self.n_entries += count
        return 0

    cdef void replace_coefficients(self, Channel channel, index first_entry) noexcept nogil:
        """Writes the channel's `trial` to its model's entries, the intercept first."""
        cdef index width = channel.working.width, a, t, column, source
        cdef double* intercept = coefficients_of(self.entries + first_entry * self.entry_size)
        cdef double value
        copy(channel.trial, intercept, width)
        for a in range(1, channel.newton.count):
            column = channel.newton.columns[a]
            source = channel.working.source[column]
            for t in range(width):
                value = channel.trial[column * width + t] * channel.working.survey.scale[source]
                intercept[a * self.entry_size + t] = value
                intercept[t] -= value * channel.working.survey.centre[source]

    cdef int _covariance(
        self, Channel channel, index place, bint by_sandwich, double* out
    ) except -1 nogil:
        """Of one column's coefficients in X's units, where the intercept involves all others."""
        cdef index width = channel.working.width, size = channel.newton.size, a, s, t, source
        cdef double scale
        self.doubles(&self._scratch, 2 * width * size)
        cdef double* solved = self._scratch + width * size
        zero(self._scratch, width * size)
        for t in range(width):
            self._scratch[t * size + t] = place == 0
            for a in range(1, channel.newton.count):
                source = channel.working.source[channel.newton.columns[a]]
                scale = channel.working.survey.scale[source]
                self._scratch[t * size + a * width + t] = scale * (
                    <double>(a == place) if place else -channel.working.survey.centre[source]
                )
        copy(self._scratch, solved, width * size)
        for t in range(width):
            channel.newton.direct.solve(solved + t * size)
        if by_sandwich:
            return self._sandwich.covariance(channel, solved, width, out)
        for t in range(width):
            for s in range(width):
                out[s + t * width] = dot(self._scratch + s * size, solved + t * size, size)
        return 0

    cdef int _write_pairs(self, Channel channel, bint by_sandwich, index n_solved) except -1 nogil:
        """`_solved` has what `_covariance` solved for the first `n_solved` columns."""
        cdef index width = channel.working.width, count = channel.newton.count
        cdef index size = channel.newton.size, a, b, i, j, first, second
        cdef const double* scale = channel.working.survey.scale
        cdef double* pair
        cdef double value
        self.doubles(&self.pairs, (self.n_pairs + count * (count - 1) // 2) * self.pair_size)
        if by_sandwich:
            self.doubles(&self._square, size * size)
            self._sandwich.covariance(channel, self._solved, size, self._square)
        for a in range(count):
            first = channel.working.source[channel.newton.columns[a]]
            for b in range(a + 1, count):
                second = channel.working.source[channel.newton.columns[b]]
                pair = self.pairs + self.n_pairs * self.pair_size
                pair[<int>PAIR_CHANNEL] = channel.number
                pair[<int>FIRST_COLUMN], pair[<int>SECOND_COLUMN] = first, second
                self.n_pairs += 1
                pair += <index>N_PAIR_FIELDS
                for i in range(a * width, (a + 1) * width):
                    for j in range(b * width, (b + 1) * width):
                        if by_sandwich:
                            value = self._square[i * size + j]
                        elif a < n_solved:
                            value = self._solved[i * size + j] * scale[second]
                        else:
                            value = channel.newton.direct.inverse_entry(i, j)
                            value *= scale[first] * scale[second]
                        pair[0] = value
                        pair += 1
        return 0

    cdef int _write_losses(self, Channel channel, double* entry) except -1 nogil:
        cdef index width = channel.working.width, a = 0, block = 0, length, size, i, j
        cdef double rise, deviance = channel.newton.value
        while a < channel.newton.count:
            while channel.working.block_start[block] < channel.newton.columns[a]:
                block += 1
            length = channel.working.block_start[block + 1] - channel.working.block_start[block]
            size = length * width
            self.doubles(&self._square, size * (size + 1))
            for j in range(size):
                self._square[size * size + j] = channel.newton.beta[a * width + j]
                for i in range(j, size):
                    self._square[i + j * size] = channel.newton.direct.inverse_entry(
                        a * width + i, a * width + j
                    )
                if channel.newton.direct.held[a * width + j]:
                    self._square[j + j * size], self._square[size * size + j] = 1, 0
            rise = NAN
            if size == 1:
                rise = self._square[1] ** 2 / self._square[0]
            elif cholesky(self._square, size, size) == size:
                solve_lower(self._square, size, size, self._square + size * size, False)
                rise = dot(self._square + size * size, self._square + size * size, size)
            rise = scaled(&channel.local, deviance + rise) - scaled(&channel.local, deviance)
            for j in range(a, a + length):
                entry[j * self.entry_size + <int>LOSS_WITHOUT] = rise
            a += length
        return 0
