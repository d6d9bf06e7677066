"""Scores a set of columns by a plain unpenalised refit that shares no code with any solver."""

import numpy as np
import scipy.sparse as sp
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, gammaln, logsumexp, softmax, xlogy

from problems import TWEEDIE_POWER, Problem


def _columns(problem: Problem, support: np.ndarray) -> np.ndarray | sp.csr_matrix:
    Z = problem.X[:, support]
    ones = np.ones((Z.shape[0], 1))
    if sp.issparse(Z):
        return sp.hstack([ones, Z], format="csr")
    return np.hstack([ones, (Z - Z.mean(0)) / np.maximum(Z.std(0), 1e-300)])


def _gram(Z, w: np.ndarray) -> np.ndarray:
    return (Z.T @ Z.multiply(w[:, None])).toarray() if sp.issparse(Z) else Z.T @ (Z * w[:, None])


def _newton(Z, loss) -> float:
    """Minimum over b of loss(Z b), where loss gives the value, gradient and curvature by row."""
    b = np.zeros(Z.shape[1])
    value, gradient, curvature = loss(Z @ b)
    for _ in range(200):
        step = np.linalg.lstsq(_gram(Z, curvature), Z.T @ gradient, rcond=1e-14)[0]
        while not (trial := loss(Z @ (b - step)))[0] <= value + 1e-9:
            step /= 2
        gain = value - trial[0]
        b, (value, gradient, curvature) = b - step, trial
        if gain < 1e-8:
            break
    return value


def _quasi_newton(objective, start: np.ndarray, bounds=None) -> float:
    options = {"maxiter": 20_000, "maxfun": 50_000, "ftol": 1e-15, "gtol": 1e-8}
    return minimize(
        objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    ).fun


def _cox(Z: np.ndarray, y: np.ndarray) -> float:
    """Breslow's partial likelihood."""
    order = np.argsort(-y[:, 0], kind="stable")
    Z, time, event = Z[order], y[order, 0], y[order, 1]
    last = np.searchsorted(-time, -time, side="right") - 1

    def objective(b):
        eta = Z @ b
        risk = np.exp(eta - eta.max())
        total = risk.cumsum()[last]
        mean = (Z * risk[:, None]).cumsum(0)[last] / total[:, None]
        return -event @ (eta - eta.max() - np.log(total)), -event @ (Z - mean)

    return _quasi_newton(objective, np.zeros(Z.shape[1]))


def _multinomial(Z: np.ndarray, y: np.ndarray) -> float:
    Y = y[:, None] == np.unique(y)

    def objective(b):
        eta = Z @ b.reshape(-1, Y.shape[1])
        return logsumexp(eta, axis=1).sum() - eta[Y].sum(), (
            Z.T @ (softmax(eta, axis=1) - Y)
        ).ravel()

    return _quasi_newton(objective, np.zeros(Z.shape[1] * Y.shape[1]))


def _ordinal(Z: np.ndarray, y: np.ndarray) -> float:
    """The parameters are the slopes, the first threshold, and the gaps to the others."""
    k, classes = Z.shape[1], y.max() + 1

    def objective(b):
        edges = np.concatenate([[-np.inf], b[k:].cumsum(), [np.inf]])
        above, below = expit(edges[y + 1] - Z @ b[:k]), expit(edges[y] - Z @ b[:k])
        chance = np.maximum(above - below, 1e-300)
        up, down = above * (1 - above) / chance, below * (1 - below) / chance
        by_edge = np.bincount(y, down, classes)[1:] - np.bincount(y, up, classes)[:-1]
        return -np.log(chance).sum(), np.append(Z.T @ (up - down), by_edge[::-1].cumsum()[::-1])

    start = np.concatenate([np.zeros(k), [-1], np.ones(classes - 2)])
    return _quasi_newton(
        objective, start, [(None, None)] * (k + 1) + [(1e-3, None)] * (classes - 2)
    )


def _negative_binomial(Z: np.ndarray, y: np.ndarray) -> float:
    def profile(log_theta):
        theta = np.exp(log_theta)

        def loss(e):
            share = expit(e - log_theta)
            value = ((y + theta) * np.logaddexp(e, log_theta) - y * e).sum()
            return value, (y + theta) * share - y, (y + theta) * share * (1 - share)

        return _newton(Z, loss) - (gammaln(y + theta) - gammaln(theta) + theta * log_theta).sum()

    return minimize_scalar(profile, bounds=(-4, 8), method="bounded").fun


def _tweedie(Z: np.ndarray, y: np.ndarray, p: float = TWEEDIE_POWER) -> float:
    """At the simulation's true dispersion, 1."""

    def loss(e):
        low, high = y * np.exp((1 - p) * e), np.exp((2 - p) * e)
        return (high / (2 - p) - low / (1 - p)).sum(), high - low, (2 - p) * high - (1 - p) * low

    return _newton(Z, loss)


def _nonnegative_poisson(Z: sp.csr_matrix, y: np.ndarray) -> float:
    scale = np.sqrt(_gram(Z, 1 / (y + 1)).diagonal())

    def objective(b):
        mu = Z @ (b / scale) + 1e-10
        return (mu - xlogy(y, mu)).sum(), Z.T @ (1 - y / mu) / scale

    return _quasi_newton(objective, scale.copy(), [(0, None)] * len(scale)) + gammaln(y + 1).sum()


def minus_two_loglik(problem: Problem, support: np.ndarray) -> float:
    """Up to a constant of the problem; an unknown dispersion is profiled out."""
    Z, y, n = _columns(problem, support), problem.y, len(problem.y)
    if problem.options.get("nonnegative"):
        return 2 * _nonnegative_poisson(Z, y)
    if problem.family == "gaussian":
        residual = y - Z @ np.linalg.lstsq(Z, y, rcond=None)[0]
        return n * np.log(residual @ residual / n)
    if problem.family == "binomial":
        return 2 * _newton(
            Z, lambda e: ((np.logaddexp(0, e) - y * e).sum(), expit(e) - y, expit(e) * expit(-e))
        )
    if problem.family == "poisson":
        return 2 * _newton(Z, lambda e: ((np.exp(e) - y * e).sum(), np.exp(e) - y, np.exp(e)))
    if problem.family == "gamma":
        half = _newton(
            Z, lambda e: ((y * np.exp(-e) + e).sum(), 1 - y * np.exp(-e), y * np.exp(-e))
        )
        shapes = np.geomspace(0.01, 1000, 200_001)
        loglik = n * (shapes * np.log(shapes) - gammaln(shapes)) + shapes * (np.log(y).sum() - half)
        return -2 * loglik.max()
    if problem.family == "negative_binomial":
        return 2 * _negative_binomial(Z, y)
    if problem.family == "tweedie":
        return 2 * _tweedie(Z, y)
    if problem.family == "ordinal":
        return 2 * _ordinal(Z[:, 1:], y)
    if problem.family == "cox":
        return 2 * _cox(Z, y)
    return 2 * _multinomial(Z, y)


def criterion(problem: Problem, support: np.ndarray) -> float:
    with np.errstate(all="ignore"):
        return minus_two_loglik(problem, support) + problem.lam * problem.width * len(support)
