"""Formulas as R users type them, in every function; and frames that lack unselected columns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import l0glm
from l0glm.families import Cox


@pytest.fixture
def trial(rng):
    data = pd.DataFrame(rng.standard_normal((200, 4)), columns=["a", "b", "c", "o"])
    data["site"], data["arm"] = rng.choice(["x", "y", "z"], (2, 200))
    data["time"] = rng.exponential(np.exp(data.a + 2 * (data.arm == "y")))
    data["status"], data["id"] = rng.choice([1, 2, 2], 200), np.arange(200) // 2
    return data


def test_special_terms_equal_their_arguments(trial):
    formula = "Surv(time, status == 2) ~ strata(site) + a + offset(o) + b + cluster(id)"
    fit = l0glm.from_formula(formula, trial, "cox", penalty=0)
    y = np.column_stack([trial.time, trial.status == 2])
    options = {"offset": trial.o, "cluster": trial.id, "penalty": 0}
    plain = l0glm.fit(trial[["a", "b"]], y, Cox(strata=trial.site), **options)
    assert_allclose(fit.coef, plain.coef)
    assert_allclose(fit.covariance, plain.covariance)
    expected = plain.predict(trial, kind="survival", offset=trial.o, strata=trial.site)
    assert_allclose(fit.predict(trial, kind="survival"), expected)


@pytest.mark.parametrize(
    ("formula", "family", "advice"),
    [
        ("Surv(time, status == 2) ~ a", "gaussian", 'family="cox"'),
        ("time + I(status == 2) ~ a", "gaussian", 'family="cox"'),
        ("Surv(time, event=status) ~ a", "cox", r"write Surv\(time, event\)"),
        ("status ~ a + offset(log(time))", "poisson", r"\+ offset\(column\)"),
        ("Surv(time, status > 1) ~ a + strata(site, arm)", "cox", r"\+ strata\(column\)"),
        ("Surv(time, status > 1) ~ a:strata(site)", "cox", r"\+ strata\(column\)"),
        ("cbind(status, 2 - status) ~ a", "binomial", "trials as weights"),
    ],
)
def test_other_spellings_show_ours(trial, formula, family, advice):
    with pytest.raises(ValueError, match=advice):
        l0glm.from_formula(formula, trial, family)


def test_tune_and_stability_take_formulas(trial):
    call = "Surv(time, status == 2) ~ a + b + c + arm", trial, "cox"
    fit = l0glm.from_formula(*call)
    assert_allclose(l0glm.tune(*call).best.predict(trial), fit.predict(trial), rtol=1e-6)
    assert_allclose(l0glm.stability(*call, n_resamples=10).frequency[:3], [1, 0, 0], atol=0.21)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_predict_needs_only_the_selected_columns(trial, kind):
    by_frame = l0glm.fit(trial[["site", "b", "arm", "a"]], np.log(trial.time))
    by_formula = l0glm.from_formula("np.log(time) ~ site + bs(b, df=4) + arm + center(a)", trial)
    assert by_frame.selected == ["arm[y]", "arm[z]", "a"]
    expected = by_frame.intercept + by_frame.coef[-1] * trial.a
    expected += trial.arm.map({"x": 0, "y": by_frame.coef[3], "z": by_frame.coef[4]})
    for fit in by_frame, by_formula:
        for rows in trial[["a", "arm"]], trial.assign(b=np.nan, site="new"):
            assert_allclose(fit.predict(kind(rows[:5].to_dict("list"))), expected[:5])
        with pytest.raises(ValueError, match="arm"):
            fit.predict(trial[["a", "b"]])


def test_responses_keep_their_names(trial):
    fit = l0glm.from_formula("b + c ~ a", trial, penalty=0)
    assert fit.response_names == ["b", "c"]
    assert [row.part for row in fit.summary().rows] == ["b", "b", "c", "c"]
