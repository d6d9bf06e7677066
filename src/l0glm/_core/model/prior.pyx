"""The weak prior that keeps models out which separate the classes by chance.

It is meant for a predictor that grows without bound, but acts on standardised coefficients. Those
are also huge where an outlier or a shared factor makes up most of a column's spread. So a model is
first found without the prior, and then charged no more than its predictor warrants.
"""

from libc.math cimport INFINITY, fabs

from ..base.memory cimport sort_ranked
from ..base.vmath cimport add_scaled, copy, dot, fill, total

cdef double SLACK = 2  # times the predictor's variance, that the squared coefficients may add up to
cdef double NEGLIGIBLE = 0.2  # in -2 loglik: a prior that costs less needs no relief
# Predictors are cut off this far from their median: so many interquartile ranges, or at least
cdef double RANGES = 4, CERTAIN = 30  # as far as a separated row goes


cdef class WeakPrior(Workspace):
    def __init__(self, Model model):
        self.model, self.working = model, model.working

    cdef void lift(self) noexcept nogil:
        """Needs a refit afterwards."""
        self.working.prior, self.working.prior_share = 0, NULL

    cdef double impose(self, double precision) except? -1 nogil:
        """Refits the model, which has no prior yet, under one. Returns the rise in its value."""
        cdef double before = self.model.value, cost = 0
        cdef index count = self.model.support.list_columns(), a
        self.working.prior = precision
        if before == INFINITY or self.model.support.count == 0:
            return 0
        for a in range(self.working.n_mandatory, count):
            cost += precision * self._square(self.model.support.columns[a])
        if cost > NEGLIGIBLE:
            self._relieve_members(count)
        self.model.refit(self.model.support)
        return self.model.value - before

    cdef double _square(self, index column) noexcept nogil:
        """Of a column's coefficients, for a column of unit variance."""
        cdef index width = self.working.width, c
        cdef double spread = self.working.survey.spread[self.working.source[column]], square = 0
        cdef const double* coef
        for c in range(self.model.n_channels):
            coef = (<Channel>self.model.channels[c]).coef + column * width
            square += dot(coef, coef, width)
        return square * spread * spread

    cdef int _relieve_members(self, index count) except -1 nogil:
        """Weakens the prior on each column that exceeds the allowance alone, and then on all."""
        cdef const index* columns = self.model.support.columns
        cdef double allowance = 0, together = 0, square
        cdef index a, c, t
        for c in range(self.model.n_channels):
            for t in range(self.working.width):
                allowance += SLACK * self._bulk_variance(<Channel>self.model.channels[c], t)
        for a in range(self.working.n_mandatory, count):
            together += min(self._square(columns[a]), allowance)
        self.doubles(&self._share, self.working.task.design.p)
        fill(self._share, 1, self.working.task.design.p)
        for a in range(self.working.n_mandatory, count if allowance > 0 else 0):
            square = self._square(columns[a])
            self._share[self.working.source[columns[a]]] = (
                allowance / max(square, allowance) * allowance / max(together, allowance)
            )
        self.working.prior_share = self._share
        return 0

    cdef double _bulk_variance(self, Channel channel, index predictor) except -1 nogil:
        cdef index n = self.working.n_rows, quartile = 0, i
        cdef const double* weight = channel.family.response.weight
        cdef double whole = total(weight, n), below = 0, mean = 0, square = 0, value
        cdef double[3] quartiles
        self.doubles(&self._predictor, n)
        self.reserve(&self._rows, n, sizeof(Ranked))
        copy(channel.eta + predictor * n, self._predictor, n)
        if channel.newton.offset:
            add_scaled(-1, channel.newton.offset, self._predictor, n)
        channel.family.centre_strata(self._predictor)
        for i in range(n):
            self._rows[i] = Ranked(self._predictor[i], i)
        sort_ranked(self._rows, n)
        for i in range(n):
            below += weight[self._rows[i].item]
            while quartile < 3 and 4 * below >= (quartile + 1) * whole:
                quartiles[quartile] = self._rows[i].key
                quartile += 1
        cdef double reach = max(RANGES * (quartiles[2] - quartiles[0]), CERTAIN)
        for i in range(n):
            value = min(max(self._predictor[i] - quartiles[1], -reach), reach)
            mean += weight[i] * value / whole
            square += weight[i] * value * value / whole
        return fabs(square - mean * mean)
