"""Covariances from the scores of independent clusters, or rows, whatever the true variance is.

For combinations c of the coefficients it is g / (g - 1) sum(d d'), over the g units, where
d = c' inverse(H) u is the influence of a unit whose score is u.
"""

from libc.math cimport NAN, sqrt

from ..base.vmath cimport dot, total, zero
from ..family.family cimport repeats_of


cdef class Sandwich(Workspace):
    cdef int covariance(
        self, Channel channel, const double* solved, index count, double* out
    ) except -1 nogil:
        """At Newton's point. `solved` has inverse(H) c for each of `count` combinations."""
        cdef index n = channel.family.response.n, width = channel.working.width, s, t, i
        cdef const index* cluster = channel.working.task.cluster
        cdef index units = channel.working.task.n_clusters if cluster else n
        self.doubles(&self._rows, (width + 1) * n)
        self.doubles(&self._influence, (count + 1) * units)
        cdef double* contribution = self._rows + width * n
        cdef double* present = self._influence + count * units
        zero(self._influence, (count + 1) * units)
        for t in range(count):
            channel.working.team.poll()
            channel.newton.curvature.predict(
                channel.newton.columns, channel.newton.count, solved + t * channel.newton.size,
                NULL, self._rows,
            )
            channel.family.split_score(self._rows, contribution)
            for i in range(n):
                if not channel.family.response.weight[i] > 0:
                    continue
                if cluster:
                    present[cluster[i]] = 1
                    self._influence[t * units + cluster[i]] += contribution[i]
                else:
                    present[i] = repeats_of(&channel.family.response, i)
                    self._influence[t * units + i] = contribution[i] / sqrt(present[i])
        cdef double n_present = total(present, units)
        cdef double factor = n_present / (n_present - 1) if n_present > 1 else NAN
        for t in range(count):
            for s in range(t + 1):
                out[s + t * count] = out[t + s * count] = factor * dot(
                    self._influence + s * units, self._influence + t * units, units
                )
        return 0
