"""The best of some given supports, each refitted without penalty."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .. import criteria, families
from .._base.checks import Floats, Indices, Mask, as_array, finite_floats, one_of
from .._core.problem.task import Dispersion
from .._report import scores as _scores
from .._run.mixed import settle
from .._run.planner import NO_PENALTY, Planner
from .._run.progress import Progress
from .._run.solution import Solution
from .._run.solver import solve
from .._run.threads import resolve_threads
from .._spec.columns import column_indices
from .._spec.objective import Objective, objective_of
from .._spec.options import FitOptions, check_options, shows_options
from .._spec.problem import Problem
from ..results import Fit, make_fit

type Offers = dict[tuple[int, ...], Mask]  #: the channels that may choose each set of blocks

_TIE = 1e-9  # on the scale of −2 loglik
_MOST_DISPERSIONS = 30


@shows_options()
def select(
    X: object,
    y: ArrayLike,
    candidates: object,
    family: str | families.Family = "gaussian",
    *,
    penalty: criteria.Penalty = "eaicc",
    **fit_options: Unpack[FitOptions],
) -> Fit:
    """Refits each candidate support without penalty, and keeps the one the criterion prefers.

    Parameters
    ----------
    X, y, family, penalty, fit_options
        As in `fit`. Each channel makes its own choice, unless the support is shared.
    candidates
        Lists of column indices or names; a (p, steps) array of coefficients, of which only the
        nonzero pattern is used; or "lasso" for the lasso path up to 100 columns, which needs
        the `lasso` extra. Mandatory columns are added, and groups are completed. Candidates
        above the cap that `fit` would use are passed over. A column that the default's guard
        vetoes is taken out of all candidates.
    """
    check_options(fit_options, select)
    criterion, threads = criteria.resolve(penalty), resolve_threads(fit_options.get("n_threads"))
    problem = Problem(X, y, family, fit_options)
    if problem.mixed is not None and isinstance(candidates, Iterator):
        candidates = list(candidates)  # they are read once for each heritability
    choose = partial(_best, candidates, criterion, threads, fit_options.get("progress"))
    problem, chosen = settle(problem, choose)
    return make_fit(problem, criterion, chosen, "a choice among given candidates")


def _best(
    candidates: object,
    criterion: criteria.Criterion,
    threads: int,
    progress: object,
    problem: Problem,
) -> Solution:
    planner, objective = Planner(problem), objective_of(problem, criterion)
    if isinstance(candidates, str):
        one_of(candidates, "candidates", ("lasso",))
        from .._resample.lasso import lasso_supports

        caps = _caps(problem, planner, objective, threads)
        most = caps.max() * problem.block_sizes[-1]
        supports = lasso_supports(problem, most, threads)
    else:
        supports = _read_supports(candidates, problem)
        caps = _caps(problem, planner, objective, threads)
    models = _distinct_models(problem, supports)
    models = [blocks for blocks in models if _fits_cap(problem, planner, blocks, caps.max())]
    if not models or len(models[0]) > caps.min():
        raise ValueError(
            f"candidates are all above the size cap of {caps.min():.0f}: "
            "add a smaller one, or raise max_features"
        )

    with Progress(progress, len(models), "candidate") as bar:

        def refit(
            models: list[Indices], objective: Objective, guarded: bool = False
        ) -> list[Solution]:
            goals = [planner.refit(objective, blocks, guarded=guarded) for blocks in models]
            share = len(goals) / problem.spec.n_supports
            return solve(problem, goals, threads, lambda done: bar.update(done * share))

        verdicts: list[Solution] = []
        offered = {tuple(blocks): np.ones(problem.spec.n_channels, bool) for blocks in models}
        while True:
            models, solutions, choice = choose_among(problem, objective, offered, caps, refit)
            if not objective.guard_level:
                break
            used, places = np.unique(choice, return_inverse=True)
            judged = refit([models[i] for i in used], objective, guarded=True)
            verdict = Solution.chosen(judged, places)
            if not verdict.doubt.any():
                break
            verdicts.append(verdict)
            offered = _without_vetoed(problem, offered, verdict)
    chosen = Solution.chosen(solutions, choice).with_vetoes(verdicts)
    chosen = Solution.from_parts(chosen.parts() | {"at_cap": chosen.size >= caps})
    if not chosen.is_valid.any():
        raise ValueError("candidates hold no model that has a valid fit and a finite criterion")
    return chosen


def choose_among(
    problem: Problem,
    objective: Objective,
    offered: Offers,
    caps: Floats,
    refit: Callable[[list[Indices], Objective], list[Solution]],
) -> tuple[list[Indices], list[Solution], Indices]:
    """The models, their fits, and which of them each channel prefers."""
    models = _in_order(offered)
    solutions = refit(models, objective)
    if len(smaller := _without_zeros(problem, models, solutions)) > len(models):
        models = smaller
        solutions = refit(models, objective)
    everywhere = np.ones(problem.spec.n_channels, bool)
    allowed = np.array([offered.get(tuple(m), everywhere) & (len(m) <= caps) for m in models])
    if objective.selects_by_pearson:
        choice = _at_fixed_point(problem, objective, solutions, allowed, partial(refit, models))
    else:
        choice = _lowest(problem, solutions, allowed)
    return models, solutions, choice


def _without_vetoed(problem: Problem, offered: Offers, verdict: Solution) -> Offers:
    """In a channel with vetoes, each candidate gives way to what is left of it."""
    spec = problem.spec
    left: Offers = defaultdict(lambda: np.zeros(spec.n_channels, bool))
    vetoed = verdict.doubt > 0
    blocks, channels = spec.blocks.containing(verdict.column[vetoed]), verdict.channel[vetoed]
    spared = ~np.isin(np.arange(spec.n_channels), channels) & (not spec.shared_support)
    for model, is_offered in offered.items():
        left[model] |= is_offered & spared
    for channel in np.unique(channels):
        where = slice(None) if spec.shared_support else channel
        barred = set(blocks[channels == channel])
        for model, is_offered in offered.items():
            left[tuple(block for block in model if block not in barred)][where] |= is_offered[where]
    return {model: is_offered for model, is_offered in left.items() if is_offered.any()}


def _in_order(models: Iterable[tuple[int, ...]]) -> list[Indices]:
    """The order that breaks ties: fewer blocks first, then lower indices."""
    return [np.array(model, np.intp) for model in sorted(models, key=lambda m: (len(m), m))]


def _caps(problem: Problem, planner: Planner, objective: Objective, threads: int) -> Floats:
    """Those of `fit`, which on wide data only its search can tell."""
    if objective.criterion == NO_PENALTY:
        return planner.caps if problem.max_features is not None else np.array([np.inf])
    goals = planner.select(objective)
    return planner.caps if len(goals) == 1 else solve(problem, goals, threads)[0].cap


def _fits_cap(problem: Problem, planner: Planner, blocks: Indices, cap: float) -> bool:
    if problem.spec.blocks.group_of is None or cap == np.inf:
        return len(blocks) <= cap
    columns = problem.spec.blocks.lengths()[blocks].sum()
    return bool(len(blocks) <= cap and columns <= planner.most_columns)


def _read_supports(candidates: Any, problem: Problem) -> list[Indices]:
    p = problem.matrix.shape[1]
    if sparse.issparse(candidates):
        candidates = candidates.toarray().astype(np.float64)
    if not isinstance(candidates, Iterable):
        raise TypeError(f"candidates must be lists of columns, a path or 'lasso': {candidates!r}")
    if hasattr(candidates, "__array__"):
        candidates = as_array(candidates, "candidates", "step")
    if isinstance(candidates, np.ndarray) and _is_path(candidates, p):
        if candidates.ndim != 2 or len(candidates) != p:
            raise ValueError(
                f"candidates as a path must have shape ({p}, steps), not {candidates.shape}"
            )
        supports = [np.flatnonzero(step) for step in finite_floats(candidates, "candidates").T]
    else:
        supports = []
        for i, columns in enumerate(candidates):
            if isinstance(columns, str) or not isinstance(columns, Iterable):
                raise TypeError(f"candidates[{i}] must be a list of columns, not {columns!r}")
            supports.append(column_indices(columns, f"candidates[{i}]", problem.matrix))
    if not supports:
        raise ValueError("candidates is empty: the model without columns is written [[]]")
    return supports


def _is_path(array: np.ndarray, p: int) -> bool:
    """Whole numbers are rows of indices, unless they have a path's shape and could not be."""
    if array.dtype.kind not in "iu":
        return array.dtype.kind in "fb"
    if array.ndim != 2 or len(array) != p:
        return False
    return bool((array < 0).any() or (array >= p).any() or not np.diff(np.sort(array)).all())


