"""One response's fit on the working set."""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, fabs, sqrt

from ..base.vmath cimport copy, dot, largest, smallest, total, zero
from ..family.family cimport Response, scaled
from ..problem.task cimport of_channel
from ..problem.working_set cimport coefficients_in, first_coefficient

from ..sweep.wide_tableau import WideTableau

# A proposed start this much worse than predicted, in -2 loglik, has overshot.
cdef double OVERSHOOT = 50


cdef class Channel(Workspace):
    def __init__(self, WorkingSet working, Channel twin=None):
        """A `twin` has the same curvature, always, and lends its Gram matrix."""
        self.working = working
        self.family, self.anchor = working.task.make_family(), working.task.make_family()
        self.family.threads = self.anchor.threads = working.team.threads
        self.newton = Newton(working, self.family)
        self.gram = Gram(working, self.anchor) if twin is None else twin.gram
        self.tableau = WideTableau(working, self.gram)

    cdef int bind(self, index number) except -1 nogil:
        self.number = number
        self.family.bind(self.working.task.response(number))
        self.working.team.poll()
        self.anchor.bind(self.working.task.response(number))
        self.newton.use_offset(of_channel(self.working.task.offset, number))
        self._start_over()
        self.usable[0] = self.working.task.has_intercept and not self.family.has_own_intercept
        self.free_dispersion(0)
        return 0

    cdef int bind_rows(self, Channel whole, const double* offset) except -1 nogil:
        """Takes the panel's rows of `whole`, with everything else fixed in `offset`."""
        cdef Response rows = whole.family.response
        cdef index first = self.working.panel.first_row
        rows.n = self.working.n_rows
        rows.y += first
        rows.weight += first
        if rows.frequency:
            rows.frequency += first
        self.number = whole.number
        self.family.bind_rows(whole.family, rows)
        self.anchor.bind_rows(whole.family, rows)
        self.newton.use_offset(offset)
        self._start_over()
        self.usable[0] = False
        self.fix_dispersion(present_dispersion(whole))
        return 0

    cdef int _start_over(self) except -1 nogil:
        self._known_columns, self.ceiling = 0, DBL_MAX
        self.doubles(&self.eta, self.working.n_rows * self.family.width)
        return self.keep_up()

    cdef int keep_up(self) except -1 nogil:
        """Gives a zero to each coefficient that the working set has admitted since."""
        cdef index width = self.working.width, known = self._known_columns
        self.doubles(&self.coef, self.working.size)
        self.doubles(&self.trial, self.working.size)
        self.doubles(&self.null, self.working.size)
        self.flags(&self.usable, self.working.n_columns)
        zero(self.coef + known * width, self.working.size - known * width)
        zero(self.null + known * width, self.working.size - known * width)
        self._known_columns = self.working.n_columns
        self.find_usable(max(known, 1))
        return 0

    cdef void find_usable(self, index first) noexcept nogil:
        cdef index column, source
        for column in range(first, self.working.n_columns):
            source = self.working.source[column]
            self.usable[column] = self.working.survey.scale[source] > 0 and (
                column < self.working.n_mandatory or self.working.may_use(self.number, source)
            )

    cdef void forget_from(self, index column) noexcept nogil:
        self._known_columns = column

    cdef int start_at_null(self) except -1 nogil:
        """Sets the intercept to about its value in the empty model, and the rest to zero."""
        cdef const double* offset = self.newton.offset
        cdef index n = self.working.n_rows, t
        cdef const double* weight = self.family.response.weight
        cdef double[3] shifts
        cdef double least = INFINITY, level
        for t in range(self.family.width if self.usable[0] else 0):
            self.null[t] = self.family.null_predictor(t)
        if offset and self.usable[0]:
            # Of the offset's mean and ends, one keeps every row's predictor valid.
            level = self.null[0]
            shifts[0] = dot(offset, weight, n) / total(weight, n)
            shifts[1], shifts[2] = smallest(offset, n), largest(offset, n)
            for t in range(3):
                self.trial[0] = max(level - shifts[t], self.working.lower[0])
                self.newton.load(self.working.all_columns, 1, self.trial, self.usable)
                if self.newton.value < least:
                    least, self.null[0] = self.newton.value, self.trial[0]
        copy(self.null, self.coef, self.working.size)
        return 0

    cdef void read_start(self, double* coef) noexcept nogil:
        """Writes the user's starting coefficients, standardised. They include no intercept."""
        cdef const double* start = of_channel(self.working.task.start, self.number)
        cdef index width = self.working.width, j, source
        for j in range(width, self.working.size):
            source = self.working.source[j // width]
            coef[j] = 0
            if self.usable[j // width]:
                coef[j] = start[source * width + j % width] / self.working.survey.scale[source]

    cdef void use_scale(self, Scale scale) noexcept nogil:
        self.scale = self.local = scale
        self.newton.use_scale(scale)

    cdef void fix_dispersion(self, double dispersion, double floor=-INFINITY) noexcept nogil:
        self.use_scale(Scale(dispersion, dispersion, 1, floor))

    cdef void free_dispersion(self, double least) noexcept nogil:
        cdef double count = self.family.count, floor = max(self.family.resolution, 1e-290)
        self.use_scale(Scale(max(least, floor / count), INFINITY, count, floor))

    cdef int begin_refit(
        self, Support support, index count, bint from_tableau, bint has_gram
    ) except -1 nogil:
        """Starts Newton on the support's `count` columns. Returns whether they can be valid."""
        cdef double predicted
        if from_tableau:
            self.tableau.solution(self.trial)
        self.newton.load(
            support.columns, count, self.trial if from_tableau else self.coef, self.usable
        )
        if from_tableau and not self.family.is_quadratic:
            predicted = scaled(&self.local, self.tableau.now.deviance)
            if scaled(&self.local, self.newton.value) > (
                predicted + OVERSHOOT + fabs(scaled(&self.local, self.deviance) - predicted) / 2
            ):
                self.newton.pull_toward(self.coef, DBL_MAX)
                has_gram = False
        if self.newton.value > self.ceiling:
            self.newton.pull_toward(self.null, self.ceiling)
            has_gram = False
        if self.newton.value == INFINITY:
            return False
        if has_gram:
            self.gram.keep_up()
            self.newton.assemble(self.gram)
        else:
            self.newton.assemble(None)
        self.newton.begin()
        return True

    cdef double adopt(self) except? -1 nogil:
        """Makes Newton's point the fit. Returns its -2 loglik, up to a constant."""
        zero(self.coef, self.working.size)
        self.newton.store(self.coef)
        copy(self.newton.eta, self.eta, self.working.n_rows * self.family.width)
        self.deviance = self.newton.value
        if self.newton.count == 1 and not self.family.is_quadratic:
            self.ceiling = 2 * fabs(self.deviance)
        self.local = self.scale
        cdef double dispersion = self.family.best_dispersion(&self.scale, self.deviance)
        if self.scale.least < dispersion < self.scale.most:
            self.local.count = self.deviance / dispersion
        return self.family.profile(&self.scale, self.deviance)

    cdef int expand(self, Support support) except -1 nogil:
        """Makes the quadratic model, once `anchor` has been evaluated at the fit."""
        self.tableau.doubles(&self.tableau.gradient, self.working.size)
        self.gram.pull_back(
            self.working.all_columns, self.working.n_columns, self.anchor.score,
            self.tableau.gradient,
        )
        return self.tableau.expand(support, self.coef, self.deviance, self.usable)

    cdef int use_pilot(self, bint on) except -1 nogil:
        self.gram.forget()
        self.family.use_pilot(on)
        return self.anchor.use_pilot(on)

    cdef void move_anchor(self) noexcept nogil:
        self.anchor.evaluate(self.eta)
        if not self.family.has_constant_curvature:
            self.gram.forget()

    cdef int finish_at_edge(self, double tolerance, double room=INFINITY) except -1 nogil:
        """A trial that must raise -2 loglik by more than `room` may be left unfinished."""
        cdef double bar = INFINITY
        if room < INFINITY:
            bar = self.deviance + (room + fabs(room) / 2) * present_dispersion(self)
        return self.newton.finish_at_edge(self.null, tolerance, bar)

    cdef void store_trial(self) noexcept nogil:
        """Spells Newton's point out in `trial`."""
        zero(self.trial, self.working.size)
        self.newton.store(self.trial)

    cdef bint trial_uses(self, index block) noexcept nogil:
        cdef index first = first_coefficient(self.working, block), j
        for j in range(first, first + coefficients_in(self.working, block)):
            if self.trial[j] != 0:
                return True
        return False

    cdef double pearson_dispersion(self, const double* eta, double* excess) noexcept nogil:
        """`excess` gets the overdispersion test's z. Both are NaN with no degrees of freedom."""
        cdef double freedom = self.family.count
        cdef index j
        for j in range(self.working.size):
            if self.coef[j] != 0 or (j == 0 and self.usable[0]):
                freedom -= 1
        cdef double statistic = self.family.pearson(eta, excess)
        if freedom < 1:
            excess[0] = NAN
            return NAN
        excess[0] = (excess[0] - freedom) / sqrt(2 * freedom)
        return statistic / freedom
