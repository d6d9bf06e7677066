"""Finds pairs of correlated columns that help only together, so that a check sees neither.

Two columns with statistics z and z', and partial correlation r, gain
(z^2 + z'^2 - 2 r z z') / (1 - r^2). The last check has the statistics, and a few rows of X are
enough to estimate a high correlation.
"""

from libc.math cimport fabs, sqrt

from ..base.memory cimport keep_lowest, sort_ranked
from ..base.threads cimport spread, worthwhile
from ..base.vmath cimport (
    LANES, NARROW, STREAMS, Ahead, cross_6x16, dot, pieces, total, transpose_8, vectorised, zero,
)

cdef enum:
    STRIP = SAMPLED_ROWS * LANES
    RUN = 16 * LANES  # columns that are rated together

# A column's traits: with s the share of its square that the model leaves, z, sqrt(1 - s) and
# 1 / sqrt(s).
cdef enum:
    Z
    EXPLAINED
    INFLATION
    N_TRAITS

cdef float LEAST_SHARE = 0.3  # with less, the model's columns blur a correlation
cdef float LEAST_APART = 0.02  # of 1 - r^2, since the sample cannot tell less
cdef double LEAST_SQUARE = 1e-6  # of a standardised column in the sample, or it is constant there
cdef index VECTORS = 20  # the search costs at most as much as multiplying X by this many


cdef vectorised rate_partners(
    const float* correlations, const float* traits, index stride, const float* own, float bar,
    float* gains, index* n_above,
) noexcept nogil:
    """What the model explains of two close columns is taken to point the same way."""
    cdef float z = own[Z * stride], explained = own[EXPLAINED * stride], r, other
    cdef float inflation = own[INFLATION * stride], least_apart = LEAST_APART
    cdef float[RUN] found
    cdef int count = 0
    cdef index j
    for j in range(RUN):
        r = fabs(correlations[j]) - explained * traits[EXPLAINED * stride + j]
        r = min(max(r, <float>0) * inflation * traits[INFLATION * stride + j], <float>1)
        other = traits[Z * stride + j] - (r if correlations[j] > 0 else -r) * z
        found[j] = z * z + other * other / max(<float>1 - r * r, least_apart)
        count += found[j] > bar
    n_above[0] = count
    for j in range(RUN if count else 0):
        gains[j] = found[j]


