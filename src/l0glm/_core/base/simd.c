#include "simd.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef __GNUC__
#define PREFETCH(address) __builtin_prefetch(address, 0, 2)
#else
#define PREFETCH(address)
#endif

/* log 2 in two parts, so that multiples of the first are exact. */
static const double LN2_HIGH = 0x1.62e42feep-1, LN2_LOW = 0x1.a39ef35793c76p-33;
/* Adding this rounds a double to an integer and leaves that integer in the low bits. */
static const double ROUNDER = 0x1.8p52;

static inline uint64_t to_bits(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline double from_bits(uint64_t bits) {
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* exp(x) = 2^k exp(r) with |r| <= log(2)/2. Saturates at x = -708 and 709. */
SIMD_CLONES void simd_exp(const double *x, double *out, ptrdiff_t n) {
#pragma omp simd
    for (ptrdiff_t i = 0; i < n; i++) {
        double t = x[i] < -708.0 ? -708.0 : x[i];
        t = t > 709.0 ? 709.0 : t;
        double rounded = t * 0x1.71547652b82fep0 + ROUNDER, k = rounded - ROUNDER;
        double r = (t - k * LN2_HIGH) - k * LN2_LOW, r2 = r * r;
        double even = 1 / 479001600.0, odd = 1 / 6227020800.0;
        even = even * r2 + 1 / 3628800.0, odd = odd * r2 + 1 / 39916800.0;
        even = even * r2 + 1 / 40320.0, odd = odd * r2 + 1 / 362880.0;
        even = even * r2 + 1 / 720.0, odd = odd * r2 + 1 / 5040.0;
        even = even * r2 + 1 / 24.0, odd = odd * r2 + 1 / 120.0;
        even = even * r2 + 1 / 2.0, odd = odd * r2 + 1 / 6.0;
        out[i] = (1 + (r + r2 * (even + r * odd))) * from_bits((to_bits(rounded) + 1023) << 52);
    }
}

/* log(x) = k log 2 + 2 atanh((m - 1)/(m + 1)) with m in [0.707, 1.414). For x >= 0; zero gives
   -709, so that 0 log 0 is 0. Infinity gives NaN. */
SIMD_CLONES void simd_log(const double *x, double *out, ptrdiff_t n) {
    const uint64_t low_end = to_bits(0x1.6a09e667f3bcdp-1), one = to_bits(1.0);
#pragma omp simd
    for (ptrdiff_t i = 0; i < n; i++) {
        uint64_t bits = to_bits(x[i]), exponent = (bits + one - low_end) >> 52;
        double k = from_bits(to_bits(ROUNDER) + exponent) - (ROUNDER + 1023);
        double m = from_bits(bits + one - (exponent << 52));
        double s = (m - 1) / (m + 1), s2 = s * s, s4 = s2 * s2;
        double even = 2 / 19.0, odd = 2 / 21.0;
        even = even * s4 + 2 / 15.0, odd = odd * s4 + 2 / 17.0;
        even = even * s4 + 2 / 11.0, odd = odd * s4 + 2 / 13.0;
        even = even * s4 + 2 / 7.0, odd = odd * s4 + 2 / 9.0;
        even = even * s4 + 2 / 3.0, odd = odd * s4 + 2 / 5.0;
        double rest = s * s2 * (even + s2 * odd) + k * LN2_LOW + (x[i] - x[i]);
        out[i] = k * LN2_HIGH + (2 * s + rest);
    }
}

SIMD_CLONES double simd_max(const double *x, ptrdiff_t n) {
    double most = -INFINITY;
#pragma omp simd reduction(max : most)
    for (ptrdiff_t i = 0; i < n; i++) most = x[i] > most ? x[i] : most;
    return most;
}

SIMD_CLONES double simd_largest_product(const double *a, const double *b, ptrdiff_t n) {
    double most = 0;
#pragma omp simd reduction(max : most)
    for (ptrdiff_t i = 0; i < n; i++) most = fabs(a[i] * b[i]) > most ? fabs(a[i] * b[i]) : most;
    return most;
}

SIMD_CLONES double simd_min(const double *x, ptrdiff_t n) {
    double least = INFINITY;
#pragma omp simd reduction(min : least)
    for (ptrdiff_t i = 0; i < n; i++) least = x[i] < least ? x[i] : least;
    return least;
}

/* Where a value first occurs, or n. */
SIMD_CLONES ptrdiff_t simd_position(const double *x, double value, ptrdiff_t n) {
    ptrdiff_t i = 0;
    for (ptrdiff_t hits = 0; i + 16 <= n; i += 16) {
#pragma omp simd reduction(+ : hits)
        for (int k = 0; k < 16; k++) hits += x[i + k] == value;
        if (hits) break;
    }
    while (i < n && x[i] != value) i++;
    return i;
}

#define STANDARD_double(x, j) (((x) - centre[j]) * scale[j])
#define STANDARD_float(x, j) (((x) - centre[j]) * scale[j] - rest[j])

#define STANDARDISE_8(type)                                                     \
    const type *x[8], *centre = centres, *scale = scales;                       \
    memcpy(x, rows, sizeof x);                                                  \
    _Pragma("omp simd") for (ptrdiff_t j = 0; j < n; j++)                       \
        for (int i = 0; i < 8; i++) out[i * stride + j] = (float)STANDARD_##type(x[i][j], j)

/* Standardises n columns of 8 rows. Their centres and scales have the rows' type. */
SIMD_CLONES void simd_standardise_8(const void *const *rows, int is_single, const void *centres,
                                    const void *scales, const float *restrict rest, ptrdiff_t n,
                                    float *restrict out, ptrdiff_t stride) {
    if (is_single) {
        STANDARDISE_8(float);
    } else {
        STANDARDISE_8(double);
    }
}

/* Compilers do not find the shuffles that turn four rows at once. */
#if defined(__clang__) || __GNUC__ >= 12
typedef double four_double __attribute__((vector_size(32), aligned(8), may_alias));
typedef float four_float __attribute__((vector_size(16), aligned(4), may_alias));
typedef float eight_float __attribute__((vector_size(32), aligned(4), may_alias));
#define SHUFFLE __builtin_shufflevector
#define FOUR_ROWS(type, j) \
    __builtin_convertvector(STANDARD_##type(*(const four_##type *)(x[j] + i), j), four_float)
#define TWO_COLUMNS(type, j) \
    SHUFFLE(FOUR_ROWS(type, j), FOUR_ROWS(type, j + 4), 0, 1, 2, 3, 4, 5, 6, 7)
#define STORE_ROWS(row, ...)                                                                  \
    left = SHUFFLE(a, b, __VA_ARGS__), right = SHUFFLE(c, d, __VA_ARGS__),                    \
    *(eight_float *)(out + 16 * (row)) = SHUFFLE(left, right, 0, 1, 8, 9, 4, 5, 12, 13),      \
    *(eight_float *)(out + 16 * (row + 1)) = SHUFFLE(left, right, 2, 3, 10, 11, 6, 7, 14, 15)
#define TRANSPOSE_FOURS(type)                                                        \
    for (; i < n && n >= 4; i += 4) {                                                \
        i = i + 4 > n ? n - 4 : i; /* the last four overlap the ones before */       \
        eight_float a = TWO_COLUMNS(type, 0), b = TWO_COLUMNS(type, 1), left, right; \
        eight_float c = TWO_COLUMNS(type, 2), d = TWO_COLUMNS(type, 3);              \
        STORE_ROWS(i, 0, 8, 1, 9, 4, 12, 5, 13);                                     \
        STORE_ROWS(i + 2, 2, 10, 3, 11, 6, 14, 7, 15);                               \
    }
#else
#define TRANSPOSE_FOURS(type)
#endif

#define TRANSPOSE_8(type)                                                                \
    const type *x[8];                                                                    \
    type centre[8], scale[8];                                                            \
    ptrdiff_t i = 0;                                                                     \
    memcpy(x, columns, sizeof x);                                                        \
    memcpy(centre, centres, sizeof centre), memcpy(scale, scales, sizeof scale);         \
    TRANSPOSE_FOURS(type)                                                                \
    for (; i < n; i++)                                                                   \
        for (int j = 0; j < 8; j++) out[16 * i + j] = (float)STANDARD_##type(x[j][i], j)

/* Likewise n rows of 8 columns, which it turns into rows that are 16 apart. */
SIMD_CLONES void simd_transpose_8(const void *const *columns, int is_single, const void *centres,
                                  const void *scales, const float *restrict rest, ptrdiff_t n,
                                  float *restrict out) {
    if (is_single) {
        TRANSPOSE_8(float);
    } else {
        TRANSPOSE_8(double);
    }
}

#define ROW_MOMENTS(type)                                                                      \
    const type *x[8];                                                                          \
    memcpy(x, rows, sizeof x);                                                                 \
    _Pragma("omp simd") for (ptrdiff_t j = 0; j < n; j++) {                                    \
        double first = sums[j], second = sums[stride + j], product = sums[2 * stride + j];     \
        for (int i = 0; i < 8; i++) {                                                          \
            const double d = x[i][j] - shift[j], weighted = w[i] * d;                          \
            first += weighted, second += weighted * d, product += v[i] * d;                    \
        }                                                                                      \
        sums[j] = first, sums[stride + j] = second, sums[2 * stride + j] = product;            \
    }

/* For n columns, with d = x - shift, adds 8 rows to the sums of w d, w d^2 and v d, which lie
   `stride` apart. */
SIMD_CLONES void simd_add_row_moments(const void *const *rows, int is_single, const double *shift,
                                      const double *restrict w, const double *restrict v,
                                      ptrdiff_t n, double *restrict sums, ptrdiff_t stride) {
    if (is_single) {
        ROW_MOMENTS(float)
    } else {
        ROW_MOMENTS(double)
    }
}

/* From here on, sums may be taken in any order. */
#if defined(__clang__)
#pragma clang fp reassociate(on)
#elif defined(__GNUC__)
#pragma GCC optimize("associative-math", "no-signed-zeros", "no-trapping-math", "unroll-loops")
#pragma GCC optimize("no-tree-loop-distribute-patterns") /* or sums leave their registers */
#elif defined(_MSC_VER)
#pragma float_control(precise, off)
#endif

/* Returns the sum of TERM(i) for i below n. Four partial sums keep each addition from waiting for
   the one before. */
#define RETURN_SUM(type, TERM)                                                            \
    type s0 = 0, s1 = 0, s2 = 0, s3 = 0;                                                  \
    const ptrdiff_t q = n / 64 * 16;                                                      \
    for (ptrdiff_t i = 0; i < q; i++)                                                     \
        s0 += TERM(i), s1 += TERM(i + q), s2 += TERM(i + 2 * q), s3 += TERM(i + 3 * q);   \
    s0 += s1 + s2 + s3;                                                                   \
    for (ptrdiff_t i = 4 * q; i < n; i++) s0 += TERM(i);                                  \
    return s0

#define ENTRY(i) x[i]
#define SQUARE(i) x[i] * x[i]
#define PRODUCT(i) a[i] * b[i]
#define WEIGHTED_PRODUCT(i) w[i] * a[i] * b[i]

SIMD_CLONES double simd_sum(const double *x, ptrdiff_t n) { RETURN_SUM(double, ENTRY); }

SIMD_CLONES float simd_squared_norm(const float *x, ptrdiff_t n) { RETURN_SUM(float, SQUARE); }

SIMD_CLONES double simd_dot(const double *a, const double *b, ptrdiff_t n) {
    RETURN_SUM(double, PRODUCT);
}

SIMD_CLONES double simd_weighted_dot(const double *a, const double *b, const double *w,
                                     ptrdiff_t n) {
    RETURN_SUM(double, WEIGHTED_PRODUCT);
}

SIMD_CLONES double simd_damped_squares(const double *x, const double *w, double step, ptrdiff_t n) {
    double sum = 0;
    for (ptrdiff_t i = 0; i < n; i++) sum += w[i] * x[i] * x[i] / (1 + fabs(step * x[i]));
    return sum;
}

/* The sums of `simd_add_row_moments`, down three columns. */
#define ADD_MOMENTS(j)                                       \
    d = x##j[i] - shift##j, weighted = w[i] * d,             \
    first##j += weighted, second##j += weighted * d, product##j += v[i] * d
#define STORE_MOMENTS(j) \
    sums[3 * j] = first##j, sums[3 * j + 1] = second##j, sums[3 * j + 2] = product##j

#define MOMENTS_3(type)                                                              \
    const type *x0 = x[0], *x1 = x[1], *x2 = x[2];                                   \
    const double shift0 = shift[0], shift1 = shift[1], shift2 = shift[2];            \
    double first0 = 0, second0 = 0, product0 = 0, first1 = 0, second1 = 0;           \
    double product1 = 0, first2 = 0, second2 = 0, product2 = 0, d, weighted;         \
    for (ptrdiff_t i = 0; i < n; i++) ADD_MOMENTS(0), ADD_MOMENTS(1), ADD_MOMENTS(2); \
    STORE_MOMENTS(0), STORE_MOMENTS(1), STORE_MOMENTS(2)

SIMD_CLONES void simd_moments_3(const void *const *x, int is_single, const double *shift,
                                const double *w, const double *v, ptrdiff_t n, double *sums) {
    if (is_single) {
        MOMENTS_3(float);
    } else {
        MOMENTS_3(double);
    }
}

#define COLUMN(j) (matrix + columns[first + j < count ? first + j : first] * stride)
#define ADD_DOTS(s, a, b) \
    s##0 += a##0[i] * b[i], s##1 += a##1[i] * b[i], s##2 += a##2[i] * b[i], s##3 += a##3[i] * b[i]

static inline void add_some(double *out, ptrdiff_t count, double a, double b, double c, double d) {
    if (count >= 4) {
        out[0] += a, out[1] += b, out[2] += c, out[3] += d;
    } else {
        const double sums[] = {a, b, c};
        for (ptrdiff_t j = 0; j < count; j++) out[j] += sums[j];
    }
}

/* Adds to out[j] the product of the matrix's j-th listed column with b. BLAS would first have to
   copy and pack such scattered columns. */
SIMD_CLONES void simd_add_dots_1(const double *matrix, ptrdiff_t stride, const ptrdiff_t *columns,
                                 ptrdiff_t count, const double *b, ptrdiff_t n, double *out) {
    for (ptrdiff_t first = 0; first < count; first += 8) {
        const double *x0 = COLUMN(0), *x1 = COLUMN(1), *x2 = COLUMN(2), *x3 = COLUMN(3);
        const double *y0 = COLUMN(4), *y1 = COLUMN(5), *y2 = COLUMN(6), *y3 = COLUMN(7);
        double r0 = 0, r1 = 0, r2 = 0, r3 = 0, s0 = 0, s1 = 0, s2 = 0, s3 = 0;
        for (ptrdiff_t i = 0; i < n; i++) ADD_DOTS(r, x, b), ADD_DOTS(s, y, b);
        add_some(out + first, count - first, r0, r1, r2, r3);
        add_some(out + first + 4, count - first - 4, s0, s1, s2, s3);
    }
}

/* The same for two or three vectors, which are `b_stride` apart. */
SIMD_CLONES void simd_add_dots_3(const double *matrix, ptrdiff_t stride, const ptrdiff_t *columns,
                                 ptrdiff_t count, const double *b, ptrdiff_t b_stride, int width,
                                 ptrdiff_t n, double *out, ptrdiff_t out_stride) {
    const double *b1 = b + b_stride, *b2 = b + (width - 1) * b_stride;
    for (ptrdiff_t first = 0; first < count; first += 4) {
        const double *x0 = COLUMN(0), *x1 = COLUMN(1), *x2 = COLUMN(2), *x3 = COLUMN(3);
        double r0 = 0, r1 = 0, r2 = 0, r3 = 0, s0 = 0, s1 = 0, s2 = 0, s3 = 0;
        double t0 = 0, t1 = 0, t2 = 0, t3 = 0;
        for (ptrdiff_t i = 0; i < n; i++) ADD_DOTS(r, x, b), ADD_DOTS(s, x, b1), ADD_DOTS(t, x, b2);
        add_some(out + first, count - first, r0, r1, r2, r3);
        add_some(out + first + out_stride, count - first, s0, s1, s2, s3);
        if (width == 3) add_some(out + first + 2 * out_stride, count - first, t0, t1, t2, t3);
    }
}

#define EACH_LANE _Pragma("omp simd") for (int v = 0; v < 16; v++)

/* Adds to out[v], for 16 columns v of a tile, their weighted squares over n rows. */
SIMD_CLONES void simd_add_squares(const float *tile, ptrdiff_t stride, const float *weight,
                                  ptrdiff_t n, float *out) {
    float even[16] = {0}, odd[16] = {0};
    for (ptrdiff_t i = 0; i < n; i += 2, tile += 2 * stride) {
        EACH_LANE even[v] += weight[i] * tile[v] * tile[v];
        if (i + 1 < n) EACH_LANE odd[v] += weight[i + 1] * tile[stride + v] * tile[stride + v];
    }
    EACH_LANE out[v] += even[v] + odd[v];
}

/* One vector at a time, or AVX2 runs out of registers. */
#define CLEAR_VECTOR(j) EACH_LANE sums[j][v] = 0;
#define ADD_VECTOR(j) EACH_LANE sums[j][v] += vectors[j * vector_step] * tile[v];
#define STORE_VECTOR(j) EACH_LANE out[j * out_stride + v] = sums[j][v];
#define ADD_EARLIER(j) EACH_LANE sums[j][v] += out[j * out_stride + v];
#define EACH_VECTOR(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5)

/* Writes or `adds` to out[j * out_stride + v], for 6 vectors j and 16 columns v of a tile, their
   products over n rows. Unlike BLAS, it can compute while X is on its way: for every 8 rows it
   prefetches from each of the 8 streams `ahead`, and moves on by their pace. */
SIMD_CLONES void simd_cross_6x16(const float *vectors, ptrdiff_t row_step, ptrdiff_t vector_step,
                                 const float *tile, ptrdiff_t stride, ptrdiff_t n, float *out,
                                 ptrdiff_t out_stride, int adds, simd_ahead ahead) {
    const ptrdiff_t back = ahead.pace - 7 * ahead.step;
    float sums[6][16];
    EACH_VECTOR(CLEAR_VECTOR)
    for (ptrdiff_t i = 1, next = 0; i <= n; i++, vectors += row_step, tile += stride) {
        if (ahead.start) PREFETCH(ahead.start + next), next += i & 7 ? ahead.step : back;
        EACH_VECTOR(ADD_VECTOR)
    }
    if (adds) {
        EACH_VECTOR(ADD_EARLIER)
    }
    EACH_VECTOR(STORE_VECTOR)
}
