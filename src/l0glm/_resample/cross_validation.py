"""Scores a grid of penalties by held-out deviance."""

from functools import partial
from typing import Any

import numpy as np

from .._base.checks import Floats
from .._base.warnings import warn
from .._run.planner import NO_PENALTY, Planner
from .._run.progress import Progress
from .._run.solution import Solution
from .._run.solver import select_model
from .._spec.objective import objective_of
from .._spec.problem import Problem
from ..criteria import EAICC
from .grid import default_grid, solve_path
from .held_out import held_out_cox_deviance, held_out_deviance
from .resampler import Fold, Resampler, Solver, run_jobs

_CV_REACH = 1.5  # how much higher the grid goes than for a criterion, since one_se lies higher


def cross_validate(
    data: Resampler, folds: list[Fold], grid: Floats | None, threads: int, progress: object
) -> tuple[Floats, list[Solution], Floats, Floats]:
    """The grid, its fits on all rows, and their scores and standard errors."""
    whole = data.whole
    if grid is None:
        dispersion = 1.0
        if whole.family.dispersion == "none" and objective_of(whole, EAICC()).selects_by_pearson:
            # A constant penalty has no guard, so the grid must reach the overdispersed scale.
            dispersion = max(select_model(whole, EAICC(), threads).assumed_dispersion.max(), 1)
        grid = default_grid(whole.spec, EAICC(), _CV_REACH * dispersion, 1 - 1 / max(len(folds), 2))
    jobs: list[Any] = [partial(solve_path, whole, grid)]
    jobs += [partial(_fold_deviance, data, fold, i, grid) for i, fold in enumerate(folds)]
    with Progress(progress, len(jobs), "path") as bar:
        solutions, *held_out = run_jobs(jobs, threads, bar)

    if not held_out:
        raise ValueError("cv holds out no row of positive weight")
    scores, errors = _pool(*map(np.array, zip(*held_out, strict=True)))
    return grid, solutions, scores, errors


def _fold_deviance(
    data: Resampler, fold: Fold, number: int, grid: Floats, solver: Solver
) -> tuple[Floats, Floats]:
    """The held-out deviance (grid × channels) and weight (per channel)."""
    whole, name = data.whole, f"fold {number} of cv"
    kept, held_out = data.split(fold)
    train = data.problem(kept, name)
    # A real effect's gain in deviance grows with the rows, so λ keeps pace.
    shrunk = grid * (train.spec.n.sum() / whole.spec.n.sum())
    feasible = (grid > 0) | _allows_no_penalty(train)
    share = held_out / np.maximum(data.counts, 1)
    weight: Floats = np.broadcast_to(whole.weight * share, whole.y.shape)
    if not feasible.any():
        raise ValueError(f"penalties has only 0, but {name} has fewer rows than coefficients")
    solutions = solve_path(train, shrunk[feasible], solver)
    deviance = np.full((len(grid), len(weight)), np.inf)
    if whole.family.has_baseline:
        joint = data.problem(kept + held_out, name)
        deviance[feasible] = held_out_cox_deviance(joint, train, solutions)
    else:
        deviance[feasible] = held_out_deviance(whole, train, solutions, weight)
    return deviance, weight.sum(axis=1)


def _allows_no_penalty(problem: Problem) -> bool:
    try:
        Planner(problem).select(objective_of(problem, NO_PENALTY))
    except ValueError:  # more coefficients than rows
        return False
    return True


def _pool(deviance: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Scores and their standard errors, from folds × grid × channels and folds × channels."""
    deviance = np.where(np.isnan(deviance), np.inf, deviance)
    usable = np.asarray(np.isfinite(deviance).any(axis=1))
    if not (usable * weight).any():
        raise ValueError("every penalty predicts an impossible mean for some row in each cv fold")
    if not usable.all():
        warn(
            f"{(~usable).sum()} of {usable.size} folds (counted per channel) are left out of the "
            "scores: every penalty predicts an impossible mean for one of their rows"
        )
    totals, weight = np.where(usable[:, None], deviance, 0).sum(axis=2), (usable * weight).sum(1)
    totals, weight = totals[weight > 0], weight[weight > 0]
    scores = totals.sum(axis=0) / weight.sum()
    with np.errstate(invalid="ignore"):  # NaN for an infinite score, or a single fold
        squares = weight @ (totals / weight[:, None] - scores) ** 2
        return scores, np.sqrt(squares / weight.sum() / (len(weight) - 1))
