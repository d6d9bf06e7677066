"""A grid of constant penalties: choosing it, and fitting along it."""

import numpy as np
from scipy import special

from .._base.checks import Floats, Indices
from .._core.problem.task import Dispersion, Goal, Limit, Method
from .._run.planner import Planner
from .._run.solution import Solution
from .._spec.model_spec import ModelSpec
from .._spec.objective import Objective, objective_of
from .._spec.problem import Problem
from ..criteria import Constant, Criterion
from .resampler import Solver

STEPS = 3  # on each side of the grid's centre
_REACH = 2.0  # the top of the grid, over its centre
_FALSE_BLOCKS = 2.0  # that are expected to pass at the bottom
_LOWEST, _LEAST_FALL = 1 / 8, 0.8  # bounds on the bottom, over the centre
_TIE = 1e-11  # relative; the same model reached from two sides differs by rounding


def first_charge(spec: ModelSpec, criterion: Criterion) -> float:
    """Per coefficient of the first column."""
    setting = spec.setting(spec.sample_sizes(criterion).max())
    charge = criterion.charges(np.array([float(spec.width)]), setting)[0]
    return float(charge / (spec.width * setting.channels))


def default_grid(
    spec: ModelSpec, criterion: Criterion, stretch: float = 1.0, trained: float = 1.0
) -> Floats:
    """Falling, with the criterion's charge per coefficient of the first column in the middle.

    `stretch` raises its top. `trained` is the share of the rows that a fold is fitted on.
    """
    size = spec.width * (spec.n_channels if spec.shared_support else 1)
    centre = first_charge(spec, criterion)
    if not 0 < centre < np.inf:
        return np.append(np.geomspace(16, 2, STEPS), 0 if centre <= 0 else 1)
    # Lower penalties only fill the model with noise, and are the slowest to fit.
    chance = special.chdtri(size, min(_FALSE_BLOCKS / spec.p, 0.5)) / size / trained
    top, bottom = _REACH * stretch, min(max(chance / centre, _LOWEST), _LEAST_FALL)
    steps = [step / STEPS for step in range(1, STEPS + 1)]
    shares = [top**step for step in reversed(steps)] + [1.0] + [bottom**step for step in steps]
    return np.array([centre * share for share in shares])


def lowest(grid: Floats, scores: Floats, margin: float = 0.0) -> Indices:
    """The points that score within this margin of the best, largest penalty first."""
    least = scores.min()
    if least == np.inf:
        raise ValueError("no value of penalties gave a fit that could be scored")
    near = np.flatnonzero(scores <= least + margin + (_TIE * abs(least) if least > -np.inf else 0))
    return near[np.argsort(-grid[near], kind="stable")]


def falling_objectives(problem: Problem, grid: Floats) -> list[Objective]:
    return [objective_of(problem, Constant(value)) for value in -np.sort(-grid)]


def path_goals(problem: Problem, grid: Floats) -> list[list[Goal]]:
    """For each penalty, largest first, goals that give it the cap that `fit` would.

    On wide data `fit` takes its cap from the default criterion's model. That model is the same
    for all penalties, and going back to it for each would cost several passes over X.
    """
    planner, values = Planner(problem), falling_objectives(problem, grid)
    path = [planner.select(value) for value in values]
    capped = [i for i, goals in enumerate(path) if len(goals) > 1]
    if len(capped) < 2:
        return path
    if problem.family.dispersion == "none":
        for i in capped[1:]:
            path[i] = [planner.goal(values[i], limit=Limit.SAME)]
        return path
    for i in capped[1:]:
        held = values[i]._replace(dispersion=Dispersion.REMEMBERED)
        path[i] = [planner.goal(held, Method.SEARCH, reported=False), path[i][-1]]
    return path


def solve_path(problem: Problem, grid: Floats, solver: Solver) -> list[Solution]:
    goals = [goal for point in path_goals(problem, grid) for goal in point]
    return in_grid_order(grid, solver(problem, goals))


def in_grid_order(grid: Floats, falling: list[Solution]) -> list[Solution]:
    return [falling[rank] for rank in np.argsort(np.argsort(-grid, kind="stable"))]
