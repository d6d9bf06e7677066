"""From a criterion to the solver's goals: prices, guards and the default size cap."""

import math
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from .. import criteria
from .._base.checks import Indices
from .._core.report import weak_prior
from .._core.task import Dispersion, Goal, Limit, Method
from .._spec import objective
from .._spec.problem import Problem
from ..criteria import EAICC, Constant, Criterion, Setting

_PRICED_TOGETHER = 32  # model sizes
NO_PENALTY = Constant(0)


@lru_cache(maxsize=256)
def _cumulative_charges(
    criterion: Criterion, setting: Setting, size: int, count: int
) -> list[float]:
    charges = criterion.charges(np.full(count, float(size)), setting)
    return [0.0, *charges.cumsum().tolist()]


@lru_cache(maxsize=1 << 14)
def _mixed_penalty(
    criterion: Criterion, setting: Setting, sizes: tuple[int, ...], counts: tuple[int, ...]
) -> float:
    return float(criterion.charges(np.repeat(np.array(sizes, float), counts)[::-1], setting).sum())


class _Price:
    """The penalty, given how many blocks of each size are selected; see `Goal`."""

    def __init__(self, problem: Problem, criterion: Criterion, most_columns: float) -> None:
        self._spec, self._lengths = problem.spec, problem.block_sizes
        self._most_columns = most_columns
        self._cumulative: Callable[..., list[float]] = partial(_cumulative_charges, criterion)
        self._mixed: Callable[..., float] = partial(_mixed_penalty, criterion)
        if type(criterion).__module__ != criteria.__name__:
            # A user's criterion may change between fits, or equal one that charges otherwise.
            self._cumulative = cache(partial(_cumulative_charges.__wrapped__, criterion))
            self._mixed = cache(partial(_mixed_penalty.__wrapped__, criterion))

    def __call__(self, n: float, counts: tuple[int, ...]) -> list[float]:
        setting, width = self._spec.setting(n), self._spec.width
        if len(counts) == 1:
            (count,) = counts
            known = max(1 << count.bit_length(), _PRICED_TOGETHER)
            table = self._cumulative(setting, self._lengths[0] * width, known)
            return table[count : count + _PRICED_TOGETHER]
        if sum(map(int.__mul__, counts, self._lengths, strict=True)) > self._most_columns:
            return [math.inf]
        sizes = tuple(length * width for length in self._lengths)
        return [self._mixed(setting, sizes, counts)]


def selects_by_pearson(problem: Problem, criterion: Criterion) -> bool:
    """Whether models compare only at a common dispersion, which the selected one sets."""
    rule, _ = objective.dispersion_rule(problem, isinstance(criterion, EAICC))
    return rule in (Dispersion.QUASI, Dispersion.GUARDED)


