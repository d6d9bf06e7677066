"""The cost of frames, formulas, estimators, predict and summary, beside the plain array call.

    python benchmarks/interfaces.py [--cpu-time] [--repeats 15] [SHAPE ...]

A frame's ratio leaves out its library's own conversion to an array, and compares with the fit of
that array. predict and summary are set beside one pass over X.
"""

import argparse
import time
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import l0glm
from l0glm.sklearn import L0Classifier, L0Regressor

SHAPES = {"small": (100, 10), "tall": (100_000, 50), "wide": (1000, 10_000)}


def cases(n, p, threads):
    """Each is a name, the call, its reference, and the conversion that is not counted."""
    rng = np.random.default_rng(0)
    X = np.asfortranarray(rng.normal(size=(n, p)))
    y = X[:, :10].sum(axis=1) + rng.normal(size=n)
    columns = {f"v{j}": X[:, j] for j in range(p)}
    fit = partial(l0glm.fit, n_threads=threads)
    plain, one_pass = partial(fit, X, y), lambda: X.T @ y
    table = pd.DataFrame(X, columns=list(columns))
    frames = {"pandas": table, "polars": pl.DataFrame(columns), "pyarrow": pa.table(columns)}
    for name, frame in frames.items():
        convert = getattr(frame, "to_numpy", partial(np.asarray, frame))
        yield f"fit, {name}", partial(fit, frame, y), partial(fit, convert(), y), convert
    regressor, classifier = L0Regressor(n_threads=threads), L0Classifier(n_threads=threads)
    yield "L0Regressor", partial(regressor.fit, X, y), plain, None
    yield "L0Regressor, pandas", partial(regressor.fit, table, y), plain, table.to_numpy
    yield (
        "L0Classifier",
        partial(classifier.fit, X, y > 0),
        partial(fit, X, y > 0, "binomial"),
        None,
    )
    if p <= 1000:
        mixed = table.assign(g=rng.choice(list("abcde"), n))
        yield "fit, with a text column", partial(fit, mixed, y), plain, None
        formula = partial(l0glm.from_formula, "y ~ .", table.assign(y=y), n_threads=threads)
        yield "from_formula", formula, plain, None
    model = fit(table, y)
    yield "predict", partial(model.predict, X), one_pass, None
    yield "predict, pandas", partial(model.predict, table), one_pass, table.to_numpy
    yield "L0Regressor.predict", partial(L0Regressor().fit(X, y).predict, X), one_pass, None
    yield "summary", model.summary, one_pass, None
    yield "summary(X, y)", partial(model.summary, X, y, n_threads=threads), one_pass, None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    parser.add_argument("--repeats", type=int, default=15)
    parser.add_argument("--cpu-time", action="store_true", help="one thread, for a busy machine")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter

    def milliseconds(call):
        times = []
        for _ in range(options.repeats):
            start = clock()
            call()
            times.append(clock() - start)
        return 1000 * min(times)

    for shape in options.shapes:
        print(
            f"{f'{shape} {SHAPES[shape]}':26}{'ms':>9}{'convert':>9}{'reference':>11}{'ratio':>8}"
        )
        for name, call, reference, convert in cases(
            *SHAPES[shape], 1 if options.cpu_time else None
        ):
            total, base = milliseconds(call), milliseconds(reference)
            free = milliseconds(convert) if convert else 0
            print(f"{name:26}{total:9.2f}{free:9.2f}{base:11.3f}{(total - free) / base:8.2f}")


if __name__ == "__main__":
    main()
