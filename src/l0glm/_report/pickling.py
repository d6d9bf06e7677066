"""A fit as plain data, so that its pickles open in every later release.

To change what is stored, raise `_FORMAT` and convert the older formats in `unpack`.
"""

from dataclasses import fields
from types import ModuleType
from typing import Any

import numpy as np

from .. import criteria, families
from .._core.solve.report import Pair
from .._data.labels import Encoding
from .._data.matrix import Variants
from .._data.products import Products
from .._data.responses import EventTimes
from .._run.solution import Solution
from .._spec.columns import Blocks
from .._spec.model_spec import ModelSpec
from .record import FitRecord

type State = dict[str, Any]

_FORMAT = 3
_OPTIONAL: dict[str, type] = {
    "encoding": Encoding, "covariates": Encoding, "variants": Variants, "products": Products,
}  # fmt: skip
_MOST_LOG_HAZARD = 300  # at the training means; beyond it exp(Xβ), or its square, leaves the floats


def pack(fit: FitRecord) -> State:
    spec = fit.spec
    return {
        "format": _FORMAT,
        "layout": _plain(spec)
        | {
            "family": _by_name(spec.family, families),
            "blocks": _plain(spec.blocks),
        }
        | {name: (part := getattr(spec, name)) and _plain(part) for name in _OPTIONAL},
        "criterion": _by_name(fit.penalty, criteria),
        "solution": fit.solution.parts(),
        "explicit_cap": fit.explicit_cap,
        "event_times": fit.event_times and _plain(fit.event_times),
        "chosen_by": fit.chosen_by,
    }


def unpack(state: State) -> FitRecord:
    if state["format"] > _FORMAT:
        raise ValueError("this Fit was saved by a later release of l0glm: upgrade to open it")
    if "gap" not in state["solution"]:  # nothing was ever proved
        gap = np.full(len(state["solution"]["is_valid"]), np.inf)
        state = state | {"solution": state["solution"] | {"gap": gap}}
    if "pairs" not in state["solution"]:
        state = _without_pairs(state)
    if state["format"] <= 2:
        state = _from_format_2(state)
    if state["format"] == 1:
        state = _from_format_1(state)
    spec, events = state["layout"], state["event_times"]
    nested = {
        "family": _from_name(spec["family"], families),
        "blocks": _built(Blocks, spec["blocks"]),
    }
    for name, kind in _OPTIONAL.items():  # older releases had only the first
        nested[name] = spec.get(name) and _built(kind, spec[name])
    return FitRecord(
        _built(ModelSpec, spec | nested),
        _from_name(state["criterion"], criteria),
        Solution.from_parts(state["solution"]),
        state["explicit_cap"],
        events and _built(EventTimes, events),
        state.get("chosen_by"),
    )


def _without_pairs(state: State) -> State:
    """It had no covariances between columns."""
    parts = state["solution"]
    pairs = np.empty((0, Pair.N_PAIR_FIELDS + parts["coef"].shape[1] ** 2))
    return state | {"solution": parts | {"pairs": pairs}}


def _from_format_2(state: State) -> State:
    """It had no vetoes and no sandwich covariances."""
    parts = state["solution"]
    new = {"doubt": np.zeros_like(parts["column"]), "by_sandwich": np.zeros_like(parts["is_valid"])}
    return state | {"solution": parts | new}


def _from_format_1(state: State) -> State:
    """Its formulas did not record which columns the per-row arguments named.

    Its Cox fits predicted hazards relative to X = 0, and go on giving those same numbers wherever
    they were usable. The others take the solver's centre, which for a dense X is the means.
    """
    spec, solution = state["layout"], Solution.from_parts(state["solution"])
    if spec["encoding"]:
        spec = spec | {"encoding": spec["encoding"] | {"row_columns": {}}}
    if state["event_times"] and abs(solution.coef[0, 0]) < _MOST_LOG_HAZARD:
        solution = solution.with_cox_constant(0)
    return state | {"layout": spec, "solution": solution.parts()}


def _plain(record: Any) -> State:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _built[Record](kind: type[Record], values: State) -> Record:
    for value in values.values():
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
    return kind(**values)


def _by_name(record: object, module: ModuleType) -> object:
    """A user's own subclass is left for pickle to store."""
    name = type(record).__name__
    return (name, _plain(record)) if getattr(module, name, None) is type(record) else record


def _from_name(stored: object, module: ModuleType) -> Any:
    return getattr(module, stored[0])(**stored[1]) if isinstance(stored, tuple) else stored
