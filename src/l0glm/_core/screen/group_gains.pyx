"""A group's gain from its columns' separate z values."""

from libc.math cimport sqrt

from ..base.linalg cimport cholesky, solve_lower
from ..base.threads cimport spread_watched
from ..base.vmath cimport dot, pieces
from ..design.panel cimport Panel
from ..problem.task cimport block_column, block_length

cdef enum:
    LARGEST_CORRELATED = 32  # the columns of a larger group are taken to be uncorrelated
    GROUPS_PER_ITEM = 32

cdef double JITTER = 1e-6  # bounds what collinear columns can inflate


cdef inline index factor_order(Task task, index group) noexcept nogil:
    cdef index length = block_length(task, group)
    return length if 1 < length <= LARGEST_CORRELATED else 0


cdef int factorise(GroupGains gains, Panel panel, index group) except -1 nogil:
    """Finds the Cholesky factor of the correlations within a group."""
    cdef index[LARGEST_CORRELATED] columns
    cdef double[LARGEST_CORRELATED] scale
    cdef index order = factor_order(gains.task, group), i, j
    cdef double* factor = gains._factors + gains._factor_start[group]
    if order == 0:
        return 0
    for i in range(order):
        columns[i] = i + 1
    panel.truncate(1)
    panel.append(gains.task.group_column + gains.task.group_start[group], order)
    panel.gram(columns, order, columns, order, gains._weight, factor, order)
    for i in range(order):
        scale[i] = 1 / sqrt(factor[i + i * order]) if factor[i + i * order] > 0 else 0
    for j in range(order):
        for i in range(order):
            factor[i + j * order] *= scale[i] * scale[j]
        factor[j + j * order] = 1 + JITTER
    cholesky(factor, order, order)
    return 0


cdef int factorise_item(void* gains, index item, int thread) except -1 nogil:
    cdef index first = item * GROUPS_PER_ITEM, group
    for group in range(first, min(first + GROUPS_PER_ITEM, (<GroupGains>gains).task.n_blocks)):
        factorise(<GroupGains>gains, <Panel>(<GroupGains>gains)._panels[thread], group)
    return 0


cdef class GroupGains(Workspace):
    """It is about z' inverse(R) z, with R the correlations within the group."""

    def __init__(self, Task task, Panel like):
        """`like` is the working set's panel, of whose kind each thread gets one."""
        self.task, self.probe = task, like.probe
        self.hold(&self._panels, [
            type(like)(like.design, like.probe.serial()) for _ in range(like.team.threads)
        ])

    cdef int prepare(self, const double* weight) except -1 nogil:
        cdef index groups = self.task.n_blocks, group, thread
        if self.ready:
            return 0
        for thread in range(self.probe.team.threads):
            (<Panel>self._panels[thread]).reset(0, self.task.design.n)
        self.doubles(&self._z, self.task.design.p)
        self.indices(&self._factor_start, groups + 1)
        self._factor_start[0] = 0
        for group in range(groups):
            self._factor_start[group + 1] = (
                self._factor_start[group] + factor_order(self.task, group) ** 2
            )
        self.doubles(&self._factors, self._factor_start[groups])
        self._weight = weight
        spread_watched(
            factorise_item, <void*>self, pieces(groups, GROUPS_PER_ITEM), self.probe.team.threads,
            self.probe.team.watch,
        )
        self.ready = True
        return 0

    cdef double gain(self, index group, ColumnGains gains) noexcept nogil:
        """The model's columns leave less of a group than R says, so R alone gives a lower bound.

        As far as they account for the group, what is left of its columns may be uncorrelated.
        """
        cdef index length = block_length(self.task, group), order = factor_order(self.task, group)
        cdef index t, a, column
        cdef double bound = 0, apart = 0, least_share = 1, z
        for t in range(gains.n_responses):
            for a in range(length):
                column = block_column(self.task, group, a)
                z = gains.standardised[column * gains.n_responses + t]
                apart += z * z
                least_share = min(least_share, gains.share[column])
                self._z[a] = z * sqrt(gains.share[column])
            solve_lower(self._factors + self._factor_start[group], order, order, self._z, False)
            bound += dot(self._z, self._z, length)
        return max(bound, min(apart, bound / least_share))
