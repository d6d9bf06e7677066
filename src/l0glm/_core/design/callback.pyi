import numpy as np
from numpy.typing import NDArray

from .design import Design

type _Floats = NDArray[np.float64]

class CallbackDesign(Design):
    def __init__(self, source: object, n: int, p: int, stretch: int) -> None: ...

def moments(design: Design, weight: _Floats, vector: _Floats) -> _Floats: ...
def cross(
    design: Design,
    centre: _Floats,
    scale: _Floats,
    weight: _Floats,
    vectors: NDArray[np.float32],
    with_norms: bool,
) -> NDArray[np.float32]: ...
