import numpy as np
from numpy.typing import NDArray

from .family import Family

class Multinomial(Family):
    def __init__(self, contrasts: NDArray[np.float64]) -> None: ...
