"""Genetic studies: `python benchmarks/genetics.py plink biobank kinship interactions`.

Times are CPU seconds, so run it with OMP_NUM_THREADS=1. `plink` also times adelie if PEER_PYTHON
names an interpreter that has it. `kinship` reads wheat.npz from L0GLM_DATA.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from bed_reader import open_bed

import l0glm

EFFECTS = 30
ADELIE = """
import sys, time, adelie, numpy as np
folder = sys.argv[1]
y = np.load(folder + "/y.npy")
calls = np.fromfile(folder + "/study.bed", np.uint8, offset=3)
table = np.array([2, -9, 1, 0], np.int8)[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3]
file = adelie.io.snp_unphased(folder + "/study.snpdat")
file.write(table.view(np.int32)[calls].view(np.int8).reshape(-1, len(y)).T, n_threads=1)
file.read()
X = adelie.matrix.snp_unphased(file, n_threads=1)
start = time.process_time()
state = adelie.grpnet(
    X, adelie.glm.gaussian(y), n_threads=1, progress_bar=False,
    exit_cond=lambda state: state.active_set_size >= 60,
)
print(f"adelie {adelie.__version__}: {time.process_time() - start:.2f} s,",
      state.betas[-1].nnz, "columns")
"""


def write_study(folder: Path, n: int, p: int, rng: np.random.Generator) -> tuple[np.ndarray, set]:
    """Allele frequencies from 0.05 to 0.5, and 1% of calls missing. Returns y and its causes."""
    codes = np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3
    with (folder / "study.bed").open("wb") as file:
        file.write(b"\x6c\x1b\x01")
        for q in rng.uniform(0.05, 0.5, p // 100):
            chances = np.array([0.99 * q**2, 0.01, 1.98 * q * (1 - q), 0.99 * (1 - q) ** 2])
            edges = chances[codes].prod(axis=1).cumsum()[:-1]
            quantiles = np.searchsorted(edges, (np.arange(65536) + 0.5) / 65536).astype(np.uint8)
            quantiles.take(rng.integers(0, 65536, 100 * n // 4, np.uint16)).tofile(file)
    (folder / "study.fam").write_text("".join(f"{i} {i} 0 0 0 0\n" for i in range(n)))
    (folder / "study.bim").write_text(
        "".join(f"{1 + 22 * j // p}\trs{j}\t0\t{1000 * j}\tA\tG\n" for j in range(p))
    )
    causes = np.sort(rng.choice(p, EFFECTS, replace=False))
    calls = open_bed(folder / "study.bed").read(np.s_[:, causes], "float64")
    standard = np.nan_to_num((calls - np.nanmean(calls, 0)) / np.nanstd(calls, 0))
    effects = rng.uniform(0.1, 0.2, EFFECTS) * rng.choice([-1, 1], EFFECTS)
    return standard @ effects + rng.standard_normal(n), set(causes.tolist())


def score(fit: l0glm.Fit, causes: set) -> str:
    found = set(fit.support.tolist())
    return f"{len(found & causes)} true and {len(found - causes)} false"


def resident(field: str) -> float:
    """In MB."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1000


def measured(function):
    """Its result, its seconds, and the peak resident MB above the level before."""
    Path("/proc/self/clear_refs").write_text("5")
    before, start = resident("VmRSS"), time.process_time()
    result = function()
    return result, time.process_time() - start, resident("VmHWM") - before


def plink(rng: np.random.Generator, repeats: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        y, causes = write_study(folder, 10_000, 100_000, rng)
        bed = open_bed(folder / "study.bed")
        for state in ("with reading the .bim", "names already read"):
            fit, seconds, _ = measured(lambda: l0glm.fit(bed, y))
            print(f"10,000 x 100,000, {state}: {seconds:.2f} s, {score(fit, causes)}", flush=True)
        if peer := os.environ.get("PEER_PYTHON"):
            np.save(folder / "y.npy", y)
            subprocess.run([peer, "-c", ADELIE, name], check=True)


def biobank(rng: np.random.Generator, repeats: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        path = Path(name) / "study.bed"
        y, causes = write_study(path.parent, 50_000, 200_000, rng)
        fit, seconds, peak = measured(lambda: l0glm.fit(open_bed(path), y))
        beyond = peak - path.stat().st_size / 1024 / 1000
        print(f"50,000 x 200,000: {seconds:.1f} s, {beyond:.0f} MB beyond, {score(fit, causes)}")


def kinship(rng: np.random.Generator, repeats: int) -> None:
    markers = np.load(Path(os.environ["L0GLM_DATA"]) / "wheat.npz")["X"].astype(float)
    standard = (markers - markers.mean(0)) / markers.std(0)
    background, tested = standard[:, ::2], standard[:, 1::2]
    K, (n, p) = background @ background.T / background.shape[1], tested.shape
    plain = mixed = found = 0
    for _ in range(repeats):
        genetic = background @ rng.standard_normal(background.shape[1])
        y = (genetic / genetic.std() + rng.standard_normal(n)) / np.sqrt(2)
        plain += len(l0glm.fit(tested, y).support) > 0
        mixed += len(l0glm.fit(tested, y, kinship=K).support) > 0
        marker = tested[:, rng.integers(p)]
        fit = l0glm.fit(tested, np.sqrt(0.92) * y + np.sqrt(0.08) * marker, kinship=K)
        found += (np.abs(marker @ tested[:, fit.support]) / n > 0.8).any()
    print(
        f"wheat, {repeats} traits: false markers in {plain / repeats:.3f} without the kinship and "
        f"{mixed / repeats:.3f} with it; an 8% marker or a stand-in found in {found / repeats:.3f}"
    )


def interactions(rng: np.random.Generator, repeats: int) -> None:
    X = rng.standard_normal((1000, 5000))
    pairs = np.sort(rng.choice(5000, (5, 2), replace=False))
    y = 0.5 * X[:, pairs].prod(axis=2).sum(axis=1) + rng.standard_normal(1000)
    fit, seconds, peak = measured(lambda: l0glm.interactions(X, y))
    single = X.astype(np.float32)
    gram = min(measured(lambda: single.T @ single)[1] for _ in range(3))
    true = len(set(map(tuple, pairs.tolist())) & set(map(tuple, fit.pairs.tolist())))
    print(
        f"1,000 x 5,000: {true} true of {len(fit.pairs)} products, {peak:.0f} MB, "
        f"{seconds:.2f} s or {seconds / gram:.1f} times X.T @ X"
    )
    for (n, p), runs in (((500, 100), repeats), ((1000, 5000), repeats // 10)):
        part = X[:n, :p]
        false = sum(
            len(l0glm.interactions(part, rng.standard_normal(n)).support) > 0 for _ in range(runs)
        )
        print(f"noise, {n:,} x {p:,}: false terms in {false} of {runs}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (plink, biobank, kinship, interactions)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=400)
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](np.random.default_rng(arguments.seed), arguments.repeats)
