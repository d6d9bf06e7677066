"""Chooses the blocks of X that the working set should admit."""

from libc.math cimport INFINITY, fabs

from ..base.memory cimport keep_lowest, sort_ranked
from ..model.channel cimport Channel
from ..problem.task cimport block_class, block_column, block_length
from ..problem.working_set cimport scramble
from .pairs cimport SAMPLED_ROWS

cdef index MOST_PAIRED = 1 << 15  # columns; among more, the pair finder's sample takes real memory
cdef index MOST_HIDDEN = 8  # blocks behind outliers that earn a refit,
cdef double HIDDEN_SHARE = 0.4  # if their bulk seems to gain this share of their charge


cdef class Shortlist(Workspace):
    def __init__(self, Model model):
        self.model, self.working, self.task = model, model.working, model.working.task
        self.scan = Scan(model)
        design = self.task.design
        if self.task.group_start:
            self.groups = GroupGains(self.task, model.working.panel)
        elif (
            model.n_channels * self.working.width == 1 and not self.working.panel.is_sparse
            and design.n >= 2 * SAMPLED_ROWS and design.p <= MOST_PAIRED
        ):
            self.pairs = PairFinder(design, self.scan.probe, self.scan.gains)
        if model.first.family.can_separate:
            self.outliers = Outliers(model)
        self.scan.gains.keeps_statistics = self.groups is not None or self.pairs is not None

    cdef void forget_survey(self) noexcept nogil:
        self.scan.has_within = False
        if self.groups is not None:
            self.groups.ready = False
        if self.pairs is not None:
            self.pairs.has_sample = False
        if self.outliers is not None:
            self.outliers.has_suspects = False

    cdef bint _is_eligible(self, index block) noexcept nogil:
        cdef index member, column, c
        if self.working.place[block] or (self.task.closed and self.task.closed[block]):
            return False
        for member in range(block_length(self.task, block)):
            column = block_column(self.task, block, member)
            for c in range(self.model.n_channels if self.working.survey.scale[column] > 0 else 0):
                if self.working.may_use((<Channel>self.model.channels[c]).number, column):
                    return True
        return False

    cdef index everything(self) except -1 nogil:
        """Lists all blocks that could enter and are not in the working set."""
        cdef index count = 0, block
        self.indices(&self.blocks, self.task.n_blocks)
        for block in range(self.task.n_blocks):
            self.blocks[count] = block
            count += self._is_eligible(block)
        return count

    cdef index at_intervals(self, index wanted) except -1 nogil:
        """Lists blocks from all over X, whatever they gain. Some may have been admitted."""
        wanted = min(wanted, self.task.n_blocks)
        cdef index count = 0, step = self.task.n_blocks // max(wanted, 1), block, k
        self.indices(&self.blocks, wanted)
        for k in range(wanted):  # unevenly, lest the intervals match a period of X
            block = self.blocks[count] = k * step + scramble(k) % step
            count += self.working.place[block] > 0 or self._is_eligible(block)
        return count

    cdef int _open_list(self, index wanted) except -1 nogil:
        self._n_ranked, self._wanted = 0, wanted
        return self.reserve(&self._ranked, 2 * wanted + 1, sizeof(Ranked))

    cdef double _enlist(self, index block, double key, double bar) noexcept nogil:
        """Takes a block whose key is below `bar`, and returns the bar for the next."""
        if not self._is_eligible(block):
            return bar
        self._ranked[self._n_ranked] = Ranked(key, block)
        self._n_ranked += 1
        if self._n_ranked <= 2 * self._wanted:
            return bar
        self._n_ranked = keep_lowest(self._ranked, self._n_ranked, self._wanted)
        return self._ranked[self._wanted].key

    cdef index _close_list(self) except -1 nogil:
        cdef index count = keep_lowest(self._ranked, self._n_ranked, self._wanted), k
        for k in range(count):
            self._ranked[k].key = 0
        sort_ranked(self._ranked, count)  # in X's order, so that rounding cannot reorder them
        self.indices(&self.blocks, count)
        for k in range(count):
            self.blocks[k] = self._ranked[k].item
        return count

    cdef index by_marginal(self, const float* marginal, index wanted) except -1 nogil:
        """Lists the ungrouped columns most correlated with the empty model's residual."""
        cdef double bar = INFINITY, key
        cdef index j
        self._open_list(wanted)
        for j in range(self.task.design.p):
            key = -marginal[j] if self.task.bounded and self.task.bounded[j] else -fabs(marginal[j])
            if key < bar:
                bar = self._enlist(j, key, bar)
        return self._close_list()

    cdef index by_check(self, index wanted, double surcharge, double reach) except -1 nogil:
        """Lists the blocks whose add or swap is best, if it loses less than `reach`.

        `surcharge` is what making room under the cap would cost.
        """
        cdef double bar = reach, loss
        cdef index block, c
        self.scan.run()
        self.doubles(&self._charges, self.task.n_classes)
        for c in range(self.task.n_classes):
            self._charges[c] = self.model.penalty.next_charge(self.model.support, c) + surcharge
        if self.task.group_start:
            self.groups.prepare(self.model.first.family.response.weight)
        self._open_list(wanted)
        for block in range(self.task.n_blocks):
            loss = min(add_loss(self, block), swap_loss(self, block))
            if loss < bar:
                bar = self._enlist(block, loss, bar)
        return self._close_list()

    cdef index by_adds(self, index wanted, double reach) except -1 nogil:
        """Like `by_check`, from the last one's scores and without the swaps."""
        cdef double bar = reach, loss
        cdef index block
        self._open_list(wanted)
        for block in range(self.task.n_blocks):
            loss = add_loss(self, block)
            if loss < bar:
                bar = self._enlist(block, loss, bar)
        return self._close_list()

    cdef index count_adds(self, index count) noexcept nogil:
        """How many of the first blocks on the shortlist do better as an add than as a swap."""
        cdef index adds = 0, k
        for k in range(count):
            adds += add_loss(self, self.blocks[k]) <= swap_loss(self, self.blocks[k])
        return adds

    cdef index by_outliers(self) except -1 nogil:
        """Lists blocks that outliers may hide, the likeliest first. Some may have been admitted."""
        cdef index found = self.outliers.find(HIDDEN_SHARE, MOST_HIDDEN), count = 0, block, k
        self.indices(&self.blocks, found)
        for k in range(found):
            block = self.blocks[count] = self.outliers.hidden[k].item
            count += self.working.place[block] > 0 or self._is_eligible(block)
        return count

    cdef index by_pairs(self, double bar, double correlation) except -1 nogil:
        """Lists, two by two, columns that may gain more than `bar` together. See `PairFinder`."""
        cdef const double* weight = self.model.first.family.response.weight
        cdef index found = self.pairs.find(bar, correlation, weight), count = 0, pair, a, b
        self.indices(&self.blocks, 2 * found)
        for pair in range(found):
            a, b = self.pairs.columns[2 * pair], self.pairs.columns[2 * pair + 1]
            if (self.working.place[a] or self._is_eligible(a)) and (
                self.working.place[b] or self._is_eligible(b)
            ):
                self.blocks[count], self.blocks[count + 1] = a, b
                count += 2
        return count


cdef inline double add_loss(Shortlist shortlist, index block) noexcept nogil:
    """The rise in the criterion, by the last check."""
    if shortlist.task.group_start == NULL:
        return shortlist._charges[0] - shortlist.scan.gains.add_gain[block]
    return shortlist._charges[block_class(shortlist.task, block)] - shortlist.groups.gain(
        block, shortlist.scan.gains
    )


cdef inline double swap_loss(Shortlist shortlist, index block) noexcept nogil:
    """The same for the best swap of one of its columns."""
    cdef const float* gain = shortlist.scan.gains.swap_gain
    cdef double loss = -gain[block_column(shortlist.task, block, 0)]
    cdef index member
    for member in range(1, block_length(shortlist.task, block)):
        loss = min(loss, -gain[block_column(shortlist.task, block, member)])
    return loss
