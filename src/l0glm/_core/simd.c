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

SIMD_CLONES double simd_min(const double *x, ptrdiff_t n) {
    double least = INFINITY;
#pragma omp simd reduction(min : least)
    for (ptrdiff_t i = 0; i < n; i++) least = x[i] < least ? x[i] : least;
    return least;
}

/* From here on, sums may be taken in any order. */
#if defined(__clang__)
#pragma clang fp reassociate(on)
#elif defined(__GNUC__)
#pragma GCC optimize("associative-math", "no-signed-zeros", "no-trapping-math", "unroll-loops")
#elif defined(_MSC_VER)
#pragma float_control(precise, off)
#endif

SIMD_CLONES double simd_sum(const double *x, ptrdiff_t n) {
    double sum = 0;
    for (ptrdiff_t i = 0; i < n; i++) sum += x[i];
    return sum;
}

SIMD_CLONES double simd_dot(const double *a, const double *b, ptrdiff_t n) {
    double sum = 0;
    for (ptrdiff_t i = 0; i < n; i++) sum += a[i] * b[i];
    return sum;
}

SIMD_CLONES double simd_weighted_dot(const double *a, const double *b, const double *w,
                                     ptrdiff_t n) {
    double sum = 0;
    for (ptrdiff_t i = 0; i < n; i++) sum += w[i] * a[i] * b[i];
    return sum;
}

SIMD_CLONES double simd_damped_squares(const double *x, const double *w, double step, ptrdiff_t n) {
    double sum = 0;
    for (ptrdiff_t i = 0; i < n; i++) sum += w[i] * x[i] * x[i] / (1 + fabs(step * x[i]));
    return sum;
}

SIMD_CLONES float simd_squared_norm(const float *x, ptrdiff_t n) {
    float sum = 0;
    for (ptrdiff_t i = 0; i < n; i++) sum += x[i] * x[i];
    return sum;
}

/* With d = x - shift: the sums of w d, w d^2 and v d. */
SIMD_CLONES void simd_moments(const double *x, double shift, const double *w, const double *v,
                              ptrdiff_t n, double *sums) {
    double first = 0, second = 0, product = 0;
    for (ptrdiff_t i = 0; i < n; i++) {
        double d = x[i] - shift, weighted = w[i] * d;
        first += weighted, second += weighted * d, product += v[i] * d;
    }
    sums[0] = first, sums[1] = second, sums[2] = product;
}

/* Dot products of scattered columns, which BLAS would first have to copy and pack. */
#define ADD_DOTS(s, b) \
    s##0 += a0[i] * b[i], s##1 += a1[i] * b[i], s##2 += a2[i] * b[i], s##3 += a3[i] * b[i]
#define STORE_DOTS(s, out) (out)[0] = s##0, (out)[1] = s##1, (out)[2] = s##2, (out)[3] = s##3

SIMD_CLONES void simd_dots_4x1(const double *const *a, const double *b, ptrdiff_t n, double *out) {
    const double *a0 = a[0], *a1 = a[1], *a2 = a[2], *a3 = a[3];
    double s0 = 0, s1 = 0, s2 = 0, s3 = 0;
    for (ptrdiff_t i = 0; i < n; i++) ADD_DOTS(s, b);
    STORE_DOTS(s, out);
}

SIMD_CLONES void simd_dots_4x3(const double *const *a, const double *const *b, ptrdiff_t n,
                               double *out) {
    const double *a0 = a[0], *a1 = a[1], *a2 = a[2], *a3 = a[3];
    const double *b0 = b[0], *b1 = b[1], *b2 = b[2];
    double r0 = 0, r1 = 0, r2 = 0, r3 = 0, s0 = 0, s1 = 0, s2 = 0, s3 = 0;
    double t0 = 0, t1 = 0, t2 = 0, t3 = 0;
    for (ptrdiff_t i = 0; i < n; i++) ADD_DOTS(r, b0), ADD_DOTS(s, b1), ADD_DOTS(t, b2);
    STORE_DOTS(r, out), STORE_DOTS(s, out + 4), STORE_DOTS(t, out + 8);
}

/* Adds to out[j * stride + v], for 6 columns j of a tile and 16 vectors v, their products over n
   rows. It also prefetches n cache lines: unlike BLAS, it can compute while X is on its way. */
SIMD_CLONES void simd_cross_6x16(const float *tile, ptrdiff_t row_step, ptrdiff_t column_step,
                                 const float *vectors, ptrdiff_t stride, ptrdiff_t n, float *out,
                                 const char *ahead, ptrdiff_t ahead_step) {
    float sums[6][16];
    for (int j = 0; j < 6; j++) memcpy(sums[j], out + j * stride, sizeof sums[j]);
    for (ptrdiff_t i = 0; i < n; i++, tile += row_step, vectors += stride, ahead += ahead_step) {
        PREFETCH(ahead);
#pragma omp simd
        for (int v = 0; v < 16; v++) {
#define ADD_COLUMN(j) sums[j][v] += tile[j * column_step] * vectors[v]
            ADD_COLUMN(0), ADD_COLUMN(1), ADD_COLUMN(2);
            ADD_COLUMN(3), ADD_COLUMN(4), ADD_COLUMN(5);
        }
    }
    for (int j = 0; j < 6; j++) memcpy(out + j * stride, sums[j], sizeof sums[j]);
}
