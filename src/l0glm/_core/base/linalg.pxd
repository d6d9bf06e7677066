from .vmath cimport index

cdef index cholesky(double* a, index n, index stride) noexcept nogil
cdef void eliminate_panel(double* a, index width, index rest, index stride) noexcept nogil
cdef void solve_lower(
    const double* factor, index n, index stride, double* x, bint transposed
) noexcept nogil
cdef void invert_lower(double* factor, index n, index stride) noexcept nogil
cdef void square_lower(double* factor, index n, index stride) noexcept nogil
cdef index band_cholesky(double* band, index n, index bandwidth) noexcept nogil
cdef void band_solve_lower(
    const double* factor, index n, index bandwidth, double* x, bint transposed
) noexcept nogil
cdef bint tridiagonal_solve(double* diagonal, double* beside, index n, double* x) noexcept nogil
cdef void add_gram(
    double factor, const double* a, index rows, index columns, index stride,
    double* out, index out_stride,
) noexcept nogil
cdef void divide_by_factor(
    const double* factor, index order, bint transposed, double* b, index rows, index stride
) noexcept nogil
cdef void add_outer(
    double factor, index rows, index columns, index depth, const double* a, index a_stride,
    const double* b, index b_stride, double* out, index out_stride,
) noexcept nogil
