"""The function constant - 2 c'b + b'Gb over a node's columns: its minima, and what each free
block is worth."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memset

from ..base.linalg cimport add_outer, solve_lower, square_lower
from ..base.vmath cimport add_four, add_scaled, copy, dot, vectorised, zero
from .bound cimport now

cdef enum:
    PANEL = 32
    STRIP = 64
    LARGE = 512

cdef double DEPENDENT = 1e-12  # the share of its square below which refits hold a column, too
cdef double ROUNDING = 16 * DBL_EPSILON


cdef vectorised eliminate(
    double* a, double* cross, index n, index first, index end, const double* diagonal,
    char* skipped,
) noexcept nogil:
    """Cholesky's steps within these columns. A skipped one becomes one of the identity's."""
    cdef index i, j, k
    cdef double* column
    cdef double* later
    cdef double factor
    for j in range(first, end):
        column = a + j * n
        if skipped[j] or not column[j] > DEPENDENT * diagonal[j]:
            for k in range(j):
                a[j + k * n] = 0
            zero(column + j, n - j)
            skipped[j], column[j], cross[j] = True, 1, 0
            continue
        factor = 1 / sqrt(column[j])
        for i in range(j, n):
            column[i] *= factor
        cross[j] *= factor
        add_scaled(-cross[j], column + j + 1, cross + j + 1, n - j - 1)
        for k in range(j + 1, end):
            later, factor = a + k * n, column[k]
            for i in range(k, n):
                later[i] -= factor * column[i]


cdef vectorised invert_factor(double* a, index n) noexcept nogil:
    """As LAPACK's `dtrtri`, which at these sizes spends its time in calls for short vectors."""
    cdef const double* later[4]
    cdef double[4] factor
    cdef double* column
    cdef index i, j, k, t, first
    for j in range(n - 1, -1, -1):
        column = a + j * n
        column[j] = 1 / column[j]
        k = n
        while k > j + 1:  # the inverse so far times this column, from its last columns back
            first = max(k - 4, j + 1)
            for t in range(4):
                later[t] = a + min(first + t, k - 1) * n + k
                factor[t] = -column[j] * column[first + t] if first + t < k else 0
            add_four(factor, later, column + k, column + k, n - k)
            for i in range(first, k):
                column[i] = 0
                for t in range(i - first + 1):
                    column[i] += factor[t] * a[i + (first + t) * n]
            k = first


cdef void invert(double* factor, index n) noexcept nogil:
    """Replaces a Cholesky factor by the lower triangle of its matrix's inverse."""
    invert_factor(factor, n)
    square_lower(factor, n, n)


