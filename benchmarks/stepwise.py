"""Forward selection with drops and swaps, in NumPy. It shares no code with the solver.

A likelihood maps predictors (rows × width) to −loglik, its score, and a function that multiplies
an array (rows × width × vectors) by the curvature. Every move is ranked by an exact score test and
confirmed by a refit.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit, log_expit

type Array = Any
type Likelihood = Callable[[Array], tuple[float, Array, Callable[[Array], Array]]]
type Blocks = frozenset[int]

REFITTED_ADDS, REFITTED_SWAPS = 3, 2


def _rowwise(loss: Array, score: Array, weight: Array) -> Any:
    return loss.sum(), score, lambda v: weight[:, :, None] * v


def gaussian(y: Array) -> Likelihood:
    return lambda eta: _rowwise((y[:, None] - eta) ** 2 / 2, y[:, None] - eta, np.ones_like(eta))


def binomial(y: Array) -> Likelihood:
    def at(eta: Array) -> Any:
        mean, loss = expit(eta), -log_expit(np.where(y[:, None], eta, -eta))
        return _rowwise(loss, y[:, None] - mean, mean * (1 - mean))

    return at


def power_variance(y: Array, power: float) -> Likelihood:
    """Half the deviance under the log link, for a variance of mean ** power."""
    y = y[:, None]

    def at(eta: Array) -> Any:
        mean = np.exp(eta) + 1e-300
        if power == 1:
            loss = y * (np.log(y + (y == 0)) - eta) - y + mean
        elif power == 2:
            loss = y / mean - 1 - np.log(y) + eta
        else:
            a, b = 1 - power, 2 - power
            loss = y**b / (a * b) - y * mean**a / a + mean**b / b
        return _rowwise(loss, (y - mean) * mean ** (1 - power), mean ** (2 - power))

    return at


def negative_binomial(y: Array, theta: float) -> Likelihood:
    y = y[:, None]

    def at(eta: Array) -> Any:
        odds = eta - np.log(theta)
        loss, share = -y * log_expit(odds) - theta * log_expit(-odds), expit(odds)
        return _rowwise(loss, y - (y + theta) * share, (y + theta) * share * (1 - share))

    return at


def multinomial(y: Array) -> Likelihood:
    """Class 0 is the reference."""
    chosen = y[:, None] == np.arange(1, y.max() + 1)

    def at(eta: Array) -> Any:
        norm = np.logaddexp(np.logaddexp.reduce(eta, axis=1), 0)
        share = np.exp(eta - norm[:, None])
        s = share[:, :, None]
        loss = norm.sum() - eta[chosen].sum()
        return loss, chosen - share, lambda v: s * (v - (s * v).sum(axis=1, keepdims=True))

    return at


def ordinal(y: Array) -> Likelihood:
    """Proportional odds. The predictors are those of the thresholds above and below each row."""
    top, bottom = y == y.max(), y == 0

    def at(eta: Array) -> Any:
        above, below = np.where(top, np.inf, eta[:, 0]), np.where(bottom, -np.inf, eta[:, 1])
        loss = -(log_expit(above) + log_expit(-below) + np.log(-np.expm1(below - above))).sum()
        pull, a, b = 1 / np.expm1(above - below), expit(above), expit(below)
        own, tie = np.c_[a * (1 - a), b * (1 - b)][:, :, None], (pull * (1 + pull))[:, None, None]
        return loss, np.c_[1 - a + pull, -b - pull], lambda v: own * v + tie * (v - v[:, ::-1])

    return at


def cox(y: Array, strata: Array) -> Likelihood:
    """For times without ties. Every stratum has the same number of rows."""
    order = np.lexsort((-y[:, 0], strata)).reshape(strata.max() + 1, -1)
    event, back = y[order, 1], np.argsort(order.ravel())

    def onward(a: Array) -> Array:
        return a[:, ::-1].cumsum(axis=1)[:, ::-1]

    def at(eta: Array) -> Any:
        eta = eta[order, 0]
        eta = eta - eta.max(axis=1, keepdims=True)
        risk = np.exp(eta)
        total = risk.cumsum(axis=1)
        expected, r = risk * onward(event / total), risk[:, :, None]

        def curve(v: Array) -> Array:
            v = v[order, 0]
            pulls = onward((r * v).cumsum(axis=1) * (event / total**2)[:, :, None])
            return (expected[:, :, None] * v - r * pulls).reshape(len(back), 1, -1)[back]

        return (event * (np.log(total) - eta)).sum(), (event - expected).ravel()[back, None], curve

    return at


@dataclass
class Stepwise:
    """`fixed` (rows × width × terms) is always in the model, and starts at `start`. `blocks`
    (rows × width × blocks × size) are the candidates. `criterion` takes −loglik and a count."""

    likelihood: Likelihood
    fixed: Array
    start: Array
    blocks: Array
    criterion: Callable[[float, int], float]
    most: int
    _fits: dict[Blocks, Any] = field(default_factory=dict)
    _rankings: dict[Blocks, Array] = field(default_factory=dict)

    def _terms(self, support: Blocks) -> Array:
        chosen = self.blocks[:, :, sorted(support)].reshape(*self.fixed.shape[:2], -1)
        return np.concatenate([self.fixed, chosen], axis=2)

    def _fit(self, support: Blocks) -> Any:
        """By Newton's method with step halving."""
        if support in self._fits:
            return self._fits[support]
        terms = self._terms(support)
        flat = terms.reshape(-1, terms.shape[2]) if terms.size else terms[:, 0]
        eta = self.fixed @ self.start
        state = self.likelihood(eta)
        for _ in range(60 if terms.size else 0):
            gradient, hessian = (
                state[1].ravel() @ flat,
                flat.T @ state[2](terms).reshape(flat.shape),
            )
            if not np.isfinite(hessian).all():
                break
            step = np.linalg.solve(_damped(hessian), gradient)
            if not gradient @ step > 1e-4:
                break
            for length in 0.3 ** np.arange(12):
                moved = eta + length * (flat @ step).reshape(eta.shape)
                if (trial := self.likelihood(moved))[0] < state[0]:
                    eta, state = moved, trial
                    break
            else:
                break
        return self._fits.setdefault(support, state)

    def value(self, support: Blocks) -> float:
        return self.criterion(self._fit(support)[0], len(support))

    def _ranking(self, support: Blocks) -> Array:
        """The blocks by their score statistics, the best first."""
        if support in self._rankings:
            return self._rankings[support]
        _, score, curve = self._fit(support)
        count, size = self.blocks.shape[2:]
        terms, flat = self._terms(support), self.blocks.reshape(score.size, -1)
        curved = curve(terms).reshape(score.size, -1)
        hessian = terms.reshape(curved.shape).T @ curved
        if not np.isfinite(hessian).all():
            return np.arange(0)
        left = flat - terms.reshape(curved.shape) @ np.linalg.solve(
            _damped(hessian), curved.T @ flat
        )
        by_block = (score.size, count, size)
        bent = curve(left.reshape(*score.shape, -1)).reshape(by_block)
        information = left.reshape(by_block).transpose(1, 2, 0) @ bent.transpose(1, 0, 2)
        pull = (score.ravel() @ left).reshape(count, size, 1)
        information = np.nan_to_num(information) + 1e-9 * np.eye(size)
        gain = (pull * np.linalg.solve(_damped(information), pull)).sum(axis=(1, 2))
        gain[list(support)] = -np.inf
        return self._rankings.setdefault(support, np.argsort(-gain).tolist())

    def _adds(self, support: Blocks, count: int) -> list[Blocks]:
        return [support | {block} for block in self._ranking(support)[:count]]

    def forward(self, steps: int) -> Blocks:
        """The best model on a path of so many forced adds."""
        path: list[Blocks] = [frozenset()]
        for _ in range(steps):
            path.append(min(self._adds(path[-1], 1), default=path[-1], key=self.value))
        return min(path, key=self.value)

    def improve(self, start: Iterable[int]) -> Blocks:
        """Makes the best add, drop or swap until none helps."""
        support = frozenset(start)
        while True:
            drops = [support - {block} for block in support]
            moves = drops + (self._adds(support, REFITTED_ADDS) if len(support) < self.most else [])
            moves += [swap for drop in drops for swap in self._adds(drop, REFITTED_SWAPS + 1)]
            best = min(moves, default=support, key=self.value)
            if not self.value(best) < self.value(support) - 1e-3:
                return support
            support = best


def _damped(matrices: Array) -> Array:
    """Keeps duplicate columns from making them singular."""
    identity = np.eye(matrices.shape[-1])
    return matrices * (1 + 1e-12 * identity) + 1e-30 * identity
