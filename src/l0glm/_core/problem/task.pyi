from collections.abc import Callable
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from ..design.design import Design
from ..family.family import Family

type _Floats = NDArray[np.float64]
type _Indices = NDArray[np.intp]
type _Mask = NDArray[np.bool_]

class Method(IntEnum):
    SEARCH = ...
    ADAPTIVE_RIDGE = ...
    REFIT = ...
    KEEP = ...
    FORWARD = ...

class Dispersion(IntEnum):
    KNOWN = ...
    ESTIMATED = ...
    QUASI = ...
    GUARDED = ...
    INHERITED = ...
    REMEMBERED = ...

class Limit(IntEnum):
    DEFAULT = ...
    GIVEN = ...
    SAME = ...
    PREVIOUS_SIZE = ...
    BEYOND_CHANCE = ...

class Goal:
    def __init__(
        self,
        price: Callable[[float, tuple[int, ...]], list[float]],
        sample_sizes: _Floats,
        caps: _Floats,
        method: Method,
        dispersion: Dispersion,
        known_dispersion: _Floats | None = None,
        limit: Limit = ...,
        prior: float = 0,
        blocks: _Indices | None = None,
        reported: bool = True,
        level: float = 0,
        n_candidates: float = 1,
        tests_dispersion: bool = False,
        by_sandwich: bool = False,
        ridge: float = 0,
    ) -> None: ...
    @property
    def method(self) -> Method: ...
    @property
    def level(self) -> float: ...
    @property
    def reported(self) -> bool: ...

class Task:
    def __init__(
        self,
        design: Design,
        make_family: Callable[[], Family],
        width: int,
        y: _Floats,
        weight: _Floats,
        frequency: _Floats | None,
        offset: _Floats | None,
        shared_support: bool,
    ) -> None: ...
    def set_columns(
        self,
        intercept: bool,
        bounded_intercept: bool,
        bounded: _Mask | None,
        mandatory: _Indices | None,
        closed: _Mask | None,
        start: _Floats | None,
    ) -> None: ...
    def set_groups(
        self, starts: _Indices, columns: _Indices, size_classes: _Indices, n_classes: int
    ) -> None: ...
    def set_clusters(self, cluster: _Indices) -> None: ...
    def set_band(self, order: _Indices, window: int) -> None: ...
    def set_ridge(self, gamma: float, relaxed: bool) -> None: ...
