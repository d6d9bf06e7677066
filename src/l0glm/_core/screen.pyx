"""Chooses the blocks of X that the working set should admit.

The check is exact for a family with one predictor and independent rows. Others are replaced by
least squares with one weight per row. Either way it only ranks: the local search decides.
"""

from libc.math cimport INFINITY, fabs, sqrt

from .channel cimport present_dispersion
from .linalg cimport cholesky
from .memory cimport keep_lowest, sort_ranked
from .task cimport block_class, block_column, block_length
from .vmath cimport LANES, add_scaled, copy, pieces, total, vectorised, zero

# Products with the model's columns are kept between checks while they take no more floats.
cdef index MOST_KEPT = 1 << 26, LEAST_SPARE = 4
# Updates in single precision serve until the deviance has fallen to this share.
cdef double ACCURATE_SHARE = 1e-3


cdef vectorised mix(float a, float* x, float b, const float* other, index n) noexcept nogil:
    cdef index j
    for j in range(n):
        x[j] = a * x[j] + b * other[j]


cdef class Screen(Workspace):
    def __init__(self, Model model):
        self.model, self.working, self.task = model, model.working, model.working.task
        self.design, self.probe = self.task.design, model.working.panel.probe
        self.scorer = Scorer()
        if self.task.group_start:
            self.groups = GroupGains(self.task, model.working.panel)

    cdef void forget(self) noexcept nogil:
        """After a change of working set or of weights."""
        self._known_columns = self._n_slots = self._last_columns = 0

    cdef bint _is_eligible(self, index block) noexcept nogil:
        cdef index member, column, c
        if self.working.place[block] or (self.task.closed and self.task.closed[block]):
            return False
        for member in range(block_length(self.task, block)):
            column = block_column(self.task, block, member)
            for c in range(self.model.n_channels if self.working.survey.scale[column] > 0 else 0):
                if (
                    self.task.may_use(
                        (<Channel>self.model.channels[c]).number, column, self.working.width
                    )
                ):
                    return True
        return False

    cdef index everything(self) except -1 nogil:
        """Lists all blocks that could enter and are not in the working set."""
        cdef index count = 0, block
        self.indices(&self.blocks, self.task.n_blocks)
        for block in range(self.task.n_blocks):
            self.blocks[count] = block
            count += self._is_eligible(block)
        return count

    cdef int _open_list(self, index wanted) except -1 nogil:
        self._n_ranked, self._wanted = 0, wanted
        return self.reserve(&self._ranked, 2 * wanted + 1, sizeof(Ranked))

    cdef double _enlist(self, index block, double key, double bar) noexcept nogil:
        """Takes a block whose key is below `bar`, and returns the bar for the next."""
        if not self._is_eligible(block):
            return bar
        self._ranked[self._n_ranked] = Ranked(key, block)
        self._n_ranked += 1
        if self._n_ranked <= 2 * self._wanted:
            return bar
        self._n_ranked = keep_lowest(self._ranked, self._n_ranked, self._wanted)
        return self._ranked[self._wanted].key

    cdef index _close_list(self) except -1 nogil:
        cdef index count = keep_lowest(self._ranked, self._n_ranked, self._wanted), k
        for k in range(count):
            self._ranked[k].key = 0
        sort_ranked(self._ranked, count)  # in X's order, so that rounding cannot reorder them
        self.indices(&self.blocks, count)
        for k in range(count):
            self.blocks[k] = self._ranked[k].item
        return count

    cdef index by_marginal(self, const float* marginal, index wanted) except -1 nogil:
        """Lists the ungrouped columns most correlated with the empty model's residual."""
        cdef double bar = INFINITY, key
        cdef index j
        self._open_list(wanted)
        for j in range(self.design.p):
            key = -marginal[j] if self.task.bounded and self.task.bounded[j] else -fabs(marginal[j])
            if key < bar:
                bar = self._enlist(j, key, bar)
        return self._close_list()

    cdef index check(self, index wanted, double surcharge, double reach) except -1 nogil:
        """Lists the blocks whose add or swap is best, if it loses less than `reach`.

        `surcharge` is what making room under the cap would cost.
        """
        cdef double bar = reach, key, gain
        cdef index block, member, c
        self.model.anchor()
        self.probe.watch.poll()
        self._choose_basis()
        self._weigh_rows()
        self._multiply()

        self.doubles(&self._charges, self.task.n_classes)
        for c in range(self.task.n_classes):
            self._charges[c] = self.model.penalty.next_charge(self.model.support, c) + surcharge
        if self.task.group_start:
            self.groups.prepare(self.model.first.family.response.weight)
        self._open_list(wanted)
        for block in range(self.task.n_blocks):
            if self.task.group_start:
                gain = self.groups.gain(block, self.scorer.standardised, self.scorer.n_responses)
            else:
                gain = self.scorer.add_gain[block]
            key = self._charges[block_class(self.task, block)] - gain
            for member in range(block_length(self.task, block)):
                key = min(key, -self.scorer.swap_gain[block_column(self.task, block, member)])
            if key < bar:
                bar = self._enlist(block, key, bar)
        return self._close_list()

    cdef int _choose_basis(self) except -1 nogil:
        """The columns that the residuals are orthogonal to."""
        cdef index count = self.model.support.list_columns(), width = self.working.width, a, c, t
        cdef index column
        cdef bint free
        self.indices(&self._basis, count)
        self._n_basis = self._n_fixed = 0
        for a in range(count):
            column = self.model.support.columns[a]
            free = column == 0 and self.model.first.family.has_own_intercept
            for c in range(self.model.n_channels):
                for t in range(column * width, (column + 1) * width):
                    free = free or (
                        (<Channel>self.model.channels[c]).usable[column]
                        and (<Channel>self.model.channels[c]).coef[t] > self.working.lower[t]
                    )
            if free:
                self._basis[self._n_basis] = column
                self._n_basis += 1
                self._n_fixed += column < self.working.n_mandatory
        return 0

    cdef int _weigh_rows(self) except -1 nogil:
        """One weight per row, averaging 1: the curvature over all predictors and channels."""
        cdef index n = self.design.n, c, t, i
        cdef const double* weight
        self.doubles(&self._weight, n)
        self.probe.doubles(&self.probe.root, n)
        zero(self._weight, n)
        for c in range(1 if self.model.shares_curvature else self.model.n_channels):
            for t in range(self.working.width):
                weight = (<Channel>self.model.channels[c]).anchor.weights(t, t)
                add_scaled(1 / max(total(weight, n), 1e-300), weight, self._weight, n)
        cdef double factor = n / max(total(self._weight, n), 1e-300)
        for i in range(n):
            self._weight[i] = max(self._weight[i] * factor, 0)
            self.probe.root[i] = sqrt(self._weight[i])
        return 0

    cdef int _add_residuals(self, Channel channel, index first) except -1 nogil:
        """Loads the probe and the scorer with this channel's responses, numbered from `first`.

        They are mixed by the mean curvature's factor, so that gains come out in -2 loglik.
        """
        cdef index n = self.design.n, width = self.working.width, k = self._n_basis, s, t, i, b
        cdef double dispersion = present_dispersion(channel), value
        cdef float* out = (
            self.probe.vectors + self.probe.n_vectors - self.scorer.n_responses + first
        )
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
            value = 1 / sqrt(dispersion)
            for i in range(n):
                out[i * self.probe.stride + t] = <float>(
                    value * mixed[t * n + i] / max(self.probe.root[i], 1e-15)
                )
            for b in range(k):
                value = 0
                for s in range(t, width):
                    value += factor[s + t * width] * channel.coef[self._basis[b] * width + s]
                self.scorer.coef[b + (first + t) * k] = <float>(value / sqrt(dispersion))
        return 0

    cdef index _assign_slots(self, index n_responses, bint look_ahead) except -1 nogil:
        """Lists in `_fresh` the basis columns whose products with X are not kept.

        With `look_ahead`, the likeliest next entrants fill the rest of the kernel's lanes.
        """
        cdef index columns = self.working.n_columns, count = 0, spare = 0, ranked = 0, b
        self.indices(&self._slot, columns)
        self.indices(&self._fresh, columns)
        for b in range(self._known_columns, columns):
            self._slot[b] = -1
        self._known_columns = columns
        for b in range(self._n_basis):
            if self._slot[self._basis[b]] < 0:
                self._slot[self._basis[b]], self._fresh[count] = 0, self._basis[b]
                count += 1
        if look_ahead and count:
            spare = LANES * pieces(count + n_responses + LEAST_SPARE, LANES) - count - n_responses
            self.reserve(&self._ranked, columns, sizeof(Ranked))
            for b in range(columns):
                if (
                    self._slot[b] < 0
                    and self.model.first.tableau.diagonal[b] > self.model.first.tableau.floor[b]
                ):
                    self._ranked[ranked] = Ranked(
                        -self.model.first.tableau.target[b] ** 2
                        / self.model.first.tableau.diagonal[b], b
                    )
                    ranked += 1
        for b in range(keep_lowest(self._ranked, ranked, spare)):
            self._fresh[count] = self._ranked[b].item
            count += 1
        for b in range(count):
            self._slot[self._fresh[b]] = self._n_slots + b
        for b in range(self._n_basis):
            self.scorer.slots[b] = self._slot[self._basis[b]]
        for b in range(n_responses):
            self.scorer.slots[self._n_basis + b] = self._n_slots + count + b
        return count

    cdef void _update_residual(self, Channel channel) noexcept nogil:
        """In least squares, the residual's products with X follow from the kept ones."""
        cdef index p = self.design.p, column
        cdef float* residual = self._products + self._n_slots * p
        cdef double unit = sqrt(present_dispersion(channel)), change
        mix(<float>(self._last_unit / unit), residual, 0, residual, p)
        for column in range(self.working.n_columns):
            change = channel.coef[column] - (
                self._last_coef[column] if column < self._last_columns else 0
            )
            if change:
                mix(
                    1, residual, <float>(-change * self._mixing[0] / unit),
                    self._products + self._slot[column] * p, p
                )

    cdef int _multiply(self) except -1 nogil:
        """At most one pass over X, with the residuals and the basis columns it has not met."""
        cdef index k = self._n_basis, q = self.model.n_channels * self.working.width, c
        cdef index p = self.design.p, first = 0, count
        cdef bint plain = self.model.shares_curvature or (
            self.model.first.family.has_constant_curvature and self.model.n_channels == 1
            and not self.model.first.family.has_invalid_predictors
        )
        cdef bint keep = plain and (self._n_slots + k + q + 2 * LANES) * p <= MOST_KEPT
        cdef bint linear = (
            keep and q == 1 and self.working.scalar and self.model.first.family.is_quadratic
            and self.model.expanded
        )
        self.scorer.prepare(
            self.working.panel, self._basis, k, self._n_fixed, self._weight, q,
            self.task.group_start != NULL
        )
        if not keep:
            self.forget()
        cdef index n_fresh = self._assign_slots(q, linear and not self.design.sparse)
        cdef bint is_known = (
            linear and n_fresh == 0 and self._last_columns > 0
            and self.model.first.deviance > ACCURATE_SHARE * self._read_deviance
        )
        self.working.panel.aim(self._fresh, n_fresh, q)
        for c in range(self.model.n_channels):
            self._add_residuals(<Channel>self.model.channels[c], c * self.working.width)
        if is_known:
            self._update_residual(self.model.first)
        else:
            self._read_deviance = self.model.first.deviance

        cdef index stride = p if keep else min(self.design.stretch, p)
        cdef float* products
        self.floats(&self._products, (self._n_slots + n_fresh + q) * stride)
        self.floats(&self._norms, min(self.design.stretch, p))
        # Under the survey's own weights, every standardised column's square is the same.
        cdef float* norms = NULL if plain else self._norms
        while first < p:
            self.probe.watch.poll()
            count = min(self.design.stretch, p - first)
            products = self._products + (first if keep else 0)
            if not is_known:
                self.design.cross(
                    self.probe, first, count, products + self._n_slots * stride, stride, norms
                )
            self.scorer.score(
                products, stride, norms, self.design.n, self.task.bounded, first, count,
                self.probe.threads
            )
            first += count
        self._n_slots += n_fresh
        self._last_columns = self.working.n_columns if linear else 0
        self._last_unit = sqrt(present_dispersion(self.model.first))
        self.doubles(&self._last_coef, self._last_columns)
        copy(self.model.first.coef, self._last_coef, self._last_columns)
        if not keep:
            self.forget()
        return 0