def _distinct_models(problem: Problem, supports: list[Indices]) -> list[Indices]:
    """As selectable blocks, in order."""
    blocks = problem.spec.blocks
    is_open: np.ndarray = np.ones(blocks.n_columns, bool)
    if problem.start is not None:
        is_open = np.asarray(problem.start.any(axis=(0, 2)))
    is_open[blocks.mandatory] = False
    models = {tuple(np.unique(blocks.containing(s[is_open[s]])).tolist()) for s in supports}
    return _in_order(models)


def _without_zeros(
    problem: Problem, models: list[Indices], solutions: list[Solution]
) -> list[Indices]:
    """Adds what is left of each model where a bound or a collinear twin zeroes some columns."""
    spec = problem.spec
    if spec.n_channels > 1 and not spec.shared_support:
        return models
    left = [
        solution.column[_scores.selected_entries(spec, solution)]
        for solution in solutions
        if solution.is_valid.all()
    ]
    known = {tuple(model) for model in models}
    new = [model for model in _distinct_models(problem, left) if tuple(model) not in known]
    return sorted(models + new, key=lambda model: (len(model), model.tolist()))


def _values(problem: Problem, solutions: list[Solution], allowed: Mask) -> Floats:
    """Candidates × channels."""
    usable = np.array([solution.is_valid for solution in solutions]) & allowed
    if problem.spec.shared_support:
        usable = usable.all(axis=1, keepdims=True)
    return np.where(usable, [solution.value for solution in solutions], np.inf)


