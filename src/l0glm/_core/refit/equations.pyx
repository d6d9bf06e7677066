"""The ridge-weighted normal equations (H + diag(ridge)) x = b, by Cholesky factors."""

from libc.string cimport memcpy

from ..base.linalg cimport (
    add_gram, band_cholesky, band_solve_lower, cholesky, eliminate_panel, invert_lower, solve_lower,
    square_lower,
)
from ..base.threads cimport Watch
from ..base.vmath cimport add_scaled, dot
from ..design.sparse_panel cimport SparsePanel
from .curvature cimport gram_column

# A column with less than this share of its square left is a combination of earlier ones.
cdef double DEPENDENT = 1e-12
# Keeps such a pivot positive, so that one factorisation finds them all.
cdef double JITTER = 1e-14
# Jitter and rounding leave this share of the squares that cancel in such a combination.
cdef double RESIDUE = 4 * JITTER, SUSPECT = 1e-6
cdef index PANEL = 256


cdef index cholesky_watched(double* a, index n, index stride, Watch watch) except -1 nogil:
    """`cholesky` by panels of columns, between which the run can be interrupted."""
    cdef index first = 0, width, reached, rest
    cdef double* corner
    while True:
        width, corner = min(PANEL, n - first), a + first * (stride + 1)
        reached, rest = cholesky(corner, width, stride), n - first - width
        if reached < width or rest == 0:
            return first + reached
        eliminate_panel(corner, width, rest, stride)
        first += width
        watch.poll()


cdef bint is_dependent(NormalEquations equations, index j) noexcept nogil:
    """Of a column in the border that the factorisation has passed."""
    cdef index size = equations.size, i
    cdef double left = equations.factor[j + j * size] ** 2, cancelled = 0
    cdef double* combination = equations.factor + size * equations.border
    if not left > DEPENDENT * equations.matrix[j + j * size]:
        return True
    if left > SUSPECT * equations.matrix[j + j * size]:
        return False
    for i in range(j):
        combination[i] = equations.factor[j + i * size]
    solve_lower(equations.factor, j, size, combination, True)
    for i in range(j):
        cancelled += combination[i] * combination[i] * equations.matrix[i + i * size]
    return left < RESIDUE * cancelled


cdef class Equations(Workspace):
    cdef int assemble(self, Curvature curvature, const index* columns, index count) except -1 nogil:
        """Takes H from the family's present state."""
        raise NotImplementedError

    cdef int factorise(self, const double* ridge, const char* fixed) except -1 nogil:
        raise NotImplementedError

    cdef int solve(self, double* x) except -1 nogil:
        raise NotImplementedError


