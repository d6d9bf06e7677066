"""What the solver asks of X: three kinds of pass, none of which copies it."""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, hypot, isfinite
from libc.string cimport memset

from .vmath cimport in_groups, largest, odd_lines, smallest, total, vectorised


class NonFiniteColumn(ValueError):
    """Column args[0] holds NaN or infinity, or numbers whose squares overflow."""


cdef vectorised narrow(
    const double* x, double factor, const double* weight, index n, float* out, index step
) noexcept nogil:
    cdef index i
    for i in range(n):
        out[i * step] = <float>(factor * (weight[i] * x[i] if weight else x[i]))


cdef class Probe(Workspace):
    """The vectors that one search multiplies X by, and its scratch space for doing so."""

    def __init__(self, int threads, Watch watch):
        self.threads = threads
        self.watch = watch

    cdef int make_room(self, Design design, index n_listed, index n_vectors) except -1 nogil:
        """Sparse columns want the vectors side by side, and dense ones in padded groups."""
        cdef index count = n_vectors if design.sparse else in_groups(n_vectors)
        cdef index length = odd_lines(design.n)
        self._n, self.n_listed, self.n_vectors = design.n, n_listed, n_vectors
        self.row_step = count if design.sparse else 1
        self.vector_step = 1 if design.sparse else length
        self.floats(&self.vectors, count * length)
        memset(self.vectors + n_vectors * length, 0, (count - n_vectors) * length * sizeof(float))
        return 0

    cdef void load(self, index vector, const double* x, double factor, bint weigh) noexcept nogil:
        """With x times `factor` and, if asked, times the rows' weights."""
        narrow(
            x, factor, self.weight if weigh else NULL, self._n,
            self.vectors + vector * self.vector_step, self.row_step,
        )


cdef class Design:
    """Below, z is a standardised column: (x - probe.centre) * probe.scale."""

    cdef bint may_centre(self, index column) noexcept nogil:
        return True

    cdef int moments(
        self, Probe probe, const double* weight, const double* vector, index first, index count,
        double* mean, double* deviation, double* product,
    ) except -1 nogil:
        """Weighted means and standard deviations, and (x - mean)'vector, of a column range."""
        raise NotImplementedError

    cdef int cross(
        self, Probe probe, index first, index count, float* out, index stride, float* norms
    ) except -1 nogil:
        """out[j + stride * v] = z_j'(vector v); norms[j] = z_j'(weight * z_j) unless NULL.

        The probe's listed columns, times its weights, come before its dense vectors. Single
        precision is enough: these products only decide which columns the search looks at.
        """
        raise NotImplementedError

    cdef int gather(
        self, Probe probe, const index* columns, index count, index first_row, index n_rows,
        double* out, index stride,
    ) except -1 nogil:
        """Writes z of the given columns, on a range of rows."""
        raise NotImplementedError


cdef int refuse_column(index column) except -1 with gil:
    raise NonFiniteColumn(column)


cdef class Survey(Workspace):
    """How to standardise each column, from one pass over X."""

    cdef int take(
        self, Design design, Probe probe, const double* weight, const double* vector, bint centred
    ) except -1 nogil:
        """Columns get unit weighted mean square, about their mean if `centred` allows it."""
        cdef index first = 0, count, j
        cdef double vector_sum = total(vector, design.n), mean, deviation, size, scale, product
        cdef double unit = 1 / max(largest(vector, design.n), -smallest(vector, design.n), 1e-300)
        self.total_weight = total(weight, design.n)
        self.doubles(&self.centre, design.p)
        self.doubles(&self.scale, design.p)
        self.doubles(&self.spread, design.p)
        self.floats(&self.marginal, design.p)
        self.doubles(&self._product, min(design.stretch, design.p))
        while first < design.p:
            probe.watch.poll()
            count = min(design.stretch, design.p - first)
            design.moments(
                probe, weight, vector, first, count,
                self.centre + first, self.spread + first, self._product,
            )
            for j in range(first, first + count):
                mean, deviation = self.centre[j], self.spread[j]
                if not isfinite(mean + deviation):
                    return refuse_column(j)
                if deviation <= 2 * DBL_EPSILON * fabs(mean):
                    deviation = 0
                size = deviation
                if not centred or not design.may_centre(j):
                    self.centre[j], size = 0, hypot(mean, deviation)
                scale = 1 / size if size > 0 and (deviation or not centred) else 0
                self.scale[j], self.spread[j] = scale, deviation * scale
                product = self._product[j - first] + (0 if centred else mean * vector_sum)
                if centred and size > deviation > 0:
                    scale = 1 / deviation
                self.marginal[j] = product * unit * scale
            first += count
        return 0
