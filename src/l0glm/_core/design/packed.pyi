import numpy as np
from numpy.typing import NDArray

from .design import Design

TWO: int
MISSING: int
ONE: int
NONE: int

class PackedDesign(Design):
    def __init__(
        self,
        calls: NDArray[np.uint8],
        n: int,
        values: NDArray[np.float64],
        has_missing: NDArray[np.uint8],
    ) -> None: ...

def tally(calls: NDArray[np.uint8], n: int) -> NDArray[np.intp]: ...
