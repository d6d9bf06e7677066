import numpy as np
from numpy.typing import NDArray

from .design import Design

class DenseDesign(Design):
    def __init__(
        self, array: NDArray[np.generic], dtype_number: int, checking_number: int
    ) -> None: ...
    def nonzeros(
        self, most: int
    ) -> tuple[NDArray[np.float64], NDArray[np.int32], NDArray[np.intp], bool] | None: ...
