"""On a free-threaded Python: the GIL stays off, and fits made at once equal fits made in turn."""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from scipy import sparse

import l0glm

assert not sys._is_gil_enabled(), "the GIL is on"

rng = np.random.default_rng(0)
n = 400
X = rng.standard_normal((n, 300))
eta = 0.5 * X[:, :3].sum(axis=1)
noisy, counts = eta + rng.standard_normal(n), rng.poisson(np.exp(eta))
positive = rng.gamma(2, np.exp(eta))
classes = np.digitize(noisy, [-0.5, 0.5])
responses = {
    "gaussian": noisy,
    "binomial": noisy > 0,
    "poisson": counts,
    "quasipoisson": counts,
    "negative_binomial": counts,
    "gamma": positive,
    "tweedie": positive,
    "multinomial": classes,
    "ordinal": classes,
    "cox": np.column_stack([positive, rng.random(n) < 0.8]),
}
lags = np.arange(-10, 11)
shapes = sparse.diags_array(np.exp(-0.5 * (lags / 2) ** 2), offsets=lags, shape=(n, n)).tocsc()
spectra = rng.poisson(5 + 300 * shapes[:, ::50] @ rng.random((8, 4)))
shared = l0glm.fit(X, noisy)

# The threads share every input.
calls = [
    *(
        partial(l0glm.fit, design, y, family, n_threads=threads)
        for family, y in responses.items()
        for design, threads in [(X, 1), (sparse.csc_array(X), 2)]
    ),
    partial(l0glm.fit, X, noisy, groups=np.arange(300) // 3),
    partial(l0glm.fit, X, noisy, method="adaptive_ridge"),
    partial(l0glm.nnpois, shapes, spectra),
    lambda: l0glm.tune(X, noisy, criterion="cv").best,
    lambda: l0glm.select(X, noisy, [[0], [0, 1, 2]]),
    lambda: l0glm.fit(X, shared.predict(X) + noisy),
]
repeats = 8
with ThreadPoolExecutor(repeats) as pool:
    at_once = [[pool.submit(call) for _ in range(repeats)] for call in calls]
for call, futures in zip(calls, at_once, strict=True):
    expected = call().coef
    assert expected.any(), call
    for future in futures:
        np.testing.assert_array_equal(future.result().coef, expected)

assert not sys._is_gil_enabled(), "a module turned the GIL on"
print(f"{len(calls) * repeats} fits on {repeats} threads equal those made in turn")
