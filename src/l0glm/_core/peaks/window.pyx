"""A few neighbouring peaks, fitted by damped Fisher scoring with all others held fixed.

Channels share only the centres, so each one's heights are swept out of its own normal equations,
and what is left is summed. The unknowns are the heights, the centres and any extras, in that
order, and the residual is the last column.
"""

from libc.math cimport fabs, hypot, sqrt

from ..base.vmath cimport add_scaled, copy, dot, total, vlog, zero
from .scene cimport size_of, value_at

cdef double NEIGHBOURLY = 1.6  # widths within which peaks are fitted together
cdef double LONGEST_STEP = 0.4, MOST_OUTSIDE = 0.5  # of a centre, in widths
cdef double MOST_SHRINKING = 0.1  # of a height in one step
cdef double TOLERANCE = 0.01  # in deviance
cdef double LEAST_DAMPING = 1e-7, TINY = 1e-100
cdef int MOST_STEPS = 40


cdef void sweep(double* a, index first, index end, index pivot) noexcept nogil:
    """Afterwards the pivot's row holds regressions on it. One that is not positive is left out."""
    cdef double* own = a + pivot * STRIDE
    cdef double inverse = 1 / own[pivot] if own[pivot] > 0 else 0, factor
    cdef index i
    for i in range(first, end):
        if i != pivot:
            factor = a[i * STRIDE + pivot] * inverse
            add_scaled(-factor, own + first, a + i * STRIDE + first, end - first)
            a[i * STRIDE + pivot] = factor
    for i in range(first, end):
        own[i] *= inverse
    own[pivot] = -inverse


cdef inline double clipped(double value, double least, double most) noexcept nogil:
    return min(max(value, least), most)


