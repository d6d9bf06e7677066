"""Finds the peaks of a spectrum, and saves a picture in the current folder.

If $L0GLM_DATA names a folder with gamma_rays.npz, that is a germanium detector's spectrum, from
Lawrence Berkeley National Laboratory's becquerel. Otherwise it is simulated.
"""

import os
from pathlib import Path

import numpy as np

import l0glm


def spectrum():
    if folder := os.environ.get("L0GLM_DATA"):
        with np.load(Path(folder) / "gamma_rays.npz") as data:
            return data["kev"], data["y"]
    kev = np.arange(200, 700, 0.4)
    lines = np.exp(-0.5 * ((kev[:, None] - [238.6, 242.0, 351.9, 583.2, 609.3]) / 0.6) ** 2)
    return kev, np.random.default_rng(0).poisson(2e5 / kev + lines @ [2000, 300, 1400, 700, 1100])


if __name__ == "__main__":
    kev, counts = spectrum()
    peaks = l0glm.deconvolve(counts, x=kev, width=2)
    print(peaks)
    figure = peaks.plot()
    figure.axes[0].set_ylabel("counts")
    figure.axes[1].set_xlabel("keV")
    figure.savefig("deconvolution.png")
