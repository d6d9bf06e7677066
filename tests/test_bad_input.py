"""Bad input gets an error that names the argument and the place."""

import numpy as np
import pytest
from scipy import sparse

import l0glm
from l0glm import families
from simulation import simulate

N, P = 30, 4
X, Y, _ = simulate(n=N, p=P)
ONES = np.ones(N)
CLASSES = np.arange(N) % 3
SURVIVAL = np.column_stack([np.arange(N) + 1.0, ONES])


def changed(array, place, value):
    array = np.array(array, float)
    array[place] = value
    return array


BAD_VALUES = [
    ({"X": X[:, 0]}, "X.*two dimensions"),
    ({"X": X[:0], "y": Y[:0]}, "X.*rows"),
    ({"X": [[1, 2], [3]]}, "X.*rectangular"),
    ({"X": np.ma.masked_invalid(changed(X, (3, 2), np.nan))}, "X.*row 3, column 2"),
    ({"X": changed(X, (3, 2), 1e200)}, "X.*row 3, column 2"),
    ({"y": Y[1:]}, "y must have 30 rows"),
    ({"y": np.ones((N, 2, 2))}, "y must have"),
    ({"y": changed(Y, 4, np.nan)}, "y.*row 4"),
    ({"y": changed(X, (4, 1), np.inf)}, "y.*row 4, channel 1"),
    ({"y": changed(ONES, 4, -1), "family": "poisson"}, "y.*row 4"),
    ({"y": changed(ONES, 4, -1), "family": "negative_binomial"}, "y.*row 4"),
    ({"y": changed(ONES, 4, -1), "family": "tweedie"}, "y.*row 4"),
    ({"y": changed(ONES, 4, 0), "family": families.Tweedie(2.5)}, "y.*row 4"),
    ({"y": changed(ONES, 4, 0), "family": "gamma"}, "y.*row 4"),
    ({"y": changed(ONES, 4, 0), "family": "inverse_gaussian"}, "y.*row 4"),
    ({"y": CLASSES, "family": "binomial"}, "y.*row 2"),
    ({"y": CLASSES / 2, "family": "binomial"}, "y.*trials.*row 1"),
    ({"y": CLASSES.astype(str), "family": "binomial"}, "y.*two labels"),
    ({"y": ONES, "family": "multinomial"}, "y.*two classes"),
    ({"y": changed(CLASSES, 4, np.nan), "family": "ordinal"}, "y.*row 4"),
    ({"y": SURVIVAL, "family": "multinomial"}, "y.*no channels"),
    ({"y": ONES, "family": "cox"}, "y.*time and event"),
    ({"y": changed(SURVIVAL, (4, 0), -1), "family": "cox"}, "y.*time.*row 4"),
    ({"y": changed(SURVIVAL, (4, 1), 2), "family": "cox"}, "y.*event.*row 4"),
    ({"y": SURVIVAL * [1, 0], "family": "cox"}, "y has no events"),
    ({"y": SURVIVAL, "family": families.Cox(strata=[1, 2])}, "strata"),
    ({"family": "normal"}, "family 'normal'.*gaussian"),
    ({"link": "logit"}, "link.*gaussian.*identity"),
    ({"penalty": "aicc"}, "penalty 'aicc'"),
    ({"penalty": -1}, "penalty"),
    ({"penalty": np.nan}, "penalty"),
    ({"weights": changed(ONES, 4, -1)}, "weights.*row 4"),
    ({"weights": changed(ONES, 4, np.inf)}, "weights.*row 4"),
    ({"weights": ONES[1:]}, "weights.*shape"),
    ({"weights": 0 * ONES}, "weights.*zero"),
    ({"y": X, "weights": np.ones((N, 2))}, "weights.*shape"),
    ({"frequency": changed(ONES, 4, 1.5)}, "frequency.*row 4"),
    ({"frequency": changed(ONES, 4, -1)}, "frequency.*row 4"),
    ({"offset": changed(ONES, 4, np.nan)}, "offset.*row 4"),
    ({"offset": X}, "offset.*shape"),
    ({"dispersion": 0}, "dispersion"),
    ({"dispersion": [1, 2]}, "dispersion"),
    ({"y": CLASSES, "family": "poisson", "dispersion": 2}, "dispersion.*quasipoisson"),
    ({"always_include": [4]}, "always_include.*4"),
    ({"always_include": ["age"]}, "always_include.*'age'"),
    ({"always_include": [True, False]}, "always_include.*length 4"),
    ({"groups": [0, 0, 1]}, "groups"),
    ({"nonnegative": [True, False]}, "nonnegative.*length 4"),
    ({"max_features": -1}, "max_features"),
    ({"n_candidates": 0}, "n_candidates"),
    ({"start": np.zeros(P)}, "start.*zeros"),
    ({"start": np.ones(P + 1)}, "start.*shape"),
    ({"start": [1, 1, np.nan, 1]}, "start"),
    ({"method": "lasso"}, "method 'lasso'"),
    ({"gamma": 0}, "gamma"),
    ({"n_threads": 0}, "n_threads"),
    ({"y": CLASSES, "family": "multinomial", "nonnegative": True}, "nonnegative.*multinomial"),
    ({"y": CLASSES, "family": "multinomial", "offset": ONES}, "offset.*multinomial"),
    ({"y": CLASSES, "family": "ordinal", "intercept": False}, "intercept.*ordinal"),
    ({"y": ONES, "family": "gamma", "link": "identity", "intercept": False}, "intercept"),
]
BAD_TYPES = [
    {"X": X * 1j},
    {"X": X.astype(str)},
    {"X": sparse.csr_array(X * 1j)},
    {"y": Y.astype(str)},
    {"family": 3},
    {"penalty": None},
    {"penalty": True},
    {"intercept": "no"},
    {"nonnegative": [0, 2]},
    {"always_include": [0.5]},
    {"max_features": 2.5},
    {"shared_support": "yes"},
    {"relaxed": None},
    {"n_threads": 1.5},
]