cdef class Quadratic(Workspace):
    """Call `resize`, fill `matrix` and `cross`, and call `reduce`."""

    def __init__(self, Refitter refitter, double deadline):
        self.refitter, self.deadline = refitter, deadline

    cdef int resize(self, index size) except -1 nogil:
        """To the first listed columns."""
        self.size, self.n_fixed = size, self.refitter.n_fixed
        self.doubles(&self.matrix, size * size)
        zero(self.matrix, size * size)  # strips reach above the diagonal
        self.doubles(&self.cross, size)
        self.doubles(&self._diagonal, size)
        self.doubles(&self.free_cross, size)
        self.indices(&self.place, size)
        self.flags(&self._scratch_skipped, size)
        return self.flags(&self.skipped, size)

    cdef index _block_end(self, index first) noexcept nogil:
        cdef index end = first + 1
        while end < self.size and self.refitter.block_of[end] == self.refitter.block_of[first]:
            end += 1
        return end

    cdef int _skip_idle(self) except -1 nogil:
        """Marks the free columns that the fixed ones and their own block account for."""
        cdef index first = self.n_fixed, length, j
        cdef const double* column
        while first < self.size:
            length = self._block_end(first) - first
            self.doubles(&self._scratch, length * (length + 1))
            for j in range(length):
                column = self.matrix + first + (first + j) * self.size
                copy(column, self._scratch + j * length, length)
            zero(self._scratch + length * length, length)
            eliminate(
                self._scratch, self._scratch + length * length, length, 0, length,
                self._diagonal + first, self.skipped + first,
            )
            first += length
        return 0

    cdef int _eliminate(self, index first, index end) except -1 nogil:
        """By panels. False if the time ran out among the free columns of a large matrix."""
        cdef index n = self.size, width, strip
        cdef const double* panel
        while first < end:
            self.refitter.working.team.poll()
            if first >= self.n_fixed and end - first > LARGE and now() > self.deadline:
                return False
            width = min(PANEL, end - first)
            eliminate(
                self.matrix, self.cross, n, first, first + width, self._diagonal, self.skipped
            )
            strip = first + width
            while strip < n:
                panel = self.matrix + strip + first * n
                add_outer(
                    -1, n - strip, min(STRIP, n - strip), width, panel, n, panel, n,
                    self.matrix + strip + strip * n, n,
                )
                strip += STRIP
            first += width
        return True

    cdef int reduce(self, double constant) except -1 nogil:
        """False if the time ran out, and then nothing is known."""
        cdef index size = self.size, fixed = self.n_fixed, m = 0, i, j
        cdef double least_pivot = 1
        for j in range(size):
            self._diagonal[j] = self.matrix[j + j * size]
            self.skipped[j] = not self.refitter.first.usable[self.refitter.columns[j]]
        self._eliminate(0, fixed)
        self.smallest = constant - dot(self.cross, self.cross, fixed)
        self._skip_idle()
        for j in range(fixed, size):
            self.place[m] = j
            m += not self.skipped[j]
        self.n_free = m
        self.doubles(&self.free_gram, m * m)
        for j in range(m):
            self.free_cross[j] = self.cross[self.place[j]]
            for i in range(j, m):
                self.free_gram[i + j * m] = self.matrix[self.place[i] + self.place[j] * size]
        if not self._eliminate(fixed, size):
            self.whole, self.rounding, self.tangled = -INFINITY, INFINITY, fixed
            return False
        self.whole = constant - dot(self.cross, self.cross, size)
        self.tangled, self.has_skipped = -1, False
        for j in range(m):
            if self.skipped[self.place[j]]:
                self.tangled = self.place[j]
        for j in range(size):
            if not self.skipped[j]:
                least_pivot = min(least_pivot, self.matrix[j + j * size] ** 2 / self._diagonal[j])
            elif self.refitter.first.usable[self.refitter.columns[j]]:
                self.has_skipped = True
        self.rounding = ROUNDING * (fabs(constant) + fabs(self.whole)) / least_pivot
        return True

    cdef void solve(self, const double* free_coef, double* out) noexcept nogil:
        """The minimum's coefficients, in the list's order. The free ones may be given."""
        cdef index size = self.size, fixed = self.n_fixed, j
        copy(self.cross, out, size)
        if free_coef == NULL:
            solve_lower(self.matrix, size, size, out, True)
            return
        zero(out + fixed, size - fixed)
        for j in range(self.n_free):
            out[self.place[j]] = free_coef[j]
        for j in range(fixed):
            out[j] -= dot(self.matrix + fixed + j * size, out + fixed, size - fixed)
        solve_lower(self.matrix, fixed, size, out, True)

    cdef int find_drop_costs(self, double* costs, double matters) except -1 nogil:
        """Per free block, the rise in `whole` without it; roughly, if all are below what `matters`.

        No column may be `tangled`.
        """
        cdef const index* block_of = self.refitter.block_of + self.n_fixed
        cdef bint is_needed = False
        cdef index size = self.size, fixed = self.n_fixed, m = size - fixed, first = 0, length, j
        self.doubles(&self._scratch, 2 * m * (m + 1))
        cdef double* inverse = self._scratch
        cdef double* coef = inverse + m * m
        cdef double* nothing = coef + m
        cdef double* square = nothing + m
        for j in range(m):
            copy(self.matrix + fixed + (fixed + j) * size, inverse + j * m, m)
        copy(self.cross + fixed, coef, m)
        zero(nothing, m)
        solve_lower(inverse, m, m, coef, True)
        for j in range(m):  # a pivot bounds a lone column's cost from above
            costs[block_of[j]] = (coef[j] * inverse[j + j * m]) ** 2
            is_needed |= costs[block_of[j]] >= matters or (j > 0 and block_of[j] == block_of[j - 1])
        if not is_needed:
            return 0
        invert(inverse, m)
        memset(self._scratch_skipped, False, m)
        while first < m:
            length = self._block_end(fixed + first) - fixed - first
            for j in range(length):
                copy(inverse + first + (first + j) * m, square + j * length, length)
            eliminate(
                square, coef + first, length, 0, length, nothing, self._scratch_skipped + first
            )
            costs[block_of[first]] = dot(coef + first, coef + first, length)
            first += length
        return 0
