from .vmath cimport index

cdef enum:
    APART = 2048  # numbers between two threads' arrays, or each would prefetch the other's

ctypedef void (*Job)(void* context, index item, int thread) noexcept nogil
ctypedef int (*FallibleJob)(void* context, index item, int thread) except -1 nogil


cdef class Watch:
    cdef object _on_tick
    cdef unsigned long _caller
    cdef double _next_tick
    cdef object _error
    cdef bint _stopped

    cdef int poll(self) except -1 nogil
    cdef void _tick(self) noexcept with gil


cdef class Team:
    cdef int threads
    cdef Watch watch

    cdef int poll(self) except -1 nogil


cdef int worthwhile(int threads, double operations) noexcept nogil
cdef void spread(Job job, void* context, index count, int threads) noexcept nogil
cdef void spread_alike(Job job, void* context, index count, int threads) noexcept nogil
cdef int spread_watched(
    FallibleJob job, void* context, index count, int threads, Watch watch
) except -1 nogil
