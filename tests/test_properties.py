"""Any shape, dtype and mix of options gives a coherent fit or a clear refusal."""

import warnings

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import l0glm
from simulation import FAMILY_LINKS, predictor, respond

COLUMNS = {
    "normal": lambda rng, shape: rng.standard_normal(shape),
    "positive": lambda rng, shape: 3 * rng.random(shape),
    "rare": lambda rng, shape: 1.0 * (rng.random(shape) < 0.08),
    "heavy": lambda rng, shape: rng.standard_cauchy(shape).clip(-100, 100),
    "twins": lambda rng, shape: rng.integers(0, 3, (shape[0], 3))[:, rng.integers(0, 3, shape[1])],
}
DTYPES = ["f8", "f4", "f2", ">f8", "i1", "i4", "i8", "?"]
FORMS = [np.ascontiguousarray, np.asfortranarray, lambda X: sparse.csr_array(X.astype(float))]
OPTIONS = {
    "intercept": lambda rng, n, p: False,
    "nonnegative": lambda rng, n, p: rng.random(p) < 0.7,
    "weights": lambda rng, n, p: rng.choice([0, 0.5, 1, 7], n),
    "frequency": lambda rng, n, p: rng.integers(0, 4, n),
    "offset": lambda rng, n, p: 0.1 * rng.random(n),
    "dispersion": lambda rng, n, p: 1.0,
    "always_include": lambda rng, n, p: rng.permutation(p)[:2],
    "groups": lambda rng, n, p: rng.integers(0, p // 2 + 1, p),
    "shared_support": lambda rng, n, p: True,
    "max_features": lambda rng, n, p: int(rng.integers(0, 5)),
    "n_candidates": lambda rng, n, p: 10 * p + 2,
    "start": lambda rng, n, p: rng.choice([0, 0.1, -1], p),
    "relaxed": lambda rng, n, p: False,
    "method": lambda rng, n, p: "adaptive_ridge",
    "gamma": lambda rng, n, p: 1.0,
}
#: Every refusal that these inputs can earn.
REFUSALS = (
    "is refused for multinomial", "all are zero", "start is all zeros", "at least two classes",
    "has no events", "penalty=0 asks for", "keep every mean valid", "undefined",
    "needs its thresholds", "where neither a column",
)  # fmt: skip


@st.composite
def problems(draw):
    family, link = draw(st.sampled_from(FAMILY_LINKS))
    n = draw(st.sampled_from([30, 1, 2, 3, 5, 9, 17, 65, 130]))
    p = draw(st.sampled_from([5, 0, 1, 2, 7, 16, 33, 300]))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    X = COLUMNS[draw(st.sampled_from(list(COLUMNS)))](rng, (n, p))
    X = X.astype(draw(st.sampled_from(DTYPES)))
    eta = predictor(family, link, np.tanh(X[:, :2].astype(float) / 2).sum(axis=1) * 2)
    if family.name == "multinomial":
        eta = np.outer(eta, [-1, 0, 1])
    elif family.rowwise and draw(st.booleans()):
        eta = np.outer(eta, np.ones(draw(st.integers(1, 3))))
    names = draw(st.lists(st.sampled_from(list(OPTIONS)), max_size=4, unique=True))
    options = {name: OPTIONS[name](rng, n, p) for name in names}
    options["penalty"] = draw(st.sampled_from(["eaicc", "aic", "ebic", "mbic2", 0, 0.5, 1e9]))
    X = draw(st.sampled_from(FORMS))(X)
    return X, respond(rng, family, link, eta), {"family": family, "link": link} | options


def fit_or_refusal(X, y, options, threads):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", l0glm.ConvergenceWarning)
        try:
            fit = l0glm.fit(X, y, **options, n_threads=threads)
        except ValueError as error:
            assert any(refusal in str(error) for refusal in REFUSALS), error
            return None
    assert bool(caught) == (not np.all(fit.converged))
    return fit


@settings(max_examples=600)
@given(problems())
def test_fits_are_coherent(problem):
    X, y, options = problem
    fit = fit_or_refusal(X, y, options, threads=1)
    if fit is None:
        return
    assert np.isfinite(fit.coef).all()
    assert not np.isnan(fit.intercept).any()
    assert not np.delete(fit.coef, fit.support, axis=0).any()
    if np.all(fit.converged):
        assert np.isfinite(fit.deviance).all()
        assert np.isnan(fit.loglik) == (not fit.family.has_likelihood)
        assert np.isfinite(fit.predict(X, offset=options.get("offset"), kind="link")).all()
    assert str(fit.summary())

    mandatory = options.get("always_include", [])
    assert set(mandatory) <= set(fit.support)
    assert (fit.coef[options.get("nonnegative", [])] >= 0).all()
    if "groups" not in options:
        free = np.delete(fit.coef, mandatory, axis=0)
        assert np.all(np.count_nonzero(free, axis=0) <= options.get("max_features", np.inf))
        if "start" in options:
            assert not free[np.delete(options["start"], mandatory) == 0].any()
    assert_allclose(fit_or_refusal(X, y, options, threads=2).coef, fit.coef, rtol=1e-9)
