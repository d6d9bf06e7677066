"""The forms that y takes: numbers, labels and survival times."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, Indices, as_array, encode_labels, finite_floats, require
from .labels import declared_levels, in_declared_order

_MANY_CLASSES = 1000
SAME_TIME = 1e-9  # relative; a difference of two dates or ages carries their rounding errors


@dataclass(frozen=True)
class EventTimes:
    """The distinct event times, falling within each stratum."""

    times: Floats
    stratum_ends: Indices
    strata: np.ndarray | None  #: the labels of the strata that have events


@dataclass(frozen=True)
class RiskSets:
    """The rows at risk of an event, by stratum and falling time, in runs ending at event times."""

    order: Indices
    tie_ends: Indices
    events: EventTimes
    last_ties: Indices | None = None  #: with late entry, the last run that each row is at risk in


@dataclass(frozen=True)
class Response:
    """`values` has length n, or shape n x channels."""

    values: Floats
    classes: np.ndarray | None = None
    risk_sets: RiskSets | None = None


def single_column(y: object, family: str) -> np.ndarray:
    array = as_array(y, "y")
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim != 1:
        raise ValueError(
            f"y must be one column of labels for the {family} family, which has no channels, "
            f"but has shape {array.shape}"
        )
    return array


def binary_or_proportions(y: object, *, proportions: bool) -> Response:
    """With two labels, the later in declared or else sorted order is the positive class."""
    array, order = as_array(y, "y"), declared_levels(y, ordered_only=True)
    if array.dtype.kind == "b" and order is None:
        return Response(array.astype(np.float64), np.array([False, True]))
    if array.dtype.kind in "iuf" and order is None:
        values = finite_floats(array, "y")
        if ((values == 0) | (values == 1)).all():
            return Response(values, np.array([0, 1], array.dtype))
        if proportions and ((values >= 0) & (values <= 1)).all():
            return Response(values, np.array([0, 1]))
    labels, codes = in_declared_order(*encode_labels(array, "y"), order)
    if len(labels) == 2:
        return Response(codes.astype(np.float64), labels)
    if array.dtype.kind in "iuf" and order is None:
        if array.shape[1:] == (2,) and (values >= 0).all() and (values > 1).any():
            raise ValueError(
                "y has two columns of counts, but columns are channels here: for successes and "
                "failures, pass y = successes / trials and weights = trials"
            )
        require((values >= 0) & (values <= 1), values, "y", "0 or 1, two labels or a proportion")
        require(
            (values == 0) | (values == 1), values, "y",
            "0 or 1, unless weights gives the trials or the family is quasibinomial",
        )  # fmt: skip
    shown = ", ".join(map(str, labels[:5]))
    raise ValueError(
        f"y must have two labels for the binomial family, but has {len(labels)}: {shown}"
    )


def ordinal_order(y: object, labels: np.ndarray) -> list[Any] | None:
    """The declared order, which text must have: the alphabet puts "high" before "low"."""
    order = declared_levels(y)
    if isinstance(labels[0], (str, bytes)) and declared_levels(y, ordered_only=True) is None:
        # An unordered categorical counts only if someone has arranged its categories.
        words = list(map(str, order or ()))
        if words == sorted(words):
            raise ValueError(
                f"y is text ({', '.join(map(str, labels[:5]))}), which has no order for the "
                "ordinal family: pass an ordered categorical, or numbers"
            )
    return order


def class_numbers(y: object, present: NDArray[np.bool_], family: str) -> Response:
    """Classes are those of the rows that are present, in declared or else sorted order."""
    labels, codes = encode_labels(single_column(y, family), "y")
    order = (
        ordinal_order(y, labels) if family == "ordinal" else declared_levels(y, ordered_only=True)
    )
    labels, codes = in_declared_order(labels, codes, order)
    seen = np.bincount(codes[present], minlength=len(labels)) > 0
    if seen.sum() < 2:
        raise ValueError(f"y must have at least two classes for the {family} family")
    if len(labels) > max(_MANY_CLASSES, len(codes) / 2):
        raise ValueError(
            f"y looks continuous: it has {len(labels)} classes in {len(codes)} rows, "
            f"too many for the {family} family"
        )
    return Response(np.maximum(seen.cumsum() - 1, 0)[codes].astype(np.float64), labels[seen])


def survival(y: object, present: NDArray[np.bool_], strata: object) -> Response:
    """From (time, event) or (start, stop, event). The values are event indicators."""
    array = as_array(y, "y")
    if array.dtype.names and len(array.dtype.names) in (2, 3):
        fields = sorted(array.dtype.names, key=lambda name: array.dtype[name].kind == "b")
        array = np.column_stack([array[name] for name in fields])
    if array.ndim != 2 or array.shape[1] not in (2, 3):
        raise ValueError(
            "y must have two columns, time and event, or three, start, stop and event, for the cox "
            f"family, not shape {array.shape}"
        )
    time, event = finite_floats(array[:, -2], "y's time"), finite_floats(array[:, -1], "y's event")
    require(time >= 0, time, "y's time", "nonnegative")
    require((event == 0) | (event == 1), event, "y's event (its last column)", "0 or 1")
    if not event[present].any():
        raise ValueError("y has no events, so the cox family has nothing to fit")
    labels, codes = None, np.zeros(len(time), np.intp)
    if strata is not None:
        labels, codes = encode_labels(strata, "strata")
        if codes.shape != time.shape:
            raise ValueError(f"strata must have shape {time.shape}, but has shape {codes.shape}")
    if array.shape[1] == 2:
        return Response(event, risk_sets=_risk_sets(_tied(time), event, codes, labels, present))
    given = finite_floats(array[:, 0], "y's start")
    start, time = np.split(_tied(np.append(np.maximum(given, 0), time)), 2)
    start = np.where(given < 0, given, start)
    require((start < time) | ~present, given, "y's start", "before its stop")
    sets = _risk_sets(time, event, codes, labels, present)
    return Response(event, risk_sets=_with_late_entry(sets, start, codes))


def looks_like_survival(values: Floats) -> bool:
    """Whether columns read as (time, event), or as (start, stop, event)."""
    if values.shape[1:] not in ((2,), (3,)) or np.unique(values[:, -1]).tolist() != [0, 1]:
        return False
    time = values[:, -2]
    is_ordered = values.shape[1] == 2 or (values[:, 0] <= time).all()
    return bool(is_ordered and time.min() >= 0 and len(np.unique(time)) > 2)


def _tied(time: Floats) -> Floats:
    """Times that differ by rounding alone become the earliest of them."""
    rising = np.sort(time)
    gaps = np.diff(rising)
    is_new = gaps > SAME_TIME * rising[1:]
    if rising[0] == 0:  # which has no scale of its own
        is_new &= rising[1:] > 1e-3 * SAME_TIME * rising[len(rising) // 2]
    if not gaps[~is_new].any() or (rising == np.rint(rising)).all():  # whole numbers are exact
        return time
    firsts = rising[np.append(True, is_new)]
    return firsts[np.searchsorted(firsts, time, "right") - 1]


def _risk_sets(
    time: Floats, event: Floats, codes: Indices, labels: np.ndarray | None,
    present: NDArray[np.bool_],
) -> RiskSets:  # fmt: skip
    failed = present & (event > 0)
    first_event = np.full(codes.max() + 1, np.inf)
    np.minimum.at(first_event, codes[failed], time[failed])
    rows = np.flatnonzero(present & (time >= first_event[codes]))
    # Censored rows go before the events at their time, so that each run ends with its events.
    order = rows[np.lexsort((event[rows], -time[rows], codes[rows]))]
    time, codes = time[order], codes[order]
    ends_time = np.append((time[1:] != time[:-1]) | (codes[1:] != codes[:-1]), True)
    last = np.flatnonzero(ends_time & (event[order] > 0))
    ends_stratum = np.flatnonzero(np.append(np.diff(codes[last]) != 0, True))
    strata = None if labels is None else labels[codes[last][ends_stratum]]
    return RiskSets(order, last + 1, EventTimes(time[last], ends_stratum + 1, strata))


def _with_late_entry(sets: RiskSets, start: Floats, codes: Indices) -> RiskSets:
    """A row is at risk at the event times in (start, stop]."""
    rows, times = sets.order, sets.events.times
    # By these keys, the runs of all strata are in one rising order.
    run_keys = codes[rows[sets.tie_ends - 1]] - 1j * times
    last = np.searchsorted(run_keys, codes[rows] - 1j * start[rows]) - 1
    own, ends = (
        np.searchsorted(sets.tie_ends, np.arange(len(rows)), "right"),
        sets.events.stratum_ends,
    )
    if (last + 1 == ends[np.searchsorted(ends, own, "right")]).all():  # no row enters late
        return sets
    kept = last >= own
    return RiskSets(rows[kept], kept.cumsum()[sets.tie_ends - 1], sets.events, last[kept])
