import numpy as np
from numpy.typing import ArrayLike, NDArray

def inverse_link(name: str, eta: ArrayLike) -> NDArray[np.float64]: ...
