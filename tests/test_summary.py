import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import l0glm
from simulation import FAMILIES, label, simulate


@pytest.mark.parametrize(
    ("family", "reference"),
    [("gaussian", sm.families.Gaussian), ("poisson", sm.families.Poisson),
     ("binomial", sm.families.Binomial)],
)  # fmt: skip
def test_standard_errors_equal_statsmodels(family, reference):
    X, y, _ = simulate(family)
    fit = l0glm.fit(X, y, family, penalty="bic")
    expected = sm.GLM(y, sm.add_constant(X[:, fit.support]), reference()).fit().bse
    assert_allclose([row.standard_error for row in fit.summary().rows], expected, rtol=1e-3)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "gamma", "multinomial", "cox"])
@pytest.mark.parametrize("penalty", ["bic", "eaicc"])
def test_worsening_equals_separate_fits(family, penalty):
    X, y, _ = simulate(family, n=400)
    groups = np.array([0, 0, 1, 2, 3, 3, 3, 4])
    fit = l0glm.fit(X, y, family, penalty=penalty, groups=groups)
    summaries = [fit.summary(X, y)] + [fit.summary()] * (family == "gaussian")
    assert len(fit.support) and ("~" in fit.summary()) == (family != "gaussian")
    for j in fit.support:
        rest = fit.support[groups[fit.support] != groups[j]]
        smaller = l0glm.select(X, y, [rest], family, penalty=penalty, groups=groups)
        for summary in summaries:
            row = next(row for row in summary.rows if row.name == f"x{j}")
            assert row.worsening == pytest.approx(smaller.criterion() - fit.criterion(), abs=1e-4)


@pytest.mark.parametrize("shared", [False, True])
def test_channels(rng, shared):
    X = rng.normal(size=(80, 6))
    Y = X[:, :2] @ rng.uniform(1, 2, (2, 3)) + rng.normal(size=(80, 3))
    fit = l0glm.fit(X, Y, shared_support=shared)
    for quick, refitted in zip(fit.summary().rows, fit.summary(X, Y).rows, strict=True):
        assert quick.worsening == pytest.approx(refitted.worsening)
    assert f"{len(fit.summary().rows) - 4} more rows" in fit.summary(max_rows=4)
    with pytest.raises(ValueError, match="do not reproduce"):
        fit.summary(X, Y[::-1])


@pytest.mark.parametrize("family", FAMILIES, ids=label)
def test_every_family_lists_its_columns(family):
    X, y, _ = simulate(family)
    fit = l0glm.fit(X, y, family, penalty="aic")
    for summary in (fit.summary(), fit.summary(X, y)):
        rows = [row for row in summary.rows if row.worsening is not None]
        assert {row.name for row in rows} == set(fit.selected)
        assert all(row.standard_error > 0 and np.isfinite(row.worsening) for row in rows)


def test_notes_and_escaping(rng):
    frame = pd.DataFrame({"<b>": rng.normal(size=80), "z": rng.normal(size=80)})
    fit = l0glm.fit(frame, np.where(frame["<b>"] > 0, "sick", "fine"), "binomial", max_features=1)
    summary = fit.summary()
    for note in ("separated by <b>", "positive class is sick", "size cap"):
        assert note in summary
    assert "<b>" not in summary._repr_html_() and "&lt;b&gt;" in summary._repr_html_()


def test_overdispersed_standard_errors_are_the_quasi_ones(rng):
    X = rng.normal(size=(200, 4))
    y = rng.poisson(np.exp(1 + X[:, 0]) * rng.gamma(2, 0.5, 200))
    fit = l0glm.fit(X, y, "poisson")
    quasi = sm.GLM(y, sm.add_constant(X[:, fit.support]), sm.families.Poisson()).fit(scale="X2")
    summary = fit.summary()
    assert "overdispersed" in summary and f"dispersion {quasi.scale:.4g}" in summary
    assert_allclose([row.standard_error for row in summary.rows], quasi.bse, rtol=1e-3)


def test_cox_standard_errors_equal_statsmodels():
    X, y, _ = simulate("cox")
    fit = l0glm.fit(X, y, "cox")
    expected = sm.PHReg(y[:, 0], X[:, fit.support], y[:, 1], ties="efron").fit().bse
    assert_allclose([row.standard_error for row in fit.summary().rows], expected, rtol=1e-3)


def test_multinomial_standard_errors_equal_statsmodels():
    X, y, _ = simulate("multinomial", n=400)
    fit = l0glm.fit(X, y, "multinomial")
    design, classes = sm.add_constant(X[:, fit.support]), len(fit.classes)
    covariance = sm.MNLogit(y, design).fit(disp=False).cov_params()
    # From differences with the first class to rows that sum to zero.
    centring = np.kron((np.eye(classes) - 1 / classes)[:, 1:], np.eye(design.shape[1]))
    expected = np.sqrt(np.diag(centring @ covariance @ centring.T)).reshape(classes, -1).T
    assert_allclose([row.standard_error for row in fit.summary().rows], expected.ravel(), rtol=1e-3)


@pytest.mark.parametrize("penalty", ["bic", "eaicc", "ebic"])
@pytest.mark.parametrize("groups", [None, [0, 1, 1, 2, 3]])
def test_a_shared_row_is_one_term(rng, penalty, groups):
    X = rng.normal(size=(100, 5))
    Y = X[:, :3] @ rng.uniform(1, 2, (3, 3)) + rng.normal(size=(100, 3))
    options = {"shared_support": True, "penalty": penalty, "groups": groups}
    fit = l0glm.fit(X, Y, **options)
    smaller = l0glm.select(X, Y, [np.setdiff1d(fit.support, [1, 2] if groups else [1])], **options)
    found = [row.worsening for row in fit.summary().rows if row.name == "x1"]
    assert_allclose(found, [smaller.criterion() - fit.criterion()] * 3, atol=1e-4)


def test_a_term_that_separates_one_channel_has_no_approximate_worsening(rng):
    X = rng.normal(size=(200, 3))
    Y = np.c_[X[:, 0] > 0, X[:, 0] > rng.normal(size=200)].astype(float)
    rows = l0glm.fit(X, Y, "binomial", shared_support=True).summary().rows
    assert [np.isnan(row.worsening) for row in rows if row.name == "x0"] == [True, True]


def test_many_channels_are_summarised_as_each_alone(rng):
    X, offset = rng.normal(size=(80, 6)), rng.normal(size=(80, 4)) / 4
    Y = rng.poisson(np.exp(X[:, :4] + offset))
    options = {"family": "poisson", "groups": [0, 0, 1, 2, 3, 3], "penalty": "mbic2"}
    joint = l0glm.fit(X, Y, offset=offset, **options)
    alone = [l0glm.fit(X, Y[:, c], offset=offset[:, c], **options) for c in range(4)]
    assert joint.criterion() == pytest.approx(sum(fit.criterion() for fit in alone))
    rows = [
        row
        for c, fit in enumerate(alone)
        for row in fit.summary(X, Y[:, c], offset=offset[:, c]).rows
    ]
    found = [row.worsening for row in joint.summary(X, Y, offset=offset).rows]
    assert found == pytest.approx([row.worsening for row in rows])
