"""Moves that lower the criterion: a peak may be dropped, split or added, or change channels."""

from libc.math cimport INFINITY, atan2, cos, fabs, hypot, sin, sqrt

from ..base.memory cimport Workspace, address
from ..base.vmath cimport copy, dot, index, weighted_dot, zero
from .scene cimport Curve, Point, Scene, curve_of
from .window cimport MOST_EXTRAS, MOST_PEAKS, STRIDE, Window

import numpy as np

cdef double WIDEST = 4  # widths from a peak that its window reads, however far its tails go
cdef double SPLIT = 0.25  # widths by which the halves start from the centre
cdef double BROADENED = 1.5  # the z of a peak's excess width from which a split is tried
cdef double SECURE = 5  # times the charge: with such a Wald statistic no drop is tried
cdef double PROMISING = 0.25  # of the charge: with a lower score statistic no entry is tried
cdef double CHOICE = 1  # per channel that may pick the better of two peaks in nearly one place
cdef double UNDAMPED = 1e-10


cdef class Refiner(Workspace):
    cdef Scene scene
    cdef Window window
    cdef index channels
    cdef public double peak_charge, entry_charge  # an entry is a nonzero height
    cdef char* _seen

    def __init__(self, Scene scene):
        self.scene, self.window, self.channels = scene, Window(scene), scene.n_channels

    def revise(self, bint splits):
        """Refits each peak with its neighbours. Returns how many were dropped or split."""
        cdef index peak, changes = 0
        cdef double value
        with nogil:
            for peak in range(self.scene.count):
                if self.scene.is_present(peak):
                    self._open(self.scene.centres[peak])
                    value = self._settle()
                    changes += self._try_drop(value) or (splits and self._try_split(value))
                    self.window.commit()
        return changes

    def offer(self, centres):
        """Tries a new peak at each centre. Returns how many stayed."""
        cdef index count = len(centres), j, changes = 0
        cdef const Point* places = <Point*>address(centres, 8) if count else NULL
        with nogil:
            for j in range(count):
                self._open(places[j])
                changes += self._try_add(places[j], self._settle())
                self.window.commit()
        return changes

    def survey(self, tables, double density, double reach):
        """What each cluster of peaks says of these changes of shape, its own unknowns adjusting.

        Returns its place, its number of readings, and the cross-products of the changes and the
        residual.
        """
        cdef Curve[MOST_EXTRAS] extras
        cdef index order = len(tables) + 1, count = 0, peak, j, c, skipped
        for j in range(order - 1):
            extras[j] = curve_of(tables[j], density)
        result = np.zeros((self.scene.count + 1, 2 + order * order))
        cdef double* out = <double*>address(result, 8)
        self.flags(&self._seen, self.scene.count + 1)
        with nogil:
            self.window.extras, self.window.n_extras = extras, order - 1
            for peak in range(self.scene.count):
                self._seen[peak] = not self.scene.is_present(peak)
            for peak in range(self.scene.count):
                if self._seen[peak]:
                    continue
                self.window.open(self.scene.centres[peak], reach)
                self.window.solve(0, self.channels, True, UNDAMPED)
                for j in range(self.window.n_members):
                    self._seen[self.window.members[j]] = True
                out[0] = self.scene.centres[peak].across
                for c in range(self.channels):
                    out[1] += self.window.size * self.window.has_peaks(c)
                skipped = self.window.n_members * (1 + self.scene.n_axes)
                for j in range(order):
                    copy(
                        self.window.shared + (skipped + j) * STRIDE + skipped,
                        out + 2 + j * order, order,
                    )
                out, count = out + 2 + order * order, count + 1
            self.window.n_extras = 0
        return result[:count, 0], result[:count, 1], result[:count, 2:].reshape(-1, order, order)

    def variances(self, widening, double density, double width_variance):
        """Of each peak's centre (across, down), and of its area per channel in units of height.

        `widening` is the shape's derivative by the log of the width, which has that variance.
        """
        result = np.zeros((self.scene.count + 1, 2 + self.channels))
        cdef double* out = <double*>address(result, 8)
        cdef Curve extra = curve_of(widening, density)
        cdef index peak
        with nogil:
            self.window.extras, self.window.n_extras = &extra, 1
            for peak in range(self.scene.count):
                self._open(self.scene.centres[peak])
                self.window.solve(0, self.channels, True, UNDAMPED)
                self._read_variances(width_variance, out + peak * (2 + self.channels))
            self.window.n_extras = 0
        return result[:-1, :2], result[:-1, 2:]

    cdef void _read_variances(self, double width_variance, double* out) noexcept nogil:
        """Of the window's first peak."""
        cdef index count = self.window.guess.count, axes = self.scene.n_axes, a, c
        cdef index extra = count * (1 + axes)
        cdef const double* shared = self.window.shared
        cdef const double* row
        cdef double pull
        for a in range(axes):
            row = shared + (count + a) * STRIDE
            out[a] = width_variance * row[extra] ** 2 - row[count + a]
        for c in range(self.channels):
            if self.window.guess.heights[c * MOST_PEAKS] > 0:
                row = self.window.equations + c * STRIDE * STRIDE
                pull = axes * self.window.guess.heights[c * MOST_PEAKS] - row[extra]
                for a in range(count, extra):
                    pull += row[a] * shared[a * STRIDE + extra]
                out[2 + c] = self._height_variance(c) + width_variance * pull * pull

    cdef double _height_variance(self, index channel) noexcept nogil:
        """Of the first peak, as the window was last solved."""
        cdef index count = self.window.guess.count, length = count * self.scene.n_axes, a
        cdef const double* row = self.window.equations + channel * STRIDE * STRIDE
        cdef double variance = -row[0]
        for a in range(count, count + length):
            variance -= row[a] * dot(self.window.shared + a * STRIDE + count, row + count, length)
        return variance

    cdef int _open(self, Point centre) except -1 nogil:
        return self.window.open(centre, min(self.scene.shape.reach, WIDEST))

    cdef double _charges(self) noexcept nogil:
        cdef index entries, j, c
        cdef double charges = 0
        for j in range(self.window.guess.count):
            entries = 0
            for c in range(self.channels):
                entries += self.window.guess.heights[c * MOST_PEAKS + j] > 0
            charges += self.peak_charge + entries * self.entry_charge if entries else 0
            if entries > 1 and self._has_twin(j):
                charges += entries * CHOICE
        return charges

    cdef bint _has_twin(self, index peak) noexcept nogil:
        cdef const Point* centres = self.window.guess.centres
        cdef double reach = SPLIT * self.scene.width_at(centres[peak])
        cdef index j, c
        for j in range(self.window.guess.count):
            if j != peak and fabs(centres[j].across - centres[peak].across) < reach:
                for c in range(self.channels):
                    if self.window.guess.heights[c * MOST_PEAKS + j] > 0:
                        return True
        return False

    cdef double _settle(self) noexcept nogil:
        """Fits the guess, and returns its criterion."""
        cdef double loss = self.window.fit(0, self.channels, True)
        cdef bint changed
        cdef index c
        for _ in range(3 if self.channels > 1 else 0):
            changed = False
            for c in range(self.channels):
                changed |= self._choose_entries(c)
            if not changed:
                break
            loss = self.window.fit(0, self.channels, True)
        return loss + self._charges()

    cdef double _first_height(self, index peak, double least_gain) noexcept nogil:
        """One step from zero in the channel last read, if that promises the gain."""
        cdef index size = self.window.size
        cdef const double* shape = self.window.shapes + peak * size
        cdef double score = weighted_dot(shape, self.window.residual, self.window.information, size)
        cdef double square = weighted_dot(shape, shape, self.window.information, size)
        return score / square if score > 0 and score * score > least_gain * square else 0

    cdef bint _choose_entries(self, index channel) noexcept nogil:
        """Lets each peak enter or leave this channel. Returns whether any did."""
        cdef double* heights = self.window.guess.heights + channel * MOST_PEAKS
        cdef double[MOST_PEAKS] before
        cdef double loss, trial
        cdef bint changed = False
        cdef index j
        for j in range(self.window.guess.count):
            loss = self.window.read(channel)
            copy(heights, before, MOST_PEAKS)
            heights[j] = 0 if before[j] else self._first_height(j, PROMISING * self.entry_charge)
            if heights[j] != before[j]:
                trial = self.window.fit(channel, channel + 1, False)
                if trial + (-self.entry_charge if before[j] else self.entry_charge) < loss:
                    changed = True
                else:
                    copy(before, heights, MOST_PEAKS)
        return changed

    cdef bint _keep_if_below(self, double value) noexcept nogil:
        """Settles the guess, or else goes back to the one that was kept."""
        if self._settle() < value - 0.1:
            return True
        self.window.assign(&self.window.kept, &self.window.guess)
        self.window.sample()
        return False

    cdef bint _try_drop(self, double value) noexcept nogil:
        """Drops the first peak. A close neighbour takes over its heights."""
        cdef double* heights = self.window.guess.heights
        cdef Point* centres = self.window.guess.centres
        cdef double own = 0, other = 0, bar = SECURE * (self.peak_charge + self.entry_charge)
        cdef index c
        if self.channels == 1 and heights[0] > 0:
            self.window.solve(0, 1, True, UNDAMPED)
            if heights[0] ** 2 > bar * self._height_variance(0) > 0:
                return False
        self.window.assign(&self.window.guess, &self.window.kept)
        cdef bint merges = self.window.guess.count > 1 and hypot(
            centres[0].down - centres[1].down, centres[0].across - centres[1].across
        ) < 0.7 * self.scene.width_at(centres[0])
        for c in range(self.channels):
            own, other = own + heights[c * MOST_PEAKS], other + heights[c * MOST_PEAKS + 1]
            heights[c * MOST_PEAKS + 1] += merges * heights[c * MOST_PEAKS]
            heights[c * MOST_PEAKS] = 0
        if merges and own > 0:
            centres[1].down += (centres[0].down - centres[1].down) * own / (own + other)
            centres[1].across += (centres[0].across - centres[1].across) * own / (own + other)
        self.window.guess.count -= 1
        centres[0] = centres[self.window.guess.count]
        for c in range(self.channels):
            heights[c * MOST_PEAKS] = heights[c * MOST_PEAKS + self.window.guess.count]
            heights[c * MOST_PEAKS + self.window.guess.count] = 0
        return self._keep_if_below(value)

    cdef bint _try_split(self, double value) noexcept nogil:
        """Splits the first peak, along the direction in which the data are wider than it."""
        cdef index new = self.window.guess.count, c
        cdef double angle = 0
        # With channels, two peaks can hide in one without widening it in any.
        if self.channels == 1 and self._broadening(&angle) < BROADENED:
            return False
        cdef double* heights = self.window.guess.heights
        cdef Point centre = self.window.guess.centres[0]
        cdef double step = SPLIT * self.scene.width_at(centre)
        cdef Point shift = Point(step * sin(angle), step * cos(angle))
        self.window.assign(&self.window.guess, &self.window.kept)
        self.window.guess.centres[0] = Point(centre.down - shift.down, centre.across - shift.across)
        self.window.guess.centres[new] = Point(
            centre.down + shift.down, centre.across + shift.across
        )
        self.window.guess.count += 1
        for c in range(self.channels):
            heights[c * MOST_PEAKS] /= 2
            heights[c * MOST_PEAKS + new] = heights[c * MOST_PEAKS]
        if self.channels > 1:  # each channel first takes the half that suits it
            self.window.sample()
            for c in range(self.channels):
                self._choose_entries(c)
        return self._keep_if_below(value)

    cdef double _broadening(self, double* angle) noexcept nogil:
        """The z of the residual's second moment about the first peak, where that is largest."""
        cdef Point centre = self.window.guess.centres[0]
        cdef double[3] moments
        cdef double[3] powers
        cdef double down, across, square, pull, score = 0, along
        cdef index row, column, i, turn
        zero(moments, 3)
        zero(powers, 3)
        self.window.read(0)
        for turn in range(2):
            i = 0
            for row in range(self.window.box.top, self.window.box.bottom):
                down = self.scene.down[row] - centre.down
                for column in range(self.window.box.left, self.window.box.right):
                    across = self.scene.across[column] - centre.across
                    pull = self.window.information[i] * self.window.shapes[i]
                    square, pull = pull * self.window.shapes[i], pull * self.window.residual[i]
                    i += 1
                    if turn == 0:
                        moments[0] += pull * (across * across - down * down)
                        moments[1] += pull * 2 * across * down
                        continue
                    along = (moments[0] * across + moments[1] * down) ** 2
                    score += pull * along
                    powers[0] += square
                    powers[1] += square * along
                    powers[2] += square * along * along
            if turn == 0:
                angle[0] = atan2(moments[1], moments[0]) / 2 if self.scene.n_axes == 2 else 0
                moments[0], moments[1] = cos(angle[0]), sin(angle[0])
        square = powers[2] - powers[1] ** 2 / powers[0]
        return score / sqrt(square) if square > 0 else -INFINITY

    cdef bint _try_add(self, Point centre, double value) noexcept nogil:
        cdef index new = self.window.guess.count, c
        cdef double least_gain = self.entry_charge if self.channels > 1 else 0
        self.window.assign(&self.window.guess, &self.window.kept)
        self.window.guess.centres[new] = centre
        self.window.guess.count += 1
        self.window.sample()
        for c in range(self.channels):
            self.window.read(c)
            self.window.guess.heights[c * MOST_PEAKS + new] = self._first_height(new, least_gain)
        return self._keep_if_below(value)
