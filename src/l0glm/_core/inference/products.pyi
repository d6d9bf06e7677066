import numpy as np
from numpy.typing import NDArray

from ..design.design import Design

def products(
    design: Design,
    weight: NDArray[np.float64],
    vectors: NDArray[np.float64],
    centred: bool,
    threads: int,
) -> NDArray[np.float32]: ...
