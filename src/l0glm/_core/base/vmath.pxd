# Vector maths: the functions of simd.c, and small loops that every module needs.

from libc.string cimport memcpy, memset

ctypedef Py_ssize_t index

cdef enum:
    NARROW = 6  # vectors that cross_6x16 multiplies by
    LANES = 16  # columns
    STREAMS = 8  # lines of X that a kernel reads or prefetches together

cdef extern from "simd.h" nogil:
    # A private function with this return type is compiled once per instruction set.
    ctypedef void vectorised "SIMD_CLONES void"

    ctypedef struct Ahead "simd_ahead":
        const char* start
        index step, pace

    void vexp "simd_exp"(const double* x, double* out, index n)
    void vlog "simd_log"(const double* x, double* out, index n)
    double total "simd_sum"(const double* x, index n)
    double largest "simd_max"(const double* x, index n)
    double smallest "simd_min"(const double* x, index n)
    double largest_product "simd_largest_product"(const double* a, const double* b, index n)
    index position "simd_position"(const double* x, double value, index n)
    double dot "simd_dot"(const double* a, const double* b, index n)
    double weighted_dot "simd_weighted_dot"(
        const double* a, const double* b, const double* w, index n
    )
    double damped_squares "simd_damped_squares"(
        const double* x, const double* w, double step, index n
    )
    float squared_norm "simd_squared_norm"(const float* x, index n)
    void moments_3 "simd_moments_3"(
        const void** x, bint is_single, const double* shift, const double* w, const double* v,
        index n, double* sums,
    )
    void add_row_moments "simd_add_row_moments"(
        const void** rows, bint is_single, const double* shift, const double* w, const double* v,
        index n, double* sums, index stride,
    )
    void add_dots_1 "simd_add_dots_1"(
        const double* matrix, index stride, const index* columns, index count, const double* b,
        index n, double* out,
    )
    void add_dots_3 "simd_add_dots_3"(
        const double* matrix, index stride, const index* columns, index count, const double* b,
        index b_stride, int width, index n, double* out, index out_stride,
    )
    void standardise_8 "simd_standardise_8"(
        const void** rows, bint is_single, const void* centres, const void* scales,
        const float* rest, index n, float* out, index stride,
    )
    void transpose_8 "simd_transpose_8"(
        const void** columns, bint is_single, const void* centres, const void* scales,
        const float* rest, index n, float* out,
    )
    void add_squares "simd_add_squares"(
        const float* tile, index stride, const float* weight, index n, float* out
    )
    void cross_6x16 "simd_cross_6x16"(
        const float* vectors, index row_step, index vector_step, const float* tile, index stride,
        index n, float* out, index out_stride, bint adds, Ahead ahead,
    )


cdef inline void copy(const double* source, double* out, index n) noexcept nogil:
    memcpy(out, source, n * sizeof(double))


cdef inline void zero(double* out, index n) noexcept nogil:
    memset(out, 0, n * sizeof(double))


cdef inline void fill(double* out, double value, index n) noexcept nogil:
    cdef index i
    for i in range(n):
        out[i] = value


cdef inline void add_scaled(double factor, const double* x, double* out, index n) noexcept nogil:
    cdef index i
    for i in range(n):
        out[i] += factor * x[i]


cdef inline void add_four(
    const double* factor, const double** x, const double* source, double* out, index n
) noexcept nogil:
    """`source` plus four scaled vectors, for a quarter of the stores."""
    cdef index i
    for i in range(n):
        out[i] = source[i] + (
            (factor[0] * x[0][i] + factor[1] * x[1][i])
            + (factor[2] * x[2][i] + factor[3] * x[3][i])
        )


cdef inline index pieces(index n, index size) noexcept nogil:
    """How many pieces of this size cover n items."""
    return (n + size - 1) // size


cdef inline index in_groups(index n) noexcept nogil:
    """Room for n vectors, in the whole groups that cross_6x16 takes."""
    return NARROW * pieces(n, NARROW)


cdef inline index odd_lines(index n) noexcept nogil:
    """A stride for vectors of n floats that spreads them over the cache."""
    return LANES * (pieces(n, LANES) | 1)


cdef inline index padded(index n) noexcept nogil:
    """A stride for vectors of n doubles: whole cache lines, and never whole pages."""
    cdef index stride = 8 * pieces(n, 8)
    return stride + 8 if stride % 512 == 0 else stride
