"""From an objective to the core's goals: prices, and the default size cap."""

import math
from collections.abc import Callable
from functools import cache, lru_cache, partial

import numpy as np

from .. import criteria
from .._base.checks import Indices
from .._core.problem.task import Dispersion, Goal, Limit, Method
from .._spec.objective import Objective, pilot_of
from .._spec.problem import Problem
from .._spec.provability import is_concave, lacks_bounds
from ..criteria import Constant, Criterion, Setting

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


class Planner:
    """Makes the goals for one problem."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._blocks = problem.spec.blocks
        self.most_columns = math.inf
        self._is_wide = False
        self._proves = problem.method == "exact" and not lacks_bounds(problem)
        if self._proves:
            problem.task.set_proofs(
                problem.time_limit, is_concave(problem.family, problem.spec.link)
            )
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
        self._is_wide = bool(2 * p > rows.min()) and not self._proves

    def goal(
        self,
        objective: Objective,
        method: Method | None = None,
        *,
        limit: Limit | None = None,
        blocks: Indices | None = None,
        reported: bool = True,
        cap: float = math.inf,
        n_best: int | None = None,
    ) -> Goal:
        """By default with the problem's own method and cap."""
        problem = self._problem
        proves = self._proves and method is None
        if method is None:
            method = Method.ADAPTIVE_RIDGE if problem.method == "adaptive_ridge" else Method.SEARCH
        if limit is None:
            limit = Limit.DEFAULT if problem.max_features is None else Limit.GIVEN
        most_columns = math.inf if method in (Method.REFIT, Method.KEEP) else self.most_columns
        return Goal(
            _Price(problem, objective.criterion, most_columns),
            objective.sample_sizes,
            np.minimum(self.caps, cap),
            method,
            objective.dispersion,
            known_dispersion=objective.known_dispersion,
            limit=limit,
            prior=objective.prior,
            ridge=objective.ridge,
            blocks=blocks,
            reported=reported,
            n_best=int(proves) if n_best is None else n_best,
            level=objective.guard_level,
            n_candidates=problem.spec.p,
            tests_dispersion=objective.tests_dispersion,
            by_sandwich=objective.by_sandwich,
        )

    def refit(self, objective: Objective, blocks: Indices, *, guarded: bool = False) -> Goal:
        """Fits exactly these distinct selectable blocks. If `guarded`, it also reports vetoes."""
        objective = objective if guarded else objective._replace(guard_level=0.0)
        return self.goal(objective, Method.REFIT, blocks=blocks)

    def select(self, objective: Objective) -> list[Goal]:
        """The goals whose last one finds this objective's model."""
        problem, criterion = self._problem, objective.criterion
        is_capped = problem.max_features is not None and self.caps[0] < self._blocks.n_selectable()
        is_searched = problem.method != "adaptive_ridge" and not self._proves
        if criterion == NO_PENALTY and is_searched and not is_capped:
            if not objective.ridge:
                self._refuse_underdetermined()
            return [self.goal(objective, Method.REFIT)]
        if not self._is_wide or criterion.safeguards.resists_saturation:
            return [self.goal(objective)]
        return self._with_default_cap(objective)

    def best_few(self, objective: Objective, count: int) -> list[Goal]:
        """A proof that ranks so many models, and a goal for each of the runners-up."""
        count = min(count, 1 << min(self._blocks.n_selectable(), 62))
        return [self.goal(objective, n_best=count)] + [self.goal(objective, Method.RUNNER_UP)] * (
            count - 1
        )

    def each_size(self, objective: Objective) -> list[Goal]:
        most = min(int(self.caps.max()), self._blocks.n_selectable())
        return [self.goal(objective, cap=size) for size in range(most + 1)]

    def _with_default_cap(self, objective: Objective) -> list[Goal]:
        """On wide data a weak penalty runs to a saturated model, so the default criterion's
        model sets the scale first."""
        pilot = self.goal(pilot_of(self._problem, objective), Method.SEARCH, reported=False)
        if objective.dispersion != Dispersion.KNOWN:
            inherited = objective._replace(dispersion=Dispersion.INHERITED)
            fixed = self.goal(inherited, Method.SEARCH, reported=False)
            return [pilot, fixed, self.goal(objective, limit=Limit.PREVIOUS_SIZE)]
        if self._problem.family.dispersion == "none":
            return [pilot, self.goal(objective, limit=Limit.BEYOND_CHANCE)]
        return [self.goal(objective)]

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
