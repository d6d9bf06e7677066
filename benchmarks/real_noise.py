"""How often the default, and EAIC without a guard, select a column that is unrelated to y.

    python benchmarks/real_noise.py [--repeats 500] [--seed 0]

It needs caers.npz, car_gamma.npz and nmes1988.npz in $L0GLM_DATA.
"""

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import l0glm
from false_selections import print_table

type Case = Callable[[np.random.Generator], dict[str, Any]]


def load(name: str, part: str) -> Any:
    with np.load(Path(os.environ["L0GLM_DATA"]) / f"{name}.npz") as arrays:
        return arrays[part].astype(float)


def unrelated(X: Any, responses: Any, family: str) -> Case:
    return lambda rng: {"X": X, "y": rng.choice(responses, X.shape[0]), "family": family}


def surveyed(rng: np.random.Generator) -> dict[str, Any]:
    X, y = rng.standard_normal((800, 50)), rng.standard_normal(800)
    return {"X": X, "y": y, "weights": rng.lognormal(5, 0.7, 800)}


def repeated(rng: np.random.Generator) -> dict[str, Any]:
    subject = np.repeat(np.arange(150), 4)
    X = rng.standard_normal((150, 200))[subject] + rng.standard_normal((600, 200)) / 2
    y = rng.standard_normal(150)[subject] + rng.standard_normal(600)
    return {"X": X, "y": y, "cluster": subject}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    products, costs = sparse.csc_array(load("caers", "X")), load("car_gamma", "y")
    cases = {
        "Claim costs, resampled; gamma": unrelated(load("car_gamma", "X"), costs, "gamma"),
        "Rare products beside claim costs; Gaussian": unrelated(products, costs, "gaussian"),
        "Rare products beside doctor visits; Poisson": unrelated(
            products, load("nmes1988", "y"), "poisson"
        ),
        "Sampling weights; Gaussian": surveyed,
        "150 subjects measured four times; Gaussian": repeated,
    }

    def shares(case: Case) -> list[str]:
        rng, found = np.random.default_rng(options.seed), []
        for _ in range(options.repeats):
            arguments = case(rng)
            fits = (l0glm.fit(**arguments, penalty=name) for name in ("eaicc", "eaic"))
            found.append([fit.support.size > 0 for fit in fits])
        return [f"{share:.1%}" for share in np.mean(found, axis=0)]

    rows = ((name, *shares(case)) for name, case in cases.items())
    print_table("Fits with a false column", ["data", "default", "`eaic`"], rows)


if __name__ == "__main__":
    main()
