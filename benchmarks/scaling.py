"""How time and memory grow with the data, and how soon Ctrl-C is heard. Linux only.

    python benchmarks/scaling.py [million] [growth] [lean] [length] [interrupt] [--threads N]

Memory is the peak of the resident set during a fit, above its level just before.
"""

import argparse
import ctypes
import re
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

import l0glm
from l0glm._data import streamed as _streamed
from problems import PROBLEMS, spike_train

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from simulation import FAMILIES, label, simulate

CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}


def resident(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(call: Callable[[], l0glm.Fit], settings: argparse.Namespace):
    """The fit, its best time in seconds, and its extra memory in MB."""
    clock, times = CLOCKS[settings.clock], []
    for _ in range(settings.repeats):
        start = clock()
        call()
        times.append(clock() - start)
    ctypes.CDLL(None).malloc_trim(0)  # or the fit would reuse memory that is already counted
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident("VmRSS")
    fit = call()
    return fit, min(times), (resident("VmHWM") - before) / 1e6


def count_passes(X: np.ndarray, y: np.ndarray) -> tuple[l0glm.Fit, float, int]:
    """Fits through the streaming design, which sees each request of the solver.

    Returns the fit, the number of passes, and the number of columns fetched besides.
    """
    chunks, columns = _streamed._Chunks, {"moments": 0, "cross": 0, "columns": 0}

    def counting(name: str):
        method = getattr(chunks, name)

        def counted(self, *arguments):
            columns[name] += len(arguments[0]) if name == "columns" else arguments[1]
            return method(self, *arguments)

        return counted

    with mock.patch.multiple(chunks, **{name: counting(name) for name in columns}):
        fit = l0glm.fit(_streamed.read_streamed(X.view(np.memmap)), y)
    return fit, (columns["moments"] + columns["cross"]) / X.shape[1], columns["columns"]


def million(settings: argparse.Namespace) -> None:
    """Gaussian, 1,000 × 1,000,000 in float32 (4 GB), with 60 effects and unit noise."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1_000_000, 1000), np.float32).T
    for seed in range(3):
        rng = np.random.default_rng(seed)
        truth = rng.choice(X.shape[1], 60, replace=False)
        y = X[:, truth] @ rng.uniform(-0.8, 0.8, 60) + rng.standard_normal(len(X))
        fit, seconds, memory = measure(
            lambda y=y: l0glm.fit(X, y, n_threads=settings.threads), settings
        )
        counted, passes, fetched = count_passes(X, y)
        assert counted.selected == fit.selected
        true = np.isin(fit.support, truth).sum()
        print(
            f"seed {seed}: {seconds:.1f} s, {memory:.0f} MB, {passes:g} passes and {fetched} "
            f"columns fetched, {true} true, {len(fit.support) - true} false"
        )


def growth(settings: argparse.Namespace) -> None:
    """From 1,000 × 2,000 with 10 effects to ten times the rows, or the columns."""
    print(f"{'family':24} {'ms':>6} {'MB':>5}   rows: time memory   columns: time memory")
    for family in FAMILIES:
        costs = []
        for n, p in ((1000, 2000), (10_000, 2000), (1000, 20_000)):
            X, y, _ = simulate(family, n=n, p=p, k=10, rho=0)
            call = partial(l0glm.fit, X, y, family, n_threads=settings.threads)
            costs.append(np.array(measure(call, settings)[1:]))
        base, rows, columns = costs[0], costs[1] / costs[0], costs[2] / costs[0]
        print(
            f"{label(family):24} {1000 * base[0]:6.1f} {base[1]:5.1f} "
            f"{rows[0]:11.1f}× {rows[1]:5.1f}× {columns[0]:14.1f}× {columns[1]:5.1f}×"
        )


def lean(settings: argparse.Namespace) -> None:
    """Extra memory on gaussian-wide."""
    problem = PROBLEMS["gaussian-wide"](0)
    for name, options in (
        ("default", {}),
        ("λ", {"penalty": problem.lam, "max_features": problem.cap}),
    ):
        call = partial(l0glm.fit, problem.X, problem.y, n_threads=settings.threads, **options)
        memory = measure(call, settings)[2]
        print(f"{name}: {memory:.1f} MB, {1e6 * memory / problem.X.nbytes:.1%} of X")


def length(settings: argparse.Namespace) -> None:
    """Deconvolution with sparse X and a peak in every 25 positions."""
    previous = None
    for n in (10_000, 100_000):
        problem = spike_train(0, n, n // 25)
        call = partial(l0glm.nnpois, problem.X, problem.y, n_threads=settings.threads)
        costs = np.array(measure(call, settings)[1:])
        ratios = "" if previous is None else ": {:.1f}× and {:.1f}×".format(*costs / previous)
        print(f"n = {n:,}: {costs[0]:.3f} s, {costs[1]:.1f} MB{ratios}")
        previous = costs


def longest_silence(call: Callable[[], object], clock: Callable[[], float]) -> float:
    """The longest time in which no signal handler could run, in a call's first five seconds."""
    heard = [clock()]

    def hear(*_: object) -> None:
        heard.append(clock())
        if heard[-1] > heard[0] + 5:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, hear)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    with suppress(KeyboardInterrupt):
        call()
    signal.setitimer(signal.ITIMER_REAL, 0)
    return float(np.diff([*heard, clock()]).max())


def interrupt(settings: argparse.Namespace) -> None:
    """The longest wait for Ctrl-C."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((10_000, 4000))
    tall, counts = X.reshape(-1, 40), rng.poisson(2, (10_000, 200))
    effect = X[:, :200].sum(axis=1) / 5 + rng.logistic(size=10_000)
    survival = np.column_stack([rng.exponential(np.exp(-tall[:, :9].sum(1))), np.ones(len(tall))])
    spikes = spike_train(0, 200_000, 8000)
    calls = {
        "10,000 × 4,000 logistic": partial(l0glm.fit, X, effect > 0, "binomial"),
        "the same, penalty=0": partial(l0glm.fit, X, effect > 0, "binomial", penalty=0),
        "the same, adaptive ridge": partial(l0glm.fit, X, effect, method="adaptive_ridge"),
        "200 Poisson channels": partial(l0glm.fit, X, counts, "poisson"),
        "1,000,000 × 40 Cox": partial(l0glm.fit, tall, survival, "cox"),
        "200,000 deconvolution": partial(l0glm.nnpois, spikes.X, spikes.y),
    }
    for name, call in calls.items():
        wait = longest_silence(partial(call, n_threads=settings.threads), CLOCKS[settings.clock])
        print(f"{name}: {wait:.2f} s")


def main() -> None:
    parts = {part.__name__: part for part in (million, growth, lean, length, interrupt)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; by default all")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--clock", choices=CLOCKS, default="wall")
    settings = parser.parse_args()
    for name in settings.parts or parts:
        print(f"\n{name}: {parts[name].__doc__}", flush=True)
        parts[name](settings)


if __name__ == "__main__":
    main()