def _lowest(problem: Problem, solutions: list[Solution], allowed: Mask) -> Indices:
    values = _values(problem, solutions, allowed)
    choice: Indices = (values <= values.min(axis=0) + _TIE).argmax(axis=0)
    return choice


def _at_fixed_point(
    problem: Problem,
    objective: Objective,
    solutions: list[Solution],
    allowed: Mask,
    refit: Callable[[Objective], list[Solution]],
) -> Indices:
    """From the smallest candidate's dispersion down, so that a saturated one cannot set it.

    Strong effects inflate that, so a family with a dispersion of its own starts from the candidate
    that wins when the dispersion is profiled out, if that one bears the family out.
    """
    dispersions = np.array([solution.assumed_dispersion for solution in solutions])
    channels = np.arange(dispersions.shape[1])
    first = np.isfinite(_values(problem, solutions, allowed)).argmax(axis=0)
    if problem.family.dispersion == "none":
        profiled = _lowest(
            problem, refit(objective._replace(dispersion=Dispersion.ESTIMATED)), allowed
        )
        first = np.where(dispersions[profiled, channels] == 1, profiled, first)
    history: list[Indices] = [first]
    for _ in range(_MOST_DISPERSIONS):
        held = dispersions[history[-1], channels]
        rescored = refit(objective.at_dispersion(np.where(held > 0, held, 1)))
        choice = _lowest(problem, rescored, allowed)
        for turn, earlier in enumerate(history):
            if (earlier == choice).all():  # on a cycle, the smaller model
                smallest: Indices = np.min(history[turn:], axis=0)
                return smallest
        history.append(choice)
    return choice
