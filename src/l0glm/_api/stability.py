"""How often each column is selected in subsamples."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .. import criteria, families
from .._base.checks import Floats, Indices, number, whole_number
from .._report import plots
from .._report import scores as _scores
from .._resample.resampler import Resampler, Solver, generator, run_jobs
from .._run.planner import Planner
from .._run.progress import Progress
from .._run.solver import report_failures, warn_of_few_clusters
from .._run.threads import resolve_threads
from .._spec.columns import default_names
from .._spec.objective import objective_of
from .._spec.options import FitOptions, check_options, shows_options
from .formula import read_call, refuse_hierarchy

_SHOWN = 10  # columns in the repr


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """The result of `stability`."""

    __module__ = "l0glm"  # pickles name the public path, which will not move

    frequency: Floats
    """The share of subsamples that select each column: (p,), or (p, channels) if each channel
    has its own support. It is 1 for mandatory columns."""
    feature_names: list[str]
    """The names of all columns."""
    n_resamples: int
    """The number of subsamples."""

    def __repr__(self) -> str:
        highest = self.frequency if self.frequency.ndim == 1 else self.frequency.max(axis=1)
        ever = int(np.count_nonzero(highest))
        shown = np.argsort(-highest, kind="stable")[: min(ever, _SHOWN)]
        lines = [
            f"Stability over {self.n_resamples} subsamples: {ever} of {len(highest)} columns ever "
            "selected" + ", by their highest frequency in any channel" * (self.frequency.ndim - 1),
            *(f"{highest[j]:6.2f}  {self.feature_names[j]}" for j in shown),
        ]
        return "\n".join(lines) + "\n   ..." * (ever > _SHOWN)

    def plot(self, ax: Any = None) -> Any:
        """Draws the frequencies, on these Matplotlib axes or new ones."""
        return plots.plot_stability(self.frequency, self.feature_names, self.n_resamples, ax)


@shows_options()
def stability(
    X: object,
    y: ArrayLike,
    family: str | families.Family = "gaussian",
    *,
    n_resamples: int = 100,
    fraction: float = 0.5,
    random_state: int | np.random.Generator | None = 0,
    penalty: criteria.Penalty = "eaicc",
    hierarchy: bool = True,
    **fit_options: Unpack[FitOptions],
) -> Stability:
    """Selects a model in each of many subsamples, and counts how often each column is in it.

    Parameters
    ----------
    X, y, family, penalty, fit_options
        As in `fit`, or with a formula as X and its frame as y, as in `from_formula`.
        A criterion uses the subsample's n.
    n_resamples
        The number of subsamples.
    fraction
        The share of the rows in each, drawn without replacement within each class, or within
        events and censored rows. With `cluster`, it is a share of whole clusters.
    random_state
        Seeds the subsamples.
    hierarchy
        Must be False for a formula that has both an interaction and a term below it.
    """
    check_options(fit_options, stability)
    criterion, threads = criteria.resolve(penalty), resolve_threads(fit_options.get("n_threads"))
    n_resamples = whole_number(n_resamples, "n_resamples", 1)
    if number(fraction, "fraction", 0, strict=True) >= 1:
        raise ValueError(f"fraction must be below 1, but is {fraction}")
    if isinstance(X, str):
        X, y, family, fit_options = read_call(X, y, family, fit_options)
        refuse_hierarchy(X, hierarchy, "stability")
    data = Resampler(X, y, family, fit_options)
    spec, blocks = data.whole.spec, data.whole.spec.blocks
    n_supports = spec.n_supports
    if spec.n_clusters is not None:
        warn_of_few_clusters(replace(spec, n_clusters=int(fraction * spec.n_clusters)), criterion)

    def selected(seed: int, solver: Solver) -> Indices:
        """As flat indices into blocks × supports."""
        part = data.problem(data.subsample(np.random.default_rng(seed), fraction), "a subsample")
        (solution,) = solver(part, Planner(part).select(objective_of(part, criterion)))
        if not solution.is_valid.all():
            report_failures(part.spec, solution)
        chosen = _scores.selected_entries(part.spec, solution)
        rows = blocks.containing(solution.column[chosen])
        return np.unique(rows * n_supports + solution.channel[chosen] % n_supports)

    seeds = generator(random_state).integers(2**63, size=n_resamples).tolist()
    with Progress(fit_options.get("progress"), n_resamples, "subsample") as bar:
        found = run_jobs([partial(selected, seed) for seed in seeds], threads, bar)
    counts = np.bincount(np.concatenate(found), minlength=len(blocks.lengths()) * n_supports)
    shares = counts.reshape(-1, n_supports) / n_resamples
    frequency = shares[blocks.containing(np.arange(blocks.n_columns))]
    frequency[blocks.mandatory] = 1
    return Stability(
        frequency if spec.has_channels and not spec.shared_support else frequency[:, 0],
        list(spec.names or default_names(blocks.n_columns)),
        n_resamples,
    )
