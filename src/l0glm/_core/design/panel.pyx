"""The columns that a search works on, standardised and in double precision."""


cdef class Panel(Workspace):
    """Column 0 is all ones. Methods take lists of the panel's own column numbers."""

    def __init__(self, Design design, Probe probe):
        self.design, self.probe, self.team = design, probe, probe.team

    cdef int reset(self, index first_row, index n) except -1 nogil:
        """Keeps only the ones, on this range of the design's rows."""
        raise NotImplementedError

    cdef int truncate(self, index count) except -1 nogil:
        self.count = count
        return 0

    cdef int append(self, const index* columns, index count) except -1 nogil:
        """Takes in these columns of the design."""
        raise NotImplementedError

    cdef Nonzeros nonzeros_of(self, index column) noexcept nogil:
        """Standardised; only if `is_sparse`. They last until the next `append`."""
        return Nonzeros(NULL, NULL, 0)

    cdef index batch_size(self) noexcept nogil:
        """How many columns of a Gram matrix come at about twice the price of one."""
        return 1

    cdef void add_product(
        self, const index* columns, index count, const double* coef, index step, double* out
    ) noexcept nogil:
        """Adds the columns times every step-th coefficient to `out`."""

    cdef int correlate(
        self, const index* columns, index count, const double* vectors, index n_vectors,
        double* out, index stride,
    ) except -1 nogil:
        """out[a + stride * v] is column a times vector v."""
        raise NotImplementedError

    cdef int gram(
        self, const index* left, index n_left, const index* right, index n_right,
        const double* weight, double* out, index stride,
    ) except -1 nogil:
        """out[a + stride * b] is the weighted product of left column a and right column b."""
        raise NotImplementedError

    cdef double norm(self, index column, const double* weight) noexcept nogil:
        """The weighted sum of squares."""
        return 0

    cdef double damped_norm(self, index column, const double* weight, double step) noexcept nogil:
        """The same with each square x^2 divided by 1 + |step * x|."""
        return 0

    cdef double reach(self, index column, const double* factor) noexcept nogil:
        """The largest absolute entry, with each row times its factor."""
        return 0

    cdef int aim(self, const index* columns, index count, index n_more) except -1 nogil:
        """Loads the probe with these columns times its weights, and room for further vectors."""
        raise NotImplementedError
