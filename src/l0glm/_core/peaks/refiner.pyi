import numpy as np
from numpy.typing import NDArray

from .scene import Scene

class Refiner:
    peak_charge: float
    entry_charge: float
    def __init__(self, scene: Scene) -> None: ...
    def revise(self, splits: bool) -> int: ...
    def offer(self, centres: NDArray[np.float64]) -> int: ...
    def survey(
        self, tables: NDArray[np.float64], density: float, reach: float
    ) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]: ...
    def variances(
        self, widening: NDArray[np.float64], density: float, width_variance: float
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