cdef void find_partners(PairFinder finder, index first) noexcept nogil:
    """For NARROW of the halves, each one's best partner. Their keys get minus the pair's gain."""
    cdef index count = min(NARROW, finder._n_halves - first), h, i, j, run, column, n_above
    cdef Ranked* halves = finder._halves + first
    cdef float[NARROW * SAMPLED_ROWS] vectors
    cdef float[NARROW * RUN] correlations
    cdef float[RUN] gains
    for h in range(NARROW):
        column = halves[min(h, count - 1)].item
        for i in range(SAMPLED_ROWS):
            vectors[h * SAMPLED_ROWS + i] = finder._sample[
                column // LANES * STRIP + i * LANES + column % LANES
            ]
    for h in range(count):
        halves[h].key = -finder._bar
    for run in range(finder._stride // RUN):
        for j in range(RUN // LANES):
            cross_6x16(
                vectors, 1, SAMPLED_ROWS, finder._sample + run * RUN * SAMPLED_ROWS + j * STRIP,
                LANES, SAMPLED_ROWS, correlations + j * LANES, RUN, False, Ahead(NULL, 0, 0),
            )
        for h in range(count):
            rate_partners(
                correlations + h * RUN, finder._traits + run * RUN, finder._stride,
                finder._traits + halves[h].item, -halves[h].key, gains, &n_above,
            )
            for j in range(RUN if n_above else 0):
                if gains[j] > -halves[h].key:
                    halves[h].key, finder._partners[halves[h].item] = -gains[j], run * RUN + j


cdef void find_item(void* finder, index item, int thread) noexcept nogil:
    find_partners(<PairFinder>finder, item * NARROW)


cdef void normalise(double* columns, const double* weight, float* out) noexcept nogil:
    """Writes STREAMS gathered columns into a strip, centred and of unit length.

    Rows without weight get the mean of all rows, which is zero if the model has a constant.
    """
    cdef const void* lines[STREAMS]
    cdef double[STREAMS] centre, scale
    cdef double* x
    cdef double square
    cdef index i, j
    for j in range(STREAMS):
        x = columns + j * SAMPLED_ROWS
        for i in range(SAMPLED_ROWS):
            x[i] = x[i] if weight[i] > 0 else 0
        lines[j], centre[j] = x, total(x, SAMPLED_ROWS) / SAMPLED_ROWS
        square = dot(x, x, SAMPLED_ROWS) - SAMPLED_ROWS * centre[j] * centre[j]
        scale[j] = 1 / sqrt(square) if square > LEAST_SQUARE else 0
    transpose_8(lines, False, centre, scale, NULL, SAMPLED_ROWS, out)


cdef class PairFinder(Workspace):
    def __init__(self, Design design, Probe probe, ColumnGains gains):
        self.design, self.probe, self.gains = design, probe, gains
        self._stride = RUN * pieces(design.p, RUN)

    cdef index find(self, double bar, double correlation, const double* weight) except -1 nogil:
        """Lists pairs that seem to gain more than `bar`, and returns their number.

        None is expected to be closer than `correlation`, which tells what its better half gains.
        """
        self._bar = bar
        self._list_halves(bar * (1 - correlation) / 2)
        if self._n_halves and not self.has_sample:
            self._take_sample(weight)
        spread(
            find_item, <void*>self, pieces(self._n_halves, NARROW),
            worthwhile(
                self.probe.team.threads, self._n_halves * self._stride * SAMPLED_ROWS / LANES
            ),
        )
        return self._keep_best()

    cdef int _list_halves(self, double least_gain) except -1 nogil:
        cdef index p = self.design.p, stride = self._stride, count = 0, j
        cdef float share
        self.floats(&self._traits, N_TRAITS * stride)
        self.reserve(&self._halves, p, sizeof(Ranked))
        self.indices(&self._partners, p)
        for j in range(stride):
            share = self.gains.share[j] if j < p else 0
            self._traits[Z * stride + j] = self._traits[INFLATION * stride + j] = 0
            self._traits[EXPLAINED * stride + j] = sqrt(max(1 - share, 0))
            if share > LEAST_SHARE:
                self._traits[Z * stride + j] = self.gains.standardised[j]
                self._traits[INFLATION * stride + j] = 1 / sqrt(share)
                self._halves[count] = Ranked(-self.gains.add_gain[j], j)
                count += self.gains.add_gain[j] > least_gain
        self._n_halves = keep_lowest(self._halves, count, VECTORS * self.design.n // SAMPLED_ROWS)
        return 0

    cdef int _take_sample(self, const double* weight) except -1 nogil:
        """Consecutive rows, from the first that is present."""
        cdef index batch = RUN * pieces(min(self.design.stretch // 16, self._stride), RUN)
        cdef index first = 0, row = 0, count, j
        while weight[row] == 0 and row + SAMPLED_ROWS < self.design.n:
            row += 1
        self.floats(&self._sample, self._stride * SAMPLED_ROWS)
        self.doubles(&self._gathered, batch * SAMPLED_ROWS)
        self.indices(&self._numbers, batch)
        while first < self._stride:
            self.probe.team.poll()
            count = min(batch, self.design.p - first)
            for j in range(count):
                self._numbers[j] = first + j
            self.design.gather(
                self.probe, self._numbers, count, row, SAMPLED_ROWS, self._gathered, SAMPLED_ROWS
            )
            zero(self._gathered + count * SAMPLED_ROWS, (batch - count) * SAMPLED_ROWS)
            for j in range(min(batch, self._stride - first) // STREAMS):
                normalise(
                    self._gathered + j * STREAMS * SAMPLED_ROWS, weight + row,
                    self._sample + first * SAMPLED_ROWS + j // 2 * STRIP + j % 2 * STREAMS,
                )
            first += batch
        self.has_sample = True
        return 0

    cdef index _keep_best(self) noexcept nogil:
        """No column is in two of them."""
        cdef index count = 0, h, half, partner, j
        cdef bint is_new
        sort_ranked(self._halves, self._n_halves)
        for h in range(self._n_halves):
            if count == 2 * MOST_PAIRS or not -self._halves[h].key > self._bar:
                break
            half = self._halves[h].item
            partner = self._partners[half]
            is_new = partner != half and partner < self.design.p
            for j in range(count):
                is_new &= self.columns[j] != half and self.columns[j] != partner
            if is_new:
                self.columns[count], self.columns[count + 1] = half, partner
                count += 2
        return count // 2
