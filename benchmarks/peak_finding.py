"""False and lost peaks of `deconvolve` and `deconvolve_image`, and their CPU time.

python benchmarks/peak_finding.py [SEED]
"""

import sys
import time

import numpy as np
from scipy import signal, sparse
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import l0glm

FWHM, SIGMA, SPOT = 2.3548, 3.0, 1.3
X = np.arange(3000.0)


def bells(x, centres, sigma):
    return np.exp(-0.5 * ((x[:, None] - centres) / sigma) ** 2)


def lines(rng, sigma=SIGMA, halo=0.0, background=20.0, gain=1):
    centres = np.linspace(90, 2910, 30) + rng.uniform(-20, 20, 30)
    shapes = bells(X, centres, sigma) + halo * bells(X, centres, 2 * sigma)
    return gain * rng.poisson(background + shapes @ 10 ** rng.uniform(2, 6, 30)), centres


def doublets(rng):
    centres = (np.linspace(90, 2910, 30) + rng.uniform(-20, 20, 30)).repeat(2) + [0, SIGMA] * 30
    return rng.poisson(20 + bells(X, centres, SIGMA) @ ([4000, 2000] * 30)), centres


def spots(rng, side):
    centres, pixels = rng.uniform(3, side - 3, (side**2 // 100, 2)), np.arange(side)
    rows, columns = (bells(pixels, along, SPOT) for along in centres.T)
    return rng.poisson(10 + rows * rng.uniform(50, 400, len(centres)) @ columns.T), centres


def compounds(rng):
    centres, heights = rng.uniform(20, 1980, 40), np.zeros((40, 300))
    for row in heights:
        ions = rng.choice(300, rng.integers(3, 31), replace=False)
        row[ions] = 10 ** rng.uniform(1.3, 3.5) * rng.uniform(0.1, 1, len(ions))
    return rng.poisson(5 + bells(X[:2000], centres, SIGMA) @ heights), centres, heights


SPECTRA = {
    "between readings": lines,
    "20% wider": lambda rng: lines(rng, sigma=1.2 * SIGMA),
    "growing width": lambda rng: lines(rng, sigma=np.linspace(0.75, 1.25, 30) * SIGMA),
    "tails": lambda rng: lines(rng, halo=0.05),
    "drifting baseline": lambda rng: lines(rng, background=40 + 3e4 / (X + 100) + X / 50),
    "gain 8": lambda rng: lines(rng, gain=8),
    "doublets": doublets,
    "blank": lambda rng: (rng.poisson(20, 3000), X[:0]),
    "correlated blank": lambda rng: (
        signal.lfilter([0.25], [1, -0.75], rng.poisson(1000, 3100) * 4)[100:],
        X[:0],
    ),
}


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, n_threads=1, **options), time.process_time() - start


def pair(found, truth, reach):
    """The indices of found and true peaks that match."""
    gaps = cdist(*(np.c_[centres] for centres in (found, truth)))
    ours, theirs = linear_sum_assignment(np.minimum(gaps, reach))
    is_match = gaps[ours, theirs] < reach
    return ours[is_match], theirs[is_match]


def report(name, results, reach, note=""):
    rows, covered = [], []
    for peaks, seconds, truth in results:
        ours, theirs = pair(peaks.centre, truth, reach)
        rows.append([len(truth), len(peaks) - len(ours), len(truth) - len(ours), seconds])
        errors = np.abs(peaks.centre[ours] - truth[theirs]) / peaks.centre_error[ours]
        covered.extend(errors.ravel() < 1.96)
    true, false, lost, seconds = np.mean(rows, axis=0)
    print(
        f"{name:18} true {true:4.0f}  false {false:5.2f}  lost {lost:5.2f}  "
        f"covered {np.mean(covered or np.nan):.2f}  {seconds:.3f} s  {note}",
        flush=True,
    )


def main(seed):
    rng, lags = np.random.default_rng(seed), np.arange(-15, 16)
    grid = sparse.diags_array(bells(lags, 0, SIGMA)[:, 0], offsets=lags, shape=(3000, 3000)).tocsc()
    l0glm.deconvolve(np.ones(100), width=5)  # imports what it needs
    for name, draw in SPECTRA.items():
        cases = [draw(rng) for _ in range(40 if "blank" in name else 10)]
        found = [(*timed(l0glm.deconvolve, y, width=FWHM * SIGMA), truth) for y, truth in cases]
        fits = [timed(l0glm.nnpois, grid, y) for y, _ in cases]
        size, seconds = np.mean([(len(fit.support), spent) for fit, spent in fits], axis=0)
        report(name, found, FWHM * SIGMA / 2, f"nnpois: {size:.2f} peaks, {seconds:.3f} s")
    for side, repeats in (128, 5), (512, 1):
        cases = [spots(rng, side) for _ in range(repeats)]
        found = [(*timed(l0glm.deconvolve_image, y, width=FWHM * SPOT), at) for y, at in cases]
        report(f"{side} x {side}", found, FWHM * SPOT / 2)
    found, false, entries = [], 0, 0
    for y, truth, heights in (compounds(rng) for _ in range(4)):
        peaks, seconds = timed(l0glm.deconvolve, y, width=FWHM * SIGMA)
        found.append((peaks, seconds, truth))
        ours, theirs = pair(peaks.centre, truth, FWHM * SIGMA / 2)
        entries += np.count_nonzero(peaks.height)
        false += np.count_nonzero(peaks.height) - np.sum(peaks.height[ours] * heights[theirs] > 0)
    report("300 channels", found, FWHM * SIGMA / 2, f"false heights: {false / entries:.1%}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