class Planner:
    """Makes the goals for one problem."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._blocks = problem.spec.blocks
        self.most_columns = math.inf
        self._is_wide = False
        if problem.max_features is not None:
            self.caps = np.array([min(problem.max_features, self._blocks.n_columns)], float)
            return
        rows, p = problem.distinct_rows, self._blocks.n_selectable_columns
        if problem.spec.shared_support:
            rows = rows.min(keepdims=True)
        # Half the rows for wide data; and a degree of freedom is always left over.
        spare = np.maximum(rows - problem.spec.n_mandatory / problem.spec.width - 1, 0)
        columns = np.minimum(np.where(p >= rows, rows // 2, p), spare)
        self.caps = columns // problem.block_sizes[0]
        self.most_columns = columns.min()
        self._is_wide = bool(2 * p > rows.min())

    def goal(self, criterion: Criterion, method: Any = None, **settings: Any) -> Goal:
        """`settings` override those of `Goal` that the criterion implies."""
        problem, guarded = self._problem, isinstance(criterion, EAICC)
        if method is None:
            method = Method.SEARCH if problem.method == "auto" else Method.ADAPTIVE_RIDGE
        dispersion, known = objective.dispersion_rule(problem, guarded)
        sizes = problem.spec.sample_sizes(criterion)
        if criterion.is_constant:
            criterion.constant(min(sizes.tolist()), problem.spec.p)  # an undefined one fails here
        is_sampled = guarded and objective.has_sampling_weights(problem)
        prior = weak_prior() if guarded and problem.family.separable else 0.0
        if is_sampled and known is not None:  # it is added to the deviance
            prior *= float(known.mean())
        limit = Limit.DEFAULT if problem.max_features is None else Limit.GIVEN
        implied = {
            "dispersion": dispersion,
            "known_dispersion": known,
            "prior": prior,
            "level": 0.0 if method in (Method.REFIT, Method.KEEP) else self.guard_level(criterion),
            "n_candidates": problem.spec.p,
            "tests_dispersion": not is_sampled and objective.may_be_overdispersed(problem),
            "by_sandwich": is_sampled or problem.spec.n_clusters is not None,
        }
        settings = implied | {"limit": limit} | settings
        most_columns = math.inf if method in (Method.REFIT, Method.KEEP) else self.most_columns
        return Goal(_Price(problem, criterion, most_columns), sizes, self.caps, method, **settings)

    def guard_level(self, criterion: Criterion) -> float:
        """The guard's chance of any false block, or 0 for no guard."""
        if isinstance(criterion, EAICC) and objective.needs_guard(self._problem):
            return criterion.alpha
        return 0.0

    def refit(self, criterion: Criterion, blocks: Indices, **settings: Any) -> Goal:
        """Fits exactly these selectable blocks, which must be distinct."""
        return self.goal(criterion, Method.REFIT, blocks=blocks, **settings)

    def select(self, criterion: Criterion) -> list[Goal]:
        """The goals whose last one finds this criterion's model."""
        is_capped = (
            self._problem.max_features is not None and self.caps[0] < self._blocks.n_selectable()
        )
        if criterion == NO_PENALTY and self._problem.method == "auto" and not is_capped:
            self._refuse_underdetermined()
            return [self.goal(criterion, Method.REFIT)]
        if not self._is_wide or isinstance(criterion, EAICC):
            return [self.goal(criterion)]
        return self._with_default_cap(criterion)

    def _with_default_cap(self, criterion: Criterion) -> list[Goal]:
        """On wide data a weak penalty runs to a saturated model, so the default criterion's
        model sets the scale first."""
        dispersion, known = objective.dispersion_rule(self._problem, guarded=False)
        helper = {"method": Method.SEARCH, "reported": False, "level": 0.0}
        prior = weak_prior() if self._problem.family.separable else 0.0
        cautious = self.goal(
            EAICC(), dispersion=dispersion, known_dispersion=known, prior=prior, **helper
        )
        if dispersion != Dispersion.KNOWN:
            fixed = self.goal(criterion, dispersion=Dispersion.INHERITED, **helper)
            return [cautious, fixed, self.goal(criterion, limit=Limit.PREVIOUS_SIZE)]
        if self._problem.family.dispersion == "none":
            return [cautious, self.goal(criterion, limit=Limit.BEYOND_CHANCE)]
        return [self.goal(criterion)]

    def _refuse_underdetermined(self) -> None:
        problem, spec = self._problem, self._problem.spec
        selectable = self._blocks.n_selectable_columns
        if problem.start is not None:
            allowed = np.array(problem.start.any(axis=2))
            allowed[:, self._blocks.mandatory] = False
            selectable = int(allowed.sum(axis=1).max())
        coefficients = selectable + spec.n_mandatory // spec.width
        rows = int(problem.present.sum(axis=1).min())
        if coefficients > rows:
            raise ValueError(
                f"penalty=0 asks for {coefficients} coefficients from {rows} rows: "
                "use a positive penalty, or set max_features"
            )
