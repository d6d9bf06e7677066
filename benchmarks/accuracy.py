#!/usr/bin/env python3
"""Measures how often l0glm finds the right model, and prints Markdown tables.

    python benchmarks/accuracy.py [optimum] [families] [noise] [peaks] [yeast] [--seed N]

It needs the test dependencies. The yeast table also needs $PEER_PYTHON and $L0GLM_DATA.
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np

import l0glm
from peer_tasks import abess_shared_supports
from peers import call_peer
from problems import spike_train

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from enumeration import excess
from simulation import FAMILIES, FAMILY_LINKS, label, predictor, respond, simulate

TOLERANCE = 1e-4  # on the scale of -2 loglik


def table(title, header, rows):
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def enumerated(family, link, count, most_columns, seed):
    """Random sizes, correlations, signals and λ: a table row's count, hit rate and worst miss."""
    rng, excesses = np.random.default_rng(seed), []
    for _ in range(count):
        p = rng.integers(5, most_columns + 1)
        X, y, _ = simulate(
            family,
            link,
            n=rng.integers(60, 200),
            p=p,
            k=rng.integers(0, min(p, 6) + 1),
            rho=rng.uniform(0, 0.9),
            signal=rng.uniform(0.3, 1),
            seed=rng,
        )
        fit = l0glm.fit(X, y, family, link=link, penalty=rng.uniform(2, 8))
        excesses.append(excess(fit, X, y))
    return count, f"{np.mean(np.array(excesses) < TOLERANCE):.1%}", f"{max(excesses):.3f}"


def optimum(seed):
    table(
        "Exact optimum: up to 15 columns, correlations up to 0.9, λ from 2 to 8",
        ["family", "problems", "optimum reached", "worst excess"],
        (
            (family, *enumerated(family, None, 500, 15, seed))
            for family in ("gaussian", "binomial", "poisson")
        ),
    )


def families(seed):
    table(
        "Exact optimum for every family and link: up to 8 columns",
        ["family", "link", "problems", "optimum reached", "worst excess"],
        (
            (label(family), link, *enumerated(family, link, 100, 8, seed))
            for family, link in FAMILY_LINKS
        ),
    )


def noise_row(name, n, p, seed, source, family=None, shift=0.0, **options):
    """y is drawn from `source` with a constant predictor, and fitted by `family`."""
    rng, sizes = np.random.default_rng(seed), []
    eta = predictor(source, None, np.zeros((n, 3) if label(source) == "multinomial" else n))
    for index in range(1000):
        if index % 20 == 0:  # drawing X takes longer than fitting it
            X = rng.standard_normal((p, n)).T
        fit = l0glm.fit(X, respond(rng, source, None, eta + shift), family or source, **options)
        sizes.append(len(fit.support))
    return name, n, p, f"{np.mean(np.array(sizes) > 0):.1%}", f"{np.mean(sizes):.2f}"


def noise_rows(seed):
    yield noise_row("gaussian", 100, 1000, seed, "gaussian")
    yield noise_row("binomial", 100, 1000, seed, "binomial")
    yield noise_row('gaussian, `penalty="gic"`', 100, 1000, seed, "gaussian", penalty="gic")
    for family in FAMILIES:
        yield noise_row(label(family), 200, 500, seed, family)
    for family in ("gaussian", "binomial"):
        name = f"{family}, groups of 5"
        yield noise_row(name, 200, 500, seed, family, groups=np.arange(500) // 5)
    for family in ("quasipoisson", "poisson"):
        name = f"{family}, on negative binomial counts"
        yield noise_row(name, 200, 500, seed, "negative_binomial", family)
    for family in ("binomial", "poisson", "quasipoisson", "tweedie"):
        yield noise_row(f"{family}, mostly zeros", 200, 500, seed, family, shift=-3.5)


def noise(seed):
    table(
        "Pure noise: 1,000 responses on 50 designs, default criterion",
        ["model", "n", "p", "anything selected", "mean columns"],
        noise_rows(seed),
    )


def peak_row(seed):
    problem = spike_train(seed, n=2000, k=100, channels=200)

    def f1(found):
        return 2 * len(np.intersect1d(found, problem.truth)) / (len(found) + len(problem.truth))

    shared = l0glm.nnpois(problem.X, problem.y, shared_support=True)
    apart = np.mean([f1(np.flatnonzero(c)) for c in l0glm.nnpois(problem.X, problem.y).coef.T])
    return seed, f"{f1(shared.support):.3f}", f"{apart:.3f}"


def peaks(seed):
    table(
        "F1 of exact positions: 100 peaks in 2,000 points, 200 channels",
        ["seed", "shared support", "independent channels (mean)"],
        map(peak_row, range(seed, seed + 3)),
    )


def yeast_rows(X, Y):
    (n, p), m = X.shape, Y.shape[1]

    def minus_two_loglik(support):
        Z = np.column_stack([np.ones(n), X[:, support]])
        variances = ((Y - Z @ np.linalg.lstsq(Z, Y, rcond=None)[0]) ** 2).mean(axis=0)
        return n * (np.log(2 * np.pi * variances) + 1).sum()

    path = call_peer(abess_shared_supports, X, Y, range(p // 2))
    for name in ("aic", "bic", "ebic"):
        cost = m * l0glm.preset_lambda(name, n=n, p=p)
        ours = l0glm.fit(X, Y, penalty=name, shared_support=True).support
        row = [name]
        for supports in ([ours], path):
            value, size = min((minus_two_loglik(s) + cost * len(s), len(s)) for s in supports)
            row.append(f"{value:.2f} ({size})")
        yield row


def yeast(seed):
    if not os.environ.get("L0GLM_DATA"):
        print("\nThe yeast table is skipped: set L0GLM_DATA.")
        return
    with np.load(Path(os.environ["L0GLM_DATA"]) / "yeast.npz") as data:
        table(
            "Yeast, 18 channels on one support: joint criterion (columns), lower is better",
            ["penalty", "l0glm", "abess MultiTaskRegression, best size"],
            yeast_rows(data["X"], data["y"]),
        )


def main():
    tables = {function.__name__: function for function in (optimum, families, noise, peaks, yeast)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("tables", nargs="*", default=list(tables))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if unknown := set(args.tables) - set(tables):
        parser.error(f"unknown tables: {', '.join(sorted(unknown))}")
    for name in args.tables:
        tables[name](args.seed)


if __name__ == "__main__":
    main()
