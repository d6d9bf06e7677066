import numpy as np
from numpy.typing import NDArray

from .family import Family

class Cox(Family):
    def __init__(
        self,
        order: NDArray[np.intp],
        tie_ends: NDArray[np.intp],
        stratum_ends: NDArray[np.intp],
        efron: bool,
        last_ties: NDArray[np.intp] | None = None,
    ) -> None: ...
    def schoenfeld(self, x: NDArray[np.float64], out: NDArray[np.float64]) -> None: ...
