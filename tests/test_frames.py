import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import l0glm
from l0glm._data.readers import read_matrix

LIBRARIES = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])


@pytest.fixture
def table(rng):
    n = 200
    columns = {
        "a": rng.normal(size=n),
        "city": rng.choice(["Oslo", "Bern", "Rome"], n).tolist(),
        "noise": rng.integers(0, 9, n),
        "flag": rng.random(n) < 0.5,
    }
    city = np.array(columns["city"])
    X = np.c_[columns["a"], city == "Oslo", city == "Rome", columns["noise"], columns["flag"]]
    return columns, X, X @ [1, 2, 0, 0, -2] + rng.normal(size=n)


@LIBRARIES
def test_a_frame_equals_its_encoding_by_hand(make, table):
    columns, X, y = table
    fit, plain = l0glm.fit(make(columns), y), l0glm.fit(X, y, groups=[0, 1, 1, 2, 3])
    assert fit.selected == ["a", "city[Oslo]", "city[Rome]", "flag"]
    assert_allclose(fit.coef, plain.coef)
    shuffled = {"extra": y} | dict(reversed(columns.items()))
    assert_allclose(fit.predict(make(shuffled)), plain.predict(X))


@LIBRARIES
def test_numeric_frames_and_columns(make, table):
    _, X, y = table
    frame, rows = make(dict(zip("vwxyz", X.T, strict=True))), make({"y": y, "w": 1 + X[:, 3]})
    fit = l0glm.fit(frame, rows["y"], weights=rows["w"])
    assert_allclose(fit.coef, l0glm.fit(X, y, weights=1 + X[:, 3]).coef)
    assert fit.feature_names == list("vwxyz")


@LIBRARIES
@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1.0, None, 2.0, 3.0], "row 1"),
        ([1, None, 2, 3], "row 1"),
        ([True, None, False, True], "missing value at row 1"),
        (["u", None, "v", "u"], "missing value at row 1"),
        (["u", "", "v", "u"], "missing value at row 1"),
        (["1", "1,5", "2", "3"], "'1,5' at row 1"),
        (["1", "?", "2", "3"], r"'\?' at row 1"),
        (["u", "u ", "v", "u"], "spaces"),
        (["caf\u00e9", "cafe\u0301", "v", "v"], "spelling"),
    ],
)
def test_bad_columns_are_named(make, values, message):
    with pytest.raises(ValueError, match=message) as error:
        l0glm.fit(make({"fine": [1.0, 2, 4, 3], "bad": values}), [1.0, 2, 3, 5])
    assert "'bad'" in str(error.value)


@LIBRARIES
def test_predict_refuses_other_columns(make, table):
    columns, _, y = table
    fit = l0glm.fit(make(columns), y)
    with pytest.raises(ValueError, match="'city' has level 'Riga'"):
        fit.predict(make(columns | {"city": ["Riga"] * len(y)}))
    with pytest.raises(ValueError, match="lacks column 'city'"):
        fit.predict(make({"a": columns["a"]}))


def test_repeated_names_and_dates_are_refused():
    with pytest.raises(ValueError, match="more than one column 'a'"):
        l0glm.fit(pd.DataFrame(np.eye(2), columns=["a", "a"]), [1, 2])
    with pytest.raises(TypeError, match="'day'"):
        l0glm.fit(pd.DataFrame({"day": pd.date_range("2020", periods=2)}), [1, 2])


@pytest.mark.parametrize(
    "dtype", ["Float64", "double[pyarrow]", object, pd.SparseDtype(float, 0), "Sparse[float]"]
)
def test_pandas_dtypes(dtype, table):
    _, X, y = table
    fit = l0glm.fit(pd.DataFrame(X).astype(dtype), y)
    assert_allclose(
        fit.predict(pd.DataFrame(X).astype(dtype).iloc[:, ::-1]), l0glm.fit(X, y).predict(X)
    )


def test_many_levels_are_sparse(rng):
    frame = pd.DataFrame({"id": pd.Categorical(np.arange(6000) % 2000), "a": rng.normal(size=6000)})
    assert sparse.issparse(read_matrix(frame).data)
    assert l0glm.fit(frame, frame["a"] + rng.normal(size=6000)).selected == ["a"]


