#!/usr/bin/env python3
"""Measures how often each criterion selects a false column, and prints Markdown tables.

    python benchmarks/false_selections.py null [--replicates 1000]
    python benchmarks/false_selections.py signal [--replicates 200] [--figure FILE]

The replicates of a setting share X. The signal study needs $PEER_PYTHON for glmnet's lasso paths.
"""

import argparse
import itertools

import numpy as np
from scipy import optimize, special, stats

import l0glm
from l0glm import criteria
from peer_tasks import glmnet_supports
from peers import call_peer

FAMILIES = ("gaussian", "binomial")
SHAPES = ((100, 1000), (1000, 1000))
RATIOS = (0.005, 0.1, 1, 10)
TRUE_COLUMNS = 10
ON_PATH = {
    "AIC": criteria.AIC(),
    "BIC": criteria.BIC(),
    "EBIC": criteria.EBIC(gamma=1, exact=True),
    "mAIC": criteria.MAIC(),
    "mBIC": criteria.MBIC(),
    "EAIC 0.5": criteria.EAIC(alpha=0.5),
    "EAIC 0.05": criteria.EAIC(alpha=0.05),
}
METHODS = [*ON_PATH, "first 10", "default"]
MEASURES = ("Family-wise error", "False discovery rate", "True positives")


def print_table(title, header, rows):
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def toeplitz_design(rng, n, p, rho):
    columns = rng.standard_normal((p, n), np.float32)
    for j in range(1, p if rho else 0):
        columns[j] = rho * columns[j - 1] + np.sqrt(1 - rho**2) * columns[j]
    return columns.T


def respond(rng, family, eta):
    if family == "gaussian":
        return eta + rng.standard_normal(eta.shape)
    return (rng.random(eta.shape) < special.expit(eta)).astype(float)


def null_study(rng, options):
    """y is independent of X, and EAIC chooses between no column and the best one."""
    rates = []

    def row(n, p, rho):
        X = toeplitz_design(rng, n, p, rho)
        for family in FAMILIES:
            y = respond(rng, family, np.zeros((n, options.replicates or 1000)))
            fit = l0glm.fit(X, y, family, penalty="eaic", max_features=1, n_threads=options.threads)
            rates.append(fit.coef.any(axis=0).mean())
        return n, p, rho, *(f"{rate:.3f}" for rate in rates[-2:])

    sizes = (100, 1000, 10_000)
    settings = [s for s in itertools.product(sizes, sizes, (0, 0.5)) if s[1:] != (10_000, 0.5)]
    print_table("Null study", ["n", "p", "ρ", "linear", "logistic"], (row(*s) for s in settings))
    print(f"\nFrom {min(rates):.3f} to {max(rates):.3f}, with mean {np.mean(rates):.3f}.")


def at_ratio(family, eta, ratio):
    """Scales eta so that var(E[y|X]) / mean(Var[y|X]) is `ratio`."""
    if family == "gaussian":
        return eta * np.sqrt(ratio / eta.var())

    def gap(scale):
        mean = special.expit(scale * eta)
        return mean.var() - ratio * np.mean(mean * (1 - mean))

    return eta * optimize.brentq(gap, 0, 1e3)


def choices_on_path(X, y, family, path, most):
    """The support that each criterion takes from the lasso path, and the first with 10 columns."""
    n, p = X.shape
    supports = dict.fromkeys([(), *map(tuple, path)])
    supports = [np.array(support, int) for support in supports if len(support) <= most]
    refits = (l0glm.fit(X[:, support], y, family, penalty=0, n_threads=1) for support in supports)
    losses = np.array([-2 * refit.loglik for refit in refits])
    sizes = np.array([len(support) for support in supports])
    chosen = []
    for criterion in ON_PATH.values():
        charges = criterion.charges(np.ones(most), criteria.Setting(n, p))
        chosen.append(supports[np.argmin(losses + np.append(0, charges.cumsum())[sizes])])
    return [*chosen, next((s for s in supports if len(s) >= TRUE_COLUMNS), supports[-1])]


