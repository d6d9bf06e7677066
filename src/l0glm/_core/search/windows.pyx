"""The search on a banded design, in time linear in its length.

Columns are ordered by their first row; a column's place in that order is its position. Each
window of positions is a small dense problem for the ordinary local search, with all other
coefficients held fixed. Windows overlap by half. A banded refit joins them up after each sweep.
"""

from libc.math cimport INFINITY, fabs
from libc.string cimport memset

from ..base.memory cimport Workspace
from ..base.threads cimport spread_watched
from ..base.vmath cimport copy, pieces
from ..design.design cimport Nonzeros
from ..model.channel cimport Channel, present_dispersion
from ..model.model cimport Counters, Model
from ..problem.working_set cimport WorkingSet
from .descent cimport Descent

from ..design.dense_panel import DensePanel

cdef enum Progress:  # the best search that has left a window as it is now
    STALE
    QUICK
    THOROUGH

cdef int MOST_SWEEPS = 60
cdef double MOST_MARKUP = 2.0**60
cdef double LEAST_CHARGE = 1e-4  # a smaller one is lost in the moves' tolerances at any markup
cdef int CLEAR_CHANNELS = 8  # so many show each peak clearly, and only its place is in doubt
cdef double EFFORT = 1e6  # of the kicks, per window and channel
# The banded refit disturbs all windows if it gains this much for each, or moves the dispersion
# or the charge by this share.
cdef double DISTURBING_GAIN = 0.1, DISTURBING_SHARE = 0.03
cdef double ROUGH = 8  # times as much, in a search that is not the last


cdef class Worker(Workspace):
    """One thread's small problem."""

    cdef WorkingSet working
    cdef Model model
    cdef Descent descent
    cdef double* offsets

    def __init__(self, Model whole):
        panel = DensePanel(whole.working.task.design, whole.working.panel.probe.serial())
        self.working = WorkingSet(whole.working.task, whole.working.survey, panel)
        self.model = Model(self.working, whole.n_channels)
        self.descent = Descent(self.model)
        self.descent.effort = EFFORT * whole.n_channels
        self.descent.kicks.adds_many = whole.n_channels < CLEAR_CHANNELS

    cdef int load(self, Windows windows, index first, index end) except -1 nogil:
        cdef index first_row = windows.first_row[first], end_row = 0, position, c
        for position in range(first, end):
            end_row = max(end_row, windows.end_row[position])
        self.working.shrinkage = windows.model.working.shrinkage
        self.working.prior = windows.model.working.prior
        self.working.prior_share = windows.model.working.prior_share
        self.working.barred = windows.model.working.barred
        self.working.reset(first_row, end_row - first_row)
        self.working.admit(windows.task.band_order + first, end - first)
        self.doubles(&self.offsets, self.model.n_channels * self.working.n_rows)
        for c in range(self.model.n_channels):
            self.load_channel(windows, <Channel>self.model.channels[c], c, first, end)
        self.model.start_over(False)
        for position in range(first, end):
            if windows.chosen[position]:
                self.model.support.toggle(1 + position - first)
        self.model.penalty.price_by(
            windows.model.penalty.goal, windows.model.penalty.n,
            windows._selected - self.model.support.count,
        )
        self.descent.forget()
        self.descent.moves.cap = end - first
        return 0

    cdef int load_channel(
        self, Windows windows, Channel channel, index c, index first, index end
    ) except -1 nogil:
        cdef index n = self.working.n_rows, first_row = self.working.panel.first_row
        cdef index length = windows.task.band_length, position, column, e, row
        cdef const double* heights = windows.heights + c * length
        cdef double* offset = self.offsets + c * n
        cdef double height
        cdef Nonzeros peak
        copy(windows.base + c * windows.design.n + first_row, offset, n)
        for position in range(max(first - windows.reach, 0), min(end + windows.reach, length)):
            if not first <= position < end and heights[position] != 0:
                column = windows.task.band_order[position]
                height = heights[position] * self.working.survey.scale[column]
                peak = windows.design.nonzeros_of(column)
                for e in range(peak.count):
                    row = peak.rows[e] - first_row
                    if 0 <= row < n:
                        offset[row] += height * peak.values[e]
        channel.bind_rows(<Channel>windows.model.channels[c], offset)
        channel.fix_dispersion(channel.scale.least * windows._markup)
        copy(heights + first, channel.coef + 1, end - first)
        return 0

    cdef int solve(self, Windows windows, index window) except -1 nogil:
        cdef index length = windows.task.band_length, position, c
        cdef index first = window * windows.stride, end = min(first + 2 * windows.stride, length)
        self.load(windows, first, end)
        if not self.model.refit(self.model.support):
            return 0
        self.descent.improve(windows._thorough)
        for position in range(first, end):
            if windows.chosen[position] != self.model.support.chosen[1 + position - first]:
                windows.chosen[position] = not windows.chosen[position]
                windows.changed[position] = True
        for c in range(self.model.n_channels):
            copy(
                (<Channel>self.model.channels[c]).coef + 1, windows.heights + c * length + first,
                end - first,
            )
        return 0