cdef class NormalEquations(Equations):
    """H is dense in its first `border` coefficients and banded in the rest, if there are any."""

    def __init__(self, Watch watch):
        self.watch = watch

    cdef int _resize(self, index size, index border, index bandwidth) except -1 nogil:
        self.size, self.border, self.bandwidth = size, border, bandwidth
        self.flags(&self.held, size)
        self.doubles(&self.matrix, size * border)
        self.doubles(&self.factor, (size + 1) * border)
        if size > border:
            self.doubles(&self.band, (size - border) * (bandwidth + 1))
            self.doubles(&self.band_factor, (size - border) * (bandwidth + 1))
        return 0

    cdef int assemble(self, Curvature curvature, const index* columns, index count) except -1 nogil:
        cdef index size = count * curvature.family.width, border = curvature.working.n_mandatory
        if not self.banded:
            self._resize(size, size, 0)
            return curvature.block(columns, count, columns, count, self.matrix, size)
        self._resize(
            size, border,
            (<SparsePanel>curvature.working.panel).bandwidth(columns + border, count - border),
        )
        curvature.block(columns, count, columns, border, self.matrix, size)
        if size > border:
            (<SparsePanel>curvature.working.panel).band_gram(
                columns + border, count - border, self.bandwidth, curvature.family.weights(0, 0),
                self.band,
            )
        return 0

    cdef int borrow(self, Gram gram, const index* columns, index count) except -1 nogil:
        """Takes H from a Gram matrix, which costs no pass over the rows."""
        cdef index width = gram.working.width, size = count * width, a, b, s, t
        cdef const double* source
        cdef double* out
        self._resize(size, size, 0)
        gram.fetch(columns, count)
        for b in range(count):
            for t in range(width):
                source = gram_column(gram, columns[b] * width + t)
                out = self.matrix + (b * width + t) * size
                for s in range(width):
                    for a in range(b, count):
                        out[a * width + s] = source[columns[a] * width + s]
        return 0

    cdef int factorise(self, const double* ridge, const char* fixed) except -1 nogil:
        """Coefficients that are `fixed`, or depend on earlier ones, are held."""
        memcpy(self.held, fixed, self.size)
        while not (self._factorise_band(ridge) and self._factorise_border(ridge)):
            pass
        return 0

    cdef bint _factorise_band(self, const double* ridge) noexcept nogil:
        """False if it found further coefficients to hold, like the next method."""
        cdef index size = self.size - self.border, step = self.bandwidth + 1, j, below
        cdef char* held = self.held + self.border
        cdef bint sound = True
        ridge += self.border
        for j in range(size):
            for below in range(min(step, size - j)):
                self.band_factor[below + j * step] = (
                    0 if held[j] or held[j + below] else self.band[below + j * step]
                )
            self.band_factor[j * step] = (
                1 if held[j] else self.band[j * step] * (1 + JITTER) + ridge[j]
            )
        cdef index reached = band_cholesky(self.band_factor, size, self.bandwidth)
        for j in range(min(reached + 1, size)):
            if not held[j] and (
                j == reached
                or not self.band_factor[j * step] ** 2 > DEPENDENT * self.band[j * step]
            ):
                held[j], sound = True, False
        return sound

    cdef int _factorise_border(self, const double* ridge) except -1 nogil:
        """Below the border's own square, `factor` holds the rest divided by the band's factor."""
        cdef index size = self.size, border = self.border, i, j
        cdef double* column
        cdef bint sound = True
        for j in range(border):
            column = self.factor + j * size
            for i in range(j, size):
                column[i] = 0 if self.held[i] | self.held[j] else self.matrix[i + j * size]
            column[j] = 1 if self.held[j] else column[j] * (1 + JITTER) + ridge[j]
            if not column[j] > 0:
                self.held[j], sound = True, False
            band_solve_lower(
                self.band_factor, size - border, self.bandwidth, column + border, False
            )
        if not sound:
            return False
        add_gram(-1, self.factor + border, size - border, border, size, self.factor, size)
        cdef index reached = cholesky_watched(self.factor, border, size, self.watch)
        for j in range(min(reached + 1, border)):
            if not self.held[j] and (j == reached or is_dependent(self, j)):
                self.held[j], sound = True, False
        return sound

    cdef int solve(self, double* x) except -1 nogil:
        cdef index size = self.size, border = self.border, rest = size - border, j
        for j in range(size):
            if self.held[j]:
                x[j] = 0
        band_solve_lower(self.band_factor, rest, self.bandwidth, x + border, False)
        for j in range(border if rest else 0):
            x[j] -= dot(self.factor + border + j * size, x + border, rest)
        solve_lower(self.factor, border, size, x, False)
        solve_lower(self.factor, border, size, x, True)
        for j in range(border if rest else 0):
            add_scaled(-x[j], self.factor + border + j * size, x + border, rest)
        band_solve_lower(self.band_factor, rest, self.bandwidth, x + border, True)
        return 0

    cdef int invert(self) except -1 nogil:
        """Prepares `inverse_entry`, and spoils the factors."""
        cdef index size = self.size, border = self.border, rest = size - border
        cdef index step = self.bandwidth + 1, i, j, k, reach
        cdef double value
        cdef double* inverse
        if rest:
            # Takahashi's recurrence gives the band of a band matrix's inverse in linear time.
            self.doubles(&self.inverse_band, rest * step + border)
            inverse = self.inverse_band
            for j in range(rest - 1, -1, -1):
                reach = min(step, rest - j)
                for i in range(reach - 1, -1, -1):
                    value = 0 if i else 1 / self.band_factor[j * step]
                    for k in range(1, reach):
                        value -= (
                            self.band_factor[k + j * step]
                            * inverse[max(i, k) - min(i, k) + (j + min(i, k)) * step]
                        )
                    inverse[i + j * step] = value / self.band_factor[j * step]
            for j in range(border):
                band_solve_lower(
                    self.band_factor, rest, self.bandwidth, self.factor + border + j * size, True
                )
            for i in range(rest):  # what the border's uncertainty adds
                for j in range(border):
                    inverse[rest * step + j] = self.factor[border + i + j * size]
                solve_lower(self.factor, border, size, inverse + rest * step, False)
                inverse[i * step] += dot(inverse + rest * step, inverse + rest * step, border)
        self.watch.poll()
        invert_lower(self.factor, border, size)
        self.watch.poll()
        square_lower(self.factor, border, size)
        return 0

    cdef double inverse_entry(self, index i, index j) noexcept nogil:
        """Zero for a held coefficient. Within the band, only the diagonal is known."""
        if self.held[i] or self.held[j]:
            return 0
        if i >= self.border:
            return self.inverse_band[(i - self.border) * (self.bandwidth + 1)]
        return self.factor[max(i, j) + min(i, j) * self.size]
