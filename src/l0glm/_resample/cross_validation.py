"""Scores a grid of penalties and ridges by held-out deviance."""

from functools import partial
from numbers import Integral

import numpy as np

from .._base.checks import Floats
from .._run.planner import NO_PENALTY, Planner
from .._run.progress import Progress
from .._run.solver import select_model
from .._spec.objective import objective_of
from .._spec.problem import Problem
from ..criteria import EAICC, Constant
from .grid import default_grid, solve_path
from .resampler import Resampler, Solver, run_jobs
from .ridges import halving_ridge, with_ridge
from .size_grid import SizeGrid
from .trials import Point, Trial, pooled, usable_weights

_CV_REACH = 1.5  # how much higher the grid goes than for a criterion, since one_se lies higher
_SHARES = (0.0, 0.01, 0.1, 1.0)  # of the halving ridge, tried at each penalty
_FEW_ROWS = 200, 100  # below each, the folds are dealt once more, to leave less to luck


def cross_validate(
    data: Resampler,
    cv: object,
    rng: np.random.Generator,
    grid: Floats | None,
    searches_ridge: bool,
    threads: int,
    progress: object,
) -> tuple[list[Point], bool]:
    """The grid, and whether it is the one by size."""
    whole, folds = data.whole, data.folds(cv, rng)
    if not folds:
        raise ValueError("cv holds out no row of positive weight")
    ridges = [whole.spec.ridge]
    halving = halving_ridge(whole, threads) if searches_ridge or ridges[0] else None
    by_size = grid is None and halving is not None and _grows_well(whole)
    repeats, rows = 1, data.counts.sum()
    if by_size and isinstance(cv, Integral) and rows > 2 * len(folds):
        repeats += sum(int(rows < few) for few in _FEW_ROWS)
        folds += [fold for _ in range(repeats - 1) for fold in data.folds(cv, rng)]
    trials = [Trial(data, fold, number) for number, fold in enumerate(folds)]
    with Progress(progress, len(trials) + 1, "path") as bar:
        if by_size:
            sizes = SizeGrid(whole, trials, repeats, threads)
            return sizes.search(halving if searches_ridge else None, bar), True
        if searches_ridge and halving:
            ridges = [share * halving for share in _SHARES]
        if grid is None:
            grid = _default_penalties(whole, len(trials), threads)
        return _by_penalty(whole, trials, grid, ridges, threads, bar), False


def _grows_well(problem: Problem) -> bool:
    """Whether forward steps lead to good models, and one size suits all channels."""
    has_edge = problem.spec.link in ("identity", "sqrt") and not problem.family.is_normal
    return (
        problem.method == "auto"
        and problem.spec.n_supports == 1
        and not (has_edge or problem.matrix.band(problem.spec.blocks.mandatory))
    )


def _default_penalties(whole: Problem, n_folds: int, threads: int) -> Floats:
    dispersion = 1.0
    if whole.family.dispersion == "none" and objective_of(whole, EAICC()).selects_by_pearson:
        # A constant penalty has no guard, so the grid must reach the overdispersed scale.
        dispersion = max(select_model(whole, EAICC(), threads).assumed_dispersion.max(), 1)
    return default_grid(whole.spec, EAICC(), _CV_REACH * dispersion, 1 - 1 / max(n_folds, 2))


def _by_penalty(
    whole: Problem, trials: list[Trial], grid: Floats, ridges: list[float], threads: int,
    bar: Progress,
) -> list[Point]:  # fmt: skip
    """Each penalty with the ridge that suits it best."""
    jobs = [partial(_fold_deviance, trial, grid, ridges) for trial in trials]
    held_out = np.array(run_jobs(jobs, threads, bar))
    figures = pooled(held_out, usable_weights(held_out, trials))
    scores, errors = (values.reshape(len(ridges), -1) for values in figures)
    choice, points = scores.argmin(axis=0), {}
    for row in np.unique(choice).tolist():
        problem, places = with_ridge(whole, ridges[row]), np.flatnonzero(choice == row)
        (solutions,) = run_jobs([partial(solve_path, problem, grid[places])], threads)
        for i, solution in zip(places.tolist(), solutions, strict=True):
            penalty, score = float(grid[i]), scores[row, i]
            points[i] = Point(
                problem, Constant(penalty), penalty, solution, score, score, errors[row, i]
            )
    return [points[i] for i in range(len(grid))]


def _fold_deviance(trial: Trial, grid: Floats, ridges: list[float], solver: Solver) -> Floats:
    """Held out: each ridge's penalties in turn × channels."""
    deviance = np.full((len(ridges), len(grid), len(trial.weight)), np.inf)
    for ridge, found in zip(ridges, deviance, strict=True):
        train = with_ridge(trial.train, ridge * trial.share)
        if (feasible := (grid > 0) | _allows_no_penalty(train)).any():
            found[feasible] = trial.deviance(
                solve_path(train, trial.share * grid[feasible], solver)
            )
        elif len(ridges) == 1:
            raise ValueError(
                f"penalties has only 0, but {trial.name} has fewer rows than coefficients"
            )
    return deviance.reshape(-1, len(trial.weight))


def _allows_no_penalty(problem: Problem) -> bool:
    try:
        Planner(problem).select(objective_of(problem, NO_PENALTY))
    except ValueError:  # more coefficients than rows
        return False
    return True
