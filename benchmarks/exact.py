"""CPU time of `method="exact"` on one thread, beside lmSubsets, BranchGLM and el0ps.

The R peers run if $RSCRIPT (by default Rscript) has them, and el0ps if $PEER_PYTHON has it. A peer
is stopped at 150 times l0glm's time, or 30 s, and its ratio is then a lower bound.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil

import l0glm
from problems import DATA, regression

HERE = Path(__file__).parent
PATIENCE, LONGEST = 150, 30.0  # times l0glm's time; seconds
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def timed[Result](call: Callable[[], Result]) -> tuple[float, Result]:
    """The median of up to five runs, within a second."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 1:
        started = time.process_time()
        result = call()
        times.append(time.process_time() - started)
    return statistics.median(times), result


def beside(command: list[object], ours: float, fit: l0glm.Fit, limit: float | None = None) -> str:
    """Runs a peer, and describes how it did."""
    limit = limit or min(PATIENCE * ours, LONGEST)
    if shutil.which(str(command[0])) is None:
        return "no peer"
    with psutil.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True,
        env=ONE_THREAD,
    ) as peer:  # fmt: skip
        if peer.stdout.readline() != "start\n":
            return "no peer"
        started = sum(peer.cpu_times()[:2])
        while peer.poll() is None:
            with suppress(psutil.NoSuchProcess):
                if (used := sum(peer.cpu_times()[:2]) - started) > limit + 0.05:
                    peer.kill()
                    return f"peer > {used:.2f} s, > {used / ours:.0f}x"
            time.sleep(0.02)
        seconds, *columns = peer.stdout.read().split()
    verdict = "same subset" if sorted(map(int, columns)) == list(fit.support) else "ANOTHER subset"
    return f"peer {float(seconds):.2f} s, {float(seconds) / ours:.0f}x, {verdict}"


def show(name: str, seconds: float, fit: l0glm.Fit, remark: str) -> None:
    state = "proved" if fit.proved else f"gap {fit.gap:.1f}"
    print(f"{name:26}{1000 * seconds:10.1f} ms  {state:9} {remark}", flush=True)


def by_bic(
    name: str, X: np.ndarray, y: np.ndarray, family: str, folder: Path, limit: float | None = None
) -> None:
    options = {"penalty": "bic", "n_threads": 1, "progress": False}
    seconds, fit = timed(partial(l0glm.fit, X, y, family, method="exact", **options))
    remark = ""
    if X.shape[1] <= 100 and fit.proved:
        np.savetxt(folder / "data.csv", np.column_stack([y, X]), delimiter=",")
        rscript = os.environ.get("RSCRIPT", "Rscript")
        command = [rscript, HERE / "exact_peer.R", folder / "data.csv", family]
        remark = beside(command, seconds, fit, limit)
        if family == "gaussian":
            ten, _ = timed(partial(l0glm.best_subsets, X, y, family, **options))
            remark += f"; the best ten take {ten / seconds:.1f}x"
    show(name, seconds, fit, remark)


def simulated(family: str, sizes: tuple[int, ...], seed: int, folder: Path) -> None:
    for p in sizes:
        for rho in (0.5, 0.9):
            problem = regression(seed, family, 1000, p, 10, rho, 1)
            by_bic(f"{family} p={p} rho={rho}", problem.X, problem.y, family, folder)


def large(seed: int, folder: Path) -> None:
    """p = 200 at the higher correlation, against the peer's p = 100 at the lower."""
    problem = regression(seed, "gaussian", 1000, 200, 10, 0.9, 1)
    by_bic("gaussian p=200 rho=0.9", problem.X, problem.y, "gaussian", folder)
    problem = regression(seed, "gaussian", 1000, 100, 10, 0.5, 1)
    by_bic("gaussian p=100 rho=0.5", problem.X, problem.y, "gaussian", folder, LONGEST)


def real(name: str, family: str, folder: Path) -> None:
    if DATA:
        data = np.load(Path(DATA) / f"{name}.npz")
        by_bic(name, data["X"], data["y"], family, folder)


def wide(seed: int, folder: Path) -> None:
    """el0ps has no intercept and no dispersion, so both get centred data at a known one."""
    rng, n, p = np.random.default_rng(seed), 500, 5000
    X = rng.standard_normal((n, p))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    for noise in (0.5, 1.0):
        y = X[:, :: p // 10].sum(axis=1) + noise * rng.standard_normal(n)
        y -= y.mean()
        call = partial(l0glm.fit, X, y, ridge=n / 10, method="exact", n_threads=1, progress=False)
        seconds, fit = timed(call)
        show(f"ridge, noise {noise}", seconds, fit, "by the default criterion")
        # About the default's charge, at the dispersion that it finds with the ridge's term.
        penalty = 20 * (noise**2 + 1)
        seconds, fit = timed(partial(call, penalty=penalty, dispersion=1))
        np.savez(folder / "data.npz", X=X, y=y)
        python = os.environ.get("PEER_PYTHON", sys.executable)
        command = [python, HERE / "exact_peer.py", folder / "data.npz", n / 10, penalty]
        show(
            f"ridge, noise {noise}", seconds, fit, f"at {penalty}: {beside(command, seconds, fit)}"
        )


def main() -> None:
    parts: dict[str, Callable[[int, Path], None]] = {
        "gaussian": partial(simulated, "gaussian", (80, 100)),
        "diabetes64": lambda _, folder: real("diabetes64", "gaussian", folder),
        "large": large,
        "logistic": partial(simulated, "binomial", (40, 60)),
        "spam": lambda _, folder: real("spam", "binomial", folder),
        "ridge": wide,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.parts or parts:
            parts[name](arguments.seed, Path(folder))


if __name__ == "__main__":
    main()
