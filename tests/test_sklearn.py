import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import l0glm
from l0glm.sklearn import L0Classifier, L0ClassifierCV, L0Regressor, L0RegressorCV, L0Selector
from simulation import simulate

KINDS = [L0Regressor, L0Classifier, L0RegressorCV, L0ClassifierCV, L0Selector]


@pytest.mark.filterwarnings("ignore:No features were selected")
@parametrize_with_checks([kind() for kind in KINDS])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", KINDS)
def test_column_names(kind):
    check_dataframe_column_names_consistency(kind.__name__, kind())


@pytest.fixture
def data(rng):
    X = rng.normal(size=(200, 12))
    return X, 2 * X[:, 3] - X[:, 7] + rng.normal(size=200)


def test_meta_estimators(data):
    X, y = data
    pipeline = make_pipeline(StandardScaler(), L0Classifier())
    search = GridSearchCV(pipeline, {"l0classifier__penalty": [1e4, "bic"]}).fit(X, y > 0)
    assert search.best_params_ == {"l0classifier__penalty": "bic"}


def test_the_selector_reads_each_kind_of_target(data):
    X, y = data
    survival = np.rec.fromarrays([np.ones(200, bool), np.exp(y)])
    grades = np.digitize(y, [-1, 1])
    targets = {"gaussian": y, "binomial": np.where(y > 0, "a", "b"), "multinomial": grades}
    for family, target in (targets | {"cox": survival}).items():
        selector = L0Selector().fit(X, target)
        assert selector.result_.family.name == family
        assert_allclose(selector.transform(X), X[:, [3, 7]])


def test_the_selector_keeps_a_categorical_column_whole(data):
    X, y = data
    site, grade = np.array(list("abcd") * 50), np.array(list("xyz"))[np.digitize(X[:, 7], [-1, 1])]
    frame = pd.DataFrame({"site": site, "grade": grade, "noise": X[:, 0], "dose": X[:, 3]})
    kept = L0Selector().set_output(transform="pandas").fit_transform(frame, y)
    assert kept.equals(frame[["grade", "dose"]])


@pytest.mark.parametrize("one_se", [False, True])
def test_cross_validated_estimators_give_tunes_choice(data, one_se):
    X, y = data[0], np.where(data[1] > 0, "ill", "well")
    tuning = l0glm.tune(X, y, "binomial", criterion="cv")
    chosen, model = (
        tuning.one_se if one_se else tuning.best,
        L0ClassifierCV(one_se=one_se).fit(X, y),
    )
    assert_allclose(model.coef_[0], chosen.coef)
    assert (model.penalty_, model.ridge_) == (
        tuning.penalties[tuning.fits.index(chosen)],
        chosen.ridge,
    )
    assert (
        model.tuning_.best.predict(X, kind="class") == tuning.best.predict(X, kind="class")
    ).all()
    assert L0RegressorCV(ridge=3).fit(*data).ridge_ == 3


@pytest.mark.parametrize("kind", [L0Regressor, L0RegressorCV])
def test_cox_is_scored_by_concordance(kind, rng):
    X, y, _ = simulate("cox")
    X, time, event, w = X.round(), y[:, 0].round(1), y[:, 1] > 0, rng.random(200)
    target = np.rec.fromarrays([event, time], names=["status", "days"])
    model = kind().fit(X, target)
    risk = model.predict(X)
    outlives = (time > time[:, None]) | ((time == time[:, None]) & ~event)
    pairs = outlives * np.outer(w * event, w)
    expected = np.average((1 + np.sign(risk[:, None] - risk)) / 2, weights=pairs)
    assert model.score(X, target, w) == pytest.approx(expected)
    assert cross_val_score(kind("cox"), X, target, cv=2).min() > 0.6


def test_fractional_weights_sum_to_the_effective_size(data, rng):
    X, y = data
    w = rng.random(200)
    expected = l0glm.fit(X, y > 0, "binomial", weights=w * w.sum() / (w @ w))
    assert L0Classifier().fit(X, y > 0, 7 * w).result_.loglik == pytest.approx(expected.loglik)


def test_ordinal_frame(data):
    X, y = data
    frame = pd.DataFrame({"a": X[:, 3], "b": np.where(X[:, 7] > 0, "up", "down")})
    grades = pd.Series(pd.cut(y, [-99, -1, 1, 99], labels=["low", "mid", "high"]))
    model = L0Classifier("ordinal").fit(frame, grades)
    assert model.classes_.tolist() == ["high", "low", "mid"]
    expected = l0glm.fit(frame, grades, "ordinal").predict(frame)
    assert_allclose(model.predict_proba(frame), expected[:, [2, 0, 1]])
    assert (model.classes_[model.decision_function(frame).argmax(1)] == model.predict(frame)).all()
