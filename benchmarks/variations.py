#!/usr/bin/env python3
"""Times what run.py does not: storage, defaults, every family, penalty=0, and channels.

python benchmarks/variations.py [storage] [families] [unpenalised] [channels] [--seed N]
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np

import l0glm
from peers import call_peer
from problems import PROBLEMS, Problem, regression, spike_train
from solvers import timed


def seconds(call: Callable[[], object], budget: float = 0.4) -> float:
    time.sleep(0.15)  # lets the previous call's BLAS threads stop spinning
    times: list[float] = []
    while len(times) < 2 or (len(times) < 40 and sum(times) < budget):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median_low(times)


def row(*cells: object) -> None:
    print("|", " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells), "|")


def explicit_call(
    problem: Problem, X: object = None, y: object = None, **options: object
) -> Callable[[], object]:
    """With run.py's penalty and cap."""
    X, y = problem.X if X is None else X, problem.y if y is None else y
    options |= {"penalty": problem.lam, "max_features": problem.cap} | problem.options
    return partial(l0glm.fit, X, y, problem.family, **options)


def explicit(problem: Problem, **options: object) -> float:
    return seconds(explicit_call(problem, **options))


def storage(seed: int) -> None:
    """The calls take turns, so that a machine's slow spells fall on all of them."""
    row("problem", "ms", "÷ X.T @ y", "defaults", "C order", "float32")
    for name, make in PROBLEMS.items():
        if name.startswith(("gaussian", "binomial", "poisson")) and name != "binomial-drugs":
            problem = make(seed)
            X, y = problem.X, problem.y
            calls = (
                explicit_call(problem),
                partial(np.matmul, X.T, y),
                partial(l0glm.fit, X, y, problem.family),
                explicit_call(problem, np.ascontiguousarray(X)),
                explicit_call(problem, X.astype(np.float32)),
            )
            times = np.array([[seconds(call, 0.1) for call in calls] for _ in range(5)])
            floor, *others = np.median(times[:, 1:] / times[:, :1], axis=0)
            row(name, 1e3 * np.median(times[:, 0]), 1 / floor, *others)


def families(seed: int) -> None:
    """Default settings at 1,000 × 5,000; in milliseconds."""
    row("family", "by link", "int8", "weights", "groups of 5", "nonnegative")
    sources = {"inverse_gaussian": "gamma", "quasipoisson": "poisson", "quasibinomial": "binomial"}
    for kind in (getattr(l0glm.families, name) for name in l0glm.families.__all__):
        if kind is l0glm.families.Family:
            continue
        problem = regression(seed, sources.get(kind.name, kind.name), 1000, 5000, 8, 0.5, 0.6)

        def cost(X: object = problem.X, y: object = problem.y, kind: type = kind, **options):
            return 1e3 * seconds(partial(l0glm.fit, X, y, kind(), **options), 0.05)

        row(
            kind.name,
            ", ".join(f"{link} {cost(link=link):.3g}" for link in kind.links),
            cost(np.rint(20 * problem.X).astype(np.int8)),
            cost(weights=np.random.default_rng(seed).uniform(0.5, 1.5, 1000)),
            cost(groups=np.arange(5000) // 5),
            "" if kind.name == "multinomial" else cost(nonnegative=True),
        )


def unpenalised(seed: int) -> None:
    from glum import GeneralizedLinearRegressor
    from sklearn.linear_model import LogisticRegression, PoissonRegressor

    row("family", "shape", "l0glm ms", "glum", "scikit-learn")
    newton = {
        "binomial": LogisticRegression(C=np.inf, solver="newton-cholesky"),
        "poisson": PoissonRegressor(alpha=0, solver="newton-cholesky"),
    }
    for family, peer in newton.items():
        for n, p in (200_000, 50), (20_000, 500):
            problem = regression(seed, family, n, p, 20, 0.5, 0.5)
            calls = (
                partial(l0glm.fit, family=family, penalty=0),
                GeneralizedLinearRegressor(family=family, alpha=0).fit,
                peer.fit,
            )
            times = [1e3 * seconds(partial(call, problem.X, problem.y)) for call in calls]
            row(family, f"{n} × {p}", *times)


def channels(seed: int) -> None:
    row("case", "ratio")
    rng, wide = np.random.default_rng(seed), PROBLEMS["gaussian-wide"](seed)
    signals = [wide.X[:, rng.choice(10_000, 10)] @ rng.uniform(0.2, 0.4, 10) for _ in range(1000)]
    Y = np.column_stack(signals) + rng.standard_normal((1000, 1000))
    one, two = (explicit(wide, y=Y, n_threads=threads) for threads in (1, 2))
    singles = (Problem(wide.X, y.copy(), "gaussian", 30) for y in Y.T[:3])
    looped = [call_peer(timed, "l0learn", single, 1)["seconds"] for single in singles]
    row("1,000 channels on gaussian-wide: one thread ÷ two", one / two)
    row("the same: a loop over L0Learn ÷ two threads", 1000 * float(np.mean(looped)) / two)
    short = spike_train(seed, 500, 25, channels=1000)
    one, two = (explicit(short, n_threads=threads) for threads in (1, 2))
    row("1,000 channels of spikes-short: one thread ÷ two", one / two)
    peaks = spike_train(seed, 2000, 100, channels=200)
    shared, apart = (
        seconds(partial(l0glm.nnpois, peaks.X, peaks.y, shared_support=on)) for on in (True, False)
    )
    row("200 channels of 100 peaks: shared support ÷ independent", shared / apart)


def main() -> None:
    parts = {part.__name__: part for part in (storage, families, unpenalised, channels)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    for name in args.parts:
        parts[name](args.seed)
        print()


if __name__ == "__main__":
    main()
