"""A formula's best model among those in which every interaction has its lower terms.

The ordinary search proposes one, from what each interaction adds to its lower terms. That model is
completed, and then gives way to its best neighbour, as in `select`, until none is better.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import numpy as np

from .._base.checks import Indices
from .._data.formula_hierarchy import beyond_lower_terms
from .._data.matrix import Matrix
from .._report import scores
from .._run.mixed import settle
from .._run.planner import Planner
from .._run.solution import Solution
from .._run.solver import select_model, solve
from .._run.threads import resolve_threads
from .._spec.objective import Objective, objective_of
from .._spec.options import FitOptions
from .._spec.problem import Problem
from ..criteria import Criterion
from ..results import Fit, make_fit
from .select import Offers, choose_among

type Model = frozenset[int]  #: selectable blocks

_MOST_DENSE = 1 << 24  # entries of a sparse X that may be filled in
# Rows times refits in a step. Beyond it, swaps and then adds draw only on the proposed model.
_MOST_EFFORT = 5e6


def fit_hierarchy(
    X: Matrix,
    y: object,
    family: object,
    criterion: Criterion,
    options: FitOptions,
    lower: list[list[int]],
) -> Fit:
    threads, plain = resolve_threads(options.get("n_threads")), options | {"kinship": None}
    problem = Problem(X, y, family, plain)
    if problem.method != "auto":
        raise ValueError(f"method={problem.method!r} cannot keep a hierarchy: pass hierarchy=False")
    assert X.encoding is not None
    source_of, own = X.encoding.source_of(), problem.spec.blocks.first(X.shape[1])
    block_of = own.containing(np.searchsorted(source_of, np.arange(len(lower)))).tolist()
    needs = _closures(block_of, lower)
    mandatory = set[int]().union(*(needs[block] for block in own.containing(own.mandatory)))
    needs = {block: below - mandatory for block, below in needs.items() if block not in mandatory}
    always: FitOptions = {
        "always_include": np.isin(own.containing(np.arange(X.shape[1])), [*mandatory])
    }

    searched = X
    # A bound or a ridge is on the columns as they are.
    if (X.is_centred or X.shape[0] * X.shape[1] <= _MOST_DENSE) and not (
        problem.spec.is_bounded or problem.spec.ridge
    ):
        has_constant = problem.spec.has_intercept or problem.family.has_baseline
        searched = beyond_lower_terms(X, lower, problem.weight.mean(axis=0), has_constant)
    problem, found = settle(
        Problem(searched, y, family, options | always),
        lambda each: _Search(each, criterion, needs, threads).run(),
    )
    final = Problem(X, y, family, options | always, problem.spec.heritability)
    blocks_of = scores.selected_blocks(problem.spec, found)
    models = [frozenset(blocks_of(c).tolist()) for c in _supports(problem)]
    # Where a lower term's coefficient is zero, the selected entries do not list it.
    models = [_completed(model, needs) for model in models]
    solution = _refitted(final, objective_of(final, criterion), models, threads)
    limits = {"cap": found.cap, "at_cap": solution.size >= found.cap}
    solution = Solution.from_parts(solution.with_vetoes([found]).parts() | limits)
    chosen_by = None
    if any(len(needs[block]) > 1 for model in models for block in model):
        chosen_by = "a hierarchy whose lower terms were not in always_include"
    return make_fit(final, criterion, solution, chosen_by)


def _closures(block_of: list[int], lower: list[list[int]]) -> dict[int, Model]:
    """For each block, itself and all that it needs. A group may hold several terms."""
    needs = {block: frozenset([block]) for block in block_of}
    for term, block in enumerate(block_of):
        needs[block] |= {block_of[other] for other in lower[term]}
    while (wider := {block: _completed(own, needs) for block, own in needs.items()}) != needs:
        needs = wider
    return needs


def _completed(blocks: Iterable[int], needs: dict[int, Model]) -> Model:
    return frozenset[int]().union(*(needs[block] for block in blocks))


def _supports(problem: Problem) -> list[int | None]:
    """The channels that have a model of their own, or None for all."""
    return [None] if problem.spec.n_supports == 1 else list(range(problem.spec.n_supports))


def _refitted(
    problem: Problem, objective: Objective, models: list[Model], threads: int, guarded: bool = False
) -> Solution:
    """Each support's own model."""
    places = {model: place for place, model in enumerate(dict.fromkeys(models))}
    planner = Planner(problem)
    goals = [
        planner.refit(objective, np.array(sorted(m), np.intp), guarded=guarded) for m in places
    ]
    choice = np.broadcast_to([places[model] for model in models], problem.spec.n_channels)
    return Solution.chosen(solve(problem, goals, threads), choice)


