"""A grid of penalties, scored by a criterion or by cross-validation."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from . import _scores, criteria, families
from ._checks import Floats, Indices, finite_floats, require
from ._core.task import Dispersion, Goal, Limit, Method
from ._goals import Planner, sample_sizes, selects_by_pearson
from ._held_out import held_out_cox_deviance, held_out_deviance
from ._problem import Layout, Problem
from ._progress import Progress
from ._resampling import Fold, Resampler, Solver, generator, run_jobs
from ._solution import Solution
from ._solve import make_fit, select_model, solve
from ._threads import resolve_threads
from .criteria import EAICC, Constant, Criterion
from .results import Fit

_STEPS = 3  # on each side of the grid's centre
_REACH = 2.0  # the top of the grid, over its centre
_CV_REACH = 1.5  # and how much further for cross-validation, whose one_se lies higher
_FALSE_BLOCKS = 2.0  # that are expected to pass at the bottom
_LOWEST, _LEAST_FALL = 1 / 8, 0.8  # bounds on the bottom, over the centre
_TIE = 1e-11  # relative; the same model reached from two sides differs by rounding


@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    """The result of `tune`. Arrays have one entry per grid point."""

    __module__ = "l0glm"  # pickles name the public path, which will not move

    criterion: str
    """The name of what was scored, or "cv"."""
    penalties: Floats
    """The grid of λ."""
    scores: Floats
    """Lower is better. Infinite where a point could not be evaluated."""
    standard_errors: Floats | None
    """Of the scores, over folds. None unless cross-validated."""
    fits: tuple[Fit, ...]
    """The fits on all rows."""
    best_index: int
    """The grid point of `best`."""
    one_se_index: int
    """The grid point of `one_se`."""

    @property
    def best(self) -> Fit:
        """The fit with the lowest score."""
        return self.fits[self.best_index]

    @property
    def one_se(self) -> Fit:
        """The fit of the largest penalty that scores within one standard error of the best.

        A criterion has no standard error, so there it is `best`.
        """
        return self.fits[self.one_se_index]

    @property
    def sizes(self) -> Indices:
        """The number of columns in each fit."""
        return np.array([len(fit.support) for fit in self.fits])

    def __repr__(self) -> str:
        lines = [f"Tuning by {self.criterion}", f"{'penalty':>10} {'columns':>8} {'score':>14}"]
        for i, size in enumerate(self.sizes):
            line = f"{self.penalties[i]:10.4g} {size:8} {self.scores[i]:14.7g}"
            if self.standard_errors is not None:
                line += f" ± {self.standard_errors[i]:<8.2g}"
            line += "  best" * (i == self.best_index)
            line += "  one_se" * (i == self.one_se_index != self.best_index)
            lines.append(line.rstrip())
        return "\n".join(lines)

    def plot(self, ax: Any = None) -> Any:
        """Draws the score against the penalty, on these Matplotlib axes or new ones."""
        from . import _plots

        return _plots.plot_tuning(self, ax)

    def plot_path(self, ax: Any = None) -> Any:
        """Draws the coefficients against the penalty."""
        from . import _plots

        return _plots.plot_path(self, ax)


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
    threads, grid = resolve_threads(n_threads), _checked_grid(penalties)
    if isinstance(criterion, str) and criterion.lower() == "cv":
        data = Resampler(X, y, family, fit_options)
        return _by_folds(data, data.folds(cv, generator(random_state)), grid, threads, progress)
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


def _default_grid(
    layout: Layout, criterion: Criterion, stretch: float = 1.0, trained: float = 1.0
) -> Floats:
    """Falling, with the criterion's charge per coefficient of the first column in the middle.

    `stretch` raises its top. `trained` is the share of the rows that a fold is fitted on.
    """
    setting = layout.setting(sample_sizes(layout, criterion).max())
    size = layout.width * setting.channels
    centre = criterion.charges(np.array([float(layout.width)]), setting)[0] / size
    if not 0 < centre < np.inf:
        return np.append(np.geomspace(16, 2, _STEPS), 0 if centre <= 0 else 1)
    # Lower penalties only fill the model with noise, and are the slowest to fit.
    chance = special.chdtri(size, min(_FALSE_BLOCKS / layout.p, 0.5)) / size / trained
    top, bottom = _REACH * stretch, min(max(chance / centre, _LOWEST), _LEAST_FALL)
    steps = [step / _STEPS for step in range(1, _STEPS + 1)]
    shares = [top**step for step in reversed(steps)] + [1.0] + [bottom**step for step in steps]
    return np.array([centre * share for share in shares])


def _lowest(grid: Floats, scores: Floats, margin: float = 0.0) -> Indices:
    """The points that score within this margin of the best, largest penalty first."""
    least = scores.min()
    if least == np.inf:
        raise ValueError("no value of penalties gave a fit that could be scored")
    near = np.flatnonzero(scores <= least + margin + (_TIE * abs(least) if least > -np.inf else 0))
    return near[np.argsort(-grid[near], kind="stable")]


def _path_goals(problem: Problem, grid: Floats) -> list[list[Goal]]:
    """For each penalty, largest first, goals that give it the cap that `fit` would.

    On wide data `fit` takes its cap from the default criterion's model. That model is the same
    for all penalties, and going back to it for each would cost several passes over X.
    """
    planner, values = Planner(problem), [Constant(value) for value in -np.sort(-grid)]
    path = [planner.select(value) for value in values]
    capped = [i for i, goals in enumerate(path) if len(goals) > 1]
    if len(capped) < 2:
        return path
    if problem.family.dispersion == "none":
        for i in capped[1:]:
            path[i] = [planner.goal(values[i], limit=Limit.SAME)]
        return path
    held = {"dispersion": Dispersion.REMEMBERED, "reported": False}
    for i in capped[1:]:
        path[i] = [planner.goal(values[i], Method.SEARCH, **held), path[i][-1]]
    return path


def _solve_path(problem: Problem, grid: Floats, solver: Solver) -> list[Solution]:
    goals = [goal for point in _path_goals(problem, grid) for goal in point]
    return _in_grid_order(grid, solver(problem, goals))


def _in_grid_order(grid: Floats, falling: list[Solution]) -> list[Solution]:
    return [falling[rank] for rank in np.argsort(np.argsort(-grid, kind="stable"))]


def _by_criterion(
    problem: Problem, criterion: Criterion, grid: Floats | None, threads: int, progress: object
) -> Tuning:
    layout, planner = problem.layout, Planner(problem)
    own = _STEPS if grid is None else None
    if grid is None:
        grid = _default_grid(layout, criterion)
    others = grid if own is None else grid[np.arange(len(grid)) != own]

    # The criterion's own search goes first, as in `fit`, and sets the cap for the others.
    goals = planner.select(criterion)
    if len(goals) > 1:
        path = [[planner.goal(Constant(value), limit=Limit.SAME)] for value in -np.sort(-others)]
    else:
        path = _path_goals(problem, others)
    rescoring = _rescoring(problem, planner, criterion, threads)
    goals = [goal for point in (goals, *path) for goal in point + rescoring]
    with Progress(progress, len(grid), "penalty") as bar:
        share = len(grid) / (1 if layout.shared_support else layout.n_channels)
        found = solve(problem, goals, threads, lambda done: bar.update(done * share))

    def arranged(solutions: list[Solution]) -> list[Solution]:
        rest = _in_grid_order(others, solutions[1:])
        return rest if own is None else [*rest[:own], solutions[0], *rest[own:]]

    fits = tuple(
        make_fit(problem, criterion if i == own else Constant(float(grid[i])), solution)
        for i, solution in enumerate(arranged(found[:: 1 + len(rescoring)]))
    )
    if rescoring:
        scores = np.array([_guarded_score(layout, each) for each in arranged(found[1::2])])
    else:
        scores = np.array([_plain_score(layout, each, criterion) for each in arranged(found)])
    scores[np.isnan(scores)] = np.inf
    tied = _lowest(grid, scores).tolist()
    best = own if own in tied else tied[0]
    assert best is not None
    return Tuning(criterion.name, grid, scores, None, fits, best, best)


def _rescoring(
    problem: Problem, planner: Planner, criterion: Criterion, threads: int
) -> list[Goal]:
    """The goal that scores the previous one's model, if its likelihood alone does not."""
    if selects_by_pearson(problem, criterion):
        own = select_model(problem, criterion, threads)
        held = np.where(own.is_valid, own.assumed_dispersion, 1)
        return [
            planner.goal(criterion, Method.KEEP, dispersion=Dispersion.KNOWN, known_dispersion=held)
        ]
    family = problem.family
    if not family.has_likelihood or (family.separable and isinstance(criterion, EAICC)):
        return [planner.goal(criterion, Method.KEEP)]
    return []


