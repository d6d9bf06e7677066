"""A node's supports by their number of blocks, each size with its own floor and ceiling.

Bounds raise the floors. A size is closed once its floor reaches its ceiling, so any penalty will
do, provided that a larger block never costs less than a smaller one.
"""

from libc.math cimport INFINITY, exp, fabs, log
from libc.string cimport memset

from ..base.vmath cimport fill
from ..family.family cimport scaled
from ..problem.task cimport block_class
from .node cimport FREE, IN


cdef double unscaled(const Scale* scale, double loss) noexcept nogil:
    """The inverse of `scaled`; minus infinity if no deviance gives less than `loss`."""
    cdef double deviance = loss * scale.least
    if scale.least != scale.most:
        deviance = scale.count * exp(loss / scale.count - 1)
        if deviance < scale.count * scale.least:
            deviance = (loss - scale.count * log(scale.least)) * scale.least
    return deviance if deviance > scale.floor else -INFINITY


cdef inline index class_of(WorkingSet working, index block) noexcept nogil:
    return block_class(working.task, working.block_source[block])


cdef class Sizes(Workspace):
    def __init__(self, WorkingSet working, Penalty like):
        self.working, self._counted = working, Support(working)
        self.penalty = Penalty(working.task.n_classes)
        self.penalty.price_by(like.goal, like.n, 0)
        self.scale = Scale(1, 1, 1, -INFINITY)
        self.indices(&self._free_by_class, working.task.n_classes)
        self.doubles(&self.charge, working.n_blocks + 1)
        self.doubles(&self.ceiling, working.n_blocks + 1)
        self.doubles(&self.floor, working.n_blocks + 1)

    cdef int begin(self, Node* node, double bar) except -1 nogil:
        self.node, self.bar = node, bar
        fill(self.floor, -INFINITY, node.most + 1)
        return 0

    cdef double charge_of(self, const char* state) except? -1 nogil:
        """The penalty of the IN blocks."""
        cdef index block
        cdef index* counts = self._counted.by_class
        memset(counts, 0, self.working.task.n_classes * sizeof(index))
        for block in range(self.working.n_mandatory, self.working.n_blocks):
            if state[block] == IN:
                counts[class_of(self.working, block)] += 1
        return self.penalty.cost(self._counted, -1, -1)

    cdef int recount(self) except -1 nogil:
        """After blocks have been decided. Returns whether any size is open."""
        cdef Node* node = self.node
        cdef index smallest = 0, block, size
        cdef index* taken = self._counted.by_class
        cdef double charge = self.charge_of(node.state)
        cdef index* counts = self._free_by_class
        memset(counts, 0, self.working.task.n_classes * sizeof(index))
        self.n_in = self.n_free = 0
        for block in range(self.working.n_mandatory, self.working.n_blocks):
            self.n_in += node.state[block] == IN
            self.n_free += node.state[block] == FREE
            counts[class_of(self.working, block)] += node.state[block] == FREE
        node.least = max(node.least, self.n_in)
        node.most = min(node.most, self.n_in + self.n_free)
        for size in range(self.n_in, node.most + 1):
            if size > self.n_in:
                while counts[smallest] == 0:
                    smallest += 1
                counts[smallest] -= 1
                taken[smallest] += 1
                charge = self.penalty.cost(self._counted, -1, -1)
            self.charge[size], self.ceiling[size] = charge, -INFINITY
            if charge < INFINITY:
                self.ceiling[size] = self._deviance(self.bar - charge)
        return self.narrow()

    cdef bint narrow(self) noexcept nogil:
        """Closes sizes from both ends. Returns whether any is open."""
        cdef Node* node = self.node
        while node.least <= node.most and self.floor[node.least] >= self.ceiling[node.least]:
            node.least += 1
        while node.least <= node.most and self.floor[node.most] >= self.ceiling[node.most]:
            node.most -= 1
        return node.least <= node.most

    cdef bint lift_all(self, double floor) noexcept nogil:
        cdef index size
        for size in range(self.node.least, self.node.most + 1):
            if floor > self.floor[size]:
                self.floor[size] = floor
        return self.narrow()

    cdef double highest_ceiling(self) noexcept nogil:
        return self.shortfall(0, 0)

    cdef double shortfall(self, double intercept, double slope) noexcept nogil:
        """How far a floor of intercept - slope * (free blocks taken) is from closing the node."""
        cdef double most = -INFINITY
        cdef index size
        for size in range(self.node.least, self.node.most + 1):
            if self.floor[size] < self.ceiling[size]:
                most = max(most, self.ceiling[size] + slope * (size - self.n_in))
        return most - intercept

    cdef double usual_slope(self) noexcept nogil:
        """The deviance that one more block must gain; not positive if it is free."""
        cdef index size = max(self.node.least, self.n_in + 1)
        return self.ceiling[size - 1] - self.ceiling[size]

    cdef double _loss(self, double deviance) noexcept nogil:
        if self.family is None:
            return scaled(&self.scale, deviance)
        return self.family.profile(&self.scale, deviance)

    cdef double _deviance(self, double loss) noexcept nogil:
        """The inverse of `_loss`, which rises as 1 / dispersion."""
        cdef double deviance = unscaled(&self.scale, loss), miss
        for _ in range(0 if self.family is None or not 0 < deviance < INFINITY else 50):
            miss = loss - self._loss(deviance)
            if fabs(miss) < 1e-9:
                break
            deviance *= exp(miss * self.family.best_dispersion(&self.scale, deviance) / deviance)
        return deviance

    cdef void record_bound(self) noexcept nogil:
        cdef double least = INFINITY
        cdef index size
        for size in range(self.node.least, self.node.most + 1):
            least = min(least, self._loss(self.floor[size]) + self.charge[size])
        self.node.bound = max(self.node.bound, least)
