"""The blocks that a search has looked at, and subsets of them."""

from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from .task cimport block_class, block_column, block_length


cdef class WorkingSet(Workspace):
    """Mandatory columns come first, each a block of its own; the very first is the intercept."""

    def __init__(self, Task task, Survey survey, Panel panel):
        self.task, self.survey, self.panel, self.width = task, survey, panel, task.width
        self.team = panel.team
        self.scalar = task.width == 1 and task.group_start == NULL
        self.bounded = task.bounded != NULL
        self.indices(&self.place, task.n_blocks)
        memset(self.place, 0, task.n_blocks * sizeof(index))

    cdef int reset(self, index first_row, index n_rows) except -1 nogil:
        if self.n_blocks:
            self.dismiss_selectable()
        self.panel.reset(first_row, n_rows)
        self.n_rows = n_rows
        self.n_columns = self.n_blocks = 0
        self._make_room(1, 1)
        self.block_start[0] = self.square_start[0] = 0
        self._add_column(-1, self.task.bounded_intercept)
        self._end_block(-1)
        self.n_mandatory = 1
        return 0

    cdef int admit_mandatory(self) except -1 nogil:
        cdef index j, count = self.task.n_mandatory
        self._make_room(count, count)
        for j in range(count):
            self._add_column(
                self.task.mandatory[j], self.bounded and self.task.bounded[self.task.mandatory[j]]
            )
            self._end_block(-1)
        self.n_mandatory = self.n_blocks
        return self.panel.append(self.task.mandatory, count) if count else 0

    cdef int admit(self, const index* blocks, index count) except -1 nogil:
        """Takes in those of the task's blocks that are not here yet."""
        cdef index first = self.n_columns, more = 0, b, member, column
        for b in range(count):
            more += block_length(self.task, blocks[b])
        self._make_room(count, more)
        for b in range(count):
            if not self.place[blocks[b]]:
                for member in range(block_length(self.task, blocks[b])):
                    column = block_column(self.task, blocks[b], member)
                    self._add_column(column, self.bounded and self.task.bounded[column])
                self.place[blocks[b]] = self.n_blocks
                self._end_block(blocks[b])
        if self.n_columns > first:
            self.panel.append(self.source + first, self.n_columns - first)
        return 0

    cdef int dismiss_selectable(self) except -1 nogil:
        cdef index b
        for b in range(self.n_mandatory, self.n_blocks):
            self.place[self.block_source[b]] = 0
        self.n_blocks = self.n_columns = self.n_mandatory
        self.size = self.n_columns * self.width
        return self.panel.truncate(self.n_columns)

    cdef int _make_room(self, index more_blocks, index more_columns) except -1 nogil:
        cdef index blocks = self.n_blocks + more_blocks + 1, columns = self.n_columns + more_columns
        self.indices(&self.all_columns, columns)
        self.indices(&self.source, columns)
        self.doubles(&self.lower, columns * self.width)
        self.indices(&self.block_start, blocks)
        self.indices(&self.block_source, blocks)
        return self.indices(&self.square_start, blocks)

    cdef void _add_column(self, index source, bint bounded) noexcept nogil:
        cdef index column = self.n_columns, t
        self.all_columns[column], self.source[column] = column, source
        for t in range(self.width):
            self.lower[column * self.width + t] = 0 if bounded else -INFINITY
        self.n_columns += 1
        self.size = self.n_columns * self.width

    cdef void _end_block(self, index source) noexcept nogil:
        cdef index block = self.n_blocks
        self.block_source[block] = source
        self.block_start[block + 1] = self.n_columns
        cdef index size = coefficients_in(self, block)
        self.square_start[block + 1] = self.square_start[block] + size * size
        self.n_blocks += 1

    cdef bint may_use(self, index channel, index source) noexcept nogil:
        """Whether this selectable column of the design may enter."""
        return not (self.barred and self.barred[source]) and self.task.may_use(channel, source)

    cdef double ridge(self, index column) noexcept nogil:
        """What the deviance is charged per squared coefficient of this column."""
        return self.given_ridge(column) + self.weak_ridge(column)

    cdef double given_ridge(self, index column) noexcept nogil:
        if column < self.n_mandatory or not self.shrinkage:
            return 0
        cdef double spread = self.survey.spread[self.source[column]]
        return self.shrinkage * spread * spread

    cdef double weak_ridge(self, index column) noexcept nogil:
        if column < self.n_mandatory or not self.prior:
            return 0
        cdef index source = self.source[column]
        cdef double spread = self.survey.spread[source]
        return self.prior * spread * spread * (self.prior_share[source] if self.prior_share else 1)


cdef class Support(Workspace):
    """A set of selectable blocks. The mandatory ones go without saying."""

    def __init__(self, WorkingSet working):
        self.working = working
        self.indices(&self.by_class, working.task.n_classes)

    cdef int clear(self) except -1 nogil:
        self.count = self.fingerprint = self._known_blocks = 0
        memset(self.by_class, 0, self.working.task.n_classes * sizeof(index))
        return self.keep_up()

    cdef int fill(self) except -1 nogil:
        cdef index block
        self.clear()
        for block in range(self.working.n_mandatory, self.working.n_blocks):
            self.toggle(block)
        return 0

    cdef int keep_up(self) except -1 nogil:
        """Makes room for blocks that the working set has admitted since."""
        cdef index blocks = self.working.n_blocks
        if blocks > self._known_blocks:
            self.indices(&self.members, blocks)
            self.flags(&self.chosen, blocks)
            memset(self.chosen + self._known_blocks, 0, blocks - self._known_blocks)
            self._known_blocks = blocks
        return 0

    cdef int assign(self, Support other) except -1 nogil:
        other.keep_up()
        self.keep_up()
        self.count, self.fingerprint = other.count, other.fingerprint
        self._known_blocks = other._known_blocks
        memcpy(self.members, other.members, self.count * sizeof(index))
        memcpy(self.chosen, other.chosen, self._known_blocks)
        memcpy(self.by_class, other.by_class, self.working.task.n_classes * sizeof(index))
        return 0

    cdef bint includes(self, Support other) noexcept nogil:
        cdef index member, block
        for member in range(other.count):
            block = other.members[member]
            if block >= self._known_blocks or not self.chosen[block]:
                return False
        return True

    cdef uint64_t fingerprint_toggled(self, index block) noexcept nogil:
        return self.fingerprint ^ scramble(self.working.block_source[block])

    cdef void toggle(self, index block) noexcept nogil:
        cdef index source = self.working.block_source[block], place = 0
        if self.chosen[block]:
            while self.members[place] != block:
                place += 1
            self.count -= 1
            self.members[place] = self.members[self.count]
        else:
            self.members[self.count] = block
            self.count += 1
        self.chosen[block] = not self.chosen[block]
        self.by_class[block_class(self.working.task, source)] += 1 if self.chosen[block] else -1
        self.fingerprint = self.fingerprint_toggled(block)

    cdef index list_columns(self) except -1 nogil:
        """Puts the model's columns, mandatory ones too, in `columns`. Returns their number."""
        cdef index count = 0, block, column
        cdef const index* starts = self.working.block_start
        self.keep_up()
        self.indices(&self.columns, self.working.n_columns)
        for block in range(self.working.n_blocks):
            if block < self.working.n_mandatory or self.chosen[block]:
                for column in range(starts[block], starts[block + 1]):
                    self.columns[count] = column
                    count += 1
        return count
