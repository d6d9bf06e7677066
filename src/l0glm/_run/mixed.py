"""Selection under a kinship, in turn with the heritability that the selected columns leave."""

from collections.abc import Callable

import numpy as np

from .._base.checks import Mask
from .._core.problem.task import Method
from .._spec.objective import objective_of
from .._spec.problem import Problem
from ..criteria import EAICC
from .planner import NO_PENALTY, Planner
from .solution import Solution
from .solver import solve

_SETTLED = 1e-6  # a change in the heritability
_MOST_ROUNDS = 10


def settle(problem: Problem, choose: Callable[[Problem], Solution]) -> tuple[Problem, Solution]:
    """A model, and the problem at that model's heritability. On a cycle the smaller model wins."""
    solution = choose(problem)
    history: list[tuple[Problem, Solution]] = []
    while problem.mixed is not None:
        own = problem.mixed.heritability_of(solution.column[_is_fitted(solution)])
        if abs(own - problem.mixed.whitening.heritability) < _SETTLED:
            break
        problem = problem.at_heritability(own)
        repeats = [abs(own - (earlier.spec.heritability or 0)) < _SETTLED for earlier, _ in history]
        history.append((problem, solution))
        if any(repeats) or len(history) == _MOST_ROUNDS:
            cycle = history[repeats.index(True) if any(repeats) else -1 :]
            problem, solution = min(cycle, key=lambda pair: pair[1].size[0])
            return problem, _refitted(problem, solution)
        solution = choose(problem)
    return problem, solution


def at_default_model(problem: Problem, threads: int) -> Problem:
    """For several fits that must compare: at the heritability that `fit`'s default leaves."""
    if problem.mixed is None:
        return problem
    search = Method.SEARCH  # whatever the problem's own method is

    def choose(each: Problem) -> Solution:
        return solve(each, [Planner(each).goal(objective_of(each, EAICC()), search)], threads)[0]

    return settle(problem, choose)[0]


def _is_fitted(solution: Solution) -> Mask:
    return (solution.column >= 0) & solution.coef.any(axis=1)


def _refitted(problem: Problem, solution: Solution) -> Solution:
    blocks = problem.spec.blocks
    chosen = np.setdiff1d(solution.column[_is_fitted(solution)], blocks.mandatory)
    goal = Planner(problem).refit(
        objective_of(problem, NO_PENALTY), np.unique(blocks.containing(chosen))
    )
    return solve(problem, [goal], 1)[0].with_vetoes([solution])
