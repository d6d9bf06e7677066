"""Runs the solver on a problem and turns what it reports into results."""

import logging
from collections.abc import Callable
from contextlib import nullcontext

import numpy as np

from .._base.warnings import warn
from .._core.design.survey import NonFiniteColumn
from .._core.problem.task import Goal, Method
from .._core.solve import driver
from .._spec.model_spec import ModelSpec
from .._spec.objective import objective_of
from .._spec.problem import Problem
from ..criteria import Criterion
from .planner import NO_PENALTY, Planner
from .resources import memory_limit
from .solution import Solution
from .threads import serial_blas

_LOGGER = logging.getLogger("l0glm")
# A smaller problem runs on the calling thread, where BLAS would not start threads either.
_LEAST_THREADED = 1 << 15  # entries of X, times channels
_LEAST_THREADED_COLUMNS = 512  # a model of so many has factors that BLAS would share out


class ConvergenceWarning(RuntimeWarning):
    """A fit did not reach its maximum likelihood; `Fit.converged` says in which channels."""


def solve(
    problem: Problem,
    goals: list[Goal],
    threads: int,
    on_progress: Callable[[float], None] | None = None,
) -> list[Solution]:
    """One solution for each reported goal. `on_progress` gets the number of finished channels."""
    design, channels = problem.matrix.design, problem.spec.n_channels
    is_small = design.entries * channels < _LEAST_THREADED and design.p < _LEAST_THREADED_COLUMNS
    is_small &= problem.method != "exact"  # a tree can be long, however small X is
    if not is_small:
        _refuse_oversized(problem, whole=False)
    log = None
    if _LOGGER.isEnabledFor(logging.DEBUG):
        log = np.zeros((problem.spec.n_supports, len(goals), len(driver.LOG_FIELDS)))
    try:
        with nullcontext() if is_small else serial_blas:
            tables = driver.solve(problem.task, goals, 1 if is_small else threads, on_progress, log)
    except NonFiniteColumn as error:
        raise problem.matrix.bad_column_error(error.args[0]) from None
    if log is not None:
        for goal, totals in zip(goals, log.sum(axis=0), strict=True):
            figures = map("{}={:.10g}".format, driver.LOG_FIELDS, totals, strict=True)
            _LOGGER.debug("%s: %s", Method(goal.method).name.lower(), ", ".join(figures))
    return [Solution(*each) for each in tables]


def select_model(
    problem: Problem,
    criterion: Criterion,
    threads: int,
    on_progress: Callable[[float], None] | None = None,
) -> Solution:
    """For one criterion."""
    # Before planning, which may read X. On wide data the planner itself refuses penalty=0.
    n, p = problem.matrix.shape
    whole = problem.max_features is None and p <= n and criterion == NO_PENALTY
    _refuse_oversized(problem, whole=whole)
    goals = Planner(problem).select(objective_of(problem, criterion))
    return solve(problem, goals, threads, on_progress)[0]


def _refuse_oversized(problem: Problem, *, whole: bool) -> None:
    """By a lower bound on the memory needed. `whole` is for a model with every column."""
    spec, (n, p) = problem.spec, problem.matrix.shape
    held = fitted = len(spec.blocks.mandatory)
    advice = "use fewer columns in always_include"
    if whole or problem.method == "adaptive_ridge":
        held = p if problem.start is None else int(problem.start.any(axis=2).sum(axis=1).max())
        fitted = held if whole else fitted
        advice = "use a positive penalty" if whole else 'use method="auto"'
    coefficients = (fitted + 1) * spec.width
    needed = 8 * (
        held * problem.matrix.design.entries / max(p, 1)  # the working set
        + 2 * coefficients**2  # the curvature and its factor
        + 4 * n * spec.width  # predictors and scores
    )
    if needed > memory_limit():
        raise MemoryError(
            f"the fit needs at least {needed / 2**30:,.1f} GiB, and this process may use "
            f"{memory_limit() / 2**30:,.1f} GiB: "
            + (advice if held >= spec.width else "use fewer rows, or fewer classes in y")
        )


def report_failures(spec: ModelSpec, solution: Solution) -> None:
    """Raises if the only channel has no valid fit, and warns of other failures."""
    if all(solution.converged.tolist()):
        return
    if spec.n_channels == 1 and not solution.is_valid[0]:
        raise ValueError(
            f"no coefficients were found that keep every mean valid for the "
            f"{spec.family.name} family with the {spec.link} link: "
            "use an intercept, or another link"
        )
    failed = np.flatnonzero(~solution.converged)
    where = f" in {len(failed)} channels, first in {failed[0]}" if spec.has_channels else ""
    warn(f"the fit did not converge{where}", ConvergenceWarning)


def warn_of_few_clusters(spec: ModelSpec, criterion: Criterion) -> None:
    if shortage := spec.shortage_of_clusters(criterion):
        warn(shortage)
