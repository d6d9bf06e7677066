"""Pickles that 0.1.0 wrote, of simulated data. Never regenerate them.

fits-format-1.pickle holds (fit, X, predictions) for several families. results-0.1.0.pickle holds
each kind of result, with its data and what it predicted.
"""

import io
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

STORED = Path(__file__).with_name("fits-format-1.pickle").read_bytes()


def test_stored_fits_still_work():
    for fit, X, expected in pickle.loads(STORED):
        assert_allclose(fit.predict(X), expected)
        assert fit.selected[0] in fit.summary()
        with pytest.raises(ValueError, match="read-only"):
            fit.coef[0] = 1


def test_a_pickle_names_no_private_class():
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(pickle.loads(STORED)))).load()
    assert {pair for pair in named if not pair[0].startswith("numpy")} == {("l0glm.results", "Fit")}


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
@pytest.mark.parametrize("saved_again", [False, True])
def test_every_kind_of_result_still_predicts(saved_again):
    stored = pickle.loads(Path(__file__).with_name("results-0.1.0.pickle").read_bytes())
    results = pickle.loads(pickle.dumps(stored["results"])) if saved_again else stored["results"]
    X, year, frame = stored["X"], stored["year"], pd.DataFrame(stored["columns"])
    found = {
        "formula": results["formula"].predict(frame),
        "formula offset": results["formula offset"].predict(frame, offset="o"),
        "frame": results["frame"].predict(frame),
        "offset": results["offset"].predict(X, offset=frame.o),
        "cox": results["cox"].predict(X + 2),
        "cox survival": results["cox"].predict(X + 2, kind="survival", times=[0.5, 1]),
        "tuning": results["tuning"].best.predict(X),
        "stability": results["stability"].frequency,
        "regressor": results["regressor"].predict(X),
        "classifier": results["classifier"].predict_proba(X),
    }
    for name, expected in stored["expected"].items():
        assert_allclose(found[name], expected, err_msg=name)
    underflowed = results["cox year"]
    assert_allclose(underflowed.predict(year), np.exp((year - year.mean(0)) @ underflowed.coef))
    with pytest.raises(ValueError, match="had an offset"):
        results["formula offset"].predict(frame)
