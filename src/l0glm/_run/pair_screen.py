"""Ranks all pairwise products against a residual, a tile of Xᵀ·diag(r)·X at a time."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from .._base.checks import Floats, Indices
from .._data.matrix import Matrix, dense
from .._data.streamed import Singles
from .threads import serial_blas

_TILE = 512  # columns
# A product's own variance takes four more multiplications of each tile. It is near 1, and taken as
# 1, unless a column has heavy tails or rare values, or the whole pass is cheap anyway.
_HEAVY = 6.0  # kurtosis
_CHEAP = 2e9  # n p²
_COLLINEAR = 1e-4  # a share of variance that single precision cannot tell from none

type Ranking = tuple[Floats, Indices]  #: gains, and their pairs


class PairScreen:
    """Holds X standardised in single precision, a row for each column.

    With `hierarchy`, a product is scored for what it adds to its two columns.
    """

    def __init__(
        self, matrix: Matrix, weight: Floats, has_constant: bool, hierarchy: bool, threads: int
    ) -> None:
        n, p = matrix.shape
        self._has_constant, self._hierarchy, self._threads = has_constant, hierarchy, threads
        self._shares, self._is_cheap = weight / weight.sum(), n * p * p <= _CHEAP
        self._rows = np.empty((p, n), np.float32)
        kurtosis = np.empty(p)
        for first in range(0, p, _TILE):
            own = np.arange(first, min(first + _TILE, p))
            columns = dense(matrix.finite_columns(own)).T
            self._rows[own] = rows = self._standardised(columns, self._shares).astype(np.float32)
            kurtosis[own] = np.square(rows * rows) @ self._shares.astype(np.float32)
        self._order = np.argsort(kurtosis > _HEAVY, kind="stable")
        self._n_light = int((kurtosis <= _HEAVY).sum())
        if self._n_light < p:
            self._rows = self._rows[self._order]

    def _standardised(self, rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
        if self._has_constant:
            rows = rows - rows[:, [shares.argmax()]]  # leaves a constant column exactly zero
            rows -= (rows @ shares)[:, None]
        rows = rows * (shares > 0)
        size = np.sqrt(np.square(rows) @ shares)
        rows /= np.where(size > 0, size, 1)[:, None]
        return np.asarray(rows)

    def best(self, residuals: Floats, weight: Floats, count: int) -> Indices:
        """The pairs whose products gain most, best first. `residuals` has a row per predictor."""
        shares, rows = (weight / weight.sum()).astype(np.float32), self._rows
        if self._hierarchy and not np.allclose(shares, self._shares, atol=0):
            rows = self._standardised(rows, shares)
        scaled = (residuals / max(np.abs(residuals).max(), 1e-300)).astype(np.float32)
        strip = partial(self._strip, rows, scaled, shares, count)
        kept: Ranking = np.empty(0), np.empty((0, 2), np.intp)
        with serial_blas, ThreadPoolExecutor(self._threads) as pool:
            for found in pool.map(strip, range(0, len(rows), _TILE), buffersize=self._threads):
                kept = _merged(kept, found, count)
        return np.sort(self._order[kept[1][np.argsort(-kept[0], kind="stable")]], axis=1)

    def _strip(
        self, rows: Singles, residuals: Singles, shares: Singles, count: int, first: int
    ) -> Ranking:
        """One tile's columns, with themselves and with all later ones."""
        left, bar = rows[first : first + _TILE], 0.0
        weighted = left * residuals[:, None]
        kept: Ranking = np.empty(0), np.empty((0, 2), np.intp)
        for start in range(first, len(rows), _TILE):
            right = rows[start : start + _TILE]
            scores = weighted @ right.T
            if self._is_cheap or start + len(right) > self._n_light:
                scores = self._adjusted(scores, left, right, residuals, shares)
            gains = np.einsum("kab,kab->ab", scores, scores)
            gains = (np.triu(gains, 1) if start == first else gains).ravel()
            if not bar and len(gains) > count:
                bar = np.partition(gains, -count - 1)[-count - 1] * (1 - 1e-6)
            places = np.flatnonzero(gains > bar)
            pairs = np.column_stack(np.divmod(places, len(right))) + np.array([first, start])
            kept = _merged(kept, (gains[places], pairs), count)
            bar = float(kept[0].min()) if len(kept[0]) == count else 0.0
        return kept

    def _adjusted(
        self, scores: Singles, left: Singles, right: Singles, residuals: Singles, shares: Singles
    ) -> Singles:
        """For each product's own spread, after its regression on what comes with it."""
        once, squares = left * shares, right * right
        twice = once * left
        size, correlation = twice @ squares.T, once @ right.T
        variance = size - self._has_constant * correlation**2
        if self._hierarchy:
            with_left, with_right = twice @ right.T, once @ squares.T
            free = np.maximum(1 - correlation**2, _COLLINEAR)
            on_left = (with_left - correlation * with_right) / free
            on_right = (with_right - correlation * with_left) / free
            variance -= on_left * with_left + on_right * with_right
            scores -= on_left * (residuals @ left.T)[:, :, None]
            scores -= on_right * (residuals @ right.T)[:, None, :]
        return np.asarray(
            scores / np.sqrt(np.where(variance > _COLLINEAR * size, variance, np.inf))
        )


def _merged(one: Ranking, other: Ranking, count: int) -> Ranking:
    gains, pairs = np.concatenate([one[0], other[0]]), np.concatenate([one[1], other[1]])
    best = np.argpartition(-gains, count)[:count] if len(gains) > count else slice(None)
    return gains[best], pairs[best]
