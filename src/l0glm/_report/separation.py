"""The profile likelihood, for coefficients whose maximum is at infinity."""

import numpy as np

from .._base.checks import Floats
from .expansion import Expansion

_DOUBLINGS = 6  # of a step from the tamed coefficient, before a bound counts as infinite


def least_deviance(expansion: Expansion, constraints: Floats, value: float = 0) -> float:
    """Over the coefficients whose product with each row of `constraints` is `value`."""
    from scipy import linalg, optimize  # slow to import, and seldom needed

    fitted, derivatives = expansion.fitted, expansion.derivatives
    shift = np.linalg.pinv(constraints) @ (value - constraints @ expansion.theta)
    start = fitted.eta.ravel() + shift @ expansion.changes
    free = linalg.null_space(constraints).T @ expansion.changes

    def deviance(step: Floats) -> tuple[float, Floats]:
        found = derivatives.move_to((start + step @ free).reshape(fitted.eta.shape))
        return found, -2 * free @ derivatives.score().ravel()

    none = np.zeros(len(free))
    with np.errstate(all="ignore"):  # a trial may leave the valid range
        least = optimize.minimize(deviance, none, jac=True).fun if len(free) else deviance(none)[0]
    derivatives.move_to(fitted.eta)
    return float(least)


def finite_bound(expansion: Expansion, contrast: Floats, deviance: float) -> float:
    """Where the profile of this combination rises to that deviance, coming from infinity.

    If that is out of reach, the bound given is a wider one.
    """
    from scipy import optimize

    def excess(value: float) -> float:
        return min(least_deviance(expansion, contrast[None], value) - deviance, 1e300)

    start = tamed = float(contrast @ expansion.theta)
    is_inside = (first := excess(start)) < 0
    step = np.copysign(max(abs(start), 0.5), -start if is_inside else start)
    for _ in range(_DOUBLINGS):
        if (excess(start + step) < 0) != is_inside:
            return float(optimize.brentq(excess, start, start + step, xtol=1e-6))
        start, step = start + step, 2 * step
    return start if not is_inside and excess(start) < first else -np.copysign(np.inf, tamed)