cdef int solve_item(void* windows, index item, int thread) except -1 nogil:
    return (<Worker>(<Windows>windows).workers[thread]).solve(
        <Windows>windows, (<Windows>windows)._queue[item]
    )


cdef void hand_over(Counters* part, Counters* whole) noexcept nogil:
    whole.refits += part.refits
    whole.moves += part.moves
    whole.kicks += part.kicks
    part[0] = Counters(0, 0, 0, 0)


cdef double unit_of(Model model) except? -1 nogil:
    """The next charge in units of deviance, summed over channels."""
    cdef double dispersion = 0
    cdef index c
    for c in range(model.n_channels):
        dispersion += present_dispersion(<Channel>model.channels[c])
    return dispersion * model.penalty.next_charge(model.support, 0)


cdef inline bint is_near(double unit, double earlier, double tolerance) noexcept nogil:
    return fabs(unit - earlier) < tolerance * DISTURBING_SHARE * earlier


cdef void spread_channel(Windows windows, Channel channel, index c) noexcept nogil:
    cdef index length = windows.task.band_length, position, block
    cdef double* heights = windows.heights + c * length
    for position in range(length):
        block = channel.working.place[windows.task.band_order[position]]
        heights[position] = channel.coef[block] if windows.chosen[position] else 0
    channel.newton.curvature.predict(
        channel.working.all_columns, channel.working.n_mandatory, channel.coef,
        channel.newton.offset, windows.base + c * windows.design.n,
    )


