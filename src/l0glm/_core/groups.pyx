"""A group's gain from its columns' separate z values."""

from libc.math cimport sqrt

from .linalg cimport cholesky, solve_lower
from .task cimport block_column, block_length
from .vmath cimport dot

cdef enum:
    LARGEST_CORRELATED = 32  # the columns of a larger group are taken to be uncorrelated

# Bounds what collinear columns, and the error of ignoring the model's columns, can inflate.
cdef double JITTER = 1e-4


cdef inline index factor_order(Task task, index group) noexcept nogil:
    cdef index length = block_length(task, group)
    return length if 1 < length <= LARGEST_CORRELATED else 0


cdef class GroupGains(Workspace):
    """It is z' inverse(R) z, with R the correlations within the group."""

    def __init__(self, Task task, Panel scratch):
        self.task, self.panel = task, scratch

    cdef int prepare(self, const double* weight) except -1 nogil:
        cdef index[LARGEST_CORRELATED] columns
        cdef double[LARGEST_CORRELATED] scale
        cdef index group, order, i, j
        cdef double* factor
        if self.ready:
            return 0
        self.panel.reset(0, self.panel.design.n)
        self.doubles(&self._z, self.panel.design.p)
        self.indices(&self._factor_start, self.task.n_blocks + 1)
        self._factor_start[0] = 0
        for group in range(self.task.n_blocks):
            self._factor_start[group + 1] = (
                self._factor_start[group] + factor_order(self.task, group) ** 2
            )
        self.doubles(&self._factors, self._factor_start[self.task.n_blocks])
        for i in range(LARGEST_CORRELATED):
            columns[i] = i + 1
        for group in range(self.task.n_blocks):
            order, factor = (
                factor_order(self.task, group), self._factors + self._factor_start[group]
            )
            if order:
                self.panel.truncate(1)
                self.panel.append(self.task.group_column + self.task.group_start[group], order)
                self.panel.gram(columns, order, columns, order, weight, factor, order)
                for i in range(order):
                    scale[i] = 1 / sqrt(factor[i + i * order]) if factor[i + i * order] > 0 else 0
                for j in range(order):
                    for i in range(order):
                        factor[i + j * order] *= scale[i] * scale[j]
                    factor[j + j * order] = 1 + JITTER
                cholesky(factor, order, order)
        self.ready = True
        return 0

    cdef double gain(self, index group, const float* z, index n_responses) noexcept nogil:
        cdef index length = block_length(self.task, group), order = factor_order(self.task, group)
        cdef index t, a
        cdef double result = 0
        for t in range(n_responses):
            for a in range(length):
                self._z[a] = z[block_column(self.task, group, a) * n_responses + t]
            solve_lower(self._factors + self._factor_start[group], order, order, self._z, False)
            result += dot(self._z, self._z, length)
        return result
