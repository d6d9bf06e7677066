"""Where a panel meets a family: from coefficients to rows and back."""

from libc.string cimport memmove

from ..base.vmath cimport copy, dot, padded, weighted_dot, zero
from ..problem.working_set cimport coefficients_in

cdef enum:
    BATCH = 12  # columns that go through a coupled curvature together

cdef double ONE = 1, CANCELLED = 1e-13


cdef class Curvature(Workspace):
    """Coefficients lie column by column, `width` to each; row vectors predictor by predictor."""

    def __init__(self, WorkingSet working, Family family):
        self.working, self.family = working, family

    cdef void predict(
        self, const index* columns, index count, const double* coef, const double* offset,
        double* eta,
    ) noexcept nogil:
        cdef index n = self.working.n_rows, width = self.family.width, t
        for t in range(width):
            if offset:
                copy(offset, eta + t * n, n)
            else:
                zero(eta + t * n, n)
            self.working.panel.add_product(columns, count, coef + t, width, eta + t * n)

    cdef int pull_back(
        self, const index* columns, index count, const double* vectors, double* out
    ) except -1 nogil:
        """The transpose of `predict`."""
        cdef index width = self.family.width, a, t
        if width == 1:
            return self.working.panel.correlate(columns, count, vectors, 1, out, count)
        self.doubles(&self._products, count * width)
        self.working.panel.correlate(columns, count, vectors, width, self._products, count)
        for a in range(count):
            for t in range(width):
                out[a * width + t] = self._products[a + t * count]
        return 0

    cdef int block(
        self, const index* left, index n_left, const index* right, index n_right,
        double* out, index stride,
    ) except -1 nogil:
        """Half the deviance's Hessian between the coefficients of two lists of columns."""
        cdef index width = self.family.width, s, t, a, b
        cdef double value
        if self.family.coupled:
            return self._coupled_block(left, n_left, right, n_right, out, stride)
        if width == 1:
            return self.working.panel.gram(
                left, n_left, right, n_right, self.family.weights(0, 0), out, stride
            )
        self.doubles(&self._products, n_left * n_right)
        for s in range(width):
            for t in range(s + 1):
                self.working.panel.gram(
                    left, n_left, right, n_right, self.family.weights(s, t), self._products, n_left
                )
                for b in range(n_right):
                    for a in range(n_left):
                        value = self._products[a + b * n_left]
                        out[a * width + s + (b * width + t) * stride] = value
                        out[a * width + t + (b * width + s) * stride] = value
        return 0

    cdef int _coupled_block(
        self, const index* left, index n_left, const index* right, index n_right,
        double* out, index stride,
    ) except -1 nogil:
        cdef index n = self.working.n_rows, first = 0, count, b
        self.doubles(&self._vectors, (min(BATCH, n_right) + 1) * n)
        while first < n_right:
            count = min(BATCH, n_right - first)
            for b in range(count):
                self.working.team.poll()
                self.predict(right + first + b, 1, &ONE, NULL, self._vectors)
                self.family.curve(self._vectors, self._vectors + (b + 1) * n)
                # What the coupling cancels, such as a constant within strata, leaves only rounding.
                if dot(self._vectors, self._vectors + (b + 1) * n, n) < CANCELLED * weighted_dot(
                    self._vectors, self._vectors, self.family.weight, n
                ):
                    zero(self._vectors + (b + 1) * n, n)
            self.working.panel.correlate(
                left, n_left, self._vectors + n, count, out + first * stride, stride
            )
            first += count
        return 0


cdef class Gram(Curvature):
    """The Hessian over the working set, computed only for the columns that are asked for."""

    cdef void forget(self) noexcept nogil:
        self._n_cached = self._known_columns = self._known_blocks = 0

    cdef int keep_up(self) except -1 nogil:
        """Extends what is known to the blocks that the working set has admitted since."""
        cdef index known = self._known_columns, width = self.working.width, j, block, count
        cdef index stride = padded(self.working.size), columns = self.working.n_columns
        cdef const index* members
        if known == columns:
            return 0
        self.indices(&self._slot, columns)
        self.indices(&self._cached, columns)
        for j in range(known, columns):
            self._slot[j] = -1
        self.doubles(&self._columns, self._n_cached * width * stride)
        for j in range(self._n_cached * width - 1, 0, -1):
            memmove(
                self._columns + j * stride, self._columns + j * self._stride,
                known * width * sizeof(double),
            )
        self._stride = stride
        if self._n_cached:
            self.block(
                self.working.all_columns + known, columns - known, self._cached, self._n_cached,
                self._columns + known * width, stride,
            )

        self.doubles(&self.squares, self.working.square_start[self.working.n_blocks])
        for block in range(self._known_blocks, self.working.n_blocks):
            members = self.working.all_columns + self.working.block_start[block]
            count = self.working.block_start[block + 1] - self.working.block_start[block]
            if count * width == 1 and not self.family.coupled:
                self.squares[self.working.square_start[block]] = self.working.panel.norm(
                    members[0], self.family.weights(0, 0)
                )
            else:
                self.block(
                    members, count, members, count,
                    self.squares + self.working.square_start[block],
                    coefficients_in(self.working, block),
                )
        self._known_columns, self._known_blocks = columns, self.working.n_blocks
        return 0

    cdef int fetch(self, const index* columns, index count) except -1 nogil:
        cdef index first = self._n_cached, step = self.working.width * self._stride, j
        for j in range(count):
            if self._slot[columns[j]] < 0:
                self._slot[columns[j]] = self._n_cached
                self._cached[self._n_cached] = columns[j]
                self._n_cached += 1
        if self._n_cached == first:
            return 0
        self.doubles(&self._columns, self._n_cached * step)
        return self.block(
            self.working.all_columns, self.working.n_columns, self._cached + first,
            self._n_cached - first, self._columns + first * step, self._stride,
        )
