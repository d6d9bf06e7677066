"""Memmaps and Dask arrays give the fit of the same numbers in memory."""

import itertools
import os
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import l0glm
from simulation import FAMILIES, label, simulate

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

BY_ROWS, BY_COLUMNS, BOTH = (70, -1), (-1, 170), (23, 310)


@pytest.fixture(autouse=True)
def local_scheduler():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    ) as started:
        yield started


@pytest.fixture
def client(cluster, local_scheduler):
    with distributed.Client(cluster) as connected:
        yield connected


def assert_same_fit(found, expected):
    assert len(expected.support)
    assert_array_equal(found.support, expected.support)
    assert_allclose(found.coef, expected.coef, rtol=1e-6)
    assert_allclose(found.intercept, expected.intercept, rtol=1e-6, atol=1e-9)
    assert_allclose(found.deviance, expected.deviance)
    assert_allclose(found.dispersion, expected.dispersion, rtol=1e-6)
    assert_allclose(found.criterion(), expected.criterion())


def wide(family="gaussian"):
    return simulate(family, n=250, p=600, signal=1.5)[:2]


def memmap(path, X, dtype, order="C"):
    np.save(path / "X.npy", X.astype(dtype, order=order))
    return np.load(path / "X.npy", mmap_mode="r")


@pytest.mark.parametrize("family", FAMILIES, ids=label)
@pytest.mark.parametrize("dtype", ["f8", "f4", "i1", "f2", ">f4", "u4"])
def test_memmap(family, dtype, tmp_path):
    X, y = wide(family)
    genotypes = np.digitize(X, [-0.5, 0.7]).astype(float)
    found = l0glm.fit(memmap(tmp_path, genotypes, dtype), y, family)
    assert_same_fit(found, l0glm.fit(genotypes, y, family))


