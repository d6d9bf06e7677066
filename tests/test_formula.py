import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import l0glm


@pytest.fixture
def data(rng):
    n = 300
    frame = pd.DataFrame({"a": rng.normal(size=n), "b": rng.integers(1, 4, n), "c": rng.random(n)})
    frame["g"], frame["w"] = rng.choice(["u", "v", "x"], n), rng.uniform(1, 2, n)
    return frame.assign(y=frame.a + 2 * (frame.b == 2) + rng.normal(size=n))


@pytest.mark.parametrize("terms", ["a + C(b) + bs(c, df=4)", "a * g - 1", "np.log(c) + I(a**2)"])
def test_unpenalised_equals_statsmodels(data, terms):
    fit = l0glm.from_formula(f"y ~ {terms}", data, penalty=0, weights="w")
    expected = smf.wls(f"y ~ {terms}", data, weights=data.w).fit().fittedvalues
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(data[:5]), expected[:5], atol=1e-7)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_terms_are_selected_whole(data, make):
    frame = make(data.to_dict("list"))
    fit = l0glm.from_formula("y ~ a + C(b) + bs(c, df=4) + g", frame)
    assert fit.selected == ["a", "C(b)[T.2]", "C(b)[T.3]"]
    assert_allclose(fit.predict(frame), smf.ols("y ~ a + C(b)", data).fit().fittedvalues)


def test_left_sides_and_options(data):
    assert l0glm.from_formula("y ~ .", data, weights="w").feature_names[-1] == "g[T.x]"
    assert l0glm.from_formula("g ~ a", data, "multinomial").classes.tolist() == ["u", "v", "x"]
    assert l0glm.from_formula("y + c ~ a", data).coef.shape == (1, 2)
    assert l0glm.from_formula("y ~ 1", data).intercept == pytest.approx(data.y.mean())
    assert l0glm.from_formula("y ~ g", data, always_include="g").selected == ["g[T.v]", "g[T.x]"]
    assert len(l0glm.from_formula("y ~ g", data, intercept=False).coef) == 3
    timed = data.assign(time=np.exp(-data.y), event=data.c < 0.8)
    assert l0glm.from_formula("time + event ~ a + g", timed, "cox").selected == ["a"]
    assert len(l0glm.from_formula("time + event ~ g - 1", timed, "cox").coef) == 2


def test_bad_data_is_named(data):
    with pytest.raises(ValueError, match="'c' has a missing value at row 0"):
        l0glm.from_formula("y ~ bs(c, df=4)", data.assign(c=data.c.shift()))
    with pytest.raises(ValueError, match="absent"):
        l0glm.from_formula("y ~ absent", data)
    fit = l0glm.from_formula("y ~ C(b) + g", data, penalty=0)
    with pytest.raises(ValueError, match="'g' has level 'new'"):
        fit.predict(data.assign(g="new"))
    with pytest.raises(ValueError, match="'b' has level 7"):
        fit.predict(data.assign(b=7))


def test_odd_names_and_large_integers(data):
    data = data.assign(**{"my col": data.c, "df": np.nan, "big": data.b * 10**10})
    fit = l0glm.from_formula("y ~ bs(`my col`, df=4) + I(big**2)", data, penalty=0)
    expected = smf.ols("y ~ bs(c, df=4) + I(b**2)", data).fit().fittedvalues
    assert_allclose(fit.predict(data), expected, atol=1e-7)


@pytest.mark.parametrize("left", ["scale(y)", "center(y)", "np.exp(y)", "Q('y')", "I(y - 0 * a)"])
def test_the_response_is_no_predictor(data, left):
    names = l0glm.from_formula(f"{left} ~ .", data[["a", "c", "y"]]).feature_names
    assert names == (["c"] if "* a" in left else ["a", "c"])


@pytest.mark.parametrize("left", ["y - c", "y / c", "y * c", "y:c", "y^2", "-y", "y + 1", "2 * y"])
def test_arithmetic_on_the_left_needs_i(data, left):
    with pytest.raises(ValueError, match=r"write I\("):
        l0glm.from_formula(f"{left} ~ a", data)


def test_a_difference_as_the_response(data):
    slope = np.polyfit(data.a, data.y - data.c, 1)[0]
    assert l0glm.from_formula("I(y - c) ~ a", data).coef[0] == pytest.approx(slope)


@pytest.mark.parametrize("name", ["Intercept", 0, 1, 7])
@pytest.mark.parametrize("terms", [".", ". - 1", "`{}` + c", "I(`{}` * 1) + c"])
def test_names_that_look_like_the_constant(data, name, terms):
    frame = data[["a", "c", "y"]].rename(columns={"a": name})
    fit = l0glm.from_formula("y ~ " + terms.format(name), frame, penalty=0)
    expected = smf.ols("y ~ a + c" + " - 1" * ("- 1" in terms), data).fit().fittedvalues
    assert_allclose(fit.predict(frame), expected)
    assert "I(" in terms or fit.feature_names == [str(name), "c"]


def test_integer_names_throughout(data):
    frame = pd.DataFrame(data[["a", "y", "w"]].to_numpy())
    fit = l0glm.from_formula("`1` ~ .", frame, weights="2")
    assert fit.selected == ["0"]
    assert fit.coef[0] == pytest.approx(smf.wls("y ~ a", data, weights=data.w).fit().params["a"])


@pytest.mark.parametrize(
    ("code", "truth"),
    [
        ("I(p + q)", lambda p, q, k: 1.0 * p + q),
        ("I(p - q)", lambda p, q, k: 1.0 * p - q),
        ("I(~p)", lambda p, q, k: 1.0 - p),
        ("I(p & q)", lambda p, q, k: 1.0 * p * q),
        ("I(p | (k > 110))", lambda p, q, k: 1.0 * (p | (k > 110))),
        ("I((k > 105) + (k > 110))", lambda p, q, k: 1.0 * (k > 105) + (k > 110)),
        ("I(k * k)", lambda p, q, k: k**2.0),
    ],
)
@pytest.mark.parametrize("factors", ["", " + C(p) + C(k)"])
def test_bools_and_small_integers_compute_as_in_r(rng, code, truth, factors):
    p, q, k = rng.random(90) < 0.5, rng.random(90) < 0.5, rng.choice([100, 107, 120], 90)
    frame = pd.DataFrame({"p": p, "q": q, "k": k.astype(np.int8), "y": 3 * truth(p, q, k)})
    fit = l0glm.from_formula(f"y ~ {code}{factors}", frame, always_include=0, max_features=0)
    assert fit.coef[0] == pytest.approx(3)
    assert_allclose(fit.predict(frame), frame.y, atol=1e-6)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ a b", "Missing operator"),
        ("y ~ I(b^2)", "no power"),
        ("y ~ C(b) + I(b^2)", "no power"),
        ("y ~ y + a", "both sides"),
        ("cbind(y, c) ~ a", "trials as weights"),
        ("y ~ a + offset(np.log(c))", "offset argument"),
    ],
)
def test_errors_are_plain_advice(data, formula, message):
    with pytest.raises(ValueError, match=message) as caught:
        l0glm.from_formula(formula, data)
    assert "\x1b" not in str(caught.value)