@pytest.mark.parametrize(("arguments", "message"), BAD_VALUES, ids=[m for _, m in BAD_VALUES])
def test_bad_values(arguments, message):
    with pytest.raises(ValueError, match=message):
        l0glm.fit(**({"X": X, "y": Y} | arguments))


@pytest.mark.parametrize("arguments", BAD_TYPES, ids=lambda arguments: next(iter(arguments)))
def test_bad_types(arguments):
    with pytest.raises(TypeError, match=next(iter(arguments))):
        l0glm.fit(**({"X": X, "y": Y} | arguments))


@pytest.mark.parametrize("value", [np.nan, -np.inf])
@pytest.mark.parametrize(
    "form", [np.asarray, np.asfortranarray, np.float32, sparse.csr_array], ids=lambda f: f.__name__
)
@pytest.mark.parametrize(("n", "p"), [(30, 8), (100, 700), (5000, 8)])
def test_x_that_is_not_finite(value, form, n, p):
    design, y, _ = simulate(n=n, p=p)
    design = form(changed(design, (n - 1, 6), value))
    for options in (
        {},
        {"penalty": 0, "start": np.arange(p) < 2},
        {"weights": np.arange(n) < n - 1},
    ):
        with pytest.raises(ValueError, match=f"X.*row {n - 1}, column 6"):
            l0glm.fit(design, y, **options)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (families.Tweedie, "power", 0.5),
        (families.NegativeBinomial, "theta", 0),
        (families.Cox, "ties", "exact"),
    ],
)
def test_bad_family_parameters(kind, name, value):
    with pytest.raises(ValueError, match=name):
        kind(**{name: value})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": X[:, :3]}, "X must have 4 columns"),
        ({"X": changed(X, (3, 0), np.nan)}, "X.*row 3, column 0"),
        ({"offset": ONES[1:]}, "offset"),
        ({"kind": "mean"}, "kind"),
        ({"kind": "class"}, "kind"),
        ({"kind": "survival"}, "kind"),
    ],
)
def test_bad_predictions(arguments, message):
    with pytest.raises(ValueError, match=message):
        l0glm.fit(X, Y, penalty=0).predict(**({"X": X} | arguments))
