"""A grid of penalties, scored by a criterion or by cross-validation."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .. import criteria, families
from .._base.checks import Floats, Indices, finite_floats, require
from .._core.problem.task import Limit, Method
from .._report import scores as _scores
from .._report import tuning_plots
from .._resample.cross_validation import cross_validate
from .._resample.grid import (
    STEPS,
    default_grid,
    falling_objectives,
    in_grid_order,
    lowest,
    path_goals,
)
from .._resample.resampler import Resampler, generator
from .._resample.trials import Point
from .._run.mixed import at_default_model
from .._run.planner import Planner
from .._run.progress import Progress
from .._run.solution import Solution
from .._run.solver import select_model, solve
from .._run.threads import resolve_threads
from .._spec.model_spec import ModelSpec
from .._spec.objective import Objective, objective_of
from .._spec.options import FitOptions, check_options, shows_options
from .._spec.problem import Problem
from ..criteria import Constant, Criterion
from ..results import Fit, make_fit
from .formula import read_call, refuse_hierarchy


@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    """The result of `tune`. Arrays have one entry per grid point."""

    __module__ = "l0glm"  # pickles name the public path, which will not move

    criterion: str
    """The name of what was scored, or "cv"."""
    penalties: Floats
    """The grid of λ."""
    ridges: Floats
    """The ridge that goes with each."""
    scores: Floats
    """Lower is better. Infinite where a point could not be evaluated."""
    deviances: Floats | None
    """Held out, per unit of weight. None unless cross-validated.

    They are the scores, but for the default grid's smoothing and its charge per column.
    """
    standard_errors: Floats | None
    """Of the scores, over folds. None unless cross-validated."""
    fits: tuple[Fit, ...]
    """The fits on all rows."""
    best_index: int
    """The grid point of `best`."""
    one_se_index: int
    """The grid point of `one_se`."""
    _spreads: dict[int, float] | None = None  # of the columns that some fit has
    _by_size: bool = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Before there was a ridge, cross-validation scored by deviance alone."""
        deviances = None if state["standard_errors"] is None else state["scores"]
        vars(self).update({"ridges": np.zeros_like(state["penalties"]), "deviances": deviances})
        vars(self).update(state)

    @property
    def best(self) -> Fit:
        """The fit with the lowest score."""
        return self.fits[self.best_index]

    @property
    def one_se(self) -> Fit:
        """The sparsest fit that scores within one standard error of the best.

        A criterion has no standard error, so there it is `best`.
        """
        return self.fits[self.one_se_index]

    @property
    def sizes(self) -> Indices:
        """The number of columns in each fit."""
        return np.array([len(fit.support) for fit in self.fits])

    def __repr__(self) -> str:
        has_ridge = bool(self.ridges.any())
        header = f"{'ridge':>10} " * has_ridge + f"{'penalty':>10} {'columns':>8} {'score':>14}"
        lines = [f"Tuning by {self.criterion}", header]
        for i, size in enumerate(self.sizes):
            line = f"{self.ridges[i]:10.4g} " * has_ridge
            line += f"{self.penalties[i]:10.4g} {size:8} {self.scores[i]:14.7g}"
            if self.standard_errors is not None:
                line += f" ± {self.standard_errors[i]:<8.2g}"
            line += "  best" * (i == self.best_index)
            line += "  one_se" * (i == self.one_se_index != self.best_index)
            lines.append(line.rstrip())
        return "\n".join(lines)

    def plot(self, ax: Any = None) -> Any:
        """Draws the score over the grid, on these Matplotlib axes or new ones."""
        return tuning_plots.plot_scores(self._path(), self.standard_errors, self.criterion, ax)

    def plot_path(self, ax: Any = None) -> Any:
        """Draws the standardised coefficients as the model grows, at the best ridge."""
        return tuning_plots.plot_path(self._path(), ax)

    def _path(self) -> tuning_plots.Grid:
        records = [fit._record for fit in self.fits]
        return tuning_plots.Grid(
            self.penalties,
            self.ridges,
            self.scores,
            records,
            self.best_index,
            self.one_se_index,
            self._spreads,
            self._by_size,
        )


