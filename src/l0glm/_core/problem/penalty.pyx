"""The criterion's charge for a support. Python works it out; this remembers it."""

from libc.string cimport memset

from .task cimport block_class
from .working_set cimport scramble

cdef enum:
    SLOTS = 1024


cdef inline index class_of(Support support, index block) noexcept nogil:
    if block < 0:
        return -1
    return block_class(support.working.task, support.working.block_source[block])


cdef class Penalty(Workspace):
    def __init__(self, index n_classes):
        self.indices(&self._counts, n_classes)
        self.reserve(&self._memory, SLOTS, sizeof(Remembered))
        memset(self._memory, 0, SLOTS * sizeof(Remembered))

    cdef void price_by(self, void* goal, double n, index outside) noexcept nogil:
        """Without a goal, every support is free."""
        self.goal, self.n, self.outside = goal, n, outside

    cdef double cost(self, Support support, index leaving, index entering) except? -1 nogil:
        """Of the support after these blocks (or -1 for none) have left and entered."""
        return self._cost(support, False, class_of(support, leaving), class_of(support, entering))

    cdef double next_charge(self, Support support, index size_class) except? -1 nogil:
        return self._cost(support, False, -1, size_class) - self._cost(support, False, -1, -1)

    cdef double first_charge(self, Support support, index size_class) except? -1 nogil:
        """For a block that is alone in the model."""
        return self._cost(support, True, -1, size_class)

    cdef double _cost(self, Support support, bint empty, index fewer, index more) except? -1 nogil:
        cdef uint64_t key = scramble(<size_t>self.goal) + <uint64_t>(self.n * 1024)
        if self.goal == NULL:
            return 0
        cdef index n_classes = support.working.task.n_classes, c
        for c in range(n_classes):
            self._counts[c] = (c == more) - (c == fewer)
            if not empty:
                self._counts[c] += support.by_class[c] + self.outside
            key = scramble(key) + self._counts[c]  # neighbouring sizes get neighbouring slots
        cdef Remembered* slot = &self._memory[key % SLOTS]
        if slot.key != key:
            self._ask(key, n_classes)
        return slot.cost

    cdef int _ask(self, uint64_t key, index n_classes) except -1 with gil:
        counts = tuple([self._counts[c] for c in range(n_classes)])
        for cost in (<Goal>self.goal).price(self.n, counts):
            self._memory[key % SLOTS] = Remembered(key, cost)
            key += 1
        return 0
