"""Finds overlapping peaks in counts, and saves a picture in the current folder.

If $L0GLM_DATA names a folder with maldi.npz, it also fits that MALDI-TOF serum spectrum
(Fiedler et al. 2009, from Gibb and Strimmer's MALDIquant).
"""

import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy import sparse

import l0glm


def draw(fit, X, counts):
    _, ax = plt.subplots(figsize=(10, 4), layout="constrained")
    fit.plot(X, counts, ax=ax)
    ax.set(xlabel="bin", ylabel="counts")
    return ax


def simulated():
    n, lags = 600, np.arange(-20, 21)
    shapes = sparse.diags_array(np.exp(-0.5 * (lags / 4) ** 2), offsets=lags, shape=(n, n))
    places = [60, 130, 139, 220, 290, 301, 309, 400, 470, 478, 550]
    heights = np.zeros(n)
    heights[places] = [150, 600, 350, 40, 300, 800, 450, 90, 500, 500, 200]
    counts = np.random.default_rng(0).poisson(10 + shapes @ heights)

    fit = l0glm.nnpois(shapes, counts)

    print("True peaks: ", places)
    print("Found peaks:", fit.support.tolist())
    ax = draw(fit, shapes, counts)
    ax.plot(places, heights[places], "k_", label="true peaks")
    ax.legend()
    ax.figure.savefig("deconvolution.png")


def maldi(path):
    with np.load(path) as data:
        shapes, baseline, counts = data["X"], data["baseline_basis"], data["y"]
    X = np.column_stack([shapes, baseline])
    is_baseline = np.arange(X.shape[1]) >= shapes.shape[1]

    # Detector readings vary more than counts. The baseline columns replace the intercept.
    fit = l0glm.nnpois(
        X, counts, family="quasipoisson", always_include=is_baseline, intercept=False
    )

    peaks = np.count_nonzero(fit.coef[~is_baseline])
    print(f"MALDI: {peaks} peaks, at a dispersion of {fit.dispersion:.1f}")
    draw(fit, X, counts).figure.savefig("maldi.png")


if __name__ == "__main__":
    simulated()
    if folder := os.environ.get("L0GLM_DATA"):
        maldi(Path(folder) / "maldi.npz")
