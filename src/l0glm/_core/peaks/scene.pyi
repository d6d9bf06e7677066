import numpy as np
from numpy.typing import NDArray

class Scene:
    def __init__(
        self,
        down: NDArray[np.float64],
        across: NDArray[np.float64],
        widths: NDArray[np.float64],
        y: NDArray[np.float64],
        weight: NDArray[np.float64],
        mean: NDArray[np.float64],
        is_counts: bool,
    ) -> None: ...
    def load(
        self,
        shape: NDArray[np.float64],
        slope: NDArray[np.float64],
        density: float,
        centres: NDArray[np.float64],
        heights: NDArray[np.float64],
    ) -> None: ...
    def peaks(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
    def draw(self, table: NDArray[np.float64], density: float) -> NDArray[np.float64]: ...
    def correlate(
        self,
        table: NDArray[np.float64],
        density: float,
        centres: NDArray[np.float64],
        scores: NDArray[np.float64],
        information: NDArray[np.float64],
    ) -> NDArray[np.float64]: ...
