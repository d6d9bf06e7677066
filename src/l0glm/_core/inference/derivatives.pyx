"""A family's derivatives at given predictors, for Python."""

from ..base.vmath cimport add_scaled, copy, index
from ..family.family cimport BLOCK, Family
from ..family.glm cimport Glm
from ..family.links cimport Rows
from ..problem.task cimport Task

import numpy as np


cdef class Derivatives:
    """Of one channel of a task. A predictor, or a change in it, has shape (width, n)."""

    cdef readonly Family family
    cdef Task _task  # keeps the response alive
    cdef index _n

    def __init__(self, Task task, index channel):
        self._task, self._n, self.family = task, task.design.n, task.make_family()
        self.family.bind(task.response(channel))

    @property
    def is_coupled(self):
        """Whether the curvature has entries between rows."""
        return self.family.coupled

    @property
    def is_quadratic(self):
        return self.family.is_quadratic

    @property
    def resolution(self):
        """Deviances below this are rounding."""
        return self.family.resolution

    @property
    def smallness(self):
        """What the weak prior's precision is multiplied by."""
        return self.family.smallness

    def move_to(self, const double[:, ::1] eta):
        """Returns what the solver minimises. All else refers to the last such point."""
        return self.family.evaluate(&eta[0, 0])

    def reported_deviance(self, double minimised):
        return self.family.reported_deviance(minimised)

    def score(self):
        cdef double[:, ::1] out = np.empty((self.family.width, self._n))
        copy(self.family.score, &out[0, 0], out.size)
        return out.base

    def row_weights(self):
        """The curvature's diagonal, averaged over a row's predictors."""
        cdef double[::1] out = np.zeros(self._n)
        cdef index t
        for t in range(self.family.width):
            add_scaled(1.0 / self.family.width, self.family.weights(t, t), &out[0], self._n)
        return out.base

    def rows(self, const double[::1] eta):
        """Of a family with a variance function: y less the mean, the variance, and the deviance,
        each at unit weight."""
        cdef double[:, ::1] out = np.empty((3, self._n))
        cdef index first = 0, count
        cdef Rows rows
        while first < self._n:
            count = min(BLOCK, self._n - first)
            (<Glm?>self.family).describe(&eta[first], first, count, &rows)
            copy(rows.residual, &out[0, first], count)
            copy(rows.variance, &out[1, first], count)
            copy(rows.deviance, &out[2, first], count)
            first += count
        return out.base

    def curve(self, const double[:, :, ::1] changes):
        """The curvature times each of these."""
        cdef double[:, :, ::1] out = np.empty((len(changes), self.family.width, self._n))
        cdef index j
        for j in range(len(changes)):
            self.family.curve(&changes[j, 0, 0], &out[j, 0, 0])
        return out.base

    def split_score(self, const double[:, :, ::1] changes):
        """Along each of these, every row's contribution to the score."""
        cdef double[:, ::1] out = np.empty((len(changes), self._n))
        cdef index j
        for j in range(len(changes)):
            self.family.split_score(&changes[j, 0, 0], &out[j, 0])
        return out.base
