"""Columns whose worth a few extreme values hide from every quadratic model.

Those rows hold nearly all of the column's curvature. But where a row's loss levels off, as in any
family that can separate, a tiny coefficient fits them perfectly and leaves the column to the other
rows. So such a column is also scored on its bulk alone.
"""

from libc.math cimport fabs, sqrt

from ..base.memory cimport keep_lowest, sort_ranked
from ..base.vmath cimport copy, dot, largest, padded, smallest, total
from ..model.channel cimport present_dispersion
from ..problem.task cimport block_class, block_column, block_length

cdef index RUN = 16  # rows; two such runs are sampled
cdef index SAMPLED_TOGETHER = 4096, GATHERED_ENTRIES = 1 << 17, LEAST_GATHERED = 16
cdef double QUIET = 0.3  # of its variance: a normal column shows less in 0.4% of runs
cdef double DOMINATED = 0.6  # the most of a column's variance that is left without its outliers
cdef double FAR = 4  # standard deviations
cdef double RESOLVED = 1e-13  # the least variance, as a share of the mean square
cdef int MOST_TRIMS = 4

cdef struct Sums:  # over the rows, by weight
    double weight, first, second
    double score, pull  # of the scores, alone and times the column


cdef Sums sum_bulk(
    Nonzeros column, const double* weight, const double* score, Sums sums, double centre,
    double reach,
) noexcept nogil:
    """Within `reach` of `centre`. `sums` holds the weights and scores of all rows."""
    cdef index e, i
    cdef double x
    for e in range(column.count):
        i, x = column.rows[e] if column.rows else e, column.values[e]
        if fabs(x - centre) > reach:
            sums.weight -= weight[i]
            sums.score -= score[i]
        else:
            sums.first += weight[i] * x
            sums.second += weight[i] * x * x
            sums.pull += score[i] * x
    return sums


cdef double bulk_gain(
    Nonzeros column, const double* weight, const double* score, Sums whole
) noexcept nogil:
    """The best score statistic as outliers are trimmed off. Negative if none dominate."""
    cdef double centre = 0, reach = 1e300, best = -1, first_square = 0, last = 0, square, pull
    cdef Sums sums
    cdef int trim
    for trim in range(MOST_TRIMS + 1):
        sums = sum_bulk(column, weight, score, whole, centre, reach)
        centre = sums.first / sums.weight
        square, pull = sums.second - centre * sums.first, sums.pull - centre * sums.score
        if not square > RESOLVED * sums.second or square == last:
            break
        if trim == 0:
            first_square = square
        elif square < DOMINATED * first_square:
            best = max(best, pull * pull / square)
        reach, last = FAR * sqrt(square / sums.weight), square
    return best


cdef inline double variance_of(const double* x, index n) noexcept nogil:
    cdef double sum = total(x, n)
    return (dot(x, x, n) - sum * sum / n) / (n - 1)


cdef inline bint is_indicator(Nonzeros column) noexcept nogil:
    return column.count == 0 or (
        smallest(column.values, column.count) == largest(column.values, column.count)
    )