@shows_options(ridge=None)
def tune(
    X: object,
    y: ArrayLike,
    family: str | families.Family = "gaussian",
    *,
    criterion: criteria.Penalty = "eaicc",
    penalties: ArrayLike | None = None,
    cv: object = 5,
    random_state: int | np.random.Generator | None = 0,
    hierarchy: bool = True,
    **fit_options: Unpack[FitOptions],
) -> Tuning:
    """Fits a grid of constant penalties and scores each fit. "cv" also chooses the ridge.

    Parameters
    ----------
    X, y, family, fit_options
        As in `fit`, or with a formula as X and its frame as y, as in `from_formula`.
        Channels share one penalty, and their scores are summed.
    criterion
        Any criterion, or "cv" for the held-out deviance per unit of weight.
    penalties
        The values of λ. By default, seven around the criterion's own; the middle one is then
        the fit that `fit` gives with that criterion. For "cv" the default grid runs over ridges
        and model sizes as far as they pay, and a given penalty gets the ridge that suits it best.
    ridge
        Fixes it. By default "cv" searches it, and a criterion takes 0.
    cv
        For "cv": a number of folds, stratified for classes and events; a fold label per row;
        a scikit-learn splitter; or (train, test) pairs of row indices.
    random_state
        Seeds the folds, if `cv` is a number.
    hierarchy
        Must be False for a formula that has both an interaction and a term below it.
    """
    if "penalty" in fit_options:
        raise TypeError("tune takes no penalty: pass criterion, or a grid as penalties")
    check_options(fit_options, tune)
    if isinstance(X, str):
        X, y, family, fit_options = read_call(X, y, family, fit_options)
        refuse_hierarchy(X, hierarchy, "tune")
    threads, grid = resolve_threads(fit_options.get("n_threads")), _checked_grid(penalties)
    progress = fit_options.get("progress")
    if searches_ridge := fit_options.get("ridge") is None:
        fit_options["ridge"] = 0.0
    if fit_options.get("kinship") is not None:
        X = at_default_model(Problem(X, y, family, fit_options), threads).matrix
    if isinstance(criterion, str) and criterion.lower() == "cv":
        data, rng = Resampler(X, y, family, fit_options), generator(random_state)
        points, by_size = cross_validate(data, cv, rng, grid, searches_ridge, threads, progress)
        return _by_folds(points, by_size)
    resolved = criteria.resolve(criterion, "criterion")
    return _by_criterion(Problem(X, y, family, fit_options), resolved, grid, threads, progress)


def _checked_grid(penalties: object) -> Floats | None:
    if penalties is None:
        return None
    grid = np.array(finite_floats(penalties, "penalties"), ndmin=1)
    if grid.ndim != 1 or not len(grid):
        raise ValueError(f"penalties must list one or more numbers, but has shape {grid.shape}")
    require(grid >= 0, grid, "penalties", "nonnegative")
    return grid


def _by_folds(points: list[Point], by_size: bool) -> Tuning:
    fits = tuple(
        make_fit(point.problem, point.criterion, point.solution, "tuning") for point in points
    )
    penalties, ridges, scores, deviances, errors = np.array([
        (each.penalty, each.problem.spec.ridge, each.score, each.deviance, each.standard_error)
        for each in points
    ]).T.copy()  # fmt: skip
    sizes = np.array([len(fit.support) for fit in fits])
    order = -sizes.astype(float) if by_size else penalties  # penalties compare only at one ridge
    best = int(lowest(order, scores)[0])
    near = lowest(order, scores, np.nan_to_num(errors[best]))
    near = near[(penalties[near] >= penalties[best]) & (sizes[near] <= sizes[best])]
    one_se = int(min(near[order[near] == order[near[0]]], key=lambda i: (i != best, scores[i])))
    spreads = _spreads(points[0].problem, fits)
    return Tuning(
        "cv", penalties, ridges, scores, deviances, errors, fits, best, one_se, spreads, by_size
    )


