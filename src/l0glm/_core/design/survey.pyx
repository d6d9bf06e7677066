"""The first pass over X: how to standardise each column, and whether it is finite."""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, hypot, isfinite

from ..base.vmath cimport index, largest, smallest, total


class NonFiniteColumn(ValueError):
    """Column args[0] holds NaN or infinity, or numbers whose squares overflow."""


cdef int refuse_column(index column) except -1 with gil:
    raise NonFiniteColumn(column)


cdef class Survey(Scaling):
    cdef int take(
        self, Design design, Probe probe, const double* weight, const double* vector, bint centred
    ) except -1 nogil:
        """Columns get unit weighted mean square, about their mean if `centred` allows it."""
        cdef index first = 0, count, j
        cdef double vector_sum = total(vector, design.n), mean, deviation, size, scale, product
        cdef double unit = 1 / max(largest(vector, design.n), -smallest(vector, design.n), 1e-300)
        self.total_weight = total(weight, design.n)
        self.doubles(&self.centre, design.p)
        self.doubles(&self.scale, design.p)
        self.doubles(&self.spread, design.p)
        self.floats(&self.marginal, design.p)
        self.doubles(&self._product, min(design.stretch, design.p))
        while first < design.p:
            probe.team.poll()
            count = min(design.stretch, design.p - first)
            design.moments(
                probe, weight, vector, first, count,
                self.centre + first, self.spread + first, self._product,
            )
            for j in range(first, first + count):
                mean, deviation = self.centre[j], self.spread[j]
                if not isfinite(mean + deviation):
                    return refuse_column(j)
                if deviation <= 2 * DBL_EPSILON * fabs(mean):
                    deviation = 0
                size = deviation
                if not centred or not design.may_centre(j):
                    self.centre[j], size = 0, hypot(mean, deviation)
                scale = 1 / size if size > 0 and (deviation or not centred) else 0
                self.scale[j], self.spread[j] = scale, deviation * scale
                product = self._product[j - first] + (0 if centred else mean * vector_sum)
                if centred and size > deviation > 0:
                    scale = 1 / deviation
                self.marginal[j] = product * unit * scale
            first += count
        return 0
