"""Level-3 sweeps for blocks with many coefficients, such as a factor with thousands of levels."""

from ..base.linalg cimport add_outer, cholesky, divide_by_factor, solve_lower
from ..base.vmath cimport copy, dot, index, zero
from ..problem.working_set cimport coefficients_in, first_coefficient
from ..refit.curvature cimport gram_column
from .tableau cimport WIDE, Tableau

cdef double DOUBTFUL = 1e-8  # with a smaller share of its square left, a coefficient is swept alone


cdef class WideTableau(Tableau):
    cdef int _pivot_panel(self, index first, bint entering) except -1 nogil:
        """False, with nothing done, if a coefficient is bounded, collinear or swept already."""
        cdef index size = self.size, stride = self.stride, rank = self.now.rank, b, r, j
        cdef double sign = 1 if entering else -1
        cdef double[WIDE * WIDE] factor
        cdef double[WIDE] pull
        cdef const double* source
        for j in range(first, first + WIDE):
            if (self.row_of[j] < 0) != entering or self.working.lower[j] == 0:
                return False
        self._make_room(rank + WIDE)
        self.doubles(&self.scratch, WIDE * (stride + rank))
        cdef double* panel = self.scratch
        cdef double* on_rows = panel + WIDE * stride  # WIDE x rank
        for b in range(WIDE):
            j = first + b
            source = gram_column(self.gram, j) if entering else self.rows + self.row_of[j] * stride
            copy(source, panel + b * stride, size)
        if entering:
            for r in range(rank):
                for b in range(WIDE):
                    on_rows[b + r * WIDE] = panel[self.owner[r] + b * stride]
            add_outer(-1, size, WIDE, rank, self.rows, stride, on_rows, WIDE, panel, stride)
            for b in range(WIDE):
                j = first + b
                panel[j + b * stride] += self.working.ridge(j // self.working.width)
                for r in range(rank):
                    panel[self.owner[r] + b * stride] = self.rows[r * stride + first + b]
        for j in range(WIDE * WIDE):
            factor[j] = sign * panel[first + j % WIDE + j // WIDE * stride]
        if cholesky(factor, WIDE, WIDE) < WIDE:
            return False
        for b in range(WIDE if entering else 0):
            if not factor[b * (WIDE + 1)] ** 2 > max(
                self.floor[first + b], DOUBTFUL * gram_column(self.gram, first + b)[first + b]
            ):
                return False

        # With the panel's own entries cleared, and -sign as its diagonal, one update does all.
        copy(self.target + first, pull, WIDE)
        solve_lower(factor, WIDE, WIDE, pull, False)
        zero(self.column, size)
        for b in range(WIDE):
            if not entering:
                self._remove_row(first + b)
            zero(panel + first + b * stride, WIDE)
            panel[first + b + b * stride], self.target[first + b] = -sign, 0
            self._set_square_line(first + b, self.column)
        divide_by_factor(factor, WIDE, True, panel, size, stride)
        self.now.deviance -= sign * dot(pull, pull, WIDE)
        add_outer(-sign, size, 1, WIDE, panel, stride, pull, 1, self.target, stride)
        rank = self.now.rank
        for r in range(rank):
            zero(self.rows + r * stride + first, WIDE)
            for b in range(WIDE):
                on_rows[r + b * rank] = panel[self.owner[r] + b * stride]
        add_outer(-sign, size, rank, WIDE, panel, stride, on_rows, rank, self.rows, stride)
        self._update_squares_by_panel(panel, sign)
        if entering:
            divide_by_factor(factor, WIDE, False, panel, size, stride)
            for b in range(WIDE):
                copy(panel + b * stride, self.rows + self.now.rank * stride, size)
                self._claim_row(first + b)
        return True

    cdef void _update_squares_by_panel(self, const double* panel, double sign) noexcept nogil:
        cdef index block, first, size, a
        cdef double* square
        for block in range(self.working.n_blocks):
            first = first_coefficient(self.working, block)
            size = coefficients_in(self.working, block)
            square = self.squares + self.working.square_start[block]
            add_outer(
                -sign, size, size, WIDE, panel + first, self.stride, panel + first, self.stride,
                square, size
            )
            for a in range(size):
                self.diagonal[first + a] = square[a * (size + 1)]
