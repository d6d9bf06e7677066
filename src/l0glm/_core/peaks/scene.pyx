"""Readings on a grid, the peaks that explain them, and the mean that those add up to.

A spectrum is a grid of one row. Arrays are shared with the caller, who may change their values.
"""

from libc.math cimport sqrt

from ..base.memory cimport address
from ..base.vmath cimport add_scaled, copy, largest, zero

import numpy as np


cdef inline index first_from(const double* x, index n, double value) noexcept nogil:
    """The first place in the rising x that is not below the value."""
    cdef index low = 0, middle
    while low < n:
        middle = (low + n) // 2
        if x[middle] < value:
            low = middle + 1
        else:
            n = middle
    return low


cdef Curve curve_of(object table, double density) except *:
    """The table has one spare value at its end, for rounding."""
    return Curve(<double*>address(table, 8), (len(table) - 2) / (2 * density), density)


cdef class Scene(Workspace):
    def __init__(self, down, across, widths, y, weight, mean, bint is_counts):
        self._arrays, self.is_counts = (down, across, widths, y, weight, mean), is_counts
        self.n_rows, self.n_columns, self.n_channels = len(down), len(across), len(y)
        self.n, self.n_axes = self.n_rows * self.n_columns, 1 + (self.n_rows > 1)
        self.down, self.across = <double*>address(down, 8), <double*>address(across, 8)
        self.widths, self.y = <double*>address(widths, 8), <double*>address(y, 8)
        self.weight, self.mean = <double*>address(weight, 8), <double*>address(mean, 8)
        self.indices(&self.first_peak, self.n)

    def load(self, shape, slope, double density, centres, heights):
        """Adds these peaks to the mean, which must hold the baseline alone."""
        cdef index count = len(centres), i
        cdef const Point* places = <Point*>address(centres, 8) if count else NULL
        cdef const double* values = <double*>address(heights, 8) if count else NULL
        self._tables = shape, slope
        self.shape, self.slope, self.count = curve_of(shape, density), curve_of(slope, density), 0
        with nogil:
            for i in range(self.n):
                self.first_peak[i] = -1
            for i in range(count):
                self.put(i, places[i], values + i * self.n_channels)

    def peaks(self):
        """Their centres and heights."""
        centres, heights = np.empty((self.count, 2)), np.empty((self.count, self.n_channels))
        if self.count:
            copy(<double*>self.centres, <double*>address(centres, 8), centres.size)
            copy(self.heights, <double*>address(heights, 8), heights.size)
        present = heights.any(axis=1)
        return centres[present], heights[present]

    def draw(self, table, double density):
        """The peaks as they would be with this shape."""
        result = np.zeros((self.n_channels, self.n))
        cdef double* out = <double*>address(result, 8)
        cdef Curve curve = curve_of(table, density)
        cdef index peak
        with nogil:
            for peak in range(self.count):
                self._stamp(&curve, peak, 1, out)
        return result

    def correlate(self, table, double density, centres, scores, information):
        """Σ f · scores and Σ f² · information, for the shape f at readings, in each channel."""
        cdef index count = len(centres), j, c, row, i, start, length, size = 0
        cdef bint was_inside, is_inside = False
        result = np.empty((2, self.n_channels, count))
        cdef double* out = <double*>address(result, 8)
        cdef const Point* places = <Point*>address(centres, 8)
        cdef const double* first = <double*>address(scores, 8)
        cdef const double* second = <double*>address(information, 8)
        cdef const double* values
        cdef Curve curve = curve_of(table, density)
        cdef double score, square
        cdef Box box
        with nogil:
            for j in range(count):
                box = self.box_around(places[j], curve.reach)
                length = box.right - box.left
                # In the interior of an image this is a convolution, with one kernel.
                was_inside, is_inside = is_inside, (
                    0 < box.top and box.bottom < self.n_rows
                    and 0 < box.left and box.right < self.n_columns
                )
                if not (was_inside and is_inside and size_of(box) == size):
                    size = size_of(self._sample(&curve, places[j]))
                for c in range(self.n_channels):
                    score = square = 0
                    for row in range(box.top, box.bottom):
                        start = c * self.n + row * self.n_columns + box.left
                        values = self._values + (row - box.top) * length
                        for i in range(length):
                            score += values[i] * first[start + i]
                            square += values[i] * values[i] * second[start + i]
                    out[c * count + j], out[(self.n_channels + c) * count + j] = score, square
        return result

    cdef double width_at(self, Point centre) noexcept nogil:
        cdef index i = min(max(first_from(self.across, self.n_columns, centre.across), 1),
                           self.n_columns - 1)
        cdef double share = (self.across[i] - centre.across) / (self.across[i] - self.across[i - 1])
        return self.widths[i] + min(max(share, 0.0), 1.0) * (self.widths[i - 1] - self.widths[i])

    cdef Box box_around(self, Point centre, double reach) noexcept nogil:
        """The reach is in widths."""
        reach *= self.width_at(centre)
        return Box(
            first_from(self.down, self.n_rows, centre.down - reach),
            first_from(self.down, self.n_rows, centre.down + reach),
            first_from(self.across, self.n_columns, centre.across - reach),
            first_from(self.across, self.n_columns, centre.across + reach),
        )

    cdef void measure(self, Point centre, Box box, double* distances) noexcept nogil:
        """In widths, row by row. They have a sign in a spectrum."""
        cdef double scale = 1 / self.width_at(centre), down
        cdef const double* across = self.across + box.left
        cdef index length = box.right - box.left, row, i
        for row in range(box.top, box.bottom):
            down = (self.down[row] - centre.down) * scale
            for i in range(length):
                distances[i] = (across[i] - centre.across) * scale
            for i in range(length if self.n_axes == 2 else 0):
                distances[i] = sqrt(distances[i] * distances[i] + down * down)
            distances += length

    cdef bint is_present(self, index peak) noexcept nogil:
        return largest(self.heights + peak * self.n_channels, self.n_channels) > 0

    cdef int put(self, index peak, Point centre, const double* heights) except -1 nogil:
        """At a place that is free, or at `count` for a new one."""
        cdef index reading = self._reading_of(centre)
        if peak == self.count:
            self.count += 1
            self.reserve(&self.centres, self.count, sizeof(Point))
            self.doubles(&self.heights, self.count * self.n_channels)
            self.indices(&self.next_peak, self.count)
        self.centres[peak] = centre
        copy(heights, self.heights + peak * self.n_channels, self.n_channels)
        if self.is_present(peak):
            self.next_peak[peak], self.first_peak[reading] = self.first_peak[reading], peak
        return self._stamp(&self.shape, peak, 1, self.mean)

    cdef int remove(self, index peak) except -1 nogil:
        cdef index* link = self.first_peak + self._reading_of(self.centres[peak])
        while link[0] != peak:
            link = self.next_peak + link[0]
        link[0] = self.next_peak[peak]
        self._stamp(&self.shape, peak, -1, self.mean)
        zero(self.heights + peak * self.n_channels, self.n_channels)
        return 0

    cdef index _reading_of(self, Point centre) noexcept nogil:
        return (
            first_from(self.down, self.n_rows - 1, centre.down) * self.n_columns
            + first_from(self.across, self.n_columns - 1, centre.across)
        )

    cdef Box _sample(self, const Curve* curve, Point centre) except * nogil:
        """Fills `_values` over the box that it returns."""
        cdef Box box = self.box_around(centre, curve.reach)
        cdef index size = size_of(box), i
        self.doubles(&self._distances, size + 1)
        self.doubles(&self._values, size + 1)
        self.measure(centre, box, self._distances)
        for i in range(size):
            self._values[i] = value_at(curve, self._distances[i])
        return box

    cdef int _stamp(self, const Curve* curve, index peak, double sign, double* out) except -1 nogil:
        cdef Box box = self._sample(curve, self.centres[peak])
        cdef index length = box.right - box.left, c, row
        cdef double height
        for c in range(self.n_channels):
            height = sign * self.heights[peak * self.n_channels + c]
            for row in range(box.top, box.bottom if height else box.top):
                add_scaled(
                    height, self._values + (row - box.top) * length,
                    out + c * self.n + row * self.n_columns + box.left, length,
                )
        return 0
