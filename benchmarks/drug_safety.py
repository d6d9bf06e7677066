#!/usr/bin/env python3
"""Counts drug-safety signals, the selected drugs with positive coefficients, for each criterion.

    python benchmarks/drug_safety.py

The reports are simulated, and also the FDA's CAERS reports if $L0GLM_DATA holds caers.npz.
"""

import os
from pathlib import Path

import numpy as np

import l0glm
from false_selections import ON_PATH, print_table
from problems import drug_reports

CRITERIA = ON_PATH | {"default": "eaicc"}


def signals(X, y):
    """X has a row per report and a 0/1 column per drug; y marks the reports of one event."""
    for name, criterion in CRITERIA.items():
        fit = l0glm.fit(X, y, "binomial", penalty=criterion)
        yield name, fit, np.flatnonzero(fit.coef > 0)


def simulated_rows(problem):
    for name, fit, found in signals(problem.X, problem.y):
        true = np.isin(found, problem.truth).sum()
        yield name, len(fit.support), len(found), true, len(found) - true


def real_rows(X, y):
    for name, fit, found in signals(X, y):
        separating = {fit.feature_names[j] for j in found} & set(fit.separating)
        yield name, len(fit.support), len(found), len(separating)


def main():
    header, problem = ["criterion", "selected", "signals"], drug_reports(0)
    title = "Simulated: {} reports, {} drugs, {} harmful".format(
        *problem.X.shape, len(problem.truth)
    )
    print_table(title, [*header, "true", "false"], simulated_rows(problem))
    if "L0GLM_DATA" in os.environ:
        with np.load(Path(os.environ["L0GLM_DATA"]) / "caers.npz") as data:
            X, y = data["X"], data["y"]
        title = "CAERS, choking: {} reports, {} products".format(*X.shape)
        print_table(title, [*header, "of which separate"], real_rows(X, y))


if __name__ == "__main__":
    main()
