"""The library as one part of a process: signals, threads, forks and memory."""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import l0glm
from l0glm._run import resources as _resources
from l0glm._run import solver as _solve
from l0glm._run import threads as _threads
from simulation import FAMILIES, simulate, spectrum

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
measures_memory = pytest.mark.skipif(
    sys.platform != "linux" or "ASAN_OPTIONS" in os.environ,
    reason="needs Linux and the ordinary allocator",
)


def run_python(code, **environment):
    """In a fresh interpreter, whose output it returns."""
    imports = "import numpy as np, l0glm\nrng = np.random.default_rng(0)\n"
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    done = subprocess.run(
        [sys.executable, "-c", imports + textwrap.dedent(code)],
        env=os.environ | {"PYTHONPATH": path} | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def threaded_fit():
    X, y, _ = simulate("poisson", n=1100, p=1100, rho=0)
    return l0glm.fit(X, y, "poisson", n_threads=2).coef


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


@contextmanager
def ctrl_c_after(cpu_seconds):
    """By the processor's clock, which a busy machine does not disturb."""
    previous = signal.signal(signal.SIGPROF, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def long_call(kind, rng):
    """Each would run for many seconds."""
    if kind == "deconvolution":
        X, y, _ = spectrum(20_000, 1000, channels=100)
        return X, y, {"family": "poisson", "link": "identity", "nonnegative": True}
    X = rng.standard_normal((1500, 2000))
    if kind == "channels":
        return X, rng.poisson(2, (1500, 500)), {"family": "poisson", "penalty": "aic"}
    options = {"family": "multinomial", "penalty": 0.5, "max_features": 400, "method": kind}
    return X, rng.integers(0, 6, 1500), options


@pytest.mark.skipif(not hasattr(signal, "SIGPROF"), reason="needs POSIX timers")
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("kind", ["auto", "adaptive_ridge", "channels", "deconvolution"])
def test_ctrl_c_stops_the_solver_and_leaves_it_usable(kind, threads, rng):
    X, y, options = long_call(kind, rng)
    expected = threaded_fit()
    with threadpool_limits(2, "blas"):
        before, start = blas_threads(), time.process_time()
        with pytest.raises(KeyboardInterrupt), ctrl_c_after(0.3):
            l0glm.fit(X, y, **options, n_threads=threads)
        assert time.process_time() - start < 5  # it did not run to its end
        assert blas_threads() == before
    assert_array_equal(threaded_fit(), expected)


def test_concurrent_fits_are_right_and_restore_blas():
    problems = [(*simulate(family, n=1100, p=300)[:2], family) for family in FAMILIES] * 2

    def coefficients(problem):
        return l0glm.fit(*problem, n_threads=2).coef

    with threadpool_limits(2, "blas"):
        before = blas_threads()
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(coefficients, problems))
        assert blas_threads() == before
    for coef, problem in zip(found, problems, strict=True):
        assert_array_equal(coef, coefficients(problem))


@linux_only
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
@pytest.mark.parametrize("during_a_fit", [False, True])
def test_threads_work_after_fork(during_a_fit):
    expected = threaded_fit()
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        with _threads.serial_blas if during_a_fit else threadpool_limits(2, "blas"):
            pool = multiprocessing.get_context("fork").Pool(1)
        with pool:
            assert_array_equal(pool.apply_async(threaded_fit).get(300), expected)
            assert pool.apply(blas_threads) == before
    assert_array_equal(threaded_fit(), expected)


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_under_joblib(backend):
    joblib = pytest.importorskip("joblib")
    X, y, _ = simulate(n=400, p=800)  # large enough to arrive as a read-only memmap
    fits = joblib.Parallel(2, backend=backend)(
        joblib.delayed(l0glm.fit)(X, y, penalty=penalty) for penalty in ("ebic", "mbic")
    )
    for fit in fits:
        assert_array_equal(fit.coef, l0glm.fit(X, y, penalty=fit.penalty).coef)


@linux_only
@pytest.mark.parametrize("threads", [1, 3])
def test_omp_num_threads_is_respected(threads):
    code = """
        import os
        before = len(os.listdir("/proc/self/task"))
        l0glm.fit(rng.standard_normal((2000, 2000)), rng.standard_normal(2000))
        print(len(os.listdir("/proc/self/task")) - before + 1)
    """
    has_openmp = any(pool["user_api"] == "openmp" for pool in threadpool_info())
    assert int(run_python(code, OMP_NUM_THREADS=str(threads))) == (threads if has_openmp else 1)


@pytest.mark.parametrize(
    ("membership", "files", "quota", "memory"),
    [
        ("0::/", {"cpu.max": "150000 100000", "memory.max": "4096"}, 2, 4096),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, np.inf, None),
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "400000 100000"}, 1, None),
        (
            "4:memory:/job\n2:cpu,cpuacct:/docker/1",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "300000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "memory/job/memory.limit_in_bytes": "8192",
            },
            3,
            8192,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, np.inf, None),
    ],
)
def test_control_groups_are_read(membership, files, quota, memory, tmp_path):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert _resources.cpu_quota(tmp_path) == quota
    unconfined = _resources.memory_limit(tmp_path / "no such system")
    assert _resources.memory_limit(tmp_path) == (memory or unconfined)


