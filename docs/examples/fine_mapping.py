"""Which of 1,001 linked variants act on a trait?

The genotypes are real: those of 574 people, which R's susieR package bundles as N3finemapping
(Wang et al. 2020). Its authors simulated the trait from three of them. To export them, in R:

    data(N3finemapping, package = "susieR")
    write.csv(with(N3finemapping, data.frame(trait = Y[, 1], X)), "n3.csv", row.names = FALSE)

Then run `python fine_mapping.py n3.csv`.
"""

import os
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import l0glm

CAUSAL = [402, 652, 772]


def fine_map(genotypes: np.ndarray, trait: np.ndarray) -> None:
    found = l0glm.fit(genotypes, trait).infer(genotypes, trait)
    print(found)
    print("\nThe causal variants:", ", ".join(f"x{j}" for j in CAUSAL))

    _, (alone, jointly) = plt.subplots(2, sharex=True, figsize=(8, 5), layout="constrained")
    r = np.corrcoef(trait, genotypes.T)[0, 1:]
    z = np.abs(r) * np.sqrt((len(trait) - 2) / (1 - r**2))
    alone.plot(z, ".", color="0.7")
    for name, variants, chances in zip(
        found.names, found.stand_ins, found.probability, strict=True
    ):
        alone.plot(variants, z[variants], "o", markersize=5)
        jointly.plot(
            variants, chances, "o", markersize=5, label=f"{name}: a set of {len(variants)}"
        )
    for ax in alone, jointly:
        lines = ax.vlines(CAUSAL, 0, 1, "0.4", ":", transform=ax.get_xaxis_transform(), zorder=0)
    lines.set_label("causal")
    alone.set(ylabel="|z| of the variant alone")
    jointly.set(xlabel="variant", ylabel="probability as a stand-in", ylim=(0, 1.05))
    jointly.legend(loc="upper left")
    plt.savefig("fine-mapping.png")


if __name__ == "__main__":
    if sys.argv[-1].endswith(".csv"):
        table = np.loadtxt(sys.argv[-1], delimiter=",", skiprows=1)
        fine_map(table[:, 1:], table[:, 0])
    elif folder := os.environ.get("L0GLM_DATA"):
        data = np.load(Path(folder) / "genotypes.npz")
        fine_map(data["X"], data["y"])
    else:
        print(__doc__)
