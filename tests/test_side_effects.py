"""What one call leaves behind for the process, or for the next call."""

import os
import signal
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import l0glm
from l0glm._run.threads import serial_blas


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


@pytest.mark.parametrize("main_is_first", [False, True])
def test_blas_is_restored_by_whichever_thread_ends_last(main_is_first):
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other:
        before = blas_threads()
        steps = [lambda call: call(), lambda call: other.submit(call).result()]
        for call in (serial_blas.__enter__, serial_blas.__exit__):
            for step in steps if main_is_first else steps[::-1]:
                step(call)
        assert blas_threads() == before


def test_a_fit_leaves_blas_for_any_thread_to_limit(rng):
    X, before = rng.normal(size=(200, 400)), blas_threads()
    l0glm.tune(X, X[:, 0] + rng.normal(size=200), criterion="cv", n_threads=2)
    assert blas_threads() == before

    def limited():
        with threadpool_limits(1, "blas"):
            return blas_threads()

    with ThreadPoolExecutor(1) as other:
        assert set(other.submit(limited).result()) <= {1}


@pytest.mark.parametrize("kind", ["formula", "lasso"])
def test_threads_leave_the_warning_filters_alone(rng, kind):
    if kind == "lasso":
        pytest.importorskip("glum")
    X = pd.DataFrame(rng.normal(size=(100, 4)), columns=list("abcy"))

    def call(_):
        if kind == "lasso":
            return l0glm.select(X.to_numpy()[:, :3], X.y.to_numpy(), "lasso")
        return l0glm.from_formula("y ~ .", X)

    call(0)
    before = list(warnings.filters)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(call, range(8)))
    assert warnings.filters == before


def test_a_warning_points_at_the_caller(rng):
    frame = pd.DataFrame({"g": ["Aa", "AA"] * 20})
    for function in (l0glm.fit, l0glm.tune):
        with pytest.warns(UserWarning, match="spelling") as caught:
            function(frame, rng.normal(size=40))
        assert caught[0].filename == __file__


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
@pytest.mark.parametrize("slow", [0, 1])
def test_ctrl_c_while_waiting_for_a_slower_channel(rng, slow):
    X, Y = rng.standard_normal((1500, 700)), np.ones((1500, 2))
    Y[:, slow] = rng.poisson(np.exp(X @ rng.standard_normal(700) * 0.04))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.15, os.kill, (os.getpid(), signal.SIGINT)).start()
            l0glm.fit(X, Y, "poisson", penalty=1.0, max_features=700, n_threads=2)
            time.sleep(2)
    finally:
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("base", [l0glm.criteria.Criterion, l0glm.criteria.MBIC])
@pytest.mark.parametrize("groups", [None, [0, 0, *range(1, 19)]])
def test_a_users_criterion_is_asked_anew(rng, base, groups):
    class Own(base):
        name = "own"

        def formula(self, n, p):
            return self.value

    X, own = rng.standard_normal((300, 20)), Own()
    y = X[:, :4] @ [1, 0.5, 0.3, 0.1] + rng.standard_normal(300)
    for value in (1, 10, 200):
        own.value = value
        found, expected = (l0glm.fit(X, y, penalty=each, groups=groups) for each in (own, value))
        assert found.selected == expected.selected
