"""Scores every column of X as an add and as a swap, in at most one pass.

The scores are exact for a family with one predictor and independent rows. Others are replaced by
least squares with one weight per row. Either way they only rank: the local search decides.
"""

from libc.math cimport sqrt

from ..base.linalg cimport cholesky
from ..base.memory cimport keep_lowest
from ..base.vmath cimport (
    NARROW, add_scaled, copy, in_groups, padded, total, vectorised, weighted_dot, zero,
)
from ..model.channel cimport present_dispersion
from ..refit.curvature cimport gram_column
from ..sweep.tableau cimport may_enter, pivot_gain

# Products with the model's columns are kept between checks while they take no more floats.
cdef index MOST_KEPT = 1 << 26
# Updates in single precision serve until the deviance has fallen to this share.
cdef double ACCURATE_SHARE = 1e-3, ONE = 1
cdef double LEAST_WITHIN = 1e-10  # of a column's square: less variation within strata is rounding
cdef index GATHERED_ENTRIES = 1 << 17, LEAST_GATHERED = 16


cdef vectorised mix(float a, float* x, float b, const float* other, index n) noexcept nogil:
    cdef index j
    for j in range(n):
        x[j] = a * x[j] + b * other[j]


cdef bint moves_freely(Channel channel, index column) noexcept nogil:
    """Whether some coefficient of a column in the model is off its bound."""
    cdef index width = channel.working.width, j
    for j in range(column * width, (column + 1) * width):
        if channel.usable[column] and channel.coef[j] > channel.working.lower[j]:
            return True
    return column == 0 and channel.family.has_own_intercept


