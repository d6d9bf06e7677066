"""Data on which other libraries are known to fail, in every family."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import l0glm
from l0glm import families
from reference import reference_fit
from simulation import FAMILIES, label, simulate

every_family = pytest.mark.parametrize("family", FAMILIES, ids=label)
# Narrow data are searched whole, and wide data through a working set.
both_widths = pytest.mark.parametrize("p", [8, 600])


def strong(family, p=8, n=300):
    return simulate(family, n=n, p=p, signal=1.5)


def assert_same_model(found, expected, rtol=1e-6):
    assert_array_equal(found.support, expected.support)
    assert_allclose(found.coef, expected.coef, rtol=rtol, atol=1e-9)
    assert_allclose(found.intercept, expected.intercept, rtol=rtol, atol=1e-7)


def assert_is_maximum(fit, X, y, family):
    expected = reference_fit(X[:, fit.support], y, family)
    assert_allclose(fit.coef[fit.support], expected.coef, rtol=1e-4, atol=1e-6)


@every_family
@both_widths
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array], ids=["dense", "sparse"])
class TestColumns:
    def test_extreme_units(self, family, p, form, rng):
        X, y, _ = strong(family, p)
        units = rng.permutation(np.resize([1e-20, 1e20, 1e-9, 1e7], p))
        plain, scaled = l0glm.fit(X, y, family), l0glm.fit(form(X * units), y, family)
        assert len(plain.support)
        assert_array_equal(scaled.support, plain.support)
        assert_allclose(scaled.coef.T * units, plain.coef.T, rtol=1e-5)

    def test_far_from_zero(self, family, p, form):
        X, y, _ = strong(family, p)
        far = X + 1e8
        plain, shifted = l0glm.fit(far - 1e8, y, family), l0glm.fit(form(far), y, family)
        assert_array_equal(shifted.support, plain.support)
        assert_allclose(shifted.coef, plain.coef, rtol=1e-5)

    def test_zero_and_constant_columns_stay_out(self, family, p, form):
        X, y, _ = strong(family, p)
        padded = np.column_stack([X, np.tile([0, 1, 0.1, -1e8 / 3], (len(X), 1))])
        found = l0glm.fit(form(padded), y, family, n_candidates=p)
        assert_array_equal(found.support, l0glm.fit(X, y, family).support)
        assert_is_maximum(found, padded, y, family)

    @pytest.mark.parametrize("factor", [1, -3])
    def test_the_first_of_two_twins_is_kept(self, family, p, form, factor):
        X, y, truth = strong(family, p)
        twinned = np.column_stack([X, factor * X[:, truth]])
        found = l0glm.fit(form(twinned), y, family, n_candidates=p)
        assert_array_equal(found.support, l0glm.fit(X, y, family).support)
        assert_is_maximum(found, twinned, y, family)

    def test_columns_that_degenerate_inside_a_fold(self, family, p, form):
        X, y, truth = strong(family, p)
        kept = np.arange(len(X)) >= 60
        extra = np.column_stack([~kept, np.where(kept, 0.3, X[:, 0]), kept * X[:, truth[0]]])
        found = l0glm.fit(
            form(np.column_stack([X, extra])), y, family, weights=kept, n_candidates=p
        )
        expected = l0glm.fit(X[kept], y[kept], family)
        assert_array_equal(found.support, expected.support)
        assert_allclose(found.coef[:p], expected.coef, rtol=1e-5)


@every_family
@pytest.mark.parametrize("options", [{"penalty": 0}, {"always_include": range(7)}], ids=str)
def test_collinear_columns_give_the_fit_of_their_span(family, options):
    X, y, _ = simulate(family, p=4)
    padded = np.column_stack([X, X[:, 0], X[:, 1] - 2 * X[:, 2] + 1, np.full(len(X), 5.0)])
    found = l0glm.fit(padded, y, family, **options)
    assert_allclose(found.coef[:4], reference_fit(X, y, family).coef, rtol=1e-4, atol=1e-6)
    assert not found.coef[4:].any()


@every_family
def test_near_ties_break_alike_at_any_thread_count(family, rng):
    X, y, _ = strong(family, p=550, n=1100)
    X = np.column_stack([X, X + 1e-13 * rng.standard_normal(X.shape)])
    one, *others = (l0glm.fit(X, y, family, n_threads=threads) for threads in (1, 2, 3))
    for other in others:
        assert_array_equal(other.coef, one.coef)


@both_widths
@pytest.mark.parametrize("unit", [1e-20, 1e20])
@pytest.mark.parametrize(
    "family", ["gaussian", "gamma", "inverse_gaussian", "tweedie", "quasipoisson", "cox"]
)
def test_response_in_extreme_units(family, unit, p):
    X, y, _ = strong(family, p)
    plain = l0glm.fit(X, y, family)
    scaled = l0glm.fit(X, y * ([unit, 1] if family == "cox" else unit), family)
    assert_array_equal(scaled.support, plain.support)
    assert_allclose(scaled.coef, plain.coef * (unit if family == "gaussian" else 1), rtol=1e-5)


@both_widths
@pytest.mark.parametrize("family", ["gaussian", "gamma", "inverse_gaussian", "quasipoisson"])
def test_response_far_from_zero(family, p):
    """At 1e8 ± 1 the link and the variance are flat, so every family is least squares."""
    X, y, _ = strong("gaussian", p)
    plain, shifted = l0glm.fit(X, y), l0glm.fit(X, y + 1e8, family)
    assert_array_equal(shifted.support, plain.support)
    assert_allclose(shifted.coef * (1 if family == "gaussian" else 1e8), plain.coef, rtol=1e-4)


def separated_response(family, x):
    if family == "cox":
        return np.column_stack([np.argsort(np.argsort(-x)) + 1, np.ones(len(x))])
    return np.digitize(x, [-0.5, 0.5]) if family in ("multinomial", "ordinal") else x > 0


@both_widths
@pytest.mark.parametrize("penalty", ["eaicc", "ebic"])
@pytest.mark.parametrize("family", ["binomial", "quasibinomial", "multinomial", "ordinal", "cox"])
def test_complete_separation(family, penalty, p, rng):
    X = rng.standard_normal((100, p))
    y = separated_response(family, X[:, 2])
    fit = l0glm.fit(X, y, family, penalty=penalty)
    assert (fit.separated, fit.selected, fit.separating) == (True, ["x2"], ["x2"])
    assert 1 < np.abs(fit.coef).max() < 1000
    # Cox must order the two closest rows, and its curvature cancels to rounding before it has.
    assert fit.deviance == pytest.approx(0, abs=0.05 if family == "cox" else 1e-3)


@pytest.mark.parametrize(
    "family",
    [family for family in FAMILIES if family.name not in ("gaussian", "gamma", "inverse_gaussian")],
    ids=label,
)
@pytest.mark.parametrize("n_exposed", [1, 30], ids=["seen once", "quasi-complete"])
def test_a_drug_whose_takers_all_have_the_lowest_response(family, n_exposed):
    """In the limit its rows are fitted exactly, and the others as if those were not there."""
    X, y, _ = simulate(family, p=3)
    drug = np.arange(len(X)) < n_exposed
    y[drug] = [y[:, 0].max(), 0] if family.name == "cox" else 0
    fit = l0glm.fit(np.column_stack([X, drug]), y, family, penalty=0)
    assert (fit.separated, fit.separating) == (True, ["x3"])
    assert np.abs(fit.coef).max() < 100
    rest = reference_fit(X[~drug], y[~drug], family)
    assert fit.deviance == pytest.approx(rest.deviance, rel=1e-4)


@pytest.mark.parametrize("family", ["binomial", "multinomial", "ordinal"])
def test_a_class_seen_once(family, rng):
    X, y = rng.standard_normal((100, 20)), np.arange(100) % (1 if family == "binomial" else 2)
    y[0] = y.max() + 1
    fit, counts = l0glm.fit(X, y, family), np.bincount(y)
    assert fit.selected == []
    assert fit.loglik == pytest.approx(counts @ np.log(counts / 100))


@both_widths
@pytest.mark.parametrize("penalty", ["eaicc", "aic"])
@pytest.mark.parametrize(
    ("family", "value"),
    [
        *((family, 3.0) for family in FAMILIES if family.rowwise and not family.separable),
        *((family, 0.0) for family in ("gaussian", "poisson", "negative_binomial", "tweedie")),
        *((family, value) for family in ("binomial", "quasibinomial") for value in (0.0, 1.0)),
        ("gaussian", 0.1),
        ("gamma", 0.1),
    ],
    ids=label,
)
def test_constant_response(family, value, penalty, p, rng):
    X = rng.standard_normal((50, p))
    fit = l0glm.fit(X, np.full(50, value), family, penalty=penalty)
    assert fit.selected == []
    assert_allclose(fit.predict(X), value, atol=0.02 if fit.separated else 1e-9)
    assert fit.deviance == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
def test_a_single_class_is_refused(family, rng):
    with pytest.raises(ValueError, match="y must have at least two classes"):
        l0glm.fit(rng.standard_normal((50, 3)), np.ones(50), family)


def test_cox_with_all_deaths_at_once_selects_nothing(rng):
    fit = l0glm.fit(rng.standard_normal((50, 8)), np.ones((50, 2)), "cox")
    assert fit.selected == []
    assert fit.loglik == pytest.approx(-np.log(np.arange(1, 51)).sum())


@both_widths
@pytest.mark.parametrize("penalty", ["eaicc", "bic"])
@pytest.mark.parametrize("family", [family for family in FAMILIES if family.rowwise], ids=label)
def test_exact_fit(family, penalty, p, rng):
    X, coef = rng.standard_normal((80, p)), np.zeros(p)
    coef[[1, 5]] = 0.7, -0.5
    y, weights = 2 + X @ coef, None
    if isinstance(family, families.Binomial):
        y, weights = 1 / (1 + np.exp(-y)), np.full(80, 1000)
    elif family.name != "gaussian":
        y = np.exp(y + 3)
    fit = l0glm.fit(X, y, family, penalty=penalty, weights=weights)
    assert fit.selected == ["x1", "x5"]
    assert_allclose(fit.coef, coef, atol=1e-7)


def three_responses(family):
    if family.name == "cox":
        return np.array([[1, 1], [2, 1], [3, 1]])
    return np.array([0, 1, 0] if family.separable else [1, 7, 4])


@every_family
@pytest.mark.parametrize("p", [1, 3, 600])
def test_three_rows(family, p, rng):
    X, y = rng.standard_normal((3, p)), three_responses(family)
    assert len(l0glm.fit(X, y, family, penalty="aic").support) <= 1
    fit = l0glm.fit(X, y, family)
    assert fit.selected == []
    if family.rowwise:
        assert_allclose(fit.predict(X), y.mean())
    else:
        likelihood = 1 / 6 if family.name == "cox" else 4 / 27
        assert fit.loglik == pytest.approx(np.log(likelihood))


@every_family
@pytest.mark.parametrize("penalty", ["eaicc", "gic", 0])
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array], ids=["dense", "sparse"])
def test_no_columns(family, penalty, form):
    X, y, _ = simulate(family)
    fit = l0glm.fit(form(X[:, :0]), y, family, penalty=penalty)
    assert len(fit.coef) == 0
    assert fit.deviance == pytest.approx(reference_fit(X[:, :0], y, family).deviance, rel=1e-6)


@every_family
def test_every_column_mandatory(family):
    X, y, _ = simulate(family)
    fit = l0glm.fit(X, y, family, always_include=np.ones(8, bool))
    assert len(fit.support) == 8
    assert_is_maximum(fit, X, y, family)


@pytest.mark.parametrize(
    "family", ["poisson", "quasipoisson", "negative_binomial", "tweedie", "binomial"]
)
def test_huge_counts_on_wide_data(family, rng):
    X, coef = rng.standard_normal((60, 500)), np.zeros(500)
    coef[[3, 70, 400]] = 0.8, -0.6, 0.5
    if family == "binomial":
        trials = np.full(60, 10**12)
        y = rng.binomial(trials, 1 / (1 + np.exp(-X @ coef))) / trials
    else:
        trials, y = None, rng.poisson(1e12 * np.exp(X @ coef))
    fit = l0glm.fit(X, y, family, weights=trials)
    assert_array_equal(fit.support, [3, 70, 400])
    assert_allclose(fit.coef, coef, atol=1e-5)


def test_huge_overdispersed_counts_do_not_fill_the_model(rng):
    X = rng.standard_normal((60, 500))
    y = rng.poisson(1e12 * np.exp(X[:, 3]) * rng.gamma(100, 0.01, 60))
    fit = l0glm.fit(X, y, "poisson")
    assert fit.overdispersed
    assert fit.coef[3] == pytest.approx(1, abs=0.1)
    assert len(fit.support) < 10
    assert np.isfinite(l0glm.fit(X, y, "poisson", penalty="bic").loglik)


@both_widths
@pytest.mark.parametrize("family", ["poisson", "quasipoisson"])
def test_a_rate_with_exposure_weights_equals_a_count_with_an_offset(family, p, rng):
    X, exposure = rng.standard_normal((300, p)), rng.lognormal(0, 1.5, 300)
    counts = rng.poisson(exposure * np.exp(0.5 * X[:, 1] - 0.4 * X[:, 6]))
    rate = l0glm.fit(X, counts / exposure, family, weights=exposure)
    assert {"x1", "x6"} <= set(rate.selected)
    assert_same_model(rate, l0glm.fit(X, counts, family, offset=np.log(exposure)))


@every_family
@both_widths
def test_zero_weights_equal_deleted_rows(family, p, rng):
    """Survival times are tied here, and the absent rows hold wild values."""
    X, y, _ = strong(family, p)
    kept = rng.random(len(X)) < 0.7
    X[~kept] *= 1e6
    found = l0glm.fit(X, y, family, weights=kept)
    expected = l0glm.fit(X[kept], y[kept], family)
    assert_same_model(found, expected)
    assert found.deviance == pytest.approx(expected.deviance)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("fill", [1e20, 1e100])
@pytest.mark.parametrize("order", "CF")
def test_fill_values_in_absent_rows_hide_no_column(family, fill, order):
    X, y, _ = simulate(family, n=300, p=1500, k=12, rho=0.8, signal=1.5)
    kept, X = np.arange(300) % 10 > 0, X.copy(order)
    X[~kept] = fill
    assert_same_model(l0glm.fit(X, y, family, weights=kept), l0glm.fit(X[kept], y[kept], family))


@pytest.mark.parametrize("family", ["binomial", "quasibinomial", "multinomial", "ordinal"])
@pytest.mark.parametrize("labels", [(False, True), (-1, 1), (1, 2), ("ill", "well")], ids=str)
def test_labels_agree_and_the_second_is_positive(family, labels):
    if family == "ordinal" and labels == ("ill", "well"):
        pytest.skip("text has no order")
    X, y, _ = strong("binomial")
    fit = l0glm.fit(X, np.array(labels)[y.astype(int)], family)
    assert tuple(fit.classes) == labels
    assert_array_equal(fit.coef, l0glm.fit(X, y, family).coef)
    log_odds = fit.coef[:, 1] - fit.coef[:, 0] if family == "multinomial" else fit.coef
    expected = reference_fit(X[:, fit.support], y, "binomial")
    assert_allclose(log_odds[fit.support], expected.coef, rtol=1e-5)
