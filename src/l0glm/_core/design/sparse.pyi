import numpy as np
from numpy.typing import NDArray

from .design import Design

class SparseDesign(Design):
    def __init__(
        self, n: int, values: NDArray[np.float64], rows: NDArray[np.int32], starts: NDArray[np.intp]
    ) -> None: ...
