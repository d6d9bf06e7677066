"""The pairwise products of a model, as columns beside X."""

from dataclasses import dataclass

import numpy as np

from .._base.checks import Floats, Indices
from .covariates import beside
from .matrix import Matrix, dense


@dataclass(frozen=True)
class Products:
    pairs: Indices  #: k × 2 columns of X
    origins: Floats  #: likewise, what is taken off each before they are multiplied
    n_candidates: float  #: the pairs that they were chosen from

    def values(self, matrix: Matrix) -> Floats:
        used, places = np.unique(self.pairs, return_inverse=True)
        factors = dense(matrix.finite_columns(used))[:, places.reshape(-1, 2)] - self.origins
        return np.asarray(factors[..., 0] * factors[..., 1])

    def appended_to(self, matrix: Matrix) -> Matrix:
        def name(column: int) -> str:
            return f"x{column}" if matrix.names is None else matrix.names[column]

        names = tuple(f"{name(a)}:{name(b)}" for a, b in self.pairs.tolist())
        return beside(matrix, self.values(matrix), names) if names else matrix
