"""Every function and estimator shows the options that `FitOptions` declares."""

import pickle
import pydoc
import re
from inspect import Parameter, signature
from typing import get_args

import pytest

import l0glm
from l0glm.sklearn import L0Classifier, L0Regressor

DEFAULTS = {name: get_args(hint)[1] for name, hint in l0glm.FitOptions.__annotations__.items()}


def defaults_of(function):
    return {name: each.default for name, each in signature(function).parameters.items()}


@pytest.mark.parametrize(
    "function",
    [l0glm.fit, l0glm.from_formula, l0glm.tune, l0glm.select, l0glm.stability, l0glm.Fit.summary],
)
def test_signatures_spell_out_the_options(function):
    own = {"ridge": None} if function is l0glm.tune else {}
    assert defaults_of(function).items() >= (DEFAULTS | own).items()
    assert all(
        each.kind != Parameter.VAR_KEYWORD for each in signature(function).parameters.values()
    )
    assert "max_features: int | None = None" in pydoc.plain(pydoc.render_doc(function))


def test_nnpois_shows_its_own_defaults():
    expected = DEFAULTS | {"family": "poisson", "link": "identity", "nonnegative": True}
    assert defaults_of(l0glm.nnpois).items() >= expected.items()


def test_fit_describes_each_parameter():
    assert re.findall(r"(?m)^(\w+)\n    ", l0glm.fit.__doc__) == list(defaults_of(l0glm.fit))


@pytest.mark.parametrize("estimator", [L0Regressor, L0Classifier])
def test_estimators_take_every_option_that_is_not_per_row(estimator):
    expected = DEFAULTS | {"family": "auto", "penalty": "eaicc"}
    expected["fit_intercept"] = expected.pop("intercept")
    per_row = {"weights", "frequency", *signature(estimator.fit).parameters}
    assert estimator().get_params() == {k: v for k, v in expected.items() if k not in per_row}


def test_an_estimator_pickled_before_an_option_existed_gets_its_default():
    old = L0Regressor(max_features=3)
    del old.gamma
    assert pickle.loads(pickle.dumps(old)).get_params() == L0Regressor(max_features=3).get_params()