def outcome(support, truth):
    """Any false column; their share; true columns; any false one that replaces no neighbour."""
    false, missed = np.setdiff1d(support, truth), np.setdiff1d(truth, support)
    unexplained = np.setdiff1d(false, [*(missed - 1), *(missed + 1)])
    share = len(false) / max(len(support), 1)
    return len(false) > 0, share, len(support) - len(false), len(unexplained) > 0


def signal_setting(rng, family, n, p, rho, ratio, options):
    """Methods × the means of `outcome`."""
    X = np.asfortranarray(toeplitz_design(rng, n, p, rho), float)
    truths = [rng.choice(p, TRUE_COLUMNS, replace=False) for _ in range(options.replicates)]
    size = len(truths), TRUE_COLUMNS
    effects = rng.uniform(0.25, 1, size) * rng.choice([-1, 1], size)
    etas = [at_ratio(family, X[:, t] @ b, ratio) for t, b in zip(truths, effects, strict=True)]
    Y = respond(rng, family, np.column_stack(etas))
    direct = l0glm.fit(X, Y, family, n_threads=options.threads).coef
    most = min(100, n // 2)
    paths = call_peer(glmnet_supports, X, Y, family, most)
    outcomes = []
    for y, path, coef, truth in zip(Y.T, paths, direct.T, truths, strict=True):
        supports = *choices_on_path(X, y, family, path, most), np.flatnonzero(coef)
        outcomes.append([outcome(support, truth) for support in supports])
    return np.mean(outcomes, axis=0)


def signal_study(rng, options):
    options.replicates = options.replicates or 200
    results = {
        (family, n, p, rho, ratio): signal_setting(rng, family, n, p, rho, ratio, options)
        for family, (n, p), rho, ratio in itertools.product(FAMILIES, SHAPES, (0, 0.5), RATIOS)
    }
    header = ["family", "n", "p", "ρ", "signal"]
    for k, measure in enumerate(MEASURES):
        rows = ((*key, *(f"{v:.2f}" for v in found[:, k])) for key, found in results.items())
        print_table(measure, header + METHODS, rows)
    print_table(
        "The default under correlation",
        [*header, "any false column", "any that replaces no neighbour"],
        ((*key, f"{v[-1, 0]:.3f}", f"{v[-1, 3]:.3f}") for key, v in results.items() if key[3]),
    )
    worst = max(found[-1, 0] for key, found in results.items() if not key[3])
    chance = stats.binom.sf(round(worst * options.replicates) - 1, options.replicates, 0.08)
    print(f"\nThe default's highest error at ρ = 0 is {worst:.3f} (p = {chance:.2f} against 0.08).")
    means = np.mean(list(results.values()), axis=0).T
    rows = ((name, *(f"{v:.3f}" for v in row)) for name, row in zip(MEASURES, means, strict=False))
    print_table("Means over the grid", ["", *METHODS], rows)
    if options.figure:
        draw(results, options.figure)


def draw(results, path):
    from matplotlib.figure import Figure

    panels = list(dict.fromkeys(key[:4] for key in results))
    figure = Figure(figsize=(2.6 * len(panels) / 2, 10), layout="constrained")
    axes = figure.subplots(4, len(panels) // 2, sharex=True, sharey="row")
    for number, panel in enumerate(panels):
        block, column = divmod(number, len(panels) // 2)
        errors, hits = axes[2 * block : 2 * block + 2, column]
        values = np.array([results[*panel, ratio] for ratio in RATIOS])
        for m, method in enumerate(METHODS):
            style = {"color": "black", "lw": 2.5} if method == "default" else {"lw": 1}
            errors.semilogx(RATIOS, values[:, m, 0], ".-", label=method, **style)
            hits.semilogx(RATIOS, values[:, m, 2], ".-", **style)
        errors.axhline(0.05, color="grey", ls=":")
        errors.set_title("{}, n = {}, ρ = {}".format(*panel[:2], panel[3]), fontsize=10)
        if column == 0:
            errors.set_ylabel(MEASURES[0])
            hits.set_ylabel(MEASURES[2])
    figure.supxlabel("var(E[y|X]) / mean(Var[y|X])")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=9)
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=("null", "signal"))
    parser.add_argument("--replicates", type=int)
    parser.add_argument("--figure")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    study = null_study if options.study == "null" else signal_study
    study(np.random.default_rng(options.seed), options)


if __name__ == "__main__":
    main()
