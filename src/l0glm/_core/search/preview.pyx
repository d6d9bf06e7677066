"""How far the quadratic model is off about one column, for much less than a refit."""

from libc.math cimport fabs

from ..base.vmath cimport dot, weighted_dot
from ..design.design cimport Nonzeros
from ..family.family cimport Response, scaled
from ..model.channel cimport present_dispersion
from ..sweep.tableau cimport pivot_gain

# A column is judged alone if it has at most this share of the rows, and at least this share of
# its square is left after the model's other columns.
cdef double MOST_ROWS = 0.125, LEAST_OWN = 0.7
cdef double LEAST_RETAINED = 1e-6
cdef double TOLERANCE = 0.01  # of Newton's method along one column, as a share of its gain
cdef int MOST_STEPS = 30


cdef class Preview(Workspace):
    """For single columns in a single channel; it has no opinion on anything else."""

    def __init__(self, Channel channel, bint is_alone):
        self.channel, self.panel = channel, channel.working.panel
        self.is_cheap = (
            is_alone and channel.working.scalar and channel.working.panel.is_sparse
            and not channel.family.coupled
        )
        if self.is_cheap:
            self.family = channel.working.task.make_family()

    cdef double retained_curvature(self, index column, double charge) noexcept nogil:
        """The least share of its curvature that a column keeps on the way to earning its charge.

        On a log or logit scale, a row's weight falls no faster than exp(-|change in predictor|).
        """
        if not (self.channel.working.scalar and self.channel.family.can_separate):
            return 1
        cdef double step = charge * present_dispersion(self.channel) / (
            fabs(self.channel.tableau.target[column]) + 1e-300
        )
        cdef const double* weight = self.channel.anchor.weights(0, 0)
        cdef double share = (
            self.panel.damped_norm(column, weight, step / 2)
            / self.channel.gram.squares[column]
        )
        return share if share > LEAST_RETAINED else LEAST_RETAINED

    cdef int _gather(self, index column) except -1 nogil:
        cdef Nonzeros stored = self.panel.nonzeros_of(column)
        cdef index n = stored.count, i
        cdef const int* rows = stored.rows
        cdef Response whole = self.channel.anchor.response
        self.doubles(&self._rows, 4 * n)
        for i in range(n):
            self._rows[i], self._rows[n + i] = whole.y[rows[i]], whole.weight[rows[i]]
            self._rows[2 * n + i] = self.channel.eta[rows[i]]
        self._x = stored.values
        self._coef, self._ridge = self.channel.coef[column], self.channel.working.ridge(column)
        return self.family.bind_rows(
            self.channel.anchor, Response(n, self._rows, self._rows + n, NULL)
        )

    cdef double _deviance(self, double step, double* gradient, double* curvature) noexcept nogil:
        """Of the column's rows, with only its own coefficient moved."""
        cdef index n = self.family.response.n, i
        cdef double* eta = self._rows + 3 * n
        cdef double coef = self._coef + step
        for i in range(n):
            eta[i] = self._rows[2 * n + i] + step * self._x[i]
        cdef double deviance = self.family.evaluate(eta) + self._ridge * coef * coef
        gradient[0] = dot(self._x, self.family.score, n) - self._ridge * coef
        curvature[0] = weighted_dot(self._x, self._x, self.family.weight, n) + self._ridge
        return deviance

    cdef double change(self, index column) except? -1 nogil:
        """The change in -2 loglik if the column left or entered. Zero if it cannot tell."""
        cdef double correction = self._correction(column), now = self.channel.tableau.now.deviance
        if not correction:
            return 0
        cdef double after = now - correction * pivot_gain(self.channel.tableau, column)
        return scaled(&self.channel.local, after) - scaled(&self.channel.local, now)

    cdef double _correction(self, index column) except? -1 nogil:
        """The true change in deviance along this column alone, over the predicted one.

        Zero if it cannot tell. The tableau must stand at the channel's fit.
        """
        if not self.is_cheap or self.channel.family.is_quadratic:
            return 0
        cdef double diagonal = self.channel.tableau.diagonal[column]
        cdef double own = diagonal if diagonal > 0 else -1 / diagonal
        if (
            self.panel.nonzeros_of(column).count > MOST_ROWS * self.channel.working.n_rows
            or not own > LEAST_OWN * self.channel.gram.squares[column]
        ):
            return 0

        cdef double gradient, curvature, here = 0, value, step
        self._gather(column)
        cdef double first = self._deviance(0, &gradient, &curvature), least = first
        cdef double predicted = curvature * self._coef * self._coef
        if self._coef:
            value = (self._deviance(-self._coef, &gradient, &curvature) - first) / predicted
            return value if 0 < value < 1e100 else 0
        predicted, step = gradient * gradient / curvature, gradient / curvature
        for _ in range(MOST_STEPS):
            value = self._deviance(here + step, &gradient, &curvature)
            if not value < least:
                step /= 3
                continue
            here, least, step = here + step, value, gradient / curvature
            if gradient * step < TOLERANCE * (first - least):
                return (first - least + gradient * step) / predicted
        return 0
