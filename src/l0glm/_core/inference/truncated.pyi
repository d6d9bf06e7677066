import numpy as np
from numpy.typing import NDArray

type _Floats = NDArray[np.float64]

def invert(
    z: _Floats, cut: _Floats, one_sided: NDArray[np.bool_], freedom: float, level: float
) -> _Floats: ...
