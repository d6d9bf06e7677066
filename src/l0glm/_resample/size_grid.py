"""Cross-validation over ridges and sizes, for prediction.

Each ridge has a path of growing models in every fold. Paths advance together, a few sizes at a
time, and end when they fall behind. Folds agree better on a size than on a penalty, at which one
of them may run away and another stay empty.
"""

import math
from dataclasses import dataclass, field
from functools import partial
from itertools import batched

import numpy as np

from .._base.checks import Floats, Indices, Mask
from .._core.problem.task import Method
from .._run.planner import Planner
from .._run.progress import Progress
from .._run.solution import Solution
from .._spec.objective import objective_of
from .._spec.problem import Problem
from ..criteria import EAICC, Constant
from .grid import first_charge
from .resampler import Solver, run_jobs
from .ridges import NO_BLOCKS, with_ridge
from .trials import Point, Trial, pooled, usable_weights

_SHARES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)  # of the halving ridge
_FIRST_SIZES, _SIZES_PER_ROUND = (1, 2, 3, 4, 5), 2
_GROUP_CHARGE = 0.5  # per coefficient, lest the largest group always enter next
# Charges, as shares of a score. Among so many points, one far from the usual may win by luck.
_COLUMN_CHARGE = 0.3, 1.2  # times columns / n, and times its square
_USUAL_SHARE, _MOST_DECADES = 0.3, 1.5
_WEAKER_CHARGE, _STRONGER_CHARGE = 3.0, 1.0  # over n, per decade from the usual ridge
_DISCORD_CHARGE = 40.0  # over n, if the folds share no column with the default criterion's model
_SEPARABLE_ROWS = 100  # with fewer, the folds may agree on columns that separate by luck
_NEIGHBOUR, _MOST_STEP = 0.25, 0.15  # an adjacent size's weight, and how far off it counts
_SMOOTHINGS = 2
_MARGIN = 0.5  # over √n: a path this close to the best goes on
_HOPELESS = 0.35  # a stronger ridge that is this far behind does not catch up
_FORESIGHT = 4  # rounds that a path's latest gain is expected to last
_PATIENCE = 5  # sizes without a lower deviance


def _default_ridges(halving: float, n: float) -> dict[float, float]:
    """With their charges. Many rows can resolve nearly collinear columns, and get weaker ones."""
    weaker = [_SHARES[0] / 10**k for k in range(int(math.log10(2 * n * _SHARES[0])), 0, -1)]
    shares = np.array([*weaker[-3:], *_SHARES])
    decades = np.log10(shares / _USUAL_SHARE).clip(-_MOST_DECADES)
    charges = decades * np.where(decades < 0, -_WEAKER_CHARGE, _STRONGER_CHARGE) / n
    return dict(zip((shares * halving).tolist(), charges.tolist(), strict=True))


def _rounds(most: int) -> list[tuple[int, ...]]:
    """Sizes that rise by about √2 from the fifth on."""
    later = [round(5 * 2 ** (step / 2)) for step in range(1, 2 * most.bit_length())]
    sizes = [size for size in (*_FIRST_SIZES, *later) if 1.1 * size < most] + [most] * (most > 0)
    first = len(_FIRST_SIZES)
    return [tuple(sizes[:first]), *batched(sizes[first:], _SIZES_PER_ROUND, strict=False)]


@dataclass(eq=False)
class _Path:
    """The models of one ridge. The first size is 0."""

    ridge: float
    charge: float
    sizes: list[int] = field(default_factory=list)
    solutions: list[Solution] = field(default_factory=list)  #: on all rows
    deviances: list[float] = field(default_factory=list)
    errors: list[float] = field(default_factory=list)


