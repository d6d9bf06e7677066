from ..base.memory cimport Workspace
from ..base.vmath cimport index

cdef struct Point:
    double down, across

cdef struct Box:  # half-open ranges of rows and columns
    index top, bottom, left, right

# A function of the distance from a centre in widths, sampled evenly from -reach to reach.
cdef struct Curve:
    const double* values
    double reach, density


cdef inline double value_at(const Curve* curve, double distance) noexcept nogil:
    if not -curve.reach < distance < curve.reach:
        return 0
    cdef double place = (distance + curve.reach) * curve.density
    cdef index below = <index>place
    return curve.values[below] + (place - below) * (curve.values[below + 1] - curve.values[below])


cdef inline index size_of(Box box) noexcept nogil:
    return (box.bottom - box.top) * (box.right - box.left)


cdef class Scene(Workspace):
    cdef object _arrays, _tables
    cdef index n_rows, n_columns, n, n_channels, n_axes
    cdef bint is_counts
    cdef const double* down
    cdef const double* across
    cdef const double* widths  # per column
    cdef const double* y  # per channel and reading, like the next two
    cdef const double* weight
    cdef double* mean
    cdef Curve shape, slope

    cdef index count  # of places in the next arrays; a peak without heights has gone
    cdef Point* centres
    cdef double* heights  # per peak and channel
    cdef index* next_peak  # at the same reading, or -1
    cdef index* first_peak  # per reading
    cdef double* _distances
    cdef double* _values

    cdef double width_at(self, Point centre) noexcept nogil
    cdef Box box_around(self, Point centre, double reach) noexcept nogil
    cdef void measure(self, Point centre, Box box, double* distances) noexcept nogil
    cdef bint is_present(self, index peak) noexcept nogil
    cdef int put(self, index peak, Point centre, const double* heights) except -1 nogil
    cdef int remove(self, index peak) except -1 nogil
    cdef index _reading_of(self, Point centre) noexcept nogil
    cdef Box _sample(self, const Curve* curve, Point centre) except * nogil
    cdef int _stamp(self, const Curve* curve, index peak, double sign, double* out) except -1 nogil


cdef Curve curve_of(object table, double density) except *
