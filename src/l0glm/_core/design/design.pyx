"""What the solver asks of X: three kinds of pass, none of which copies it."""

from libc.string cimport memset

from ..base.vmath cimport in_groups, odd_lines, vectorised


cdef vectorised narrow(
    const double* x, double factor, const double* weight, index n, float* out, index step
) noexcept nogil:
    cdef index i
    for i in range(n):
        out[i * step] = <float>(factor * (weight[i] * x[i] if weight else x[i]))


cdef class Scaling(Workspace):
    """How columns are standardised."""


cdef class Probe(Workspace):
    """The vectors that one search multiplies X by, and its scratch space for doing so."""

    def __init__(self, Team team, Scaling scaling):
        self.team, self.scaling = team, scaling

    cdef Probe serial(self):
        """Another, for one of the team's threads to use alone."""
        return Probe(Team(1, self.team.watch), self.scaling)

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
    """Below, z is a standardised column: as the probe's scaling says."""

    cdef bint may_centre(self, index column) noexcept nogil:
        return True

    cdef Nonzeros nonzeros_of(self, index column) noexcept nogil:
        """Only if `sparse`. They last as long as the design."""
        return Nonzeros(NULL, NULL, 0)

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
