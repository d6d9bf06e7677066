"""Weighted least squares on quadratic B-splines with even knots, in one or two dimensions."""

from ..base.linalg cimport band_cholesky, band_solve_lower
from ..base.memory cimport Workspace, address
from ..base.vmath cimport dot, index, total, zero

import numpy as np

cdef double TIE = 1e-6  # of the mean weight: holds up splines that have no readings

cdef struct Span:  # the splines that reach one row or column
    index first
    double[3] values


cdef void find_spans(const double* places, index n, index intervals, Span* out) noexcept nogil:
    """Places run from 0 to 1. Without intervals there is one constant."""
    cdef double t
    cdef index i
    for i in range(n):
        out[i].first = max(min(<index>(places[i] * intervals), intervals - 1), 0)
        t = places[i] * intervals - out[i].first
        out[i].values[0] = (1 - t) * (1 - t) / 2 if intervals else 1
        out[i].values[1], out[i].values[2] = 0.5 + t * (1 - t), t * t / 2


cdef class Spline(Workspace):
    cdef Span* _down
    cdef Span* _across
    cdef double* _band
    cdef double* _coef
    cdef index _n_rows, _n_columns, _tall, _wide, _stride, _bandwidth
    cdef readonly index size

    def __init__(self, down, across, index intervals_down, index intervals_across):
        self._n_rows, self._n_columns = len(down), len(across)
        self.reserve(&self._down, self._n_rows, sizeof(Span))
        self.reserve(&self._across, self._n_columns, sizeof(Span))
        find_spans(<double*>address(down, 8), self._n_rows, intervals_down, self._down)
        find_spans(<double*>address(across, 8), self._n_columns, intervals_across, self._across)
        self._tall, self._wide = 3 if intervals_down else 1, 3 if intervals_across else 1
        self._stride = intervals_across + 2 if intervals_across else 1
        self.size = self._stride * (intervals_down + 2 if intervals_down else 1)
        self._bandwidth = (self._tall - 1) * self._stride + self._wide - 1
        self.doubles(&self._band, self.size * (self._bandwidth + 1))
        self.doubles(&self._coef, self.size)

    def fit(self, target, weight):
        """The fitted values and the weighted sum of squares, for each channel."""
        fitted, squares = np.empty_like(target), np.empty(len(target))
        cdef const double* values = <double*>address(target, 8)
        cdef const double* weights = <double*>address(weight, 8)
        cdef double* out = <double*>address(fitted, 8)
        cdef double* sums = <double*>address(squares, 8)
        cdef index n = self._n_rows * self._n_columns, channels = len(target), c
        with nogil:
            for c in range(channels):
                self._solve(values + c * n, weights + c * n)
                sums[c] = self._evaluate(values + c * n, weights + c * n, out + c * n)
        return fitted, squares

    cdef void _solve(self, const double* target, const double* weight) noexcept nogil:
        cdef index n = self._n_rows * self._n_columns, count = self._tall * self._wide
        cdef index lead = self._bandwidth + 1, i = 0, row, column, a, b, corner
        cdef double whole = total(weight, n) + 1e-300, level = dot(weight, target, n) / whole, pull
        cdef double[9] values
        cdef index[9] offsets
        zero(self._band, self.size * lead)
        for a in range(count):
            offsets[a] = a // self._wide * self._stride + a % self._wide
        for a in range(self.size):
            self._band[a * lead], self._coef[a] = TIE * whole / n, TIE * whole / n * level
        for row in range(self._n_rows):
            for column in range(self._n_columns):
                corner = self._down[row].first * self._stride + self._across[column].first
                for a in range(self._tall):
                    for b in range(self._wide):
                        values[a * self._wide + b] = (
                            self._down[row].values[a] * self._across[column].values[b]
                        )
                for a in range(count):
                    pull = weight[i] * values[a]
                    self._coef[corner + offsets[a]] += pull * target[i]
                    for b in range(a, count):
                        self._band[(corner + offsets[a]) * lead + offsets[b] - offsets[a]] += (
                            pull * values[b]
                        )
                i += 1
        band_cholesky(self._band, self.size, self._bandwidth)
        band_solve_lower(self._band, self.size, self._bandwidth, self._coef, False)
        band_solve_lower(self._band, self.size, self._bandwidth, self._coef, True)

    cdef double _evaluate(
        self, const double* target, const double* weight, double* out
    ) noexcept nogil:
        cdef index i = 0, row, column, a, b
        cdef const double* coef
        cdef double squares = 0, value
        for row in range(self._n_rows):
            for column in range(self._n_columns):
                coef = self._coef + self._down[row].first * self._stride
                value = 0
                for a in range(self._tall):
                    for b in range(self._wide):
                        value += self._down[row].values[a] * self._across[column].values[b] * (
                            coef[a * self._stride + self._across[column].first + b]
                        )
                out[i] = value
                squares += weight[i] * (target[i] - value) * (target[i] - value)
                i += 1
        return squares
