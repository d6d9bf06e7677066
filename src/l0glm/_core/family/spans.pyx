"""Sums over rows that each span a range of times, with no subtraction that could cancel.

This is a disjoint sparse table. Level l cuts the times into halves of length 2^l, and a range is
the end of one half and the start of the next at exactly one level.
"""

from ..base.vmath cimport add_scaled, copy, zero


cdef void accumulate(double* x, index n, index half, bint inward) noexcept nogil:
    """Running sums within each half, toward the middle of its pair or away from it."""
    cdef index first = 0, end, g
    while first < n:
        end = min(first + half, n)
        if (first & half == 0) == inward:
            for g in range(first + 1, end):
                x[g] += x[g - 1]
        else:
            for g in range(end - 1, first, -1):
                x[g - 1] += x[g]
        first = end


cdef class Spans(Workspace):
    def __init__(self, index n_rows, index n_times):
        self.n_rows, self.n_times, self.n_levels = n_rows, n_times, 1
        self.indices(&self._cells, 2 * n_rows)
        self.doubles(&self._table, 1 + n_times)

    cdef int set_row(self, index row, index first, index last) except -1 nogil:
        """Both ends are included. Cell 0 stands for no time at all."""
        cdef index level = 0
        while first < last and (first ^ last) >> (level + 1):
            level += 1
        self.n_levels = max(self.n_levels, level + 1)
        self._cells[2 * row] = 1 + level * self.n_times + first if first <= last else 0
        self._cells[2 * row + 1] = 1 + level * self.n_times + last if first < last else 0
        return self.doubles(&self._table, 1 + self.n_levels * self.n_times)

    cdef void sum_rows(self, const double* by_row, double* by_time) noexcept nogil:
        """For each time, over the rows that span it."""
        cdef index n = self.n_times, level, cell
        zero(self._table, 1 + self.n_levels * n)
        for cell in range(2 * self.n_rows):
            self._table[self._cells[cell]] += by_row[cell >> 1]
        zero(by_time, n)
        for level in range(self.n_levels):
            accumulate(self._table + 1 + level * n, n, <index>1 << level, True)
            add_scaled(1, self._table + 1 + level * n, by_time, n)

    cdef void sum_times(self, const double* by_time, double* by_row) noexcept nogil:
        """For each row, over the times that it spans."""
        cdef index n = self.n_times, level, row
        self._table[0] = 0
        for level in range(self.n_levels):
            copy(by_time, self._table + 1 + level * n, n)
            accumulate(self._table + 1 + level * n, n, <index>1 << level, False)
        for row in range(self.n_rows):
            by_row[row] = self._table[self._cells[2 * row]] + self._table[self._cells[2 * row + 1]]