def test_options_speak_of_the_frames_columns(table):
    columns, _, y = table
    frame = pd.DataFrame(columns)
    assert l0glm.fit(frame, y, always_include="city", max_features=0).support.tolist() == [1, 2]
    assert "noise" in l0glm.fit(frame, y, groups=[0, 1, 0, 2]).selected
    assert "flag" not in l0glm.fit(frame, y, nonnegative=[False, False, False, True]).selected
    assert "city[Bern]" in l0glm.fit(frame, y, intercept=False).feature_names
    with pytest.raises(ValueError, match="splits 'city'"):
        l0glm.fit(frame, y, groups=range(5))
    assert l0glm.tune(frame, y, criterion="cv").best.feature_names[1] == "city[Oslo]"


@pytest.mark.parametrize("name", ["y", "weights", "frequency", "offset"])
def test_a_different_index_is_refused(name, table):
    columns, _, y = table
    with pytest.raises(ValueError, match=f"index of {name} differs"):
        l0glm.fit(pd.DataFrame(columns), **({"y": y} | {name: pd.Series(np.ones(len(y)))[::-1]}))


ORDER = ["low", "mid", "high"]


def _arrow(labels):
    return pa.array(pd.Categorical(labels, ORDER, ordered=True))


@pytest.mark.parametrize(
    "make",
    [
        lambda labels: pd.Series(pd.Categorical(labels, ORDER, ordered=True)),
        lambda labels: pd.DataFrame({"y": pd.Categorical(labels, ORDER, ordered=True)}),
        lambda labels: pl.Series(labels, dtype=pl.Enum(ORDER)),
        lambda labels: pa.chunked_array([_arrow(labels)]),
        _arrow,
    ],
)
def test_categories_order_the_classes(make, table):
    _, X, y = table
    codes = np.digitize(y, [-1, 1])
    fit = l0glm.fit(X, make([ORDER[code] for code in codes]), "ordinal")
    assert fit.classes.tolist() == ORDER
    assert_allclose(fit.coef, l0glm.fit(X, codes, "ordinal").coef)


def test_real_table_is_the_same_from_every_reader(data_folder):
    path = data_folder / "hitters.csv"
    first, second = pd.read_csv(path).dropna(), pl.read_csv(path).drop_nulls()
    one = l0glm.fit(first.drop(columns=["Player", "Salary"]), first["Salary"], penalty="bic")
    two = l0glm.fit(second.drop("Player", "Salary"), second["Salary"], penalty="bic")
    assert "Division[W]" in one.selected
    assert_allclose(one.coef, two.coef)


def test_a_count_that_no_column_reaches_is_refused():
    X, y = np.array([[1.0, 0], [0, 1], [-1, 0], [1, 1]]), [1, 2, 3, 4]
    for form in (X, sparse.csr_array(X)):
        with pytest.raises(ValueError, match="positive at row 2"):
            l0glm.nnpois(form, y, intercept=False)
    assert l0glm.nnpois(X, y, intercept=False, offset=np.ones(4)).converged


def test_levels_that_differ_in_case_are_kept_with_a_warning():
    with pytest.warns(UserWarning, match="'AA' and 'Aa'"):
        fit = l0glm.fit(pd.DataFrame({"gene": ["AA", "Aa", "b", "b"]}), [1, 2, 3, 5])
    assert fit.feature_names == ["gene[Aa]", "gene[b]"]


def test_a_lazy_frame_is_refused():
    with pytest.raises(TypeError, match="collect it"):
        l0glm.fit(pl.LazyFrame({"a": [1.0, 2.0]}), [1, 2])


def test_a_missing_extra_is_named(monkeypatch, table):
    monkeypatch.setitem(sys.modules, "formulaic", None)
    with pytest.raises(ImportError, match=r"l0glm\[formula\]"):
        l0glm.from_formula("a ~ city", pd.DataFrame(table[0]))


def test_a_polars_object_column_is_read_beyond_its_first_row(rng):
    mixed = pl.Series([1.0] * 19 + ["x"], dtype=pl.Object)
    with pytest.raises(TypeError, match="column 'mixed'"):
        l0glm.fit(pl.DataFrame({"a": rng.random(20), "mixed": mixed}), rng.random(20))
