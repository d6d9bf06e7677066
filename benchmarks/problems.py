"""Seeded best-subset problems. Another seed gives another problem of the same kind."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, softmax

DATA = os.environ.get("L0GLM_DATA")  # the real-* problems are skipped without it
TWEEDIE_POWER = 1.5  # l0glm's default


@dataclass
class Problem:
    """Minimise -2 loglik + lam * (number of coefficients), with at most `cap` columns or groups."""

    X: np.ndarray | sp.csc_matrix
    y: np.ndarray
    family: str
    cap: int
    truth: np.ndarray | None = None
    options: dict = field(default_factory=dict)  # further keywords of l0glm.fit

    @property
    def lam(self) -> float:
        n, p = self.X.shape
        return max(np.log(n), 2 * np.log(p))  # the "ebic" preset

    @property
    def width(self) -> int:
        """Coefficients that one selected column costs."""
        return len(np.unique(self.y)) - 1 if self.family == "multinomial" else 1

    @property
    def group_size(self) -> int:
        """Columns that enter together."""
        groups = self.options.get("groups")
        return 1 if groups is None else int(np.bincount(groups).max())


def _design(rng: np.random.Generator, n: int, p: int, rho: float, shape: str) -> np.ndarray:
    X = rng.standard_normal((p, n)).T
    if shape == "constant":
        X = np.sqrt(1 - rho) * X + np.sqrt(rho) * rng.standard_normal((n, 1))
    elif rho:
        for j in range(1, p):
            X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    return np.asfortranarray(X)


def _respond(rng: np.random.Generator, family: str, eta: np.ndarray) -> np.ndarray:
    n = len(eta)
    if family == "gaussian":
        return eta + rng.standard_normal(n)
    if family == "binomial":
        return rng.binomial(1, expit(eta)).astype(float)
    if family == "poisson":
        return rng.poisson(np.exp(0.5 + eta)).astype(float)
    if family == "gamma":
        return rng.gamma(2.0, np.exp(eta) / 2.0)
    if family == "negative_binomial":
        return rng.poisson(rng.gamma(2.0, np.exp(1 + eta) / 2.0)).astype(float)
    if family == "tweedie":  # a Poisson number of exponential claims: power 1.5, dispersion 1
        root = np.exp(eta / 2)
        return rng.gamma(rng.poisson(2 * root), root / 2)
    if family == "ordinal":
        return np.digitize(eta + rng.logistic(size=n), [-1.5, 0, 1.5])
    if family == "cox":
        death, censor = rng.exponential(np.exp(-eta)), rng.exponential(3.0, n)
        return np.column_stack([np.minimum(death, censor), death <= censor])
    if family == "multinomial":
        return (rng.random((n, 1)) > softmax(eta, axis=1).cumsum(1)[:, :-1]).sum(1)
    raise ValueError(family)


def regression(
    seed: int,
    family: str,
    n: int,
    p: int,
    k: int,
    rho: float,
    signal: float,
    shape: str = "toeplitz",
    cap: int | None = None,
) -> Problem:
    """k effects of random sign and size in (0.25, 1), scaled so that var(eta) = signal."""
    rng = np.random.default_rng(seed)
    X = _design(rng, n, p, rho, shape)
    truth = np.sort(rng.choice(p, k, replace=False))
    size = (k, 3) if family == "multinomial" else (k,)
    eta = X[:, truth] @ (rng.uniform(0.25, 1, size) * rng.choice([-1, 1], size))
    y = _respond(rng, family, eta * np.sqrt(signal / eta.var()))
    options = {"gamma": {"link": "log"}, "tweedie": {"dispersion": 1.0}}.get(family, {})
    return Problem(X, y, family, cap or min(p, max(30, 2 * k)), truth, options)


def grouped(seed: int, n: int = 1000, n_groups: int = 1000, size: int = 5, k: int = 8) -> Problem:
    """k groups of neighbouring columns, each with effects of random sign on all of them."""
    rng = np.random.default_rng(seed)
    X, groups = (
        _design(rng, n, n_groups * size, 0.5, "toeplitz"),
        np.arange(n_groups * size) // size,
    )
    truth = np.flatnonzero(np.isin(groups, rng.choice(n_groups, k, replace=False)))
    eta = X[:, truth] @ (rng.uniform(0.25, 1, len(truth)) * rng.choice([-1, 1], len(truth)))
    y = _respond(rng, "gaussian", eta * np.sqrt(3 / eta.var()))
    return Problem(X, y, "gaussian", 2 * k, truth, {"groups": groups})


def drug_reports(seed: int, n: int = 452_914, p: int = 1692, k: int = 120) -> Problem:
    """The shape of a national adverse-event database: binary drugs, a rare outcome."""
    rng = np.random.default_rng(seed)
    share = 1 / (np.arange(p) + 8.0) ** 1.1
    rows = np.repeat(np.arange(n), 1 + rng.poisson(1.4, n))
    X = sp.csc_matrix(
        (np.ones(len(rows)), (rows, rng.choice(p, len(rows), p=share / share.sum()))), (n, p)
    )
    X.data[:] = 1.0
    truth = np.sort(rng.choice(p // 2, k, replace=False))
    y = _respond(rng, "binomial", -3.3 + X[:, truth] @ rng.uniform(0.5, 2.0, k))
    return Problem(X, y, "binomial", 2 * k, truth)


def _blur(n: int, width: float) -> sp.csc_matrix:
    lags = np.arange(-int(5 * width), int(5 * width) + 1)
    return sp.diags(list(np.exp(-0.5 * (lags / width) ** 2)), lags, (n, n), format="csc")


def spike_train(seed: int, n: int, k: int, width: float = 4.0, channels: int = 1) -> Problem:
    """Poisson counts of k peaks blurred by a Gaussian; every position is a candidate."""
    rng = np.random.default_rng(seed)
    X, truth = _blur(n, width), np.sort(rng.choice(n, k, replace=False))
    heights = 10 ** rng.uniform(1, 3, (k, channels))
    y = rng.poisson(1.0 + X[:, truth] @ heights).astype(float)
    options = {"link": "identity", "nonnegative": True}
    return Problem(X, y[:, 0] if channels == 1 else y, "poisson", 2 * k, truth, options)


def crowded_spikes(seed: int, n: int = 10_000, k: int = 1000) -> Problem:
    """The R package L0glm's published benchmark: it reports 845 true and 154 false peaks."""
    rng = np.random.default_rng(seed)
    X, truth = _blur(n, 2.5), np.sort(rng.choice(n, k, replace=False))
    y = rng.poisson(X[:, truth] @ rng.lognormal(np.log(2000), 1, k)).astype(float)
    return Problem(X, y, "poisson", 2 * k, truth, {"link": "identity", "nonnegative": True})