cdef class Scan(Workspace):
    """Leaves its results in `gains`."""

    def __init__(self, Model model):
        self.model, self.working, self.gains = model, model.working, ColumnGains()
        self.design, self.probe = model.working.task.design, model.working.panel.probe
        self._by_strata = model.first.family.is_stratified and not model.working.panel.is_sparse

    cdef void forget(self) noexcept nogil:
        """After a change of working set or of weights."""
        self._known_columns = self._n_slots = self._last_columns = 0

    cdef int run(self) except -1 nogil:
        cdef index responses = self.model.n_channels * self.working.width, c
        self.model.anchor()
        self.probe.team.poll()
        self._choose_basis()
        cdef double factor = self._weigh_rows()
        if self._by_strata:
            self._centre_basis()
        else:
            self._find_gram(factor)
        self._add_ridge()
        self.gains.prepare(
            self.design.p, self.probe.team.threads, self._gram, self._n_basis, self._n_fixed,
            responses,
        )
        # The rows weigh as they did in the survey and will again, so products can be kept.
        cdef bint plain = self.model.shares_curvature or (
            self.model.first.family.has_constant_curvature and self.model.n_channels == 1
            and not self.model.first.family.has_invalid_predictors
        )
        cdef index most_slots = self._n_slots + self._n_basis + responses + NARROW
        cdef bint keep = plain and most_slots * self.design.p <= MOST_KEPT
        cdef bint linear = (
            keep and responses == 1 and self.working.scalar and self.model.expanded
            and self.model.first.family.is_quadratic
        )
        if not keep:
            self.forget()
        cdef index n_fresh = self._assign_slots(responses, linear and not self.design.sparse)
        cdef bint reads_x = not (
            linear and n_fresh == 0 and self._last_columns > 0
            and self.model.first.deviance > ACCURATE_SHARE * self._read_deviance
        )
        self.working.panel.aim(self._fresh, n_fresh, responses)
        for c in range(n_fresh if self._by_strata else 0):
            self.probe.load(c, self._centred + c * self.design.n, 1, False)
        for c in range(self.model.n_channels):
            self._add_residuals(<Channel>self.model.channels[c], c * self.working.width)
        if reads_x:
            self.model.counters.scans += 1
            self._read_deviance = self.model.first.deviance
        else:
            self._update_residual(self.model.first)
        self._scan(n_fresh + responses, reads_x, keep, plain)

        self._n_slots, self._last_columns = self._n_slots + n_fresh, 0
        if not keep:
            self.forget()
        return self._remember_fit(self.model.first) if linear else 0

    cdef int _choose_basis(self) except -1 nogil:
        """The columns that the residuals are orthogonal to."""
        cdef index count = self.model.support.list_columns(), a, column, c
        self.indices(&self._basis, count)
        self._n_basis = self._n_fixed = 0
        for a in range(self._by_strata, count):  # the strata's means include the intercept
            column = self.model.support.columns[a]
            for c in range(self.model.n_channels):
                if moves_freely(<Channel>self.model.channels[c], column):
                    self._basis[self._n_basis] = column
                    self._n_basis += 1
                    self._n_fixed += column < self.working.n_mandatory
                    break
        return 0

    cdef double _weigh_rows(self) except -1 nogil:
        """One weight per row, averaging 1: the curvature over all predictors and channels.

        Returns the factor by which it exceeds the curvature, if there is only one.
        """
        cdef index n = self.design.n, c, t, i
        cdef const double* weight
        cdef double share = 1
        self.doubles(&self._weight, n)
        self.probe.weight = self._weight
        zero(self._weight, n)
        for c in range(1 if self.model.shares_curvature else self.model.n_channels):
            for t in range(self.working.width):
                weight = (<Channel>self.model.channels[c]).anchor.weights(t, t)
                if self._by_strata:  # fixed weights, so that `_within` serves every check
                    weight = self.model.first.family.response.weight
                share = 1 / max(total(weight, n), 1e-300)
                add_scaled(share, weight, self._weight, n)
        cdef double factor = n / max(total(self._weight, n), 1e-300)
        for i in range(n):
            self._weight[i] = max(self._weight[i] * factor, 0)
        return share * factor

    cdef int _find_gram(self, double factor) except -1 nogil:
        """Of the basis, under those weights. The quadratic model may have it already."""
        cdef index k = self._n_basis, a, b
        self.doubles(&self._gram, k * k)
        if not (
            self.model.expanded and self.model.n_channels * self.working.width == 1
            and not self.model.first.family.coupled
        ):
            return self.working.panel.gram(
                self._basis, k, self._basis, k, self._weight, self._gram, k
            )
        self.model.first.gram.fetch(self._basis, k)
        for b in range(k):
            for a in range(k):
                self._gram[a + b * k] = (
                    factor * gram_column(self.model.first.gram, self._basis[b])[self._basis[a]]
                )
        return 0

    cdef void _add_ridge(self) noexcept nogil:
        """The goal's, in units in which the mean curvature of a row is 1."""
        cdef index n = self.design.n, width = self.working.width, k = self._n_basis, c, t, b
        cdef double curvature = 0
        self.gains.ridge, self.gains.spread = 0, self.working.survey.spread
        if not self.working.shrinkage:
            return
        for c in range(self.model.n_channels):
            for t in range(width):
                curvature += total((<Channel>self.model.channels[c]).anchor.weights(t, t), n)
        curvature = max(curvature / (n * width * self.model.n_channels), 1e-300)
        self.gains.ridge = min(self.working.shrinkage / curvature, 1e30)
        for b in range(k):
            self._gram[b + b * k] += self.working.given_ridge(self._basis[b]) / curvature

    cdef int _find_within(self) except -1 nogil:
        cdef index n = self.design.n, p = self.design.p, stride = padded(n), j, k
        cdef index batch = min(max(GATHERED_ENTRIES // stride, LEAST_GATHERED), p)
        cdef double* column
        self.floats(&self._within, p)
        self.doubles(&self._centred, batch * stride)
        self.indices(&self._fresh, batch)
        for j in range(p):
            if j % batch == 0:
                self.probe.team.poll()
                for k in range(batch):
                    self._fresh[k] = j + k
                self.design.gather(
                    self.probe, self._fresh, min(batch, p - j), 0, n, self._centred, stride
                )
            column = self._centred + j % batch * stride
            self.model.first.family.centre_strata(column)
            self._within[j] = max(weighted_dot(column, column, self._weight, n), LEAST_WITHIN * n)
        self.has_within = True
        return 0

    cdef int _centre_basis(self) except -1 nogil:
        """Leaves it centred within strata and weighted in `_centred`, and finds its Gram matrix."""
        cdef index n = self.design.n, k = self._n_basis, b, i
        cdef double* column
        if not self.has_within:
            self._find_within()
        self.doubles(&self._gram, k * k)
        self.doubles(&self._centred, k * n)
        for b in range(k):
            column = self._centred + b * n
            self.model.first.gram.predict(self._basis + b, 1, &ONE, NULL, column)
            self.model.first.family.centre_strata(column)
            for i in range(n):
                column[i] *= self._weight[i]
        self.working.panel.correlate(self._basis, k, self._centred, k, self._gram, k)
        for b in range(k):
            self._gram[b + b * k] = max(self._gram[b + b * k], LEAST_WITHIN * n)
        return 0

    cdef int _add_residuals(self, Channel channel, index first) except -1 nogil:
        """Loads the probe and the gains with this channel's responses, numbered from `first`.

        They are mixed by the mean curvature's factor, so that gains come out in -2 loglik.
        """
        cdef index n = self.design.n, width = self.working.width, k = self._n_basis, s, t, b
        cdef double dispersion = present_dispersion(channel), value
        cdef index vector = self.probe.n_vectors - self.gains.n_responses + first
        self.doubles(&self._mixing, width * (width + n))
        cdef double* factor = self._mixing
        cdef double* mixed = factor + width * width
        for t in range(width):
            for s in range(t, width):
                factor[s + t * width] = total(channel.anchor.weights(s, t), n) / n
            factor[t + t * width] = factor[t + t * width] * (1 + 1e-9) + 1e-300
        cholesky(factor, width, width)
        for t in range(width):
            zero(mixed + t * n, n)
            add_scaled(1 / factor[t + t * width], channel.anchor.score + t * n, mixed + t * n, n)
            for s in range(t):
                add_scaled(
                    -factor[t + s * width] / factor[t + t * width], mixed + s * n, mixed + t * n, n
                )
            self.probe.load(vector + t, mixed + t * n, 1 / sqrt(dispersion), False)
            for b in range(k):
                value = 0
                for s in range(t, width):
                    value += factor[s + t * width] * channel.coef[self._basis[b] * width + s]
                self.gains.coef[b + (first + t) * k] = <float>(value / sqrt(dispersion))
        return 0

    cdef index _assign_slots(self, index n_responses, bint looks_ahead) except -1 nogil:
        """Lists in `_fresh` the basis columns whose products with X are not kept.

        If it `looks_ahead`, the likeliest next entrants fill the kernel's last group of vectors.
        """
        cdef index columns = self.working.n_columns, count = 0, spare, b
        self.indices(&self._slot, columns)
        self.indices(&self._fresh, columns)
        for b in range(self._known_columns, columns):
            self._slot[b] = -1
        self._known_columns = columns
        for b in range(self._n_basis):
            if self._slot[self._basis[b]] < 0:
                self._slot[self._basis[b]], self._fresh[count] = 0, self._basis[b]
                count += 1
        if looks_ahead and count:
            spare = in_groups(count + n_responses) - count - n_responses
            count += self._list_entrants(spare, self._fresh + count)
        for b in range(count):
            self._slot[self._fresh[b]] = self._n_slots + b
        for b in range(self._n_basis):
            self.gains.slots[b] = self._slot[self._basis[b]]
        for b in range(n_responses):
            self.gains.slots[self._n_basis + b] = self._n_slots + count + b
        return count

    cdef index _list_entrants(self, index wanted, index* out) except -1 nogil:
        """The most promising columns without a slot. Returns their number."""
        cdef index count = 0, j
        self.reserve(&self._ranked, self.working.n_columns, sizeof(Ranked))
        for j in range(self.working.n_columns):
            if self._slot[j] < 0 and may_enter(self.model.first.tableau, j):
                self._ranked[count] = Ranked(-pivot_gain(self.model.first.tableau, j), j)
                count += 1
        count = keep_lowest(self._ranked, count, wanted)
        for j in range(count):
            out[j] = self._ranked[j].item
        return count

    cdef void _update_residual(self, Channel channel) noexcept nogil:
        """In least squares, the residual's products with X follow from the kept ones."""
        cdef index p = self.design.p, column
        cdef float* residual = self._products + self._n_slots * p
        cdef double unit = sqrt(present_dispersion(channel)), change
        mix(<float>(self._last_unit / unit), residual, 0, residual, p)
        for column in range(self.working.n_columns):
            change = channel.coef[column]
            if column < self._last_columns:
                change -= self._last_coef[column]
            if change:
                change *= self._mixing[0] / unit
                mix(1, residual, <float>-change, self._products + self._slot[column] * p, p)

    cdef int _remember_fit(self, Channel channel) except -1 nogil:
        self._last_columns = self.working.n_columns
        self._last_unit = sqrt(present_dispersion(channel))
        self.doubles(&self._last_coef, self._last_columns)
        copy(channel.coef, self._last_coef, self._last_columns)
        return 0

    cdef int _scan(self, index n_products, bint reads_x, bint keep, bint plain) except -1 nogil:
        """Multiplies and scores one stretch of columns after another."""
        cdef index p = self.design.p, stretch = min(self.design.stretch, p), first = 0, count
        cdef index stride = p if keep else stretch
        cdef float* products
        self.floats(&self._products, (self._n_slots + n_products) * stride)
        self.floats(&self._norms, stretch)
        # Under the survey's own weights, every standardised column's square is the same.
        cdef float* norms = NULL if plain or self._by_strata else self._norms
        while first < p:
            self.probe.team.poll()
            count = min(stretch, p - first)
            products = self._products + (first if keep else 0)
            if reads_x:
                self.design.cross(
                    self.probe, first, count, products + self._n_slots * stride, stride, norms
                )
            self.gains.score(
                products, stride, self._within + first if self._by_strata else norms, self.design.n,
                self.working.task.bounded, first, count, self.probe.team.threads,
            )
            first += count
        return 0
