"""The library's own search, for the least-squares problems that arise on the way."""

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import Floats
from .._run.solver import select_model
from .._spec.options import FitOptions
from .._spec.problem import Problem
from ..criteria import Constant


def best_subset(
    X: object,
    y: Floats,
    charge: float,
    *,
    nonnegative: ArrayLike = True,
    always_include: list[int] | None = None,
    weights: Floats | None = None,
    threads: int = 1,
) -> Floats:
    """The coefficients, at unit dispersion and without an intercept."""
    options: FitOptions = {
        "intercept": False,
        "dispersion": 1.0,
        "nonnegative": nonnegative,
        "always_include": always_include,
        "weights": weights,
    }
    problem = Problem(X, y, "gaussian", options)
    solution = select_model(problem, Constant(charge), threads)
    coef, is_column = np.zeros(problem.matrix.shape[1]), solution.column >= 0
    coef[solution.column[is_column]] = solution.coef[is_column, 0]
    return coef