@pytest.mark.parametrize("dtype", ["i1", "f2", ">f4"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_memmap_is_never_converted_whole(dtype, order, tmp_path, rng):
    X = rng.integers(0, 3, (2500, 8000), np.int8)
    y = X[:, [5, 7000]] @ [1.0, -1.0] + rng.standard_normal(len(X))
    mapped = memmap(tmp_path, X, dtype, order)
    tracemalloc.start()
    try:
        found = l0glm.fit(mapped, y)
        assert_allclose(
            found.predict(mapped), X[:, found.support] @ found.coef[found.support] + found.intercept
        )
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.5 * X.size
    assert_same_fit(found, l0glm.fit(X, y))


@pytest.mark.parametrize("family", FAMILIES, ids=label)
@pytest.mark.parametrize("chunks", [BY_ROWS, BY_COLUMNS], ids=str)
def test_dask_in_every_family(family, chunks):
    X, y = wide(family)
    found = l0glm.fit(da.from_array(X, chunks), da.from_array(y, 100), family)
    assert_same_fit(found, l0glm.fit(X, y, family))


@pytest.mark.parametrize(
    "options",
    [
        {"weights": np.arange(250) >= 60},  # whole chunks are absent
        {"weights": np.linspace(0.1, 5, 250), "offset": np.linspace(0, 1, 250)},
        {"groups": np.arange(600) // 3, "always_include": [4]},
        {"intercept": False, "nonnegative": True},
        {"method": "adaptive_ridge", "penalty": "mbic"},
    ],
    ids=lambda options: "-".join(options),
)
def test_dask_with_options(options):
    X, y = wide()
    assert_same_fit(l0glm.fit(da.from_array(X, BOTH), y, **options), l0glm.fit(X, y, **options))


def test_dask_with_awkward_columns():
    X, y = wide()
    X = np.column_stack([X + 1e8, np.full(250, 0.1), 1e-20 * X[:, :9]])
    expected, chunked = l0glm.fit(X, y), da.from_array(X, BOTH)
    found = l0glm.fit(chunked, y)
    assert_same_fit(found, expected)
    assert_allclose(found.predict(chunked), expected.predict(X), atol=1e-5)


@pytest.mark.parametrize(
    "form",
    [
        lambda X: X.astype(np.int8),
        lambda X: X.map_blocks(sparse.csr_array, meta=sparse.csr_array((0, 0))),
        lambda X: X[da.ones(250, dtype=bool, chunks=70)],  # of unknown shape
        lambda X: X.rechunk(((100, 0, 150), (0, 600))),
    ],
    ids=["int8", "sparse", "filtered", "empty chunks"],
)
def test_dask_in_other_forms(form):
    X, y = wide()
    X = np.rint(X)
    assert_same_fit(l0glm.fit(form(da.from_array(X, BY_ROWS)), y), l0glm.fit(X, y))


@pytest.mark.parametrize("form", [np.asarray, np.ma.masked_invalid])
def test_a_missing_value_is_placed_in_the_whole_array(form):
    X, y = wide()
    X[201, 450] = np.nan
    with pytest.raises(ValueError, match=r"X must be finite.* row 201, column 450"):
        l0glm.fit(da.from_array(form(X), BOTH, asarray=False), y)


def test_dask_of_the_wrong_shape_or_type():
    with pytest.raises(ValueError, match="X must have two dimensions"):
        l0glm.fit(da.ones(5), np.ones(5))
    with pytest.raises(TypeError, match="X must hold real numbers"):
        l0glm.fit(da.ones((5, 2), dtype=complex), np.ones(5))


def test_tune_select_and_stability_take_dask():
    X, y = wide()
    chunked = da.from_array(X, BY_COLUMNS)
    tuned = [l0glm.tune(held, y, criterion="cv", cv=2, penalties=[14, 40]) for held in (chunked, X)]
    assert_allclose(tuned[0].scores, tuned[1].scores)
    candidates = [[1, 2], tuned[1].best.support]
    assert_same_fit(l0glm.select(chunked, y, candidates), l0glm.select(X, y, candidates))
    assert_array_equal(
        *(l0glm.stability(held, y, n_resamples=2).frequency for held in (chunked, X))
    )


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
@pytest.mark.parametrize("channels", [1, 4])
def test_a_failed_read_stops_the_fit_with_its_own_error(error, channels):
    X, y = wide()
    reads = itertools.count()

    def read(chunk):
        if next(reads) >= 10:
            raise error("from the chunk")
        return chunk

    failing = da.from_array(X, BY_ROWS).map_blocks(read, meta=X[:0, :0])
    with pytest.raises(error, match="from the chunk"):
        l0glm.fit(failing, np.tile(y[:, None], channels), n_threads=2)


def many_channels(rng, m=11):
    X = rng.standard_normal((120, 400))
    return X, rng.poisson(np.exp(1 + 0.6 * X[:, :m])).astype(float)


@pytest.mark.parametrize("shared_support", [False, True])
@pytest.mark.parametrize("chunk_x", [False, True])
@pytest.mark.parametrize("chunk_y", [False, True])
def test_channels_with_their_own_options(chunk_x, chunk_y, shared_support, rng):
    X, Y = many_channels(rng)
    weights = rng.integers(0, 9, Y.shape).astype(float)
    options = {
        "offset": rng.normal(0, 0.1, Y.shape),
        "dispersion": rng.uniform(4, 5, 11),
        "start": np.where(rng.random((400, 11)) < 0.9, 0.1, 0),
        "shared_support": shared_support,
    }
    found = l0glm.fit(
        da.from_array(X, BY_COLUMNS) if chunk_x else X,
        da.from_array(Y, (50, 5)) if chunk_y else Y,
        "quasipoisson",
        weights=da.from_array(weights, (-1, 4)),
        **options,
    )
    assert_same_fit(found, l0glm.fit(X, Y, "quasipoisson", weights=weights, **options))


def test_errors_in_chunked_channels(rng):
    X, Y = many_channels(rng)
    with pytest.raises(ValueError, match=r"weights has shape \(120, 12\)"):
        l0glm.fit(X, da.from_array(Y, (-1, 5)), weights=np.ones((120, 12)))
    with pytest.raises(ValueError, match="same two labels in every chunk"):
        l0glm.fit(X, da.from_array((Y > 2) + np.arange(11) // 5, (-1, 5)), "binomial")
    Y[3, 7] = -1
    with pytest.raises(ValueError, match="row 3, channel 2, counting channels from 5"):
        l0glm.fit(X, da.from_array(Y, (-1, 5)), "poisson")


@pytest.mark.parametrize("chunks", [BY_ROWS, BY_COLUMNS], ids=str)
def test_on_a_cluster(client, chunks):
    X, y = wide("binomial")
    found = l0glm.fit(da.from_array(X, chunks).persist(), y, "binomial")
    assert_same_fit(found, l0glm.fit(X, y, "binomial"))


def test_only_the_working_set_comes_back(client, monkeypatch):
    X = da.random.default_rng(0).standard_normal((400, 20_000), chunks=(100, 5000)).persist()
    y = (X[:, 7] - X[:, 19_000]).compute() + np.random.default_rng(1).standard_normal(400)
    received, gather = [], client.gather

    def counting(*args, **kwargs):
        result = gather(*args, **kwargs)
        received.append(len(pickle.dumps(result)))
        return result

    monkeypatch.setattr(client, "gather", counting)
    assert l0glm.fit(X, y).selected == ["x7", "x19000"]
    assert 0 < sum(received) < X.nbytes / 10


def dying_on_read(array, folder, fatal):
    """The worker that makes the `fatal`-th read of a chunk dies on the spot."""
    here = os.getpid()

    def read(chunk):
        assert os.getpid() != here
        for number in range(1, fatal + 1):
            try:
                (folder / str(number)).touch(exist_ok=False)
            except FileExistsError:
                continue
            if number == fatal:
                os._exit(1)
            break
        return chunk

    return array.map_blocks(read, meta=np.empty((0, 0)))


def test_a_worker_dies_during_the_scans(client, tmp_path):
    X, y = wide()
    found = l0glm.fit(dying_on_read(da.from_array(X, BY_ROWS), tmp_path, 11), y)
    assert (tmp_path / "11").exists()
    assert_same_fit(found, l0glm.fit(X, y))


def test_a_worker_dies_among_the_channels(client, tmp_path, rng):
    X, Y = many_channels(rng)
    found = l0glm.fit(X, dying_on_read(da.from_array(Y, (-1, 2)), tmp_path, 4), "poisson")
    assert (tmp_path / "4").exists()
    assert_same_fit(found, l0glm.fit(X, Y, "poisson"))
