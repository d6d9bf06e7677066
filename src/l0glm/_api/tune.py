"""A grid of penalties, scored by a criterion or by cross-validation."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import criteria, families
from .._base.checks import Floats, finite_floats, require
from .._core.task import Dispersion, Goal, Limit, Method
from .._report import scores as _scores
from .._resample.grid import STEPS, default_grid, in_grid_order, lowest, path_goals
from .._resample.resampler import Resampler, generator
from .._run.planner import Planner, selects_by_pearson
from .._run.progress import Progress
from .._run.solution import Solution
from .._run.solver import select_model, solve
from .._run.threads import resolve_threads
from .._spec.model_spec import ModelSpec
from .._spec.problem import Problem, check_options
from ..criteria import EAICC, Constant, Criterion
from ..results import make_fit
from .cross_validation import by_folds
from .tuning_result import Tuning


def tune(
    X: Any,
    y: ArrayLike,
    family: str | families.Family = "gaussian",
    *,
    criterion: criteria.Penalty = "eaicc",
    penalties: ArrayLike | None = None,
    cv: Any = 5,
    random_state: int | np.random.Generator | None = 0,
    n_threads: int | None = None,
    progress: bool | None = None,
    **fit_options: Any,
) -> Tuning:
    """Fits a grid of constant penalties and scores each fit.

    Parameters
    ----------
    X, y, family, n_threads, progress, fit_options
        As in `fit`. Channels share one penalty, and their scores are summed.
    criterion
        Any criterion, or "cv" for the held-out deviance per unit of weight.
    penalties
        The values of λ. By default, seven around the criterion's own; the middle one is then
        the fit that `fit` gives with that criterion.
    cv
        For "cv": a number of folds, stratified for classes and events; a fold label per row;
        a scikit-learn splitter; or (train, test) pairs of row indices.
    random_state
        Seeds the folds, if `cv` is a number.
    """
    if "penalty" in fit_options:
        raise TypeError("tune takes no penalty: pass criterion, or a grid as penalties")
    check_options(fit_options, tune)
    threads, grid = resolve_threads(n_threads), _checked_grid(penalties)
    if isinstance(criterion, str) and criterion.lower() == "cv":
        data = Resampler(X, y, family, fit_options)
        return by_folds(data, data.folds(cv, generator(random_state)), grid, threads, progress)
    resolved = criteria.resolve(criterion, "criterion")
    return _by_criterion(Problem(X, y, family, **fit_options), resolved, grid, threads, progress)


def _checked_grid(penalties: object) -> Floats | None:
    if penalties is None:
        return None
    grid = np.array(finite_floats(penalties, "penalties"), ndmin=1)
    if grid.ndim != 1 or not len(grid):
        raise ValueError(f"penalties must list one or more numbers, but has shape {grid.shape}")
    require(grid >= 0, grid, "penalties", "nonnegative")
    return grid


def _by_criterion(
    problem: Problem, criterion: Criterion, grid: Floats | None, threads: int, progress: object
) -> Tuning:
    spec, planner = problem.spec, Planner(problem)
    own = STEPS if grid is None else None
    if grid is None:
        grid = default_grid(spec, criterion)
    others = grid if own is None else grid[np.arange(len(grid)) != own]

    # The criterion's own search goes first, as in `fit`, and sets the cap for the others.
    goals = planner.select(criterion)
    if len(goals) > 1:
        path = [[planner.goal(Constant(value), limit=Limit.SAME)] for value in -np.sort(-others)]
    else:
        path = path_goals(problem, others)
    rescoring = _rescoring(problem, planner, criterion, threads)
    goals = [goal for point in (goals, *path) for goal in point + rescoring]
    with Progress(progress, len(grid), "penalty") as bar:
        share = len(grid) / spec.n_supports
        found = solve(problem, goals, threads, lambda done: bar.update(done * share))

    def arranged(solutions: list[Solution]) -> list[Solution]:
        rest = in_grid_order(others, solutions[1:])
        return rest if own is None else [*rest[:own], solutions[0], *rest[own:]]

    fits = tuple(
        make_fit(problem, criterion if i == own else Constant(float(grid[i])), solution)
        for i, solution in enumerate(arranged(found[:: 1 + len(rescoring)]))
    )
    scored = arranged(found[len(rescoring) :: 1 + len(rescoring)])
    if _needs_solver_score(problem, criterion):
        scores = np.array([_guarded_score(spec, each) for each in scored])
    else:
        scores = np.array([_plain_score(spec, each, criterion) for each in scored])
    scores[[_has_vetoes_beyond(each, found[0]) for each in scored]] = np.inf
    scores[np.isnan(scores)] = np.inf
    tied = lowest(grid, scores).tolist()
    best = own if own in tied else tied[0]
    assert best is not None
    return Tuning(criterion.name, grid, scores, None, fits, best, best)


def _has_vetoes_beyond(solution: Solution, own: Solution) -> bool:
    """The criterion's own model has passed the guard at its own dispersion."""
    accepted = {*zip(own.channel[own.doubt == 0], own.column[own.doubt == 0], strict=True)}
    vetoed = solution.doubt > 0
    return not accepted.issuperset(
        zip(solution.channel[vetoed], solution.column[vetoed], strict=True)
    )


def _needs_solver_score(problem: Problem, criterion: Criterion) -> bool:
    """Whether the likelihood alone does not give what the criterion minimises."""
    family = problem.family
    return (
        selects_by_pearson(problem, criterion)
        or not family.has_likelihood
        or (family.separable and isinstance(criterion, EAICC))
    )


def _rescoring(
    problem: Problem, planner: Planner, criterion: Criterion, threads: int
) -> list[Goal]:
    """The goal that scores the previous one's model, and lets the guard judge it, if needed."""
    settings: dict[str, Any] = {"level": planner.guard_level(criterion)}
    if selects_by_pearson(problem, criterion):
        own = select_model(problem, criterion, threads)
        held = np.where(own.is_valid, own.assumed_dispersion, 1)
        settings |= {"dispersion": Dispersion.KNOWN, "known_dispersion": held}
    if settings["level"] or _needs_solver_score(problem, criterion):
        return [planner.goal(criterion, Method.KEEP, **settings)]
    return []


def _plain_score(spec: ModelSpec, solution: Solution, criterion: Criterion) -> float:
    """The reported score, except that a shared row is charged for every channel."""
    if not all(solution.is_valid.tolist()):
        return np.inf
    penalty = _scores.total_penalty(spec, solution, criterion)
    if spec.shared_support and criterion.is_constant:
        charged = _scores.selected_sizes(spec, solution)(None).sum() * spec.n_channels
        nonzero = _scores.selected_entries(spec, solution).sum()
        penalty += (charged - nonzero) * _scores.lambdas(spec, criterion)[0]
    return float(penalty - 2 * sum(solution.loglik.tolist()))


def _guarded_score(spec: ModelSpec, solution: Solution) -> float:
    """What the solver minimises, with the constant that turns a deviance into −2 loglik."""
    if not solution.is_valid.all():
        return np.inf
    score = solution.value[0] if spec.shared_support else solution.value.sum()
    if spec.family.has_likelihood:
        score -= (2 * solution.loglik + solution.deviance).sum()
    return float(score)
