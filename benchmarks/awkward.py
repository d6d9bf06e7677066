"""Sets `fit` against stepwise selection with swaps, on designs that mislead a search.

    python benchmarks/awkward.py [--first 100000] [--count 2000]

One rival starts from the best model on a forward path, and the other at the true columns. The
excess is the criterion of `fit` above that of the better rival. Each seed is one problem. The
designs with real linkage need genotypes.npz and wheat.npz in $L0GLM_DATA.
"""

import argparse
import os
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, softmax

import l0glm
import stepwise
from l0glm import criteria, families
from stepwise import Array, Stepwise

type Random = np.random.Generator

FAMILIES = (
    "gaussian", "binomial", "poisson", "gamma", "inverse_gaussian", "tweedie", "negative_binomial",
    "multinomial", "ordinal", "cox",
)  # fmt: skip
PENALTIES = ("ebic", "mbic", "ebic", "mbic", "eaic", "eaicc", "bic")
THETA, TWEEDIE_DISPERSION, CLASSES, STRATA = 3.0, 1.0, 3, 10


class Design(NamedTuple):
    X: Array
    truth: Array
    signal: Array  #: the true columns as they act on the response
    group_size: int = 1
    strata: Array = None


def _pick(rng: Random, X: Array, k: int) -> Design:
    truth = rng.choice(X.shape[1], k, replace=False)
    return Design(X, truth, X[:, truth])


