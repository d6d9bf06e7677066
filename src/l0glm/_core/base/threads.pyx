"""All of the solver's OpenMP, and the way out of a long run.

Sums are cut into items by their size alone, so results do not depend on the number of threads.
"""

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange, threadid

import time

cdef extern from "Python.h" nogil:
    unsigned long PyThread_get_thread_ident()

cdef extern from "system.h" nogil:
    int system_max_threads()
    void system_release_threads()
    double system_seconds()

cpdef enum:
    MOST_THREADS = 64  # OpenBLAS has buffers for no more callers

cdef double TICK_SECONDS = 0.05
cdef double SPIN_SECONDS = 0.002  # waits shorter than this are not worth a sleep
cdef double LEAST_SHARED_OPERATIONS = 1e5  # below this, waking a thread costs more than it saves


def max_threads() -> int:
    """OpenMP's default team size, or 1 in a build without it."""
    return system_max_threads()


def release_threads() -> None:
    """Ends this thread's OpenMP team, which a forked child would wait for in vain."""
    system_release_threads()


cdef class Watch:
    """Lets signals and a progress callback run on the calling thread during a solve."""

    def __init__(self, on_tick=None):
        self._on_tick = on_tick
        self._caller = PyThread_get_thread_ident()
        self._next_tick = system_seconds() + TICK_SECONDS

    cdef int poll(self) except -1 nogil:
        """Raises, on every thread, what a signal handler or the callback raised."""
        if PyThread_get_thread_ident() == self._caller and system_seconds() > self._next_tick:
            self._tick()
        if self._stopped:
            with gil:
                raise self._error
        return 0

    cdef void _tick(self) noexcept with gil:
        try:
            PyErr_CheckSignals()
            if self._on_tick is not None:
                self._on_tick()
        except BaseException as error:
            stop(self, error)
        self._next_tick = system_seconds() + TICK_SECONDS


cdef void stop(Watch watch, error) noexcept:
    watch._error = error
    watch._stopped = True


cdef class Team:
    """The threads that one search may use, and its way out."""

    def __init__(self, int threads, Watch watch):
        self.threads, self.watch = threads, watch

    cdef int poll(self) except -1 nogil:
        return self.watch.poll()


cdef int worthwhile(int threads, double operations) noexcept nogil:
    return threads if operations >= LEAST_SHARED_OPERATIONS else 1


cdef void spread(Job job, void* context, index count, int threads) noexcept nogil:
    """Runs job(context, item, thread) for every item below `count`."""
    cdef index item
    if threads == 1 or count == 1:
        for item in range(count):
            job(context, item, 0)
    else:
        for item in prange(count, num_threads=threads, schedule="dynamic"):
            job(context, item, threadid())


cdef void spread_alike(Job job, void* context, index count, int threads) noexcept nogil:
    """For items of equal cost. A thread takes long runs of them, and mostly the same ones each
    time, which are then in its own cache."""
    cdef index item
    if threads == 1 or count == 1:
        spread(job, context, count, 1)
    else:
        for item in prange(count, num_threads=threads, schedule="guided"):
            job(context, item, threadid())


cdef void nap(Watch watch) noexcept with gil:
    try:
        time.sleep(SPIN_SECONDS / 10)
    except BaseException as error:  # a signal's handler runs inside the sleep
        stop(watch, error)


cdef int wait_for(volatile char* busy, int threads, Watch watch) except -1 nogil:
    cdef double since = system_seconds()
    cdef int thread
    for thread in range(threads):
        while busy[thread]:
            if system_seconds() > since + SPIN_SECONDS:
                nap(watch)
                watch.poll()
    return 0


cdef int spread_watched(
    FallibleJob job, void* context, index count, int threads, Watch watch
) except -1 nogil:
    """Like `spread`, for long jobs that may raise."""
    cdef index item
    cdef char[MOST_THREADS] flags
    cdef char* busy = flags
    if threads == 1 or count <= 1:
        for item in range(count):
            job(context, item, 0)
        return 0

    for item in range(threads):
        busy[item] = False
    # Only the calling thread sees signals, so it may not fall asleep at the closing barrier:
    # the extra items keep every thread watching until all are done.
    for item in prange(count + threads, num_threads=threads, schedule="dynamic"):
        if item < count:
            busy[threadid()] = True
            try:
                job(context, item, threadid())
            finally:
                busy[threadid()] = False
        else:
            wait_for(busy, threads, watch)
    return 0
