"""Runs the solver on a problem and turns what it reports into results."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextlib import nullcontext

import numpy as np

from ._core import driver
from ._core.design import NonFiniteColumn
from ._core.task import Goal
from ._problem import Problem
from ._solution import Solution
from ._threads import serial_blas
from .criteria import Criterion
from .results import Fit

# A smaller problem runs on the calling thread, where BLAS would not start threads either.
_LEAST_THREADED = 1 << 15  # entries of X, times channels


class ConvergenceWarning(RuntimeWarning):
    """A fit did not reach its maximum likelihood; `Fit.converged` says in which channels."""


def solve(
    problem: Problem,
    goals: list[Goal],
    threads: int,
    on_progress: Callable[[int], None] | None = None,
) -> list[Solution]:
    """One solution for each reported goal. `on_progress` gets the number of finished channels."""
    design, channels = problem.matrix.design, problem.layout.n_channels
    is_small = design.entries * channels < _LEAST_THREADED and design.p < 512
    try:
        with nullcontext() if is_small else serial_blas():
            statistics, entries = driver.solve(
                problem.task, goals, 1 if is_small else threads, on_progress
            )
    except NonFiniteColumn as error:
        raise problem.matrix.bad_column_error(error.args[0]) from None
    return Solution.split(statistics, entries)


def make_fit(problem: Problem, criterion: Criterion, solution: Solution) -> Fit:
    """Raises if the only channel has no valid fit, and warns of other failures."""
    layout = problem.layout
    if not solution.converged.all():
        if layout.n_channels == 1 and not solution.is_valid[0]:
            raise ValueError(
                f"no coefficients were found that keep every mean valid for the "
                f"{layout.family.name} family with the {layout.link} link: "
                "use an intercept, or another link"
            )
        failed = np.flatnonzero(~solution.converged)
        where = f" in {len(failed)} channels, first in {failed[0]}" if layout.has_channels else ""
        warnings.warn(f"the fit did not converge{where}", ConvergenceWarning, stacklevel=3)
    risk_sets = problem.response.risk_sets
    return Fit(
        layout,
        criterion,
        solution,
        explicit_cap=problem.max_features is not None,
        event_times=None if risk_sets is None else risk_sets.events,
    )
