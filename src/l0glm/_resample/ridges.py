"""The ridges worth trying on a problem, which scale with its likelihood's curvature."""

from copy import copy
from dataclasses import replace

import numpy as np

from .._run.planner import NO_PENALTY, Planner
from .._run.solver import solve
from .._spec.objective import objective_of
from .._spec.problem import Problem
from .held_out import predictors

NO_BLOCKS = np.zeros(0, np.intp)
_MOST_CHANNELS = 16  # that the curvature is averaged over


def with_ridge(problem: Problem, ridge: float) -> Problem:
    shrunk = copy(problem)
    shrunk.spec = replace(problem.spec, ridge=float(ridge))
    return shrunk


def halving_ridge(problem: Problem, threads: int) -> float | None:
    """The one that halves a lone weak effect: a standardised column's curvature in the empty model.

    None if that model has no valid fit.
    """
    goal = Planner(problem).refit(objective_of(problem, NO_PENALTY), NO_BLOCKS)
    empty, n = solve(problem, [goal], threads), problem.matrix.shape[0]
    (etas,) = predictors(problem, empty, np.arange(n))
    # Along random signs, what rows share through a baseline hazard or thresholds cancels.
    signs = np.zeros_like(etas[0])
    signs[0] = np.random.default_rng(0).choice([-1.0, 1.0], n)
    kernel = problem.family.kernel(problem.spec.link, problem.response)
    weight = np.broadcast_to(problem.weight, problem.y.shape)
    curvatures = [
        np.vdot(signs, kernel.derivatives(problem.y[c], weight[c], etas[c], signs)[2])
        for c in np.flatnonzero(empty[0].is_valid)[:_MOST_CHANNELS]
    ]
    typical = float(np.median(curvatures or [0])) / problem.precision
    return typical if 0 < typical < np.inf else None
