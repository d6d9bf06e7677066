import numpy as np
from numpy.typing import NDArray

type _Floats = NDArray[np.float64]

def invert(
    z: _Floats, cuts: _Floats, one_sided: NDArray[np.bool_], freedom: _Floats, level: float
) -> _Floats: ...