def _by_criterion(
    problem: Problem, criterion: Criterion, grid: Floats | None, threads: int, progress: object
) -> Tuning:
    spec, planner, objective = problem.spec, Planner(problem), objective_of(problem, criterion)
    own = STEPS if grid is None else None
    if grid is None:
        grid = default_grid(spec, criterion)
    others = grid if own is None else grid[np.arange(len(grid)) != own]

    # The criterion's own search goes first, as in `fit`, and sets the cap for the others.
    goals = planner.select(objective)
    if len(goals) > 1:
        path = [
            [planner.goal(each, limit=Limit.SAME)] for each in falling_objectives(problem, others)
        ]
    else:
        path = path_goals(problem, others)
    scoring = _scoring_objective(problem, objective, threads)
    stride = 1 if scoring is None else 2
    if scoring is not None:  # the criterion's own model has met the guard already
        goals.append(planner.goal(scoring._replace(guard_level=0.0), Method.KEEP))
        path = [[*point, planner.goal(scoring, Method.KEEP)] for point in path]
    goals += [goal for point in path for goal in point]
    with Progress(progress, len(grid), "penalty") as bar:
        share = len(grid) / spec.n_supports
        found = solve(problem, goals, threads, lambda done: bar.update(done * share))

    def arranged(solutions: list[Solution]) -> list[Solution]:
        rest = in_grid_order(others, solutions[1:])
        return rest if own is None else [*rest[:own], solutions[0], *rest[own:]]

    scored = arranged(found[stride - 1 :: stride])
    fits = tuple(
        make_fit(
            problem,
            criterion if i == own else Constant(float(grid[i])),
            judged if judged.doubt.any() else solution,
            None if i == own else "tuning",
        )
        for i, (solution, judged) in enumerate(zip(arranged(found[::stride]), scored, strict=True))
    )
    if _needs_solver_score(problem, objective):
        scores = np.array([_guarded_score(spec, each) for each in scored])
    else:
        scores = np.array([_plain_score(spec, each, criterion) for each in scored])
    scores[np.isnan(scores)] = np.inf
    tied = lowest(grid, scores).tolist()
    best = own if own in tied else tied[0]
    assert best is not None
    ridges, spreads = np.full(len(grid), spec.ridge), _spreads(problem, fits)
    return Tuning(criterion.name, grid, ridges, scores, None, None, fits, best, best, spreads)


def _spreads(problem: Problem, fits: tuple[Fit, ...]) -> dict[int, float]:
    """The standard deviation of each column that some fit has."""
    used = np.unique(np.concatenate([fit.support for fit in fits]))
    columns, weight = problem.matrix.columns(used), problem.weight.sum(axis=0)
    weight = weight / weight.sum()
    means = weight @ columns
    if isinstance(columns, np.ndarray):
        variances = weight @ (columns - means) ** 2
    else:
        variances = np.maximum(weight @ columns**2 - means**2, 0)
    return dict(zip(used.tolist(), np.sqrt(variances).tolist(), strict=True))


def _needs_solver_score(problem: Problem, objective: Objective) -> bool:
    """Whether the likelihood alone does not give what the criterion minimises."""
    return objective.selects_by_pearson or not problem.family.has_likelihood or objective.prior > 0


def _scoring_objective(problem: Problem, objective: Objective, threads: int) -> Objective | None:
    """The one under which each grid point's model is refitted and meets the guard, if needed."""
    if objective.selects_by_pearson:
        own = select_model(problem, objective.criterion, threads)
        return objective.at_dispersion(np.where(own.is_valid, own.assumed_dispersion, 1))
    return objective if objective.guard_level or _needs_solver_score(problem, objective) else None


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