cdef class Outliers(Workspace):
    def __init__(self, Model model):
        self.model, self.working, self.task = model, model.working, model.working.task
        self.design, self.probe = self.task.design, model.working.panel.probe

    cdef int _list_suspects(self) except -1 nogil:
        """Dense columns that are too quiet on a few rows, and sparse ones of several values."""
        cdef index rows = min(2 * RUN, self.design.n), half = rows // 2, count = 0, block, member, j
        cdef const double* sample
        cdef double spread
        cdef bint is_suspect
        self.indices(&self._suspects, self.design.p)
        self.indices(&self._blocks, self.design.p)
        for block in range(self.task.n_blocks):
            for member in range(block_length(self.task, block)):
                self._suspects[count] = block_column(self.task, block, member)
                self._blocks[count] = block
                count += self.working.survey.scale[self._suspects[count]] > 0
        self.doubles(&self._values, 2 * RUN * min(SAMPLED_TOGETHER, count))
        self.count, self.has_suspects = 0, True
        for j in range(count):
            if self.design.sparse:
                is_suspect = not is_indicator(
                    self.design.nonzeros_of(self._suspects[j])
                )
            else:
                if j % SAMPLED_TOGETHER == 0:
                    self.probe.team.poll()
                    self.design.gather(
                        self.probe, self._suspects + j, min(SAMPLED_TOGETHER, count - j), 0, rows,
                        self._values, 2 * RUN,
                    )
                sample = self._values + j % SAMPLED_TOGETHER * 2 * RUN
                spread = self.working.survey.spread[self._suspects[j]]
                is_suspect = QUIET * spread * spread > min(
                    variance_of(sample, half), variance_of(sample + half, half)
                )
            self._suspects[self.count] = self._suspects[j]
            self._blocks[self.count] = self._blocks[j]
            self.count += is_suspect
        return 0

    cdef int _read(self, index suspect, Nonzeros* column) except -1 nogil:
        """Suspects must be read in turn."""
        cdef index n = self.design.n, stride = padded(n)
        cdef index batch = min(max(GATHERED_ENTRIES // stride, LEAST_GATHERED), self.count)
        if suspect % batch == 0:
            self.probe.team.poll()
        if self.design.sparse:
            column[0] = self.design.nonzeros_of(self._suspects[suspect])
            return 0
        if suspect % batch == 0:
            self.doubles(&self._values, batch * stride)
            self.design.gather(
                self.probe, self._suspects + suspect, min(batch, self.count - suspect), 0, n,
                self._values, stride,
            )
        column[0] = Nonzeros(self._values + suspect % batch * stride, NULL, n)
        return 0

    cdef int _take_weights(self) except -1 nogil:
        cdef index n = self.design.n, width = self.working.width, c, t
        cdef double* weight
        self.model.anchor()
        self.doubles(&self._weights, self.model.n_channels * width * (n + 2))
        for c in range(self.model.n_channels):
            for t in range(width):
                weight = self._weights + (c * width + t) * (n + 2)
                copy((<Channel>self.model.channels[c]).anchor.weights(t, t), weight, n)
                weight[n] = total(weight, n)
                weight[n + 1] = total((<Channel>self.model.channels[c]).anchor.score + t * n, n)
        return 0

    cdef double _gain(self, Nonzeros column) noexcept nogil:
        """In -2 loglik, as if the model's columns were unrelated to it; -1 without outliers."""
        cdef index n = self.design.n, width = self.working.width, c, t
        cdef double result = -1, gain
        cdef const double* weight
        for c in range(self.model.n_channels):
            for t in range(width):
                weight = self._weights + (c * width + t) * (n + 2)
                gain = bulk_gain(
                    column, weight, (<Channel>self.model.channels[c]).anchor.score + t * n,
                    Sums(weight[n], 0, 0, weight[n + 1], 0),
                )
                if gain >= 0:
                    result = max(result, 0) + gain / present_dispersion(
                        <Channel>self.model.channels[c]
                    )
        return result

    cdef index find(self, double least_share, index wanted) except -1 nogil:
        """Lists the blocks outside the model whose bulk earns most of their charge, and at least
        this share. Suspects that prove innocent are not read again."""
        cdef index kept = 0, found = 0, suspect, block, place
        cdef double gain, charge
        cdef Nonzeros column
        if not self.has_suspects:
            self._list_suspects()
        if self.count == 0:
            return 0
        self._take_weights()
        self.reserve(&self.hidden, self.count, sizeof(Ranked))
        for suspect in range(self.count):
            self._read(suspect, &column)
            block = self._blocks[suspect]
            place = self.working.place[block]
            if not (place and self.model.support.chosen[place]):
                gain = self._gain(column)
                if gain < 0:
                    continue
                if found == 0 or self.hidden[found - 1].item != block:
                    self.hidden[found] = Ranked(0, block)
                    found += 1
                charge = self.model.penalty.next_charge(
                    self.model.support, block_class(self.task, block)
                )
                self.hidden[found - 1].key -= gain / max(charge, 1e-300)
            self._suspects[kept], self._blocks[kept] = self._suspects[suspect], block
            kept += 1
        self.count = kept
        found = keep_lowest(self.hidden, found, wanted)
        sort_ranked(self.hidden, found)
        while found and not -self.hidden[found - 1].key > least_share:
            found -= 1
        return found
