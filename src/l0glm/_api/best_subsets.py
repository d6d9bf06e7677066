"""The proven best few models, or the best of each size."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .. import criteria, families
from .._base.checks import flag, one_of, whole_number
from .._report import model_list
from .._run.mixed import at_default_model
from .._run.planner import NO_PENALTY, Planner
from .._run.progress import GapProgress
from .._run.solution import Solution
from .._run.solver import solve
from .._run.threads import resolve_threads
from .._spec.objective import objective_of
from .._spec.options import FitOptions, check_options, shows_options
from .._spec.problem import Problem
from .._spec.provability import lacks_bounds
from ..results import Fit, make_fit

_EXACT: FitOptions = {"method": "exact"}


class Subsets(list[Fit]):
    """What `best_subsets` returns: a list of fits that prints as a table."""

    def __repr__(self) -> str:
        return model_list.as_text([fit._record for fit in self])

    def _repr_html_(self) -> str:
        return model_list.as_html([fit._record for fit in self])

    def table(self) -> dict[str, list[Any]]:
        """Each model's size, deviance, criterion, gap and columns, as a data frame takes them."""
        return model_list.table([fit._record for fit in self])

    def plot(self, *, ax: Any = None) -> Any:
        """Draws the grid of models against columns, and returns the axes."""
        return model_list.plot_grid([fit._record for fit in self], ax)


@shows_options(**_EXACT)
def best_subsets(
    X: object,
    y: ArrayLike,
    family: str | families.Family = "gaussian",
    *,
    n_best: int = 10,
    by_size: bool = False,
    penalty: criteria.Penalty = "eaicc",
    **fit_options: Unpack[FitOptions],
) -> Subsets:
    """The best few models under the criterion, best first, each with its own `proved` and `gap`.

    It takes `fit`'s other arguments. `time_limit` is for the whole list.

    Parameters
    ----------
    n_best
        How many. The list is shorter if there are fewer distinct models.
    by_size
        Gives instead the model of highest likelihood for each number of columns, or groups, from
        0 up to `max_features`. The penalty then only scores them, and there is no guard.
    """
    check_options(fit_options, best_subsets)
    n_best, by_size = whole_number(n_best, "n_best", 1), flag(by_size, "by_size")
    one_of(fit_options.get("method", "exact"), "method", ("exact",))
    criterion, threads = criteria.resolve(penalty), resolve_threads(fit_options.get("n_threads"))
    problem = Problem(X, y, family, _EXACT | fit_options)
    if reason := lacks_bounds(problem):
        raise ValueError(reason)
    problem = at_default_model(problem, threads)
    planner = Planner(problem)
    if by_size:
        goals = planner.each_size(objective_of(problem, NO_PENALTY))
    else:
        goals = planner.best_few(objective_of(problem, criterion), n_best)
    with GapProgress(fit_options.get("progress"), problem) as bar:
        first, *others = solve(problem, goals, threads, bar.update)
    others = [
        _not_capped(solution)
        for size, solution in enumerate(others, 1)
        if solution.is_valid.all() and (not by_size or solution.size.max() == size)
    ]
    first = _not_capped(first) if by_size else first
    return Subsets(
        make_fit(
            problem,
            criterion,
            solution,
            "its place in a list of subsets" if place or by_size else None,
        )
        for place, solution in enumerate((first, *others))
    )


def _not_capped(solution: Solution) -> Solution:
    """A model that was asked for has not been cut short."""
    if not solution.wants_more.any():
        return solution
    return Solution.from_parts(solution.parts() | {"wants_more": np.zeros_like(solution.is_valid)})
