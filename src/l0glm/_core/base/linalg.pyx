"""SciPy's BLAS and LAPACK, by value. Matrices are column-major and factors lower triangular."""

from scipy.linalg.cython_blas cimport blas_int, dgemm, dsyrk, dtbsv, dtrsm, dtrsv
from scipy.linalg.cython_lapack cimport dlauum, dpbtrf, dpotrf, dptsv, dtrtri

cdef blas_int ONE = 1


cdef inline char* orientation(bint transposed) noexcept nogil:
    return <char*>"T" if transposed else <char*>"N"


cdef index cholesky(double* a, index n, index stride) noexcept nogil:
    """Factorises in place. Returns n, or the first pivot that is not positive."""
    cdef blas_int order = n, lda = stride, info = 0
    if n:
        dpotrf("L", &order, a, &lda, &info)
    return info - 1 if info else n


cdef void eliminate_panel(double* a, index width, index rest, index stride) noexcept nogil:
    """With the leading square of `a` factorised, finishes its columns and updates the rest."""
    cdef blas_int m = rest, n = width, lda = stride
    cdef double one = 1, minus = -1
    dtrsm("R", "L", "T", "N", &m, &n, &one, a, &lda, a + width, &lda)
    dsyrk("L", "N", &m, &n, &minus, a + width, &lda, &one, a + width * (stride + 1), &lda)


cdef void solve_lower(
    const double* factor, index n, index stride, double* x, bint transposed
) noexcept nogil:
    cdef blas_int order = n, lda = stride
    if n:
        dtrsv("L", orientation(transposed), "N", &order, <double*>factor, &lda, x, &ONE)


cdef void invert_lower(double* factor, index n, index stride) noexcept nogil:
    cdef blas_int order = n, lda = stride, info
    if n:
        dtrtri("L", "N", &order, factor, &lda, &info)


cdef void square_lower(double* factor, index n, index stride) noexcept nogil:
    """Replaces L by the lower triangle of L'L."""
    cdef blas_int order = n, lda = stride, info
    if n:
        dlauum("L", &order, factor, &lda, &info)


cdef index band_cholesky(double* band, index n, index bandwidth) noexcept nogil:
    """As `cholesky`; entry (i, j) is band[i - j + (bandwidth + 1) * j]."""
    cdef blas_int order = n, below = bandwidth, lda = bandwidth + 1, info = 0
    if n:
        dpbtrf("L", &order, &below, band, &lda, &info)
    return info - 1 if info else n


cdef void band_solve_lower(
    const double* factor, index n, index bandwidth, double* x, bint transposed
) noexcept nogil:
    cdef blas_int order = n, below = bandwidth, lda = bandwidth + 1
    if n:
        dtbsv("L", orientation(transposed), "N", &order, &below, <double*>factor, &lda, x, &ONE)


cdef bint tridiagonal_solve(double* diagonal, double* beside, index n, double* x) noexcept nogil:
    """Solves a positive definite system in place, destroying it. False if it is not one."""
    cdef blas_int order = n, info
    dptsv(&order, &ONE, diagonal, beside, x, &order, &info)
    return info == 0


cdef void add_gram(
    double factor, const double* a, index rows, index columns, index stride,
    double* out, index out_stride,
) noexcept nogil:
    """Adds factor * A'A to the lower triangle of `out`."""
    cdef blas_int order = columns, depth = rows, lda = stride, ldc = out_stride
    cdef double keep = 1
    if rows and columns:
        dsyrk("L", "T", &order, &depth, &factor, <double*>a, &lda, &keep, out, &ldc)


cdef void divide_by_factor(
    const double* factor, index order, bint transposed, double* b, index rows, index stride
) noexcept nogil:
    """B times the inverse of a packed factor, or of its transpose."""
    cdef blas_int m = rows, n = order, ldb = stride
    cdef double one = 1
    dtrsm("R", "L", orientation(transposed), "N", &m, &n, &one, <double*>factor, &n, b, &ldb)


cdef void add_outer(
    double factor, index rows, index columns, index depth, const double* a, index a_stride,
    const double* b, index b_stride, double* out, index out_stride,
) noexcept nogil:
    """out += factor * A B'."""
    cdef blas_int m = rows, n = columns, k = depth, lda = a_stride, ldb = b_stride, ldc = out_stride
    cdef double one = 1
    if rows and columns and depth:
        dgemm("N", "T", &m, &n, &k, &factor, <double*>a, &lda, <double*>b, &ldb, &one, out, &ldc)
