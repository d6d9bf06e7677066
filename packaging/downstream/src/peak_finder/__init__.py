"""Uses l0glm as another package would, with its types checked."""

from typing import assert_type

import numpy as np
from numpy.typing import NDArray

import l0glm


def find_peaks(shapes: NDArray[np.float64], counts: NDArray[np.int64]) -> list[int]:
    model = l0glm.nnpois(shapes, counts, penalty=l0glm.criteria.EAIC(alpha=0.01))
    assert_type(model, l0glm.Fit)
    assert_type(model.bic, float)
    return [int(column) for column in model.support]
