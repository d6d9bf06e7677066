#!/usr/bin/env python3
"""Times `tune` against single fits, and its unshrunk cross-validation against the peers'.

    python benchmarks/tuning_speed.py [criteria] [cv] [--threads N] [--no-peers]

The peers need $PEER_PYTHON.
"""

import argparse
import os
import timeit
from functools import partial

import l0glm
from false_selections import print_table
from peer_tasks import abess_cv_seconds, l0learn_cv_seconds
from peers import call_peer
from problems import PROBLEMS

BY_CRITERION = (
    "gaussian-small",
    "gaussian-wide",
    "gaussian-correlated",
    "gaussian-tall",
    "binomial-wide",
    "binomial-tall",
    "poisson-wide",
    "cox-wide",
)


def seconds(call):
    return min(timeit.repeat(call, number=1, repeat=3))


def criterion_rows(threads):
    for name in BY_CRITERION:
        problem, cells = PROBLEMS[name](0), []
        data = problem.X, problem.y, problem.family
        for criterion in "ebic", "mbic", "gic", "eaicc":
            fit = partial(l0glm.fit, *data, penalty=criterion, n_threads=threads)
            tune = partial(l0glm.tune, *data, criterion=criterion, n_threads=threads)
            cells.append(f"{seconds(tune) / seconds(fit):.1f}")
        yield name, *cells


def cv_rows(threads, with_peers):
    tasks = (abess_cv_seconds, l0learn_cv_seconds) if with_peers else ()
    for name in "gaussian-wide", "binomial-wide":
        problem = PROBLEMS[name](0)
        data = problem.X, problem.y, problem.family
        ours = seconds(partial(l0glm.tune, *data, criterion="cv", ridge=0, n_threads=threads))
        peers = [call_peer(task, problem, threads) for task in tasks]
        yield name, f"{ours:.3f}", *(f"{peer:.2f} ({peer / ours:.1f}×)" for peer in peers)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["criteria", "cv"])
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    if "criteria" in options.tables:
        header = ["problem", "ebic", "mbic", "gic", "eaicc"]
        print_table("The cost of tune, in single fits", header, criterion_rows(options.threads))
    if "cv" in options.tables:
        header = ["problem", "l0glm", *(() if options.no_peers else ("abess", "L0Learn"))]
        rows = cv_rows(options.threads, not options.no_peers)
        print_table("Five-fold cross-validation, in seconds", header, rows)


if __name__ == "__main__":
    main()
