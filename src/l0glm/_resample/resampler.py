"""Folds and subsamples. They are counts per row, passed as `frequency`, so they share one X."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from numbers import Number
from typing import Any, NamedTuple, cast

import numpy as np

from .._base.checks import Floats, Indices, as_array, encode_labels, whole_number
from .._base.containers import collected
from .._core.problem.task import Goal
from .._data.labels import check_aligned
from .._run.progress import Progress
from .._run.solution import Solution
from .._run.solver import solve
from .._run.threads import serial_blas
from .._spec.options import FitOptions
from .._spec.problem import Problem

Solver = Callable[[Problem, list[Goal]], list[Solution]]

_MOST_DRAWN_EXACTLY = 10**9  # NumPy's limit on the population of a hypergeometric draw
_MOST_COUNTED = 2**53


class Fold(NamedTuple):
    """`train` lists rows, and is None for all that is not held out."""

    test: Indices
    counts: Floats  #: how many repeats of each row of `test` are held out
    train: Indices | None = None


def generator(random_state: object) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    if random_state is None or isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state)
    return np.random.default_rng(whole_number(random_state, "random_state", 0))


def _draw(rng: np.random.Generator, counts: np.ndarray, size: int) -> np.ndarray:
    """How many of each row are among `size` drawn without replacement."""
    total = int(counts.sum())
    if total < _MOST_DRAWN_EXACTLY:
        return rng.multivariate_hypergeometric(counts, size)
    return rng.binomial(counts, min(size / total, 1))  # the same, but for a total near `size`


class Resampler:
    """Takes the arguments of `Problem`, and makes problems of some of its rows."""

    def __init__(self, X: object, y: object, family: object, options: FitOptions) -> None:
        y = collected(y)
        options = cast(FitOptions, {name: collected(value) for name, value in options.items()})
        self.whole = whole = Problem(X, y, family, options)
        self._y, self._options = y, options
        self.counts: Floats = np.where(
            whole.present.any(axis=0), 1.0 if whole.frequency is None else whole.frequency, 0.0
        )
        if self.counts.sum() > _MOST_COUNTED:
            raise ValueError("frequency must sum to at most 2**53 for its rows to be resampled")
        self._is_stratified = not whole.family.rowwise or (
            len(whole.y) == 1 and whole.is_categorical
        )
        rows = np.flatnonzero(self.counts)
        labels = whole.y[0, rows] if self._is_stratified else np.zeros(len(rows))
        self._strata = [rows[labels == label] for label in np.unique(labels)]

    def problem(self, counts: Floats, description: str) -> Problem:
        whole = self.whole
        try:
            part = Problem(
                whole.matrix, self._y, whole.family, self._options | {"frequency": counts}
            )
        except ValueError as error:
            raise ValueError(f"{description} cannot be fitted: {error}") from None
        if whole.max_features is None and (whole.distinct_rows == whole.present.sum(axis=1)).all():
            # No rows repeat, so the part need not read X to find that out.
            part.distinct_rows = part.present.sum(axis=1, dtype=np.float64)
        return part

    def subsample(self, rng: np.random.Generator, fraction: float) -> Floats:
        """Without replacement. Every class keeps its share, and at least one row."""
        if self.whole.cluster is not None:
            ranks = self._cluster_ranks(rng) + rng.random()
            return self.counts * (np.floor((ranks + 1) * fraction) > np.floor(ranks * fraction))
        drawn = np.zeros_like(self.counts)
        for rows in self._strata:
            available = self.counts[rows].astype(np.int64)
            size = max(int(fraction * available.sum()), 1)
            drawn[rows] = _draw(rng, available, size)
        return drawn

    def _cluster_ranks(self, rng: np.random.Generator) -> Indices:
        """For each row, its cluster's place in a random order that keeps like classes together."""
        cluster = self.whole.cluster
        assert cluster is not None
        labels = self.whole.y[0] * self._is_stratified
        means = np.bincount(cluster, self.counts * labels) / np.bincount(cluster, self.counts)
        ranks: Indices = np.argsort(np.lexsort((rng.random(len(means)), means)))[cluster]
        return ranks

    def folds(self, cv: Any, rng: np.random.Generator) -> list[Fold]:
        cv = collected(cv)
        if cv is None or isinstance(cv, (Number, str)):
            return self._random_folds(whole_number(cv, "cv", 2), rng)
        n = len(self.counts)
        if hasattr(cv, "split"):
            labels = self.whole.y[0]
            labels = labels.astype(int) if self._is_stratified else labels
            groups = () if self.whole.cluster is None else (self.whole.cluster,)
            cv = cv.split(np.empty((n, 1)), labels, *groups)
        if hasattr(cv, "__next__"):
            cv = list(cv)
        if isinstance(cv, (list, tuple)) and cv and isinstance(cv[0], (list, tuple)):
            folds = [self._given_fold(pair) for pair in cv]
        else:
            check_aligned(self.whole.matrix.index, cv=cv)
            labels, codes = encode_labels(cv, "cv")
            if codes.shape != (n,):
                raise ValueError(f"cv must have a label for each of {n} rows, not {codes.shape}")
            if len(labels) < 2:
                raise ValueError("cv must have at least two distinct labels")
            folds = self._labelled_folds(codes)
        return [fold for fold in folds if fold.counts.any()]

    def _labelled_folds(self, codes: Indices) -> list[Fold]:
        tests = [np.flatnonzero(codes == code) for code in np.unique(codes)]
        return [Fold(test, self.counts[test]) for test in tests]

    def _random_folds(self, count: int, rng: np.random.Generator) -> list[Fold]:
        """Deals out each class in turn. The repeats of one row may go to different folds."""
        if (clusters := self.whole.spec.n_clusters) is not None:
            if count > clusters:
                raise ValueError(f"cv asks for {count} folds of only {clusters} clusters")
            return self._labelled_folds(self._cluster_ranks(rng) % count)
        if count > self.counts.sum():
            raise ValueError(f"cv asks for {count} folds of only {self.counts.sum():.0f} rows")
        left = self.counts.astype(np.int64)
        totals = np.array([left[rows].sum() for rows in self._strata])
        edges, folds = np.append(0, totals.cumsum()), []
        for number in range(count):
            drawn = np.zeros_like(left)
            for rows, size in zip(self._strata, np.diff((edges + number) // count), strict=True):
                is_last = number == count - 1  # and takes what inexact draws have left
                drawn[rows] = left[rows] if is_last else _draw(rng, left[rows], size)
            left -= drawn
            test = np.flatnonzero(drawn)
            folds.append(Fold(test, drawn[test].astype(np.float64)))
        return folds

    def _given_fold(self, pair: Sequence[object]) -> Fold:
        n, sides = len(self.counts), [as_array(side, "cv") for side in pair]
        if len(sides) != 2 or not all(
            side.ndim == 1 and side.dtype.kind in "iu" and ((side >= 0) & (side < n)).all()
            for side in sides
        ):
            raise ValueError(f"cv must give (train, test) pairs of row indices below {n}")
        train, test = sides[0], np.unique(sides[1])
        if len(both := np.intersect1d(train, test)):
            raise ValueError(f"cv has row {both[0]} in both the train and the test set of a fold")
        return Fold(test, self.counts[test], train)

    def split(self, fold: Fold) -> tuple[Floats, Floats]:
        """The counts to train on, and those held out."""
        held_out = np.zeros_like(self.counts)
        held_out[fold.test] = fold.counts
        if fold.train is None:
            return self.counts - held_out, held_out
        return self.counts * np.bincount(fold.train, minlength=len(held_out)), held_out


def run_jobs[Result](
    jobs: Sequence[Callable[[Solver], Result]], threads: int, bar: Progress | None = None
) -> list[Result]:
    """In parallel. Each job gets a solver that has its share of the threads and can be stopped."""
    bar = bar or Progress(False, len(jobs), "job")
    workers, stopped = min(threads, len(jobs)), threading.Event()

    def check(_: float) -> None:
        if stopped.is_set():
            raise InterruptedError

    def solver(problem: Problem, goals: list[Goal]) -> list[Solution]:
        return solve(problem, goals, threads // workers, check)

    if workers == 1:  # short jobs would spend much of their time handing over to a thread
        results = []
        with serial_blas:
            for job in jobs:
                results.append(job(partial(solve, threads=threads)))
                bar.update(len(results))
        return results
    # The limit is taken here because this thread may be the only one that is allowed to set it.
    with serial_blas, ThreadPoolExecutor(workers) as pool:
        futures = [pool.submit(job, solver) for job in jobs]
        try:
            for done, future in enumerate(as_completed(futures), 1):
                future.result()
                bar.update(done)
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)
    return [future.result() for future in futures]
