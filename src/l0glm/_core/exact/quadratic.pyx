"""The function constant - 2 c'b + b'Gb over a node's columns: its minima, and what each free
block is worth."""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt
from libc.string cimport memset

from ..base.linalg cimport invert_lower, solve_lower, square_lower
from ..base.vmath cimport copy, dot, vectorised, zero

cdef double DEPENDENT = 1e-12  # the share of its square below which refits hold a column, too
cdef double ROUNDING = 16 * DBL_EPSILON


cdef vectorised eliminate(
    double* a, double* cross, index n, index first, index end, const double* diagonal,
    char* skipped,
) noexcept nogil:
    """Cholesky's steps from `first` to `end`. A skipped column becomes one of the identity's."""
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
        for k in range(j + 1, n):
            later, factor = a + k * n, column[k]
            cross[k] -= factor * cross[j]
            for i in range(k, n):
                later[i] -= factor * column[i]


cdef class Quadratic(Workspace):
    """Call `resize`, fill `matrix` and `cross`, and call `reduce`."""

    def __init__(self, Refitter refitter):
        self.refitter = refitter

    cdef int resize(self, index size) except -1 nogil:
        """To the first listed columns."""
        self.size, self.n_fixed = size, self.refitter.n_fixed
        self.doubles(&self.matrix, size * size)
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
        while first < self.size:
            length = self._block_end(first) - first
            self.doubles(&self._scratch, length * (length + 1))
            for j in range(length):
                copy(self.matrix + first + (first + j) * self.size, self._scratch + j * length, length)
            zero(self._scratch + length * length, length)
            eliminate(
                self._scratch, self._scratch + length * length, length, 0, length,
                self._diagonal + first, self.skipped + first,
            )
            first += length
        return 0

    cdef int reduce(self, double constant) except -1 nogil:
        cdef index size = self.size, fixed = self.n_fixed, m = 0, i, j
        cdef double least_pivot = 1
        for j in range(size):
            self._diagonal[j] = self.matrix[j + j * size]
            self.skipped[j] = not self.refitter.first.usable[self.refitter.columns[j]]
        eliminate(self.matrix, self.cross, size, 0, fixed, self._diagonal, self.skipped)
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
        for j in range(fixed, size, 64):
            self.refitter.working.team.poll()
            eliminate(
                self.matrix, self.cross, size, j, min(j + 64, size), self._diagonal, self.skipped
            )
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
        return 0

    cdef void solve(self, const double* free_coef, double* out) noexcept nogil:
        """The minimum's coefficients, in the list's order; with the free ones given, if they are."""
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

    cdef int find_drop_costs(self, double* costs) except -1 nogil:
        """Per free block, the rise in `whole` without it. No column may be `tangled`."""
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
        invert_lower(inverse, m, m)
        square_lower(inverse, m, m)
        memset(self._scratch_skipped, False, m)
        while first < m:
            length = self._block_end(fixed + first) - fixed - first
            for j in range(length):
                copy(inverse + first + (first + j) * m, square + j * length, length)
            eliminate(square, coef + first, length, 0, length, nothing, self._scratch_skipped + first)
            costs[self.refitter.block_of[fixed + first]] = dot(coef + first, coef + first, length)
            first += length
        return 0