class _Grower:
    """The paths on one set of rows."""

    def __init__(self, problem: Problem, share: float, trial: Trial | None) -> None:
        self._problem, self._share, self._trial = problem, share, trial
        self._planner = Planner(problem)
        self._objective = objective_of(with_ridge(problem, 1), Constant(_GROUP_CHARGE))
        self._reached: dict[float, Indices] = {}
        self.by_default: set[int] = set()  #: the blocks that the default criterion selects

    def begin(self, solver: Solver) -> list[Solution] | Floats:
        """The empty model, and the default criterion's."""
        problem = with_ridge(self._problem, self._problem.spec.ridge * self._share)
        goals = [self._planner.refit(self._objective, NO_BLOCKS)]
        solutions = solver(problem, goals + self._planner.select(objective_of(problem, EAICC())))
        self.by_default = set(self._blocks_of(solutions[1]).tolist())
        return self._result(solutions)

    def grow(
        self, ridges: list[float], sizes: tuple[int, ...], solver: Solver
    ) -> list[Solution] | Floats:
        planner, goals = self._planner, []
        for ridge in ridges:
            objective = self._objective._replace(ridge=self._objective.ridge * ridge * self._share)
            start = self._reached.get(ridge, NO_BLOCKS)
            goals.append(planner.goal(objective, Method.REFIT, blocks=start, reported=False))
            goals += [planner.goal(objective, Method.FORWARD, cap=size) for size in sizes]
        solutions = solver(self._problem, goals)
        lasts = solutions[len(sizes) - 1 :: len(sizes)]
        self._reached = dict(zip(ridges, map(self._blocks_of, lasts), strict=True))
        return self._result(solutions)

    def _blocks_of(self, solution: Solution) -> Indices:
        blocks = self._problem.spec.blocks
        columns = solution.column[_selectable(self._problem, solution)]
        if blocks.group_of is None and self._problem.spec.n_channels == 1:
            return columns
        return np.unique(blocks.containing(columns))

    def _result(self, solutions: list[Solution]) -> list[Solution] | Floats:
        return solutions if self._trial is None else self._trial.deviance(solutions)


