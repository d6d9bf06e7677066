import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import l0glm
from l0glm.sklearn import L0Classifier, L0Regressor


@parametrize_with_checks([L0Regressor(), L0Classifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [L0Regressor, L0Classifier])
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
    selector = SelectFromModel(L0Regressor(), threshold=1e-300).fit(X, y)
    assert selector.get_support(indices=True).tolist() == [3, 7]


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
