#!/usr/bin/env python3
"""Turns run.py's JSON files, one for each seed, into a Markdown table and a chart.

python benchmarks/report.py A.json B.json [--figure docs/figures/speed.png]
"""

import argparse
import json
from pathlib import Path
from statistics import geometric_mean

from run import L0_PEERS, LASSO_PEERS, summarise

SIDES = {"l0glm": ("l0glm",), "fastest L0 peer": L0_PEERS, "fastest lasso path": LASSO_PEERS}


def best(runs: list[dict], name: str, solvers: tuple[str, ...], key: str) -> list[float]:
    """For each seed on which one of the solvers finished, their lowest value."""
    found = ([run[name][s][key] for s in solvers if key in run[name].get(s, {})] for run in runs)
    return [min(values) for values in found if values]


def milliseconds(runs: list[dict], name: str) -> list[float | None]:
    times = (best(runs, name, solvers, "seconds") for solvers in SIDES.values())
    return [1e3 * geometric_mean(each) if each else None for each in times]


def table(runs: list[dict]) -> None:
    print("| problem | l0glm, ms | × fastest L0 peer | × lasso | excess | best peer's excess |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in runs[0]:
        ours, *others = milliseconds(runs, name)
        ratios = [f"{other / ours:,.1f}" if other else "" for other in others]
        excesses = [
            best(runs, name, side, "excess") for side in (("l0glm",), L0_PEERS + LASSO_PEERS)
        ]
        worst = [f"{max(each):,.2f}" if each else "" for each in excesses]
        print("|", " | ".join([name, f"{ours:.3g}", *ratios, *worst]), "|")


def chart(runs: list[dict], path: str) -> None:
    import matplotlib.pyplot as plt

    names = list(runs[0])[::-1]
    times = zip(*(milliseconds(runs, name) for name in names), strict=True)
    figure, ax = plt.subplots(figsize=(7.5, 6.5), layout="constrained")
    for label, values, marker in zip(SIDES, times, "os^", strict=True):
        ax.plot([value or float("nan") for value in values], names, marker, label=label)
    ax.set(xscale="log", xlabel="milliseconds (less is better)")
    ax.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--figure")
    args = parser.parse_args()
    runs = [json.loads(file.read_text()) for file in args.files]
    table(runs)
    for run in runs:
        summarise(run)
    if args.figure:
        chart(runs, args.figure)


if __name__ == "__main__":
    main()