cdef class Window(Workspace):
    def __init__(self, Scene scene):
        self.scene = scene
        self.doubles(&self.guess.heights, MOST_PEAKS * scene.n_channels)
        self.doubles(&self.kept.heights, MOST_PEAKS * scene.n_channels)
        self.doubles(&self._before.heights, MOST_PEAKS * scene.n_channels)
        self.doubles(&self.equations, STRIDE * STRIDE * scene.n_channels)

    cdef int _find_members(self, Point centre) except -1 nogil:
        cdef Box box = self.scene.box_around(centre, NEIGHBOURLY)
        cdef double[MOST_PEAKS] gaps
        cdef double gap, most = NEIGHBOURLY * self.scene.width_at(centre)
        cdef index row, column, peak, j
        self.n_members = 0
        for row in range(
            min(box.top, self.scene.n_rows - 1), min(box.bottom + 1, self.scene.n_rows)
        ):
            for column in range(
                min(box.left, self.scene.n_columns - 1), min(box.right + 1, self.scene.n_columns)
            ):
                peak = self.scene.first_peak[row * self.scene.n_columns + column]
                while peak >= 0:
                    gap = hypot(
                        self.scene.centres[peak].down - centre.down,
                        self.scene.centres[peak].across - centre.across,
                    )
                    if gap < most:
                        j = self.n_members
                        while j and gaps[j - 1] > gap:
                            gaps[j], self.members[j] = gaps[j - 1], self.members[j - 1]
                            j -= 1
                        gaps[j], self.members[j] = gap, peak
                        self.n_members = min(self.n_members + 1, MOST_PEAKS - 1)
                    peak = self.scene.next_peak[peak]
        return 0

    cdef int open(self, Point centre, double reach) except -1 nogil:
        """On the peaks near the centre, and the readings within `reach` widths of any."""
        cdef index channels = self.scene.n_channels, j, c, row, length, start, place = 0
        cdef Box own
        self._find_members(centre)
        self.box, self.guess.count = self.scene.box_around(centre, reach), self.n_members
        zero(self.guess.heights, MOST_PEAKS * channels)
        for j in range(self.n_members):
            self.guess.centres[j] = self.scene.centres[self.members[j]]
            own = self.scene.box_around(self.guess.centres[j], reach)
            self.box = Box(
                min(own.top, self.box.top), max(own.bottom, self.box.bottom),
                min(own.left, self.box.left), max(own.right, self.box.right),
            )
            for c in range(channels):
                self.guess.heights[c * MOST_PEAKS + j] = (
                    self.scene.heights[self.members[j] * channels + c]
                )
        self.size, length = size_of(self.box), self.box.right - self.box.left
        cdef index room = self.size + 1
        self.doubles(&self.y, 3 * channels * room)
        self.weight, self.rest = self.y + channels * room, self.y + 2 * channels * room
        self.doubles(&self.distances, 4 * MOST_PEAKS * room)
        self.shapes = self.distances + MOST_PEAKS * room
        self._slopes = self.shapes + MOST_PEAKS * room
        self.doubles(&self.residual, 4 * room)
        self.information, self._mean = self.residual + room, self.residual + 2 * room
        self._logs = self.residual + 3 * room
        self.doubles(&self._columns, STRIDE * room)
        self.sample()
        for c in range(channels):
            for row in range(self.box.top, self.box.bottom):
                start = c * self.scene.n + row * self.scene.n_columns + self.box.left
                copy(self.scene.y + start, self.y + place, length)
                copy(self.scene.weight + start, self.weight + place, length)
                copy(self.scene.mean + start, self.rest + place, length)
                place += length
            for j in range(self.n_members):
                if self.guess.heights[c * MOST_PEAKS + j]:
                    add_scaled(
                        -self.guess.heights[c * MOST_PEAKS + j], self.shapes + j * self.size,
                        self.rest + c * self.size, self.size,
                    )
        return 0

    cdef int commit(self) except -1 nogil:
        """Puts the guess in the scene, in place of the members."""
        cdef index j, c
        for j in range(self.n_members):
            self.scene.remove(self.members[j])
        for j in range(self.guess.count):
            for c in range(self.scene.n_channels):
                self._before.heights[c] = self.guess.heights[c * MOST_PEAKS + j]
            self.scene.put(
                self.members[j] if j < self.n_members else self.scene.count,
                self.guess.centres[j], self._before.heights,
            )
        return 0

    cdef void assign(self, const Guess* source, Guess* target) noexcept nogil:
        target.count, target.centres = source.count, source.centres
        copy(source.heights, target.heights, MOST_PEAKS * self.scene.n_channels)

    cdef void sample(self) noexcept nogil:
        """The shapes at the guess's centres, and their derivatives by those."""
        cdef index size = self.size, length = self.box.right - self.box.left, j, i, row, column
        cdef Curve shape = self.scene.shape, slope = self.scene.slope
        cdef double scale, pull, down
        cdef double* distances
        cdef double* slopes
        cdef Point centre
        for j in range(self.guess.count):
            centre, distances = self.guess.centres[j], self.distances + j * size
            slopes = self._slopes + j * self.scene.n_axes * size
            scale = 1 / self.scene.width_at(centre)
            self.scene.measure(centre, self.box, distances)
            for i in range(size):
                self.shapes[j * size + i] = value_at(&shape, distances[i])
                slopes[i] = -scale * value_at(&slope, distances[i])
            for row in range(self.box.bottom - self.box.top if self.scene.n_axes == 2 else 0):
                down = self.scene.down[self.box.top + row] - centre.down
                for column in range(length):
                    i = row * length + column
                    pull = slopes[i] * scale / (distances[i] + 1e-9)
                    slopes[i] = pull * (self.scene.across[self.box.left + column] - centre.across)
                    slopes[size + i] = pull * down

    cdef bint has_peaks(self, index channel) noexcept nogil:
        return total(self.guess.heights + channel * MOST_PEAKS, self.guess.count) > 0

    cdef double read(self, index channel) noexcept nogil:
        """Finds the channel's residual and information, and returns its deviance."""
        cdef index size = self.size, i
        cdef const double* y = self.y + channel * size
        cdef const double* weight = self.weight + channel * size
        cdef const double* heights = self.guess.heights + channel * MOST_PEAKS
        cdef double* mean = self._mean
        cdef double* terms = self._logs
        copy(self.rest + channel * size, mean, size)
        for i in range(self.guess.count):
            if heights[i]:
                add_scaled(heights[i], self.shapes + i * size, mean, size)
        for i in range(size):
            self.residual[i] = y[i] - mean[i]
        if not self.scene.is_counts:
            copy(weight, self.information, size)
            for i in range(size):
                terms[i] = self.residual[i] * self.residual[i]
            return dot(weight, terms, size)
        for i in range(size):
            mean[i] = 1 / max(mean[i], TINY)
            self.information[i] = weight[i] * mean[i]
            mean[i] = y[i] * mean[i] + TINY
        vlog(mean, terms, size)
        for i in range(size):
            terms[i] = y[i] * terms[i] - self.residual[i]
        return 2 * dot(weight, terms, size)

    cdef double loss(self, index first, index end) noexcept nogil:
        """The deviance of a range of channels."""
        cdef double deviance = 0
        cdef index c
        for c in range(first, end):
            deviance += self.read(c)
        return deviance

    cdef void _assemble(self, index channel, index n_centres) noexcept nogil:
        cdef index size = self.size, count = self.guess.count, axes = self.scene.n_axes, a, b, i
        cdef index last = count + n_centres + self.n_extras
        cdef const double* heights = self.guess.heights + channel * MOST_PEAKS
        cdef double* equations = self.equations + channel * STRIDE * STRIDE
        cdef double* roots = self._logs
        cdef double* column
        self.read(channel)
        for i in range(size):
            roots[i] = sqrt(self.information[i])
        zero(self._columns, (last + 1) * size)
        for a in range(last + 1):
            column = self._columns + a * size
            if a < count:
                add_scaled(heights[a] > 0, self.shapes + a * size, column, size)
            elif a < count + n_centres:
                b = a - count
                add_scaled(heights[b // axes], self._slopes + b * size, column, size)
            elif a < last:
                for b in range(count):
                    for i in range(size):
                        column[i] += heights[b] * value_at(
                            self.extras + a - count - n_centres, self.distances[b * size + i]
                        )
            else:
                copy(self.residual, column, size)
            for i in range(size):
                column[i] *= roots[i]
            for b in range(a + 1):
                equations[a * STRIDE + b] = dot(column, self._columns + b * size, size)
                equations[b * STRIDE + a] = equations[a * STRIDE + b]

    cdef void solve(self, index first, index end, bint moves, double damping) noexcept nogil:
        """Fills `equations` and `shared` at the guess."""
        cdef index count = self.guess.count, c, a
        cdef index n_centres = count * self.scene.n_axes if moves else 0
        cdef index order = count + n_centres + self.n_extras + 1
        cdef double* equations
        zero(self.shared, order * STRIDE)
        for c in range(first, end):
            if self.has_peaks(c):
                self._assemble(c, n_centres)
                equations = self.equations + c * STRIDE * STRIDE
                for a in range(count + n_centres):
                    equations[a * STRIDE + a] *= 1 + damping
                for a in range(count):
                    sweep(equations, 0, order, a)
                for a in range(count, order):
                    add_scaled(1, equations + a * STRIDE, self.shared + a * STRIDE, order)
        for a in range(count, count + n_centres):
            sweep(self.shared, count, order, a)

    cdef double _step(self, index first, index end, bint moves) noexcept nogil:
        """Moves the guess as `solve` says. Returns the longest move of a centre, in widths."""
        cdef index count = self.guess.count, axes = self.scene.n_axes, c, j, a
        cdef index n_centres = count * axes if moves else 0, last = count + n_centres
        cdef double[2 * MOST_PEAKS] shifts
        cdef double width, longest = 0, height
        cdef const double* row
        cdef Point* centre
        for j in range(count if moves else 0):
            centre = self.guess.centres + j
            width = self.scene.width_at(centre[0])
            for a in range(j * axes, (j + 1) * axes):
                shifts[a] = clipped(
                    self.shared[(count + a) * STRIDE + last],
                    -LONGEST_STEP * width, LONGEST_STEP * width,
                )
                longest = max(longest, fabs(shifts[a]) / width)
            centre.across = clipped(
                centre.across + shifts[j * axes], self.scene.across[0] - MOST_OUTSIDE * width,
                self.scene.across[self.scene.n_columns - 1] + MOST_OUTSIDE * width,
            )
            if axes == 2:
                centre.down = clipped(
                    centre.down + shifts[2 * j + 1], self.scene.down[0] - MOST_OUTSIDE * width,
                    self.scene.down[self.scene.n_rows - 1] + MOST_OUTSIDE * width,
                )
        for c in range(first, end):
            for j in range(count):
                height = self.guess.heights[c * MOST_PEAKS + j]
                if height > 0:
                    row = self.equations + (c * STRIDE + j) * STRIDE
                    self.guess.heights[c * MOST_PEAKS + j] = max(
                        height + row[last] - dot(row + count, shifts, n_centres),
                        MOST_SHRINKING * height,
                    )
        return longest

    cdef double fit(self, index first, index end, bint moves) noexcept nogil:
        """The heights in a range of channels and, if it `moves`, the centres. Returns the loss."""
        cdef index start = first * MOST_PEAKS, length = (end - first) * MOST_PEAKS, c
        cdef double damping = LEAST_DAMPING, idle = 0, best = 0, trial
        if moves:
            self.sample()
        for c in range(first, end):
            if self.has_peaks(c):
                best += self.read(c)
            else:
                idle += self.read(c)
        for _ in range(MOST_STEPS if self.guess.count else 0):
            self.solve(first, end, moves, damping)
            self._before.centres = self.guess.centres
            copy(self.guess.heights + start, self._before.heights + start, length)
            if self._step(first, end, moves):
                self.sample()
            trial = 0
            for c in range(first, end):
                trial += self.read(c) if self.has_peaks(c) else 0
            if trial <= best:
                best, trial, damping = trial, best, max(damping / 10, LEAST_DAMPING)
            else:
                self.guess.centres = self._before.centres
                copy(self._before.heights + start, self.guess.heights + start, length)
                damping = max(10 * damping, 1e-3)
                if moves:
                    self.sample()
            if fabs(trial - best) < TOLERANCE:
                break
        return best + idle
