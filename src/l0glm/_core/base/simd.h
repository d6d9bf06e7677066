/* Array maths that needs more than Cython can say: bit casts and reordered sums. */
#ifndef L0GLM_SIMD_H
#define L0GLM_SIMD_H

#include <stddef.h>

/* One copy of a function per instruction set, chosen when the module loads. */
#ifdef L0GLM_HAVE_CLONES
#define SIMD_CLONES __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define SIMD_CLONES
#endif

/* Streams of memory to prefetch, `step` bytes apart; none if `start` is NULL. */
typedef struct {
    const char *start;
    ptrdiff_t step, pace;
} simd_ahead;

void simd_exp(const double *x, double *out, ptrdiff_t n);
void simd_log(const double *x, double *out, ptrdiff_t n);
double simd_sum(const double *x, ptrdiff_t n);
double simd_max(const double *x, ptrdiff_t n);
double simd_min(const double *x, ptrdiff_t n);
double simd_largest_product(const double *a, const double *b, ptrdiff_t n);
ptrdiff_t simd_position(const double *x, double value, ptrdiff_t n);
double simd_dot(const double *a, const double *b, ptrdiff_t n);
double simd_weighted_dot(const double *a, const double *b, const double *w, ptrdiff_t n);
double simd_damped_squares(const double *x, const double *w, double step, ptrdiff_t n);
float simd_squared_norm(const float *x, ptrdiff_t n);
void simd_moments_3(const void *const *x, int is_single, const double *shift, const double *w,
                    const double *v, ptrdiff_t n, double *sums);
void simd_add_row_moments(const void *const *rows, int is_single, const double *shift,
                          const double *w, const double *v, ptrdiff_t n, double *sums,
                          ptrdiff_t stride);
void simd_add_dots_1(const double *matrix, ptrdiff_t stride, const ptrdiff_t *columns,
                     ptrdiff_t count, const double *b, ptrdiff_t n, double *out);
void simd_add_dots_3(const double *matrix, ptrdiff_t stride, const ptrdiff_t *columns,
                     ptrdiff_t count, const double *b, ptrdiff_t b_stride, int width, ptrdiff_t n,
                     double *out, ptrdiff_t out_stride);
void simd_standardise_8(const void *const *rows, int is_single, const void *centres,
                        const void *scales, const float *rest, ptrdiff_t n, float *out,
                        ptrdiff_t stride);
void simd_transpose_8(const void *const *columns, int is_single, const void *centres,
                      const void *scales, const float *rest, ptrdiff_t n, float *out);
void simd_add_squares(const float *tile, ptrdiff_t stride, const float *weight, ptrdiff_t n,
                      float *out);
void simd_cross_6x16(const float *vectors, ptrdiff_t row_step, ptrdiff_t vector_step,
                     const float *tile, ptrdiff_t stride, ptrdiff_t n, float *out,
                     ptrdiff_t out_stride, int adds, simd_ahead ahead);

#endif
