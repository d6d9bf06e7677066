from ..base.memory cimport Workspace
from ..base.vmath cimport index
from .scene cimport Box, Curve, Point, Scene

cdef enum:
    MOST_PEAKS = 8  # in a window, with room for one more than it opens with
    MOST_EXTRAS = 16
    STRIDE = 3 * MOST_PEAKS + MOST_EXTRAS + 1  # of the normal equations

cdef struct Guess:
    index count
    Point[MOST_PEAKS] centres
    double* heights  # per channel, MOST_PEAKS apart; a zero stays zero


cdef class Window(Workspace):
    cdef Scene scene
    cdef Box box
    cdef index size, n_members
    cdef index[MOST_PEAKS] members  # the scene's peaks, nearest first
    cdef Guess guess, kept, _before
    cdef double* y  # per channel and reading of the box, like the next two
    cdef double* weight
    cdef double* rest  # the mean without the members
    cdef double* distances  # per peak and reading, like the next
    cdef double* shapes
    cdef double* _slopes  # per peak, axis and reading
    cdef double* residual  # per reading, for the last channel read, like the next three
    cdef double* information
    cdef double* _mean
    cdef double* _logs
    cdef double* _columns
    cdef double* equations  # per channel, with its heights swept out
    cdef double[STRIDE * STRIDE] shared  # their sum, with the centres swept out too
    cdef const Curve* extras  # changes of shape, whose columns follow the centres'
    cdef index n_extras

    cdef int open(self, Point centre, double reach) except -1 nogil
    cdef int commit(self) except -1 nogil
    cdef void assign(self, const Guess* source, Guess* target) noexcept nogil
    cdef void sample(self) noexcept nogil
    cdef double read(self, index channel) noexcept nogil
    cdef double loss(self, index first, index end) noexcept nogil
    cdef double fit(self, index first, index end, bint moves) noexcept nogil
    cdef void solve(self, index first, index end, bint moves, double damping) noexcept nogil
    cdef bint has_peaks(self, index channel) noexcept nogil
    cdef int _find_members(self, Point centre) except -1 nogil
    cdef void _assemble(self, index channel, index n_centres) noexcept nogil
    cdef double _step(self, index first, index end, bint moves) noexcept nogil
