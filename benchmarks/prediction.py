#!/usr/bin/env python3
"""Held-out loss of `tune(criterion="cv")` beside the lasso, the elastic net and L0Learn's L0L2.

    OMP_NUM_THREADS=1 python benchmarks/prediction.py [real] [capped] [sparse] [--sets NAME ...]

Each method tunes itself inside the training rows of the same outer folds. The real data sets are
read from $L0GLM_DATA, and the peers need $PEER_PYTHON.
"""

import argparse
import os
import sys
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np

import l0glm
from false_selections import print_table
from peers import call_peer
from prediction_methods import elastic_net, l0glm_cv, l0l2, lasso, measure

SETS = {
    **dict.fromkeys(("hitters", "diabetes64", "riboflavin", "gasoline", "wheat"), "gaussian"),
    **dict.fromkeys(("golub", "gravier", "caers"), "binomial"),
    "prostate": "gaussian",
    "spam": "binomial",
}
PEERS = {"lasso": lasso, "elastic net": elastic_net, "L0L2": l0l2}
#: family, n, p, true columns, correlation of neighbours, variance of the predictor
TRUTHS = (
    ("gaussian", 100, 1000, 5, 0.0, 5),
    ("gaussian", 100, 200, 5, 0.5, 1),
    ("gaussian", 200, 500, 10, 0.8, 3),
    ("gaussian", 500, 1000, 12, 0.5, 1),
    ("gaussian", 1000, 100, 6, 0.5, 1),
    ("binomial", 400, 300, 5, 0.5, 4),
    ("poisson", 300, 200, 5, 0.5, 0.5),
)


def study(name, seed):
    """X, y, the family, and the rows that each outer fold holds out."""
    if "L0GLM_DATA" not in os.environ:
        sys.exit("Set L0GLM_DATA to the folder of real data sets.")
    with np.load(Path(os.environ["L0GLM_DATA"], f"{name}.npz")) as arrays:
        X, y = (arrays[key].astype(float) for key in "Xy")
    seeds = range(seed, seed + (1 if len(y) > 500 else 3))
    deals = [np.random.RandomState(each).permutation(len(y)) % 5 for each in seeds]
    return X, y, SETS[name], [deal == fold for deal in deals for fold in range(5)]


def real_rows(names, peers, seed):
    found = []
    for name in names:
        data = study(name, seed)
        found.append([measure(l0glm_cv, *data)])
        found[-1] += [call_peer(measure, PEERS[peer], *data) for peer in peers]
        yield name, *("{:.3f}, {:.0f}, {:.2f} s".format(*each) for each in found[-1])
    ratios = (np.array(found)[:, :1] / np.array(found)[:, 1:]).transpose(1, 2, 0)
    yield "l0glm over it", "", *(
        f"{geometric_mean(loss):.3f} (at most {max(loss):.2f}), {geometric_mean(size):.2f}, "
        f"{median(1 / seconds):.1f}× as fast"
        for loss, size, seconds in ratios
    )  # fmt: skip


def capped_rows(names, seed):
    for name in names:
        data = study(name, seed)
        yield name, *(
            f"{measure(l0glm_cv, *data, cap)[0] / call_peer(measure, lasso, *data, cap)[0]:.2f}"
            for cap in (5, 10)
        )  # fmt: skip


def sparse_rows(seed, repeats=20, n_new=2000):
    for family, n, p, k, rho, signal in TRUTHS:
        totals = np.zeros((2, 2))
        for repeat in range(repeats):
            rng = np.random.default_rng([seed, repeat, n, p])
            X = rng.standard_normal((n + n_new, p))
            for j in range(1, p):
                X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
            eta = X[:, rng.choice(p, k, replace=False)] @ rng.choice([-1, 1], k)
            eta *= np.sqrt(signal) / eta.std()
            y = {
                "gaussian": rng.normal(eta),
                "binomial": rng.logistic(eta) > 0,
                "poisson": rng.poisson(np.exp(eta)),
            }[family]
            for total, options in zip(totals, ({}, {"ridge": 0}), strict=True):
                fit = l0glm.tune(X[:n], y[:n], family, criterion="cv", n_threads=1, **options).best
                error = np.mean((fit.predict(X[n:], kind="link") - eta[n:]) ** 2)
                total += np.array([error, len(fit.support)]) / repeats
        yield family, n, p, k, rho, *("{:.3f}, {:.1f}".format(*total) for total in totals)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["real", "capped", "sparse"])
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS)[:8])
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--seed", type=int, default=100)
    options = parser.parse_args()
    if "real" in options.tables:
        rows = real_rows(options.sets, options.peers, options.seed)
        print_table("Loss, columns and CPU time", ["data", "l0glm", *options.peers], rows)
    if "capped" in options.tables:
        rows = capped_rows(options.sets, options.seed)
        print_table("Loss over the lasso's, at a cap", ["data", "5 columns", "10 columns"], rows)
    if "sparse" in options.tables:
        header = ["family", "n", "p", "true", "ρ", "default", "ridge=0"]
        print_table(
            "Squared error of the predictor, and columns", header, sparse_rows(options.seed)
        )


if __name__ == "__main__":
    main()
