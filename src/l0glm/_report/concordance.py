"""Harrell's concordance between risk scores and censored times, in time n log² n."""

import numpy as np

from .._base.checks import Floats, Indices, as_array, finite_floats
from .._data.responses import survival


def concordance(y: object, risk: Floats, weight: Floats | None = None) -> float:
    """Among pairs in which one row is seen to fail first, the share where it has the higher risk.

    Equal risks count half. A pair weighs the product of its rows' weights.
    """
    array = as_array(y, "y")
    if array.shape[:1] != risk.shape:
        raise ValueError(f"y must have {len(risk)} rows, as X has, but has shape {array.shape}")
    weight = np.ones(len(risk)) if weight is None else weight
    failed = survival(array, weight > 0, None).values > 0
    if array.dtype.names:
        fields = sorted(array.dtype.names, key=lambda name: array.dtype[name].kind == "b")
        array = np.column_stack([array[name] for name in fields])
    times = finite_floats(array[:, :-1], "y's time")
    # A row that is censored at the time of an event has outlived it.
    end = 2 * np.unique(times, return_inverse=True)[1].reshape(times.shape)
    rank, moment = np.unique(risk, return_inverse=True)[1], end[failed, -1]
    tallies = _outliving(end[:, -1] + ~failed, rank, weight, moment, rank[failed])
    if times.shape[1] == 2:  # less the rows that had not started yet
        tallies -= _outliving(end[:, 0] + 1, rank, weight, moment, rank[failed])
    lower, not_higher, pairs = tallies @ weight[failed]
    if not pairs > 0:
        raise ValueError("y has no pair of rows in which one is seen to fail first")
    return float((lower + not_higher) / 2 / pairs)


def _outliving(
    end: Indices, rank: Indices, weight: Floats, moments: Indices, own: Indices
) -> Floats:
    """For each moment, the weight of the rows that end later: of rank below `own`, of rank at
    most `own`, and of any. Those rows are a prefix, which splits into blocks as in a Fenwick tree.
    """
    order, n = np.argsort(-end), len(end)
    lengths, tallies = np.searchsorted(-end[order], -moments), np.zeros((3, len(own)))
    bounds = np.array([own, own + 1, np.full_like(own, n)])
    for level in range(n.bit_length()):
        keys = (np.arange(n) >> level) * n + rank[order]
        rising = np.argsort(keys)
        keys, sums = keys[rising], np.append(0, weight[order[rising]].cumsum())
        block = (lengths >> level) - 1
        within = sums[np.searchsorted(keys, block * n + bounds)] - sums[block.clip(0) << level]
        tallies += np.where(block % 2 == 0, within, 0)
    return tallies
