"""Input that could pass for something else: it is read right, or refused with its cause."""

import tracemalloc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.dtypes import StringDType
from numpy.testing import assert_allclose
from scipy import sparse

import l0glm
from l0glm.families import Cox
from l0glm.sklearn import L0Classifier, L0Regressor

N = 120
WORDS = ["no", "yes", None] + ["no", "yes", "yes"] * (N // 3 - 1)
DAYS = [None if word is None else f"2020-01-0{len(word)}" for word in WORDS]
WITH_MISSING = {
    "arrow": pa.array(WORDS).dictionary_encode(),
    "arrow chunks": pa.chunked_array([WORDS]).dictionary_encode(),
    "arrow null label": pa.chunked_array([pa.array(WORDS).dictionary_encode("encode")]),
    "pandas arrow": pd.Series(pd.arrays.ArrowExtensionArray(pa.array(WORDS).dictionary_encode())),
    "polars": pl.Series(WORDS, dtype=pl.Categorical),
    "string nan": np.array([word or np.nan for word in WORDS], StringDType(na_object=np.nan)),
    "string none": np.array(WORDS, StringDType(na_object=None)),
    "string word": np.array([word or "?" for word in WORDS], StringDType(na_object="?")),
    "list": [word or np.nan for word in WORDS],
    "blank": np.array([word or " " for word in WORDS]),
    "nat": np.array(DAYS, "datetime64[D]"),
    "pandas nat": pd.Series(pd.to_datetime(DAYS, utc=True)),
    "genotype": np.array([-127 if word is None else len(word) - 2 for word in WORDS], np.int8),
}


@pytest.fixture
def data(rng):
    X = rng.normal(size=(N, 3))
    return X, 2 * X[:, 0] + rng.normal(size=N)


@pytest.mark.parametrize("form", WITH_MISSING)
def test_a_missing_label_is_refused_in_every_argument(data, form):
    (X, y), labels = data, WITH_MISSING[form]
    for call in (
        lambda: l0glm.fit(X, labels, "binomial"),
        lambda: l0glm.stability(X, labels, "multinomial"),
        lambda: l0glm.fit(X, np.column_stack([np.exp(y), y < 9]), Cox(strata=labels)),
        lambda: l0glm.fit(np.tile(X, N // 3), y, groups=labels),
        lambda: l0glm.tune(X, y, criterion="cv", cv=labels),
        lambda: L0Classifier().fit(X, labels),
    ):
        with pytest.raises(ValueError, match=r"missing.* at row 2"):
            call()


@pytest.mark.parametrize("form", ["arrow", "arrow null label"])
def test_a_null_in_a_frames_dictionary(data, form):
    with pytest.raises(ValueError, match="'g' has a missing value at row 2"):
        l0glm.fit(pa.table({"g": WITH_MISSING[form]}), data[1])


def test_a_null_in_a_dictionary_of_numbers(data):
    values = pa.chunked_array([[1.0, None] + [2.0] * (N - 2)]).dictionary_encode()
    with pytest.raises(ValueError, match="weights must be finite"):
        l0glm.fit(*data, weights=values)
    with pytest.raises(ValueError, match="y must be finite"):
        l0glm.fit(data[0], pa.table({"y": values}))


def beside_floats(make):
    return lambda G: make({f"g{j}": G[:, j] for j in range(9)} | {"age": np.linspace(0, 1, len(G))})


@pytest.mark.parametrize("share", [1, 0.003])
@pytest.mark.parametrize(
    "store",
    [
        np.asarray,
        np.asfortranarray,
        lambda G: np.repeat(G, 2, axis=1)[:, ::2],
        sparse.csr_array,
        pd.DataFrame,
        lambda G: da.from_array(G, 100),
        *map(beside_floats, (pd.DataFrame, pl.DataFrame, pa.table)),
    ],
)
def test_a_missing_genotype(rng, store, share):
    G = (rng.integers(0, 3, (200, 200)) * (rng.random((200, 200)) < share)).astype(np.int8)
    y = rng.normal(size=200)
    fit = l0glm.fit(store(G), y, always_include=7)
    G[5, 7] = -127
    for call in (lambda: l0glm.fit(store(G), y), lambda: fit.predict(store(G))):
        with pytest.raises(ValueError, match=r"row 5.*-127 marks a missing genotype"):
            call()


def test_int8_may_use_its_whole_range(rng):
    X = rng.integers(-128, 128, (400, 20), np.int8)
    X[0, 0] = -127
    y = X[:, 0] + rng.normal(size=400)
    assert_allclose(l0glm.fit(X, y).predict(X), l0glm.fit(1.0 * X, y).predict(1.0 * X))


def test_ordinal_text_needs_an_order(data):
    X, y = data
    order, codes = ["low", "medium", "high"], np.digitize(y, [-1, 1])
    words = np.array(order)[codes]
    for text in (words, pd.Series(words, dtype="category"), pl.Series(words, dtype=pl.Categorical)):
        with pytest.raises(ValueError, match="ordered categorical, or numbers"):
            l0glm.fit(X, text, "ordinal")
        with pytest.raises(ValueError, match="ordered categorical, or numbers"):
            L0Classifier("ordinal").fit(X, text)
    for text in (pd.Categorical(words, order, True), pl.Series(words, dtype=pl.Enum(order))):
        assert_allclose(l0glm.fit(X, text, "ordinal").coef, l0glm.fit(X, codes, "ordinal").coef)


@pytest.mark.parametrize(
    "form",
    ["{} kg", "{}.5kg", "{} mg/dL", "{} kg/m2", "{}°C", "<{}", "USD {}", "5'{}\"", "{} years old"],
)
def test_numbers_with_a_unit(data, form):
    frame = pd.DataFrame({"dose": [form.format(i % 30) for i in range(N)]})
    with pytest.raises(ValueError, match="'dose' looks like numbers"):
        l0glm.fit(frame, data[1])
    assert len(l0glm.fit(frame.astype("category"), data[1]).coef) == 29
    assert len(l0glm.from_formula("y ~ C(dose)", frame.assign(y=data[1])).coef) == 29


@pytest.mark.parametrize(
    "levels",
    ["1st,2nd,3rd", "1a,2B,3C", "18-25,26-40,41-65", "site 1,site 2,T3", "1q21,2p16,E11.9"],
)
def test_labels_with_digits_stay_labels(data, levels):
    assert len(l0glm.fit(pd.DataFrame({"g": levels.split(",") * (N // 3)}), data[1]).coef) == 2


@pytest.mark.parametrize("beside", [{}, {"z": 1.5}])
@pytest.mark.parametrize(
    "convert",
    [
        lambda columns: pa.record_batch(columns),
        lambda columns: pa.table({k: v.astype(np.float16) for k, v in columns.items()}),
        lambda columns: pd.DataFrame(columns).astype({"a": np.float16}),
        lambda columns: pl.DataFrame(columns).cast({"a": pl.Float16}),
        lambda columns: pl.DataFrame(columns).cast({"a": pl.Int128, "y": pl.Int128}),
    ],
)
def test_rarer_frames_and_dtypes(data, convert, beside):
    a, y = np.rint(10 * data[0][:, 0]), np.rint(10 * data[1])
    columns = {"a": a} | {name: np.full(N, value) for name, value in beside.items()}
    frame, expected = convert(columns | {"y": y}), np.polyval(np.polyfit(a, y, 1), a)
    X = frame[list(columns)] if isinstance(frame, pd.DataFrame) else frame.select(list(columns))
    assert_allclose(l0glm.fit(X, frame["y"]).predict(frame), expected)
    assert_allclose(l0glm.from_formula("y ~ a", frame).predict(frame), expected)
    assert_allclose(L0Regressor().fit(X, frame["y"]).predict(X), expected)


def test_dask_series_are_computed_and_frames_are_refused(data):
    X, y = data
    table = pd.DataFrame({"a": X[:, 0], "y": y, "up": np.where(y > 0, "up", "down")})
    lazy = dd.from_pandas(table, npartitions=2)
    expected = l0glm.fit(X, table.up, "binomial").coef
    assert_allclose(l0glm.fit(X, lazy.up.astype("category"), "binomial").coef, expected)
    assert_allclose(L0Classifier().fit(X, lazy.up).coef_[0], expected)
    assert_allclose(L0Regressor().fit(X, lazy.y).coef_, l0glm.fit(X, y).coef)
    for call in (
        lambda: l0glm.fit(lazy, y),
        lambda: l0glm.from_formula("y ~ a", lazy),
        lambda: l0glm.fit(table[["a"]], y).predict(lazy),
        lambda: L0Regressor().fit(lazy, y),
    ):
        with pytest.raises(TypeError, match=r"Dask frame: call \.compute"):
            call()


def test_sparse_columns_stay_sparse(rng):
    n = 10_000
    level, z = rng.integers(0, 300, n), rng.normal(size=n)
    frame = pd.get_dummies(level, sparse=True, prefix="k").assign(z=z)
    y = 5 * (level == 7) + z + rng.normal(size=n)
    expected = l0glm.fit(np.column_stack([level == 7, z]), y, penalty=0)
    l0glm.from_formula("y ~ z", frame.assign(y=y))  # its imports are not to be measured
    for call in (
        lambda: l0glm.fit(frame, y),
        lambda: l0glm.from_formula("y ~ .", frame.assign(y=y)),
    ):
        tracemalloc.start()
        predicted = call().predict(frame)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 8 * frame.size / 3
        assert_allclose(predicted, expected.predict(np.column_stack([level == 7, z])))


def test_frequencies_in_billions(data):
    X, y = data
    counts = np.full(N, 10**9)
    tuned = l0glm.tune(X, y, criterion="cv", frequency=counts)
    assert tuned.scores.min() == pytest.approx(l0glm.fit(X, y, penalty=0).deviance / N, rel=1e-3)
    assert l0glm.stability(X, y, frequency=counts, n_resamples=3).frequency[0] == 1


def test_a_misspelt_keyword(data):
    X, y = data
    for function, arguments in (
        (l0glm.tune, data),
        (l0glm.stability, data),
        (l0glm.nnpois, data),
        (l0glm.select, (X, y, [[0]])),
        (l0glm.from_formula, ("y ~ 1", pd.DataFrame({"y": y}))),
        (l0glm.fit(X, y).summary, data),
    ):
        with pytest.raises(TypeError, match=rf"^{function.__name__}\(.*Did you mean 'weights'"):
            function(*arguments, weight=np.ones(N))


def test_successes_and_failures(data, rng):
    successes = rng.integers(0, 10, N)
    with pytest.raises(ValueError, match="weights = trials"):
        l0glm.fit(data[0], np.column_stack([successes, 10 - successes]), "binomial")


def test_too_many_columns():
    with pytest.raises(ValueError, match=r"at most 2\*\*31 - 1 columns"):
        l0glm.fit(sparse.coo_array((3, 2**31)), np.arange(3.0))