class _Search:
    def __init__(
        self, problem: Problem, criterion: Criterion, needs: dict[int, Model], threads: int
    ) -> None:
        self._problem, self._needs, self._threads = problem, needs, threads
        self._planner, self._objective = Planner(problem), objective_of(problem, criterion)
        proposal = select_model(problem, criterion, threads)
        blocks_of = scores.selected_blocks(problem.spec, proposal)
        self._caps, self._verdicts = proposal.cap, [proposal]
        self._proposed = [frozenset(blocks_of(c).tolist()) for c in _supports(problem)]
        self._barred = self._vetoed(proposal)
        self._open = set(needs)
        if problem.start is not None:
            allowed = np.flatnonzero(problem.start.any(axis=(0, 2)))
            self._open &= set(problem.spec.blocks.containing(allowed).tolist())

    def _vetoed(self, verdict: Solution) -> list[set[int]]:
        found: list[set[int]] = [set() for _ in self._proposed]
        doubted = verdict.doubt > 0
        blocks = self._problem.spec.blocks.containing(verdict.column[doubted]).tolist()
        for channel, block in zip(verdict.channel[doubted].tolist(), blocks, strict=True):
            found[channel % len(found)].add(block)
        return found

    def run(self) -> Solution:
        models = [_completed(model, self._needs) for model in self._proposed]
        while True:
            models = self._descend(models)
            if not self._objective.guard_level:
                break
            verdict = _refitted(self._problem, self._objective, models, self._threads, True)
            vetoed = self._vetoed(verdict)
            if all(map(set.issubset, vetoed, self._barred, strict=True)):
                break
            self._verdicts.append(verdict)
            self._barred = list(map(set.union, vetoed, self._barred, strict=True))
        solution = _refitted(self._problem, self._objective, models, self._threads)
        solution = solution.with_vetoes([self._outside(each, models) for each in self._verdicts])
        return Solution.from_parts(solution.parts() | {"cap": self._caps})

    def _outside(self, verdict: Solution, models: list[Model]) -> Solution:
        """Without the vetoes of terms that an interaction has brought in after all."""
        blocks = self._problem.spec.blocks.containing(verdict.column).tolist()
        is_out = [
            block not in models[channel % len(models)]
            for channel, block in zip(verdict.channel.tolist(), blocks, strict=True)
        ]
        return Solution.from_parts(verdict.parts() | {"doubt": verdict.doubt * is_out})

    def _descend(self, models: list[Model]) -> list[Model]:
        """Swaps are tried only once adds and drops fail. A quasi family's steps may cycle."""
        seen, swaps = [models], False
        while True:
            models = self._step(models, swaps)
            if models in seen and swaps:
                return models
            swaps = models in seen
            seen.append(models)

    def _step(self, models: list[Model], swaps: bool) -> list[Model]:
        spec = self._problem.spec
        offered: Offers = defaultdict(lambda: np.zeros(spec.n_channels, bool))
        for support, channel in enumerate(_supports(self._problem)):
            for model in self._neighbours(support, models[support], swaps):
                offered[tuple(sorted(model))][slice(None) if channel is None else channel] = True

        def refit(candidates: list[Indices], objective: Objective) -> list[Solution]:
            goals = list(map(partial(self._planner.refit, objective), candidates))
            return solve(self._problem, goals, self._threads)

        listed, _, choice = choose_among(self._problem, self._objective, offered, self._caps, refit)
        return [_completed(listed[i].tolist(), self._needs) for i in choice[: len(models)]]

    def _neighbours(self, support: int, model: Model, swaps: bool) -> set[Model]:
        needs, proposed = self._needs, self._proposed[support]

        def without(blocks: Iterable[int]) -> Model:
            return frozenset(other for other in model if needs[other].isdisjoint(blocks))

        # A vetoed term may come only with an interaction that passed the guard by itself.
        barred = self._barred[support]
        model = without(barred - _completed(model & proposed - barred, needs))
        smaller = {model, frozenset[int]()}
        for block in model:
            smaller |= {without([block]), without(needs[block])}
            smaller.add(_completed(without([block]) - needs[block], needs))  # with its orphans
        starts = smaller if swaps else {model}
        effort = self._problem.matrix.shape[0] * len(starts) * len(self._open) * len(self._barred)
        entrants = self._open if effort <= _MOST_EFFORT else _completed(proposed, needs)
        larger = {start | needs[block] for start in starts for block in entrants}
        return {
            each
            for each in smaller | larger
            if len(each) <= self._caps.max()
            and each & barred <= _completed(each & proposed - barred, needs)
        }