cdef class Windows(Strategy):
    def __init__(self, Model model):
        self.model, self.task, self.design = model, model.working.task, model.working.task.design
        self.threads = model.working.team.threads
        self.hold(&self.workers, [Worker(model) for _ in range(self.threads)])
        cdef index length = self.task.band_length
        self.stride = self.task.window // 2
        self.count = max(pieces(length, self.stride) - 1, 1)
        self._find_extents()
        # Windows of one colour share no row, so they can be solved at once and in any order.
        self.colours = 2 + pieces(self.reach, self.stride)
        self.doubles(&self.heights, model.n_channels * length)
        self.doubles(&self.base, model.n_channels * self.design.n)
        self.flags(&self.chosen, length)
        self.flags(&self.changed, length)
        self.flags(&self.progress, self.count)
        self.indices(&self._queue, length)

    cdef int _find_extents(self) except -1 nogil:
        """Also `reach`: how many positions apart two columns that share a row can be."""
        cdef index length = self.task.band_length, position
        cdef Nonzeros peak
        self.indices(&self.first_row, length)
        self.indices(&self.end_row, length)
        for position in range(length):
            peak = self.design.nonzeros_of(self.task.band_order[position])
            self.first_row[position] = peak.rows[0]
            self.end_row[position] = peak.rows[peak.count - 1] + 1
        for position in range(length):
            while (
                position + self.reach + 1 < length
                and self.first_row[position + self.reach + 1] < self.end_row[position]
            ):
                self.reach += 1
        return 0

    cdef void forget(self) noexcept nogil:
        """After a change of response or of the family's weights."""
        self._last_unit = 0

    cdef int minimise(self, index cap, bint thorough) except -1 nogil:
        """False if it had to raise the penalty to stay within the cap."""
        cdef bint careful = thorough and self._last_unit > 0, changed
        cdef double tolerance = 1 if thorough else ROUGH, unit
        cdef int thread
        if not (
            self._markup == 1 and self._last_support == self.model.support.fingerprint
            and is_near(unit_of(self.model), self._last_unit, 1)
        ):
            memset(self.progress, STALE, self.count)
        self._markup = 1
        for _ in range(MOST_SWEEPS):
            unit = unit_of(self.model)
            self._spread_out()
            changed = self._sweep(careful)
            if changed and (
                self._collect() > tolerance * DISTURBING_GAIN
                or not is_near(unit_of(self.model), unit, tolerance)
            ):
                memset(self.progress, STALE, self.count)
            elif not thorough or (careful and not changed):
                break
            careful = thorough
        while self.model.support.count > cap:
            self._markup *= 2
            memset(self.progress, STALE, self.count)
            self._spread_out()
            if (
                self._markup < MOST_MARKUP
                and self.model.penalty.next_charge(self.model.support, 0) > LEAST_CHARGE
            ):
                self._sweep(False)
            else:  # no multiple of this penalty would do
                memset(self.chosen, False, self.task.band_length)
            self._collect()
        self._last_support, self._last_unit = self.model.support.fingerprint, unit_of(self.model)
        for thread in range(self.threads):
            hand_over(&(<Worker>self.workers[thread]).model.counters, &self.model.counters)
        self.conclude(-INFINITY)
        return self._markup == 1

    cdef int _spread_out(self) except -1 nogil:
        """From the model to positions."""
        cdef index position, block, c
        self._selected = self.model.support.count
        for position in range(self.task.band_length):
            block = self.model.working.place[self.task.band_order[position]]
            self.chosen[position] = block and self.model.support.chosen[block]
        for c in range(self.model.n_channels):
            spread_channel(self, <Channel>self.model.channels[c], c)
        return 0

    cdef int _sweep(self, bint thorough) except -1 nogil:
        """Solves the windows that are not up to date. Returns whether the support changed."""
        cdef index length = self.task.band_length, colour, window, count, position, k
        cdef char level = THOROUGH if thorough else QUICK
        cdef bint any_change = False
        self._thorough = thorough
        for colour in range(self.colours):
            count, window = 0, colour
            while window < self.count:
                self._queue[count] = window
                count += self.progress[window] < level
                window += self.colours
            memset(self.changed, False, length)
            spread_watched(
                solve_item, <void*>self, count, self.threads, self.model.working.team.watch
            )
            for position in range(length):
                if self.changed[position]:
                    any_change = True
                    self._selected += 1 if self.chosen[position] else -1
                    for window in range(
                        max((position - self.reach // 2) // self.stride - 1, 0),
                        min((position + self.reach // 2) // self.stride + 1, self.count),
                    ):
                        self.progress[window] = STALE
            for k in range(count):
                self.progress[self._queue[k]] = level
        return any_change

    cdef double _collect(self) except? -1 nogil:
        """From positions to the model. Returns its refit's gain per window and channel."""
        cdef index length = self.task.band_length, count = 0, position, block, c
        cdef double gain = 0
        self.model.dismiss_selectable()
        for position in range(length):
            self._queue[count] = self.task.band_order[position]
            count += self.chosen[position]
        self.model.admit(self._queue, count)
        for position in range(length):
            if self.chosen[position]:
                block = self.model.working.place[self.task.band_order[position]]
                self.model.support.toggle(block)
                for c in range(self.model.n_channels):
                    (<Channel>self.model.channels[c]).coef[block] = (
                        self.heights[c * length + position]
                    )
        self.model.use_band(True)
        self.model.refit(self.model.support)
        for c in range(self.model.n_channels):
            gain += (<Channel>self.model.channels[c]).newton.progress()
        return gain / (self.count * self.model.n_channels)
