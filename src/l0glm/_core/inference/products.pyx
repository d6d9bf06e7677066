"""X's standardised columns times a few vectors, for any kind of design."""

from ..base.threads cimport Team, Watch
from ..base.vmath cimport index
from ..design.design cimport Design, Probe
from ..design.survey cimport Survey

import numpy as np


def products(
    Design design, const double[::1] weight, const double[:, ::1] vectors, bint centred, int threads
):
    """Vectors x columns, in single precision, for columns with a weighted sum of squares of 1.

    A column that can never matter gets zeros.
    """
    cdef Survey survey = Survey()
    cdef Probe probe = Probe(Team(threads, Watch()), survey)
    cdef index count = len(vectors), first = 0, v
    cdef float[:, ::1] out = np.empty((count, design.p), np.float32)
    with nogil:
        probe.weight = &weight[0]
        survey.take(design, probe, &weight[0], &vectors[0, 0], centred)
        probe.make_room(design, 0, count)
        for v in range(count):
            probe.load(v, &vectors[v, 0], survey.total_weight ** -0.5, False)
        while first < design.p:
            probe.team.poll()
            design.cross(
                probe, first, min(design.stretch, design.p - first), &out[0, first], design.p, NULL
            )
            first += design.stretch
    return out.base