def common_factor(rng: Random, n: int, p: int, k: int) -> Design:
    """One factor or several. In half of the problems the effects cancel it."""
    rho, factors = rng.choice([0.5, 0.8, 0.9, 0.95, 0.98]), rng.choice([1, 1, 3])
    own, shared = rng.standard_normal((n, p)), rng.standard_normal((n, factors))
    X = np.sqrt(1 - rho) * own + np.sqrt(rho) * shared[:, np.arange(p) * factors // p]
    if rng.random() < 0.5:
        return _pick(rng, X, k)
    truth = rng.choice(p // factors, k, replace=False)
    return Design(X, truth, X[:, truth] - X[:, truth].mean(axis=1, keepdims=True))


def near_copies(rng: Random, n: int, p: int, k: int) -> Design:
    """Half of the columns copy one or two true ones, exactly or nearly."""
    design = _pick(rng, rng.standard_normal((n, p)), k)
    copies = np.setdiff1d(np.arange(p // 2, p), design.truth)
    originals = rng.choice(design.truth[: rng.integers(1, 3)], len(copies))
    design.X[:, copies] *= rng.choice([0, 0.01, 0.1, 0.3])
    design.X[:, copies] += design.X[:, originals]
    return design


def heavy_tails(rng: Random, n: int, p: int, k: int) -> Design:
    lognormal = rng.random() < 0.5
    X = rng.lognormal(0, 1.5, (n, p)) if lognormal else rng.standard_t(rng.choice([1.5, 3]), (n, p))
    return _pick(rng, X, k)


def outliers(rng: Random, n: int, p: int, k: int) -> Design:
    """Two true columns and a tenth of the others have one value that is far too large."""
    design = _pick(rng, rng.standard_normal((n, p)), k)
    columns = np.union1d(design.truth[:2], rng.choice(p, p // 10))
    design.X[rng.integers(n, size=len(columns)), columns] *= 10 ** rng.uniform(1.5, 4, len(columns))
    return design._replace(signal=design.X[:, design.truth])


def batch_effects(rng: Random, n: int, p: int, k: int) -> Design:
    """Each stratum shifts each column. Cox is stratified, and the others adjust for strata."""
    design, strata = _pick(rng, rng.standard_normal((n, p)), k), rng.permutation(n) % STRATA
    shifts = rng.standard_normal((STRATA, p)) * rng.uniform(0, rng.choice([2, 5, 30]), p)
    return design._replace(X=design.X + shifts[strata], strata=strata)


def grouped(rng: Random, n: int, p: int, k: int) -> Design:
    kind = (common_factor, near_copies, heavy_tails, outliers)[rng.integers(4)]
    return kind(rng, n, p, min(k, 4))._replace(group_size=int(rng.choice([2, 3])))


@cache
def _markers(name: str) -> Array:
    with np.load(Path(os.environ["L0GLM_DATA"]) / f"{name}.npz") as data:
        return data["X"].astype(float)


def linkage(name: str, rng: Random, n: int, p: int, k: int) -> Design:
    """A stretch of neighbouring markers, in a sample of the individuals."""
    markers = _markers(name)
    first = rng.integers(markers.shape[1] - 2 * p)
    X = markers[rng.choice(len(markers), n, replace=False), first : first + 2 * p]
    return _pick(rng, X[:, X.std(axis=0) > 0.2][:, :p], k)


DESIGNS: dict[str, Callable[[Random, int, int, int], Design]] = {
    kind.__name__: kind
    for kind in (common_factor, near_copies, heavy_tails, outliers, batch_effects, grouped)
}
if os.environ.get("L0GLM_DATA"):
    DESIGNS |= {name: partial(linkage, name) for name in ("genotypes", "wheat")}


def _predictor(rng: Random, signal: Array, family: str) -> Array:
    """Its middle 80% is as wide as a normal one's with a standard deviation of 0.6 to 2.5."""
    shape = (signal.shape[1], CLASSES if family == "multinomial" else 1)
    eta = signal @ (rng.uniform(0.5, 1, shape) * rng.choice([-1, 1], shape))
    eta -= np.median(eta, axis=0)
    spread = np.ptp(np.quantile(eta, [0.1, 0.9])) or np.ptp(eta)  # rare markers leave no middle
    if family in ("gaussian", "binomial", "multinomial", "ordinal", "cox"):
        return eta * rng.uniform(1, 2.5) * 2.56 / spread
    eta *= rng.uniform(0.6, 1.5) * 2.56 / spread
    # The furthest value takes a count's mean to nothing. No other mean may be astronomical.
    eta *= -np.sign(eta.flat[np.abs(eta).argmax()])
    furthest = np.abs(eta).max() if family in ("gamma", "inverse_gaussian") else eta.max()
    return eta * 7 / max(furthest, 7)


def _respond(rng: Random, family: str, eta: Array) -> Array:
    n, first = len(eta), eta[:, 0]
    mean = np.exp(np.minimum(first, 50))
    match family:
        case "gaussian":
            return first + rng.standard_normal(n)
        case "binomial":
            return rng.random(n) < expit(first)
        case "poisson":
            return rng.poisson(2 * mean).astype(float)
        case "gamma":
            return rng.gamma(3, mean / 3)
        case "inverse_gaussian":
            return rng.wald(mean, 5)
        case "tweedie":
            return rng.gamma(rng.poisson(2 * np.sqrt(mean)), np.sqrt(mean) / 2)
        case "negative_binomial":
            return rng.poisson(rng.gamma(THETA, 2 * mean / THETA)).astype(float)
        case "multinomial":
            return (rng.random((n, 1)) > softmax(eta, axis=1).cumsum(axis=1)[:, :-1]).sum(axis=1)
        case "ordinal":
            return np.digitize(first + rng.logistic(size=n), [-1, 1])
    log_time, log_censoring = np.log(rng.exponential(size=(2, n)))
    log_time, log_censoring = log_time - first, log_censoring + 1
    return np.c_[
        np.minimum(log_time, log_censoring).argsort().argsort() + 1, log_time < log_censoring
    ]


class Problem(NamedTuple):
    kind: str
    family: str
    penalty: str
    design: Design
    y: Array


def draw(seed: int) -> Problem:
    rng = np.random.default_rng(seed)
    family = FAMILIES[seed % len(FAMILIES)]
    kind = list(DESIGNS)[seed // len(FAMILIES) % len(DESIGNS)]
    penalty, n = str(rng.choice(PENALTIES)), int(rng.choice([150, 200, 300]))
    p = 30 if penalty == "bic" else int(rng.choice([60, 240, 240, 420]))  # BIC is for narrow data
    design = DESIGNS[kind](rng, n, p, int(rng.integers(3, 7)))
    y = _respond(rng, family, _predictor(rng, design.signal, family))
    return Problem(kind, family, penalty, design, y)


def _indicators(problem: Problem) -> Array:
    """Of all strata but the first, for the families that have no strata of their own."""
    strata = problem.design.strata
    if strata is None or problem.family == "cox":
        return np.empty((len(problem.y), 0))
    return (strata[:, None] == np.arange(1, STRATA)).astype(float)


def arguments(problem: Problem) -> dict[str, Any]:
    """Of `fit`."""
    design, indicators = problem.design, _indicators(problem)
    X, p = np.c_[design.X, indicators], design.X.shape[1]
    special = {
        "cox": families.Cox(strata=design.strata),
        "negative_binomial": families.NegativeBinomial(THETA),
    }
    return {
        "X": X,
        "y": problem.y,
        "family": special.get(problem.family, problem.family),
        "penalty": problem.penalty,
        "dispersion": TWEEDIE_DISPERSION if problem.family == "tweedie" else None,
        "groups": np.arange(p) // design.group_size if design.group_size > 1 else None,
        "always_include": list(range(p, X.shape[1])),
        "n_threads": 1,
    }


def _likelihood(problem: Problem) -> stepwise.Likelihood:
    y, strata = problem.y, problem.design.strata
    powers = {"poisson": 1, "tweedie": 1.5, "gamma": 2, "inverse_gaussian": 3}
    if problem.family in powers:
        return stepwise.power_variance(y, powers[problem.family])
    if problem.family == "negative_binomial":
        return stepwise.negative_binomial(y, THETA)
    if problem.family == "cox":
        return stepwise.cox(y, np.zeros(len(y), int) if strata is None else strata)
    return getattr(stepwise, problem.family)(y)


def _charges(problem: Problem) -> Array:
    """For the first block, the second, and so on."""
    (n, p), size = problem.design.X.shape, problem.design.group_size
    width = CLASSES - 1 if problem.family == "multinomial" else 1
    rows = problem.y[:, 1].sum() if problem.family == "cox" else n
    setting = criteria.Setting(rows, p // size, width * (1 + _indicators(problem).shape[1]))
    return criteria.resolve(problem.penalty).charges(np.full(n, float(size * width)), setting)


def rival(problem: Problem) -> Stepwise:
    design, y, n = problem.design, problem.y, len(problem.y)
    # How a column enters the predictors: one coefficient for each class, or one for all.
    loading = {"multinomial": np.eye(CLASSES - 1), "ordinal": -np.ones((2, 1))}.get(
        problem.family, np.ones((1, 1))
    )

    def terms(X: Array) -> Array:
        return (X[:, None, :, None] * loading[:, None]).reshape(n, len(loading), -1)

    intercepts = terms(np.ones((n, int(problem.family != "cox"))))
    start = np.zeros(intercepts.shape[2])
    if problem.family == "ordinal":
        intercepts, start = np.c_[y, y - 1][:, :, None] == np.arange(2), np.array([-1.0, 1])
    elif problem.family not in ("gaussian", "binomial", "multinomial", "cox"):
        start += np.log(y.mean())
    fixed = np.concatenate([intercepts, terms(_indicators(problem))], axis=2)
    size, most = design.group_size * loading.shape[1], 2 * len(design.truth)
    charges = _charges(problem)
    has_dispersion = problem.family in ("gaussian", "gamma", "inverse_gaussian")

    def criterion(loss: float, count: int) -> float:
        return float((n * np.log(loss) if has_dispersion else 2 * loss) + charges[:count].sum())

    blocks = terms(design.X - np.median(design.X, axis=0)).reshape(n, len(loading), -1, size)
    start = np.r_[start, np.zeros(fixed.shape[2] - len(start))]
    return Stepwise(_likelihood(problem), fixed, start, blocks, criterion, most)


def rival_supports(problem: Problem) -> list[list[int]]:
    search, size = rival(problem), problem.design.group_size
    with np.errstate(all="ignore"):  # a step may overflow, and is then shortened
        starts = search.forward(search.most), (problem.design.truth // size).tolist()
        found = {search.improve(start) for start in starts} | {frozenset(), *map(frozenset, starts)}
    return [[block * size + k for block in sorted(blocks) for k in range(size)] for blocks in found]


def value_of(fit: l0glm.Fit, problem: Problem) -> float:
    if problem.family != "tweedie":
        return fit.criterion()
    columns = fit.support[fit.support < problem.design.X.shape[1]]  # it has no likelihood
    blocks = np.unique(columns // problem.design.group_size)
    return float(fit.deviance / TWEEDIE_DISPERSION + _charges(problem)[: len(blocks)].sum())


def excess(problem: Problem, supports: list[list[int]]) -> float:
    """`select` refits the rivals' supports, and holds them to the same size cap as `fit`."""
    options = arguments(problem)
    best = l0glm.select(candidates=supports, **options)
    return value_of(l0glm.fit(**options), problem) - value_of(best, problem)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=100_000, help="seed")
    parser.add_argument("--count", type=int, default=2000)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = defaultdict(list)
    for seed in range(args.first, args.first + args.count):
        problem = draw(seed)
        gap = excess(problem, rival_supports(problem))
        for name in (problem.kind, problem.family, "all"):
            rows[name].append(gap)
        if not gap <= 2:
            print(f"seed {seed}: {problem.kind}, {problem.family}, {problem.penalty}: {gap:.1f}")
    print("\n| | problems | over 2 | over 10 | worst | under -2 |\n|---|---|---|---|---|---|")
    for name in (*DESIGNS, *FAMILIES, "all"):
        gaps = np.array(rows[name])
        counts = len(gaps), (gaps > 2).sum(), (gaps > 10).sum()
        worst, wins = gaps.max(initial=0), (gaps < -2).sum()
        print(f"| {name} | {' | '.join(map(str, counts))} | {worst:.1f} | {wins} |")
    print(f"\n{time.process_time():.0f} s of CPU time")


if __name__ == "__main__":
    main()