def public(seed: int, name: str, family: str, cap: int) -> Problem:
    """A real data set from the data folder; the seed only shuffles its rows and columns."""
    rng = np.random.default_rng(seed)
    with np.load(Path(DATA) / f"{name}.npz") as data:
        X = data["X"].astype(float)
        y = np.column_stack([data["time"], data["event"]]) if family == "cox" else data["y"]
    X = X[:, X.std(0) > 0]
    rows, columns = rng.permutation(X.shape[0]), rng.permutation(X.shape[1])
    return Problem(np.asfortranarray(X[rows][:, columns]), y[rows].astype(float), family, cap)


def _simulated(*args: object, **kwargs: object) -> Callable[[int], Problem]:
    return lambda seed: regression(seed, *args, **kwargs)


PROBLEMS: dict[str, Callable[[int], Problem]] = {
    "gaussian-small": _simulated("gaussian", 200, 50, 5, 0.5, 2),
    "gaussian-wide": _simulated("gaussian", 1000, 10_000, 10, 0.5, 1),
    "gaussian-correlated": _simulated("gaussian", 600, 2000, 25, 0.95, 10),
    "gaussian-constant": _simulated("gaussian", 600, 2000, 20, 0.8, 20, "constant"),
    "gaussian-masked": _simulated("gaussian", 250, 2000, 30, 0.5, 30, cap=40),
    "gaussian-tall": _simulated("gaussian", 100_000, 200, 30, 0.5, 0.2),
    "gaussian-many": _simulated("gaussian", 3000, 5000, 100, 0.7, 5),
    "binomial-wide": _simulated("binomial", 1000, 10_000, 10, 0.5, 4),
    "binomial-tall": _simulated("binomial", 20_000, 500, 20, 0.5, 1),
    "binomial-correlated": _simulated("binomial", 2000, 2000, 20, 0.9, 9),
    "binomial-drugs": drug_reports,
    "poisson-wide": _simulated("poisson", 1000, 5000, 10, 0.5, 0.5),
    "gamma-wide": _simulated("gamma", 1000, 2000, 10, 0.5, 0.5),
    "cox-wide": _simulated("cox", 1000, 2000, 10, 0.5, 1.5),
    "multinomial-wide": _simulated("multinomial", 1500, 2000, 10, 0.5, 2),
    "ordinal-wide": _simulated("ordinal", 1000, 2000, 10, 0.5, 3),
    "negbin-wide": _simulated("negative_binomial", 1000, 2000, 10, 0.5, 0.6),
    "tweedie-wide": _simulated("tweedie", 1000, 2000, 10, 0.5, 0.8),
    "groups-wide": grouped,
    "spikes-short": partial(spike_train, n=500, k=25),
    "spikes-long": partial(spike_train, n=10_000, k=400),
    "spikes-crowded": crowded_spikes,
    "real-diabetes64": partial(public, name="diabetes64", family="gaussian", cap=20),
    "real-riboflavin": partial(public, name="riboflavin", family="gaussian", cap=6),
    "real-gasoline": partial(public, name="gasoline", family="gaussian", cap=6),
    "real-spam": partial(public, name="spam", family="binomial", cap=50),
    "real-caers": partial(public, name="caers", family="binomial", cap=40),
}


def available() -> list[str]:
    return [name for name in PROBLEMS if DATA or not name.startswith("real-")]
