/* The few calls whose spelling depends on the platform or on OpenMP being there. */
#ifndef L0GLM_SYSTEM_H
#define L0GLM_SYSTEM_H

#include <stdint.h>
#include <time.h>
#ifdef _OPENMP
#include <omp.h>
#endif
#ifdef __linux__
#include <sys/mman.h>
#endif

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes)
#endif

static inline int system_max_threads(void) {
#ifdef _OPENMP
    return omp_get_max_threads();
#else
    return 1;
#endif
}

static inline void system_release_threads(void) {
#if defined(_OPENMP) && !defined(_WIN32)
    omp_pause_resource_all(omp_pause_soft);
#endif
}

static inline double system_seconds(void) {
    struct timespec now;
#ifdef CLOCK_MONOTONIC_COARSE /* it is asked often, and milliseconds are enough */
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#else
    timespec_get(&now, TIME_UTC);
#endif
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline void system_prefer_huge_pages(void *start, size_t bytes) {
#ifdef MADV_HUGEPAGE
    uintptr_t page = (uintptr_t)start & ~(uintptr_t)4095;
    madvise((void *)page, bytes + ((uintptr_t)start - page), MADV_HUGEPAGE);
#endif
}

#endif
