import numpy as np

from . import find_peaks

position = np.arange(200.0)
shapes = np.exp(-0.5 * ((position[:, None] - position) / 2) ** 2)
counts = np.random.default_rng(0).poisson(5 + 500 * shapes[:, [50, 120]].sum(axis=1))
peaks = find_peaks(shapes, counts)
assert peaks == [50, 120], peaks
print(f"peaks at {peaks}")