def _plain_score(layout: Layout, solution: Solution, criterion: Criterion) -> float:
    """The reported score, except that a shared row is charged for every channel."""
    if not all(solution.is_valid.tolist()):
        return np.inf
    penalty = _scores.total_penalty(layout, solution, criterion)
    if layout.shared_support and criterion.is_constant:
        charged = _scores.selected_sizes(layout, solution, None).sum() * layout.n_channels
        nonzero = _scores.selected_entries(layout, solution).sum()
        penalty += (charged - nonzero) * _scores.lambdas(layout, criterion)[0]
    return float(penalty - 2 * sum(solution.loglik.tolist()))


def _guarded_score(layout: Layout, solution: Solution) -> float:
    """What the solver minimises, with the constant that turns a deviance into −2 loglik."""
    if not solution.is_valid.all():
        return np.inf
    score = solution.value[0] if layout.shared_support else solution.value.sum()
    if layout.family.has_likelihood:
        score -= (2 * solution.loglik + solution.deviance).sum()
    return float(score)


def _by_folds(
    data: Resampler, folds: list[Fold], grid: Floats | None, threads: int, progress: object
) -> Tuning:
    whole = data.whole
    if grid is None:
        dispersion = 1.0
        if whole.family.dispersion == "none" and selects_by_pearson(whole, EAICC()):
            # A constant penalty has no guard, so the grid must reach the overdispersed scale.
            dispersion = max(select_model(whole, EAICC(), threads).assumed_dispersion.max(), 1)
        grid = _default_grid(
            whole.layout, EAICC(), _CV_REACH * dispersion, 1 - 1 / max(len(folds), 2)
        )
    jobs: list[Any] = [partial(_solve_path, whole, grid)]
    jobs += [partial(_fold_deviance, data, fold, i, grid) for i, fold in enumerate(folds)]
    with Progress(progress, len(jobs), "path") as bar:
        solutions, *held_out = run_jobs(jobs, threads, bar)

    fits = tuple(
        make_fit(whole, Constant(float(value)), solution)
        for value, solution in zip(grid, solutions, strict=True)
    )
    if not held_out:
        raise ValueError("cv holds out no row of positive weight")
    scores, errors = _pool(*map(np.array, zip(*held_out, strict=True)))
    best = int(_lowest(grid, scores)[0])
    one_se = int(_lowest(grid, scores, np.nan_to_num(errors[best]))[0])
    return Tuning("cv", grid, scores, errors, fits, best, one_se)


