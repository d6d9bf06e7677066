"""The deviance's quadratic model over the working set, under the sweep operator.

With G the Gram matrix, S the swept coefficients and H the inverse of G[S, S], the row of a swept
coefficient holds -H on S and H G[S, j] at any other j. Making an add or a drop then costs a
rank-one update, and `rating` reads off what each would gain.
"""

from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy

from ..base.memory cimport keep_lowest
from ..base.vmath cimport add_four, add_scaled, copy, padded, pieces, vectorised
from ..problem.working_set cimport coefficients_in, first_coefficient
from ..refit.curvature cimport gram_column, has_column

COLLINEAR = 1e-12
CAUTION = 1 - 1e-12
# A pivot within this factor of its floor must also exceed this share of the squares that cancel.
cdef double SUSPECT = 1e4, RESIDUE = 5e-14
cdef index SPARE_PIVOTS = 8  # beyond two per coefficient, before an active set counts as cycling


cdef vectorised subtract_rows(
    const double* column, const double* rows, const index* owner, index rank, index stride,
    index size, double* out,
) noexcept nogil:
    cdef const double* x[4]
    cdef double[4] factor
    cdef index group, r, k
    for group in range(pieces(rank, 4)):
        for k in range(4):
            r = min(4 * group + k, rank - 1)
            x[k], factor[k] = rows + r * stride, -column[owner[r]] if r == 4 * group + k else 0
        add_four(factor, x, out if group else column, out, size)
    if rank == 0:
        copy(column, out, size)


cdef vectorised eliminate(
    const double* column, index j, double sign, double* rows, const index* owner, index rank,
    index stride, index size,
) noexcept nogil:
    cdef double inverse = 1 / column[j], factor
    cdef index r
    for r in range(rank):
        factor = column[owner[r]] * inverse
        if factor:
            add_scaled(-factor, column, rows + r * stride, size)
        rows[r * stride + j] = sign * factor


cdef vectorised update_margins(
    const double* column, double inverse, double factor, index size,
    double* target, double* diagonal,
) noexcept nogil:
    cdef index j
    for j in range(size):
        target[j] -= factor * column[j]
        diagonal[j] -= inverse * column[j] * column[j]


cdef vectorised rescale(const double* x, double factor, index size, double* out) noexcept nogil:
    cdef index j
    for j in range(size):
        out[j] = factor * x[j]


cdef void update_squares(
    WorkingSet working, const double* column, double inverse, double* squares
) noexcept nogil:
    cdef index block, size, a
    cdef const double* part
    for block in range(working.n_blocks):
        size, part = coefficients_in(working, block), column + first_coefficient(working, block)
        for a in range(size):
            add_scaled(
                -inverse * part[a], part, squares + working.square_start[block] + a * size, size
            )


cdef bint is_rounding(Tableau tableau, index j, double pivot) noexcept nogil:
    """Whether no more than that is left of a coefficient's square after the swept ones."""
    cdef double cancelled = 0
    cdef index r, owner
    for r in range(tableau.now.rank if pivot < SUSPECT * tableau.floor[j] else 0):
        owner = tableau.owner[r]
        cancelled += (
            tableau.rows[r * tableau.stride + j] ** 2 * gram_column(tableau.gram, owner)[owner]
        )
    return pivot < RESIDUE * cancelled


