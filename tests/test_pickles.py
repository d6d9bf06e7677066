"""fits-format-1.pickle holds (fit, X, predictions) for several families. Never regenerate it."""

import io
import pickle
from pathlib import Path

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