def _fold_deviance(
    data: Resampler, fold: Fold, number: int, grid: Floats, solver: Solver
) -> tuple[Floats, Floats]:
    """The held-out deviance (grid × channels) and weight (per channel)."""
    whole, name = data.whole, f"fold {number} of cv"
    kept, held_out = data.split(fold)
    train = data.problem(kept, name)
    # A real effect's gain in deviance grows with the rows, so λ keeps pace.
    shrunk = grid * (train.layout.n.sum() / whole.layout.n.sum())
    feasible = (grid > 0) | _allows_no_penalty(train)
    weight = np.broadcast_to(whole.weight * (held_out / np.maximum(data.counts, 1)), whole.y.shape)
    if not feasible.any():
        raise ValueError(f"penalties has only 0, but {name} has fewer rows than coefficients")
    solutions = _solve_path(train, shrunk[feasible], solver)
    deviance = np.full((len(grid), len(weight)), np.inf)
    if isinstance(whole.family, families.Cox):
        joint = data.problem(kept + held_out, name)
        deviance[feasible] = held_out_cox_deviance(joint, train, solutions)
    else:
        deviance[feasible] = held_out_deviance(whole, train, solutions, weight)
    return deviance, weight.sum(axis=1)


def _allows_no_penalty(problem: Problem) -> bool:
    try:
        Planner(problem).select(Constant(0))
    except ValueError:  # more coefficients than rows
        return False
    return True


def _pool(deviance: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Scores and their standard errors, from folds × grid × channels and folds × channels."""
    deviance = np.where(np.isnan(deviance), np.inf, deviance)
    usable: Any = np.isfinite(deviance).any(axis=1)
    if not (usable * weight).any():
        raise ValueError("every penalty predicts an impossible mean for some row in each cv fold")
    if not usable.all():
        warnings.warn(
            f"{(~usable).sum()} of {usable.size} folds (counted per channel) are left out of the "
            "scores: every penalty predicts an impossible mean for one of their rows",
            stacklevel=4,
        )
    totals, weight = np.where(usable[:, None], deviance, 0).sum(axis=2), (usable * weight).sum(1)
    totals, weight = totals[weight > 0], weight[weight > 0]
    scores = totals.sum(axis=0) / weight.sum()
    with np.errstate(invalid="ignore"):  # NaN for an infinite score, or a single fold
        squares = weight @ (totals / weight[:, None] - scores) ** 2
        return scores, np.sqrt(squares / weight.sum() / (len(weight) - 1))