cdef class Tableau(Workspace):
    def __init__(self, WorkingSet working, Gram gram):
        self.working, self.gram = working, gram

    cdef int _make_room(self, index rank) except -1 nogil:
        self.doubles(&self.now.numbers, (2 + rank) * self.stride + self.n_squares)
        self.target, self.diagonal = self.now.numbers, self.now.numbers + self.stride
        self.squares = self.diagonal + self.stride
        self.rows = self.squares + self.n_squares
        return 0

    cdef int expand(
        self, Support support, const double* coef, double deviance, const char* usable
    ) except -1 nogil:
        """Starts over from this fit, at which the Gram matrix's family was last evaluated.

        `gradient` must hold the deviance's part of the gradient there.
        """
        cdef index size = self.working.size, width = self.working.width
        cdef index count = support.list_columns(), block, first, length, a, j, r, most = 1
        cdef double ridge, weak
        cdef bint has_ridge = self.working.prior or self.working.shrinkage
        self.size, self.stride = size, padded(size)
        self.n_squares = (
            0 if self.working.scalar else padded(self.working.square_start[self.working.n_blocks])
        )
        self._make_room(count * width)
        self.indices(&self.now.places, 2 * size)
        self.row_of, self.owner = self.now.places, self.now.places + size
        self.doubles(&self.floor, size)
        self.doubles(&self.column, size)
        self.gram.keep_up()
        self.gram.fetch(support.columns, count)
        if self.n_squares:
            copy(self.gram.squares, self.squares, self.working.square_start[self.working.n_blocks])

        for block in range(self.working.n_blocks):
            first = first_coefficient(self.working, block)
            length = coefficients_in(self.working, block)
            most = max(most, length)
            for a in range(length):
                j, r = first + a, self.working.square_start[block] + a * (length + 1)
                ridge = self.working.ridge(j // width) if has_ridge else 0
                weak = self.working.weak_ridge(j // width) if has_ridge else 0
                self.row_of[j] = -1
                self.target[j] = self.gradient[j] = self.gradient[j] - ridge * coef[j]
                self.diagonal[j] = self.gram.squares[r] + ridge
                self.floor[j] = (
                    max(COLLINEAR * self.diagonal[j], 1e-300) + 2 * weak
                    if usable[j if width == 1 else j // width] else INFINITY
                )
                if self.n_squares:
                    self.squares[r] += ridge
        self.doubles(&self.small, most * (most + 1))

        self.now.deviance, self.now.rank = deviance, 0
        for block in range(self.working.n_blocks):
            if block < self.working.n_mandatory or support.chosen[block]:
                self._sweep(block, True, coef)
        for r in range(self.now.rank):
            self.target[self.owner[r]] += coef[self.owner[r]]
        return self.settle(support)

    cdef int save(self) except -1 nogil:
        cdef State* copied = &self.saved
        cdef index count = (2 + self.now.rank) * self.stride + self.n_squares
        self.doubles(&copied.numbers, count)
        self.indices(&copied.places, 2 * self.size)
        copied.deviance, copied.rank = self.now.deviance, self.now.rank
        copy(self.now.numbers, copied.numbers, count)
        memcpy(copied.places, self.now.places, (self.size + self.now.rank) * sizeof(index))
        return 0

    cdef void restore(self) noexcept nogil:
        cdef State* copied = &self.saved
        self.now.deviance, self.now.rank = copied.deviance, copied.rank
        copy(copied.numbers, self.now.numbers, (2 + copied.rank) * self.stride + self.n_squares)
        memcpy(self.now.places, copied.places, (self.size + copied.rank) * sizeof(index))

    cdef int _fetch(self, index coefficient) except -1 nogil:
        """Gets its Gram column, and those of the likeliest next entrants if they come cheaply."""
        cdef index width = self.working.width, batch = self.working.panel.batch_size() - 1
        cdef index first = coefficient // width, count = 0, column, j
        self.indices(&self._wanted, batch + 1)
        self._wanted[0] = first
        if batch:
            self.reserve(&self._ranked, self.working.n_columns, sizeof(Ranked))
            for column in range(self.working.n_columns):
                j = column * width
                if may_enter(self, j) and column != first and not has_column(self.gram, column):
                    self._ranked[count] = Ranked(-pivot_gain(self, j), column)
                    count += 1
            count = keep_lowest(self._ranked, count, batch)
            for j in range(count):
                self._wanted[j + 1] = self._ranked[j].item
        return self.gram.fetch(self._wanted, count + 1)

    cdef void residualise(self, index j, index size, double* out) noexcept nogil:
        """The start of a fetched Gram column, less what the swept coefficients account for."""
        subtract_rows(
            gram_column(self.gram, j), self.rows, self.owner, self.now.rank, self.stride, size, out
        )

    cdef int _pivot(self, index j) except -1 nogil:
        """Sweeps coefficient j in or out. Returns whether it could."""
        cdef double* column = self.column
        cdef index size = self.size, stride = self.stride, row = self.row_of[j], r
        cdef double sign = 1 if row < 0 else -1
        cdef double weak = self.working.weak_ridge(j // self.working.width)
        if row < 0:
            if not self.diagonal[j] > self.floor[j] - 2 * weak:
                return False
            if not has_column(self.gram, j // self.working.width):
                self._fetch(j)
            self._make_room(self.now.rank + 1)
            self.residualise(j, size, column)
            for r in range(self.now.rank):
                column[self.owner[r]] = self.rows[r * stride + j]
            column[j] += weak + self.working.given_ridge(j // self.working.width)
            if not column[j] > self.floor[j] - 2 * weak or is_rounding(self, j, column[j]):
                self.diagonal[j] = 0
                return False
        else:
            copy(self.rows + row * stride, column, size)
            self._remove_row(j)

        cdef double inverse = 1 / column[j], factor = self.target[j] * inverse
        self.now.deviance -= factor * self.target[j] * (CAUTION if row < 0 else 1)
        eliminate(column, j, sign, self.rows, self.owner, self.now.rank, stride, size)
        update_margins(column, inverse, factor, size, self.target, self.diagonal)
        self.target[j], self.diagonal[j] = sign * factor, -inverse
        # The new row, which stays only if the coefficient has entered.
        cdef double* line = self.rows + self.now.rank * stride
        if row < 0 or self.n_squares:
            rescale(column, sign * inverse, size, line)
            line[j] = -inverse
        if self.n_squares:
            update_squares(self.working, column, inverse, self.squares)
            self._set_square_line(j, line)
        if row < 0:
            self._claim_row(j)
        return True

    cdef void _remove_row(self, index j) noexcept nogil:
        cdef index row = self.row_of[j]
        self.now.rank -= 1
        if row < self.now.rank:
            copy(self.rows + self.now.rank * self.stride, self.rows + row * self.stride, self.size)
        self.owner[row] = self.owner[self.now.rank]
        self.row_of[self.owner[row]] = row
        self.row_of[j] = -1

    cdef void _claim_row(self, index j) noexcept nogil:
        """Gives j the first unused row."""
        self.row_of[j], self.owner[self.now.rank] = self.now.rank, j
        self.now.rank += 1

    cdef void _set_square_line(self, index j, const double* line) noexcept nogil:
        cdef index block = self.working.n_blocks - 1, a
        while first_coefficient(self.working, block) > j:
            block -= 1
        cdef index first = first_coefficient(self.working, block)
        cdef index size = coefficients_in(self.working, block)
        cdef double* square = self.squares + self.working.square_start[block]
        for a in range(size):
            square[a + (j - first) * size] = square[j - first + a * size] = line[first + a]

    cdef int _sweep(self, index block, bint entering, const double* values) except -1 nogil:
        """Sweeps a block out, or in as far as `values` (NULL: the targets) are above the bounds."""
        cdef index j = first_coefficient(self.working, block)
        cdef index end = j + coefficients_in(self.working, block), alone = 0
        while j < end:
            if not alone and end - j > WIDE:
                if self._pivot_panel(j, entering):
                    self.working.team.poll()
                    j += WIDE
                    continue
                alone = WIDE
            if not entering:
                if self.row_of[j] >= 0:
                    self._pivot(j)
            elif (values[j] if values else self.target[j]) > self.working.lower[j]:
                self._pivot(j)
            j, alone = j + 1, max(alone - 1, 0)
        return 0

    cdef int _pivot_panel(self, index first, bint entering) except -1 nogil:
        """`_pivot` on WIDE coefficients at once, if a subclass can. Else False."""
        return False

    cdef int enter(self, index block) except -1 nogil:
        cdef index column = self.working.block_start[block]
        cdef index length = self.working.block_start[block + 1] - column
        if length > 1 or self.working.width > WIDE:
            self.gram.fetch(self.working.all_columns + column, length)
        return self._sweep(block, True, NULL)

    cdef int leave(self, index block) except -1 nogil:
        return self._sweep(block, False, NULL)

    cdef int settle(self, Support support) except -1 nogil:
        """Finds the model's optimum within the bounds, and uses columns no longer collinear."""
        cdef index j
        if self.working.scalar and not self.working.bounded:
            return 0
        for _ in range(2 * self.now.rank + SPARE_PIVOTS):
            j = self._worst_violator()
            if j < 0:
                j = self._best_idler(support)
            if j < 0:
                break
            self._pivot(j)
        return 0

    cdef index _worst_violator(self) noexcept nogil:
        """The swept coefficient that is furthest below its bound, or -1."""
        cdef index worst = -1, r, j
        cdef double most = 0
        for r in range(self.now.rank):
            j = self.owner[r]
            if self.target[j] < self.working.lower[j] and -pivot_gain(self, j) >= most:
                worst, most = j, -pivot_gain(self, j)
        return worst

    cdef index _best_idler(self, Support support) noexcept nogil:
        """The unswept coefficient of the model's blocks that would gain most, or -1."""
        cdef index best = -1, member, block, first, j
        cdef double most = (1 - CAUTION) * fabs(self.now.deviance)
        for member in range(-self.working.n_mandatory, support.count):
            block = support.members[member] if member >= 0 else -1 - member
            first = first_coefficient(self.working, block)
            for j in range(first, first + coefficients_in(self.working, block)):
                if would_move(self, j) and pivot_gain(self, j) > most:
                    best, most = j, pivot_gain(self, j)
        return best

    cdef bint uses(self, index block) noexcept nogil:
        cdef index first = first_coefficient(self.working, block), j
        for j in range(first, first + coefficients_in(self.working, block)):
            if self.row_of[j] >= 0:
                return True
        return False

    cdef void solution(self, double* coef) noexcept nogil:
        cdef index j
        for j in range(self.size):
            coef[j] = self.target[j] if self.row_of[j] >= 0 else 0
