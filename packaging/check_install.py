"""Checks an installed l0glm: it finds known effects, has OpenMP and ships its types."""

from importlib.resources import files

import numpy as np
from threadpoolctl import threadpool_info

import l0glm

rng = np.random.default_rng(0)
X = rng.standard_normal((500, 2000))
effects = [3, 141, 1592]
y = rng.poisson(np.exp(0.4 * X[:, effects].sum(axis=1)))
model = l0glm.fit(X, y, "poisson", n_threads=2)

assert model.support.tolist() == effects, model.support
assert any(pool["user_api"] == "openmp" for pool in threadpool_info()), "built without OpenMP"
assert (files("l0glm") / "py.typed").is_file(), "py.typed is missing"
print(f"{l0glm.__file__} selected {effects}")
