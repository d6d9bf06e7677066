import numpy as np
from numpy.typing import NDArray

class Spline:
    @property
    def size(self) -> int: ...
    def __init__(
        self,
        down: NDArray[np.float64],
        across: NDArray[np.float64],
        intervals_down: int,
        intervals_across: int,
    ) -> None: ...
    def fit(
        self, target: NDArray[np.float64], weight: NDArray[np.float64]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
