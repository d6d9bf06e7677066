#!/usr/bin/env python3
"""Time l0glm beside its peers and score every answer by the same independent refit.

    python run.py [PATTERN ...] [--seed N] [--solvers a,b] [--threads 2] [--limit 60]

Each solver runs in a process of its own, so that a peer's crash or overrun is one row.
$PEER_PYTHON names the Python 3.12 that has requirements.txt installed.
'excess' is the criterion above the best known: that of any solver, of the true columns, or
in best_known.json. 0 is best, and 10 is a lot.
"""

import argparse
import fnmatch
import json
import statistics
import subprocess
from pathlib import Path

import numpy as np

from peers import call_isolated, call_peer
from problems import PROBLEMS, Problem, available
from score import criterion
from solvers import ON_OUR_PYTHON, SOLVERS, timed

BEST_KNOWN = json.loads(
    Path(__file__).with_name("best_known.json").read_text()
)  # by problem, then seed
L0_PEERS = ("l0learn", "l0learn-swaps", "abess", "abess-golden")
LASSO_PEERS = ("lasso", "adelie", "glum")


def _attempt(solver: str, problem: Problem, threads: int, limit: float) -> dict | None:
    call = call_isolated if solver in ON_OUR_PYTHON else call_peer
    try:
        return call(timed, solver, problem, threads, limit=limit)
    except subprocess.TimeoutExpired:
        return {"failed": f"over {limit:g} s"}
    except subprocess.CalledProcessError:
        return {"failed": "crashed"}
    except RuntimeError as error:
        return {"failed": str(error)[:70]}


def _best(problem, supports: set[tuple[int, ...]]) -> tuple[float, tuple[int, ...]]:
    allowed = sorted((s for s in supports if len(s) <= problem.cap * problem.group_size), key=len)
    return min(
        ((criterion(problem, np.array(s, dtype=int)), s) for s in allowed), default=(np.inf, ())
    )


def measure(
    name: str, solvers: list[str], seed: int, threads: int = 2, limit: float = 60
) -> dict[str, dict]:
    problem = PROBLEMS[name](seed)
    rows = {s: row for s in solvers if (row := _attempt(s, problem, threads, limit)) is not None}
    for row in rows.values():
        if "supports" in row:
            row["criterion"], support = _best(problem, row.pop("supports"))
            row["size"] = len(support)
            if problem.truth is not None:
                row["false"] = len(set(support) - set(problem.truth))
                row["missed"] = len(set(problem.truth) - set(support))
    known = [row["criterion"] for row in rows.values() if "criterion" in row]
    known.append(BEST_KNOWN.get(name, {}).get("0" if problem.truth is None else str(seed), np.inf))
    known.append(np.inf if problem.truth is None else criterion(problem, problem.truth))
    for row in rows.values():
        if "criterion" in row:
            row["excess"] = row["criterion"] - min(known)
    return rows


def speedup(rows: dict[str, dict], peers: tuple[str, ...]) -> float | None:
    """How many times faster l0glm is than the fastest of these peers that finished."""
    times = [rows[peer]["seconds"] for peer in peers if "seconds" in rows.get(peer, {})]
    return (
        min(times) / rows["l0glm"]["seconds"]
        if times and "seconds" in rows.get("l0glm", {})
        else None
    )


def show(name: str, rows: dict[str, dict]) -> None:
    print(name)
    for solver, row in rows.items():
        if "failed" in row:
            print(f"  {solver:14} {row['failed']}", flush=True)
            continue
        errors = f"  false {row['false']:3}  missed {row['missed']:3}" if "false" in row else ""
        print(
            f"  {solver:14}{1e3 * row['seconds']:10.2f} ms  excess {row['excess']:8.2f}  "
            f"size {row['size']:3}{errors}",
            flush=True,
        )


def summarise(results: dict[str, dict]) -> None:
    for label, peers in (("fastest L0 peer", L0_PEERS), ("fastest lasso path", LASSO_PEERS)):
        ratios = {name: ratio for name, rows in results.items() if (ratio := speedup(rows, peers))}
        if ratios:
            worst = min(ratios, key=ratios.get)
            print(
                f"against the {label}: median {statistics.median(ratios.values()):.1f}x, "
                f"least {ratios[worst]:.1f}x ({worst})"
            )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--solvers", default=",".join(SOLVERS))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument(
        "--limit", type=float, default=60, help="seconds for one solver on one problem"
    )
    parser.add_argument("--json", help="also write the rows to this file")
    args = parser.parse_args()
    results = {}
    for name in available():
        if any(fnmatch.fnmatch(name, pattern) for pattern in args.patterns):
            results[name] = measure(
                name, args.solvers.split(","), args.seed, args.threads, args.limit
            )
            show(name, results[name])
    summarise(results)
    if args.json:
        with open(args.json, "w") as file:
            json.dump(results, file, indent=1)


if __name__ == "__main__":
    main()
