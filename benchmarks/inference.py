"""Do intervals cover after selection, and do the stand-ins hold the real column?

    python benchmarks/inference.py [PATTERN] [--seed N] [--repeats N]

An interval's target is the coefficient that the selected columns have on noise-free data or, for
Cox, on 40 times as many draws. `plain` is the coverage of the coefficient ± 1.96 standard errors,
and `length` the median length over that interval's. `cost` is infer's CPU time over fit's.
"""

import argparse
import fnmatch
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit

import l0glm

N_CLUSTERS, COX_COPIES = 100, 40


class Case(NamedTuple):
    family: str
    signal: float  #: the variance of the predictor
    n_true: int = 10
    columns: str = "0.5"  #: the neighbours' correlation, "clustered" or "genotypes"


CASES = {
    "gaussian-weak": Case("gaussian", 0.2),
    "gaussian-correlated": Case("gaussian", 0.2, columns="0.9"),
    "gaussian-strong": Case("gaussian", 4, columns="0.9"),
    "binomial": Case("binomial", 1.2),
    "poisson": Case("poisson", 0.12),
    "gamma": Case("gamma", 0.1),
    "negative-binomial": Case("negative_binomial", 0.25),
    "cox": Case("cox", 0.3),
    "clustered-gaussian": Case("gaussian", 0.7, columns="clustered"),
    "clustered-poisson": Case("poisson", 0.3, columns="clustered"),
    "genotypes-1": Case("gaussian", 0.1, 1, "genotypes"),
    "genotypes-3": Case("gaussian", 0.25, 3, "genotypes"),
    "genotypes-5": Case("gaussian", 0.6, 5, "genotypes"),
}


def design(rng: Generator, kind: str, n: int = 500, p: int = 1000) -> np.ndarray:
    if kind == "genotypes":
        genotypes = np.load(Path(os.environ["L0GLM_DATA"]) / "genotypes.npz")["X"]
        return np.asfortranarray(genotypes, float)
    X = np.asfortranarray(rng.standard_normal((n, p)))
    if kind == "clustered":  # from columns that vary only within clusters, to only between them
        between = np.linspace(0, 1, p)
        shared = rng.standard_normal((N_CLUSTERS, p))[np.arange(n) % N_CLUSTERS]
        return np.asfortranarray(np.sqrt(between) * shared + np.sqrt(1 - between) * X)
    for j in range(1, p):
        X[:, j] = float(kind) * X[:, j - 1] + np.sqrt(1 - float(kind) ** 2) * X[:, j]
    return X


def mean_of(family: str, eta: np.ndarray) -> np.ndarray:
    return (
        eta if family == "gaussian" else expit(eta) if family == "binomial" else np.exp(eta + 0.5)
    )


def respond(rng: Generator, family: str, eta: np.ndarray) -> np.ndarray:
    mean = mean_of(family, eta)
    if family == "cox":
        event, censoring = rng.exponential(1 / mean), rng.exponential(2, len(eta))
        return np.column_stack([np.minimum(event, censoring), event < censoring])
    draws: dict[str, Callable[[], np.ndarray]] = {
        "gaussian": lambda: rng.normal(mean),
        "binomial": lambda: rng.binomial(1, mean),
        "poisson": lambda: rng.poisson(mean),
        "gamma": lambda: rng.gamma(2, mean / 2),
        "negative_binomial": lambda: rng.poisson(rng.gamma(2, mean / 2)),
    }
    return draws[family]()


def target(rng: Generator, fit: l0glm.Fit, X: np.ndarray, eta: np.ndarray) -> np.ndarray:
    columns, family = X[:, fit.support], fit.family
    if family.name == "cox":
        y = respond(rng, "cox", np.tile(eta, COX_COPIES))
        return l0glm.fit(np.tile(columns, (COX_COPIES, 1)), y, family, penalty=0).coef
    if fit.theta is not None:
        family = family.with_shape(fit.theta)
    y, ones = mean_of(fit.family.name, eta), np.ones(len(eta))
    return l0glm.fit(columns, y, family, penalty=0, weights=ones).coef


def measure(case: Case, seed: int, repeats: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    X, seconds = design(rng, case.columns), np.zeros(2)
    figures: dict[str, list[Any]] = {
        key: [] for key in ("covered", "plain", "length", "holds", "size", "power")
    }
    cluster = np.arange(len(X)) % N_CLUSTERS if case.columns == "clustered" else None
    for _ in range(repeats):
        true = rng.choice(X.shape[1], case.n_true, replace=False)
        sizes = rng.uniform(0.25, 1, len(true)) * rng.choice([-1, 1], len(true))
        eta = X[:, true] @ (sizes / X[:, true].std(axis=0))
        eta = (eta - eta.mean()) * np.sqrt(case.signal) / eta.std()
        spread = 1 if case.family == "gaussian" else 0.5
        frailty = 0 if cluster is None else rng.normal(0, spread, N_CLUSTERS)[cluster]
        y = respond(rng, case.family, eta + frailty)
        start = time.process_time()
        fit = l0glm.fit(X, y, case.family, cluster=cluster)
        fitted = time.process_time()
        found = fit.infer(X, y, cluster=cluster)
        seconds += fitted - start, time.process_time() - fitted
        figures["power"] += [any(j in members for members in found.stand_ins) for j in true]
        if len(fit.support):
            truth, half = target(rng, fit, X, eta), 1.96 * found.standard_error
            figures["covered"] += list((found.lower <= truth) & (truth <= found.upper))
            figures["plain"] += list(abs(fit.coef[fit.support] - truth) <= half)
            figures["length"] += list((found.upper - found.lower) / (2 * half))
            figures["holds"] += [np.isin(members, true).any() for members in found.stand_ins]
            figures["size"] += map(len, found.stand_ins)
    return {
        key: float((np.median if key in ("length", "size") else np.mean)(values))
        for key, values in figures.items()
    } | {
        "intervals": len(figures["covered"]),
        "ms": 1e3 * seconds.sum() / repeats,
        "cost": seconds[1] / seconds[0],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=500)
    args = parser.parse_args()
    for name in fnmatch.filter(CASES, args.pattern):
        if CASES[name].columns != "genotypes" or "L0GLM_DATA" in os.environ:
            row = measure(CASES[name], args.seed, args.repeats)
            print(f"{name:20}", *(f"{key} {value:<5.3g}" for key, value in row.items()), flush=True)


if __name__ == "__main__":
    main()