class SizeGrid:
    """The folds go over the rows `repeats` times."""

    def __init__(self, whole: Problem, trials: list[Trial], repeats: int, threads: int) -> None:
        self._whole, self._trials, self._repeats, self._threads = whole, trials, repeats, threads
        self._growers = [_Grower(whole, 1, None)]
        self._growers += [_Grower(trial.train, trial.share, trial) for trial in trials]
        spec = whole.spec
        self._n = float(spec.n.max())
        self._most = int(min(Planner(whole).caps.min(), spec.blocks.n_selectable()))
        self._block_size = spec.blocks.n_selectable_columns / max(spec.blocks.n_selectable(), 1)

    def search(self, halving: float | None, bar: Progress) -> list[Point]:
        """The empty model, the default criterion's, and then each ridge's by size.

        Without a `halving` ridge to scale others by, there is only the problem's own.
        """
        ridges = _default_ridges(halving, self._n) if halving else {self._whole.spec.ridge: 0.0}
        (empty, own), *held_out = run_jobs([g.begin for g in self._growers], self._threads)
        self._weight = usable_weights(np.array(held_out), self._trials)
        deviances, errors = pooled(np.array(held_out), self._weight, self._repeats)
        self._least_scale = 1e-9 * deviances[0]  # fits that are exact do not differ
        paths = [_Path(*each, [0], [empty], [deviances[0]], [errors[0]]) for each in ridges.items()]
        # Unshrunk, it is trusted as far as the folds find it again, and cannot separate classes.
        may_separate = self._whole.family.separable and self._n < _SEPARABLE_ROWS
        discord = 1.0 if may_separate else 1 - self._agreement()
        for_ridge = _DISCORD_CHARGE * discord**2 / self._n
        for_ridge += paths[0].charge * self._whole.family.separable
        own_score = float(self._charged(deviances[1:], own.size[:1], for_ridge)[0])
        alive, rounds = paths, _rounds(self._most) if self._most else []
        for done, sizes in enumerate(rounds, 1):
            self._extend(alive, sizes)
            bar.update(len(self._growers) * done / len(rounds))
            best = min(self._scores(path).min() for path in paths)
            if not (alive := self._survivors(alive, best)):
                break
        charge = first_charge(self._whole.spec, EAICC())
        grown = [point for path in paths for point in self._points(path)]
        top = 2 * max([charge, *(point.penalty for point in grown)])
        return [
            Point(self._whole, Constant(top), top, empty, deviances[0], deviances[0], errors[0]),
            Point(self._whole, EAICC(), charge, own, deviances[1], own_score, errors[1]),
            *grown,
        ]

    def _agreement(self) -> float:
        """The mean Jaccard index between the default criterion's model and each fold's."""
        whole, *folds = (grower.by_default for grower in self._growers)
        return float(np.mean([len(whole & fold) / max(len(whole | fold), 1) for fold in folds]))

    def _extend(self, paths: list[_Path], sizes: tuple[int, ...]) -> None:
        ridges = [path.ridge for path in paths]
        jobs = [partial(grower.grow, ridges, sizes) for grower in self._growers]
        solutions, *held_out = run_jobs(jobs, self._threads)
        deviances, errors = pooled(np.array(held_out), self._weight, self._repeats)
        for number, path in enumerate(paths):
            own = slice(number * len(sizes), (number + 1) * len(sizes))
            path.sizes += sizes
            path.solutions += solutions[own]
            path.deviances += deviances[own].tolist()
            path.errors += errors[own].tolist()

    def _scale(self, deviances: Floats) -> Floats:
        """What differences are set against. Most of a partial likelihood is a constant."""
        if self._whole.family.has_baseline:
            return np.full_like(deviances, self._n * self._repeats / self._weight.sum())
        return np.asarray(np.clip(deviances, self._least_scale, 1e300))

    def _charged(self, deviances: Floats, sizes: Floats, for_ridge: float) -> Floats:
        per_row, (linear, square) = self._block_size * sizes / self._n, _COLUMN_CHARGE
        share = linear * per_row + square * per_row**2 + for_ridge * (sizes > 0)
        return np.asarray(deviances + share * self._scale(deviances))

    def _scores(self, path: _Path) -> Floats:
        """Adjacent sizes differ mostly by luck, so each leans toward its neighbours."""
        scores, sizes = np.array(path.deviances), np.array(path.sizes, float)
        for _ in range(_SMOOTHINGS):
            reach = _MOST_STEP * self._scale(scores)
            with np.errstate(invalid="ignore"):
                steps = np.diff(scores, append=scores[-1])
            steps[np.isnan(steps)] = 0
            up, down = steps[1:].clip(-reach[1:], reach[1:]), steps[:-1].clip(-reach[1:], reach[1:])
            scores[1:] += _NEIGHBOUR * (up - down)
        return self._charged(scores, sizes, path.charge)

    def _survivors(self, paths: list[_Path], best: float) -> list[_Path]:
        """The paths that may yet lead by how far behind they are and how fast they gain."""
        scale, scores = self._scale(np.array(best)), [self._scores(path) for path in paths]
        leader = int(np.argmin([each[-1] for each in scores]))
        margin, survivors = _MARGIN * scale / math.sqrt(self._n), []
        for number, (path, each) in enumerate(zip(paths, scores, strict=True)):
            if not np.isfinite(each[-1]):
                continue
            gain = max(each[max(len(each) - 1 - _SIZES_PER_ROUND, 0)] - each[-1], 0)
            slack = _HOPELESS * scale
            if number < leader and not gain:  # a weaker ridge that has begun to overfit
                slack = margin
            if (
                (abs(number - leader) <= 1 or each[-1] - scores[leader][-1] < slack)
                and each[-1] - _FORESIGHT * gain < best + margin
                and np.argmin(path.deviances) >= len(each) - _PATIENCE
            ):
                survivors.append(path)
        return survivors

    def _points(self, path: _Path) -> list[Point]:
        """Without the empty model. A point's penalty is one that keeps its size."""
        problem, solutions = with_ridge(self._whole, path.ridge), path.solutions[1:]
        worth = np.minimum.accumulate([_least_worth(problem, each) for each in solutions])
        penalties = np.sqrt(worth * np.append(worth[1:], 0.8 * worth[-1:])).tolist()
        columns = penalties, solutions, path.deviances[1:], self._scores(path)[1:], path.errors[1:]
        return [
            Point(problem, Constant(penalty), penalty, _uncapped(problem, solution), *figures)
            for penalty, solution, *figures in zip(*columns, strict=True)
        ]


def _selectable(problem: Problem, solution: Solution) -> Mask:
    """The entries of a solution's selected blocks."""
    entries: Mask = (solution.column >= 0) & (solution.doubt == 0)
    mandatory = problem.spec.blocks.mandatory
    return entries & ~np.isin(solution.column, mandatory) if len(mandatory) else entries


def _least_worth(problem: Problem, solution: Solution) -> float:
    """The highest penalty at which every selected block would stay."""
    spec, entries = problem.spec, _selectable(problem, solution)
    worth = solution.loss_without[entries] / spec.width
    if spec.blocks.group_of is not None or spec.n_channels > 1:  # each entry has its block's loss
        blocks = spec.blocks.containing(solution.column[entries])
        _, block, count = np.unique(blocks, return_inverse=True, return_counts=True)
        worth = np.bincount(block, worth) * spec.n_channels / count**2
    return float(np.clip(np.nanmin(worth, initial=1e6), 1e-6, None)) if len(worth) else 1e-6


def _uncapped(problem: Problem, solution: Solution) -> Solution:
    """Its size was chosen, so only `max_features` counts as a limit."""
    limit = math.inf if problem.max_features is None else problem.max_features
    return solution.with_statistics(at_cap=solution.size >= limit, wants_more=False)
