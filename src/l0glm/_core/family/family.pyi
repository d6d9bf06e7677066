import numpy as np
from numpy.typing import NDArray

type _Floats = NDArray[np.float64]

class Family:
    @property
    def width(self) -> int: ...
    @property
    def n_extras(self) -> int: ...
    def deviance(
        self, y: _Floats, weight: _Floats, frequency: _Floats | None, eta: _Floats
    ) -> float: ...
    def derivatives(
        self, y: _Floats, weight: _Floats, eta: _Floats, direction: _Floats
    ) -> tuple[float, _Floats, _Floats]: ...