def test_a_cpu_quota_binds_only_the_default(monkeypatch):
    monkeypatch.setattr(_threads, "max_threads", lambda: 16)
    monkeypatch.setattr(_threads, "cpu_quota", lambda: 3)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert [_threads.resolve_threads(asked) for asked in (None, -1, 8)] == [3, 3, 8]
    monkeypatch.setenv("OMP_NUM_THREADS", "16")
    assert _threads.resolve_threads(None) == 16


def resident_bytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@measures_memory
def test_ten_thousand_fits_do_not_grow_memory():
    problems = [(*simulate(family, n=40, p=4)[:2], family) for family in FAMILIES]
    spoiled = np.full((40, 4), np.nan)

    def fit_each(rounds):
        for _ in range(rounds):
            for problem in problems:
                l0glm.fit(*problem)
            with pytest.raises(ValueError, match="finite"):
                l0glm.fit(spoiled, problems[0][1])
        return resident_bytes(), sys.getallocatedblocks()

    before, after = fit_each(30), fit_each(10_000 // len(problems) + 1)
    assert after[0] - before[0] < 1e6
    assert after[1] - before[1] < 1000


CAPPED = """
    import resource
    from pathlib import Path
    from scipy import sparse

    def cap(more):
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + more, used + more))
"""


@measures_memory
def test_five_million_sparse_columns_need_memory_in_proportion():
    code = """
    from simulation import FAMILIES, simulate
    n, p = 1000, 5_000_000
    noise = sparse.csc_array((np.ones(p), rng.integers(0, n, p), np.arange(p + 1)), shape=(n, p))
    for family in ("gaussian", "binomial", "poisson", "multinomial", "cox"):
        signal, y, _ = simulate(family, n=n, p=2, k=2, signal=2)
        X = sparse.hstack([noise, sparse.csc_array(signal)], format="csc")
        if family == "gaussian":
            cap(300 * p)
        print(l0glm.fit(X, y, family, n_threads=1).support - p)
    """
    assert run_python(CAPPED + code).splitlines() == ["[0 1]"] * 5


@measures_memory
def test_running_out_under_a_cap_is_an_error_that_advises():
    code = """
    X, y = rng.integers(0, 3, (20_000, 4000), np.int8), rng.standard_normal(20_000)
    l0glm.fit(X[:500, :500], y[:500], penalty=0, always_include=0, max_features=300, n_threads=1)
    cap(200 << 20)
    try:
        l0glm.fit(X, y, penalty=0, n_threads=1)
    except MemoryError as error:
        print(error)
    print(l0glm.fit(X, y + X[:, 3], n_threads=1).selected)
    """
    error, selected = run_python(CAPPED + code).splitlines()
    assert "raise the penalty" in error
    assert selected == "['x3']"


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"penalty": 0}, "use a positive penalty"),
        ({"method": "adaptive_ridge"}, 'use method="auto"'),
        ({"always_include": np.arange(900_000)}, "fewer columns in always_include"),
        ({"family": "multinomial"}, "fewer classes"),
    ],
)
def test_a_request_that_cannot_fit_is_refused_before_x_is_read(options, advice, monkeypatch):
    monkeypatch.setattr(_solve, "memory_limit", lambda: 16 << 30)
    X = np.broadcast_to(np.int8(1), (2_000_000, 1_000_000))
    with pytest.raises(MemoryError, match=advice):
        l0glm.fit(X, np.arange(2e6) % 2000, **options)


def test_a_small_x_with_a_given_cap_is_refused_too_if_its_classes_need_too_much(monkeypatch):
    monkeypatch.setattr("l0glm._run.solver.memory_limit", lambda: 1e6)
    X, y = np.arange(600.0)[:, None], np.arange(600) // 2
    with pytest.raises(MemoryError, match="fewer classes"):
        l0glm.fit(X, y, "multinomial", max_features=1)
