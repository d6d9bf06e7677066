"""The normal equations without their matrix, for more coefficients than rows."""

from libc.string cimport memcpy

from ..base.vmath cimport add_scaled, copy, dot, index, zero
from .curvature cimport Curvature
from .equations cimport Equations

cdef double TOLERANCE = 1e-10  # on the preconditioned residual's square, relative to the first
cdef int MOST_STEPS = 300


cdef class ConjugateGradients(Equations):
    """Preconditioned by the diagonal. H is always the family's present curvature."""

    cdef void* curvature
    cdef const index* columns
    cdef index count
    cdef const double* ridge
    cdef double* diagonal
    cdef double* vectors
    cdef double* rows

    cdef int assemble(self, Curvature curvature, const index* columns, index count) except -1 nogil:
        cdef index width = curvature.family.width, a, t
        cdef const double* weight
        self.curvature, self.columns, self.count = <void*>curvature, columns, count
        self.size = count * width
        self.flags(&self.held, self.size)
        self.doubles(&self.diagonal, self.size)
        self.doubles(&self.vectors, 3 * self.size)
        self.doubles(&self.rows, 2 * width * curvature.working.n_rows)
        for t in range(width):
            weight = curvature.family.weights(t, t)
            for a in range(count):
                self.diagonal[a * width + t] = curvature.working.panel.norm(columns[a], weight)
        return 0

    cdef int factorise(self, const double* ridge, const char* fixed) except -1 nogil:
        self.ridge = ridge
        memcpy(self.held, fixed, self.size)
        return 0

    cdef int multiply(self, Curvature curvature, const double* x, double* out) except -1 nogil:
        cdef double* curved = self.rows + curvature.family.width * curvature.working.n_rows
        cdef index j
        curvature.working.team.poll()
        curvature.predict(self.columns, self.count, x, NULL, self.rows)
        curvature.family.curve(self.rows, curved)
        curvature.pull_back(self.columns, self.count, curved, out)
        for j in range(self.size):
            out[j] += self.ridge[j] * x[j]
        return 0

    cdef double precondition(self, const double* residual, double* out) noexcept nogil:
        cdef index j
        cdef double diagonal
        for j in range(self.size):
            diagonal = self.diagonal[j] + self.ridge[j]
            out[j] = residual[j] / diagonal if diagonal > 0 and not self.held[j] else 0
        return dot(residual, out, self.size)

    cdef int solve(self, double* x) except -1 nogil:
        cdef index size = self.size, j
        cdef double* residual = self.vectors
        cdef double* direction = residual + size
        cdef double* image = direction + size
        copy(x, residual, size)
        zero(x, size)
        cdef double first = self.precondition(residual, direction), remaining = first, last, bend
        for _ in range(MOST_STEPS):
            self.multiply(<Curvature>self.curvature, direction, image)
            bend = dot(direction, image, size)
            if not bend > 0:
                break
            add_scaled(remaining / bend, direction, x, size)
            add_scaled(-remaining / bend, image, residual, size)
            last, remaining = remaining, self.precondition(residual, image)
            if remaining <= TOLERANCE * first:
                break
            for j in range(size):
                direction[j] = image[j] + remaining / last * direction[j]
        return 0
