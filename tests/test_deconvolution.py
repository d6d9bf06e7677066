"""Nonnegative Poisson fits of banded designs."""

import numpy as np
import pytest
from pytest import approx
from scipy import sparse, stats

import l0glm
from reference import assert_kkt
from simulation import blur, spectrum


def assert_finds(fit, truth, extra=()):
    assert fit.support.tolist() == sorted([*truth, *extra])


@pytest.mark.parametrize(("n", "k"), [(120, 3), (600, 15), (5000, 120)])
def test_finds_the_peaks(n, k):
    X, y, truth = spectrum(n, k)
    fit = l0glm.nnpois(X, y)
    assert_finds(fit, truth)
    assert_kkt(fit, X, y)
    assert fit.loglik == approx(stats.poisson.logpmf(y, fit.predict(X)).sum())


@pytest.mark.parametrize("seed", range(3))
def test_overlapping_peaks_score_no_worse_than_the_truth(seed):
    rng = np.random.default_rng(seed)
    X, truth = blur(600, 4.0), np.sort(rng.choice(600, 30, replace=False))
    y = rng.poisson(1 + X[:, truth] @ 10 ** rng.uniform(1, 3, 30))
    fit = l0glm.nnpois(X, y, penalty=13)
    assert_kkt(fit, X, y)
    assert fit.criterion() <= l0glm.nnpois(X[:, truth], y, penalty=0).criterion(13) + 1e-6


@pytest.mark.parametrize(
    "form",
    [
        lambda X: X.toarray(),
        lambda X: X.toarray(order="F"),
        sparse.csr_matrix,
        sparse.dia_array,
    ],
    ids=["C", "Fortran", "csr", "dia"],
)
@pytest.mark.parametrize("n", [300, 1500])
def test_storage_changes_nothing(form, n):
    X, y, _ = spectrum(n, n // 40)
    assert l0glm.nnpois(form(X), y).coef == approx(l0glm.nnpois(X, y).coef)


def test_order_and_units_change_nothing(rng):
    X, y, _ = spectrum(600, 15)
    expected = l0glm.nnpois(X, y).coef
    order, units = rng.permutation(600), 10 ** rng.uniform(-4, 4, 600)
    assert l0glm.nnpois(X[:, order], y).coef == approx(expected[order])
    assert l0glm.nnpois(X[order], y[order]).coef == approx(expected)
    assert l0glm.nnpois(X * units, y).coef * units == approx(expected)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("n", [150, 1000])
@pytest.mark.parametrize("dense", [True, False])
def test_long_runs_of_zero_counts(intercept, n, dense):
    X, y, truth = spectrum(n, n // 150 + 1, background=0, seed=1)
    assert np.mean(y == 0) > 0.5
    fit = l0glm.nnpois(X.toarray() if dense else X, y, intercept=intercept)
    assert_finds(fit, truth)
    assert fit.intercept == approx(0, abs=1e-9)
    assert_kkt(fit, X, y, intercept=intercept)


@pytest.mark.parametrize("n", [150, 600])
def test_without_an_intercept_peaks_must_cover_the_background(n):
    X, y, _ = spectrum(n, 4, background=0.3)
    fit = l0glm.nnpois(X, y, intercept=False)
    assert fit.predict(X)[y > 0].min() > 0
    assert_kkt(fit, X, y, intercept=False)


def test_counts_that_no_column_covers_are_refused():
    X, y, _ = spectrum(400, 10, background=5)
    with pytest.raises(ValueError, match="intercept"):
        l0glm.nnpois(X[:, :300], y, intercept=False)


@pytest.mark.parametrize("intercept", [True, False])
def test_an_offset_as_background(intercept):
    background = 20 + 15 * np.sin(np.arange(600) / 50)
    X, y, truth = spectrum(600, 12, background=background)
    fit = l0glm.nnpois(X, y, offset=background, intercept=intercept)
    assert_finds(fit, truth)
    assert_kkt(fit, X, y, offset=background, intercept=intercept)


@pytest.mark.parametrize("intercept", [True, False])
def test_mandatory_baseline_columns(intercept):
    hats = np.maximum(1 - np.abs(np.linspace(0, 4, 600)[:, None] - np.arange(5)), 0)
    heights = np.array([40, 10, 0, 0, 25])
    X, y, truth = spectrum(600, 12, background=hats @ heights)
    X, baseline = sparse.hstack([X, hats], format="csc"), range(600, 605)
    fit = l0glm.nnpois(X, y, always_include=baseline, intercept=intercept)
    assert_finds(fit, truth, baseline)
    assert fit.coef[baseline] + fit.intercept == approx(heights, abs=3)
    assert_kkt(fit, X, y, intercept=intercept)


def test_a_binding_cap_keeps_the_best_peaks():
    X, y, truth = spectrum(600, 12)
    fit = l0glm.nnpois(X, y, penalty=13, max_features=5)
    assert len(fit.support) == 5
    assert fit.at_limit
    assert_kkt(fit, X, y)
    among_true = l0glm.nnpois(X[:, truth].toarray(), y, penalty=13, max_features=5)
    assert fit.criterion() <= among_true.criterion() + 1e-6


def test_weights_mask_a_dead_stretch():
    X, y, _ = spectrum(600, 12)
    alive = (np.arange(600) < 200) | (np.arange(600) >= 300)
    fit = l0glm.nnpois(X, np.where(alive, y, 1e6), weights=alive, penalty=13)
    assert fit.coef == approx(l0glm.nnpois(X[alive], y[alive], penalty=13).coef)


def test_frequency_equals_repeated_rows(rng):
    X, y, _ = spectrum(400, 10)
    counts = rng.integers(1, 3, 400)
    rows = np.repeat(np.arange(400), counts)
    assert l0glm.nnpois(X, y, frequency=counts).coef == approx(l0glm.nnpois(X[rows], y[rows]).coef)


def test_a_zero_start_excludes_positions():
    X, y, truth = spectrum(600, 12)
    start = np.ones(600)
    start[truth[::2]] = 0
    fit = l0glm.nnpois(X, y, start=start, dispersion=1)
    assert not fit.coef[truth[::2]].any()
    assert fit.coef[truth[1::2]].all()
    assert_kkt(fit, X, y)


@pytest.mark.parametrize("family", ["quasipoisson", "poisson"])
def test_detector_gain_is_overdispersion(family):
    X, y, truth = spectrum(600, 12, background=5)
    fit = l0glm.nnpois(X, 30 * y, family=family)
    assert_finds(fit, truth)
    assert_kkt(fit, X, 30 * y)
    assert fit.overdispersed or fit.dispersion == approx(30, rel=0.15)


@pytest.mark.parametrize(
    ("family", "nonnegative"),
    [("gaussian", False), ("gaussian", True), ("negative_binomial", True)],
)
def test_other_families_on_a_band(family, nonnegative, rng):
    X, y, truth = spectrum(600, 12)
    if family == "gaussian":
        y = X[:, truth] @ np.full(12, 30) + rng.standard_normal(600)
    assert_finds(l0glm.fit(X, y, family, link="identity", nonnegative=nonnegative), truth)


@pytest.mark.parametrize("intercept", [True, False])
def test_no_counts_at_all(intercept):
    fit = l0glm.nnpois(blur(400, 3.0), np.zeros(400), intercept=intercept)
    assert fit.support.size == 0
    assert (fit.intercept, fit.loglik) == approx((0, 0), abs=1e-8)


def test_real_mass_spectrum(real_data):
    data = real_data("maldi")
    X, y = np.column_stack([data["X"], data["baseline_basis"]]), data["y"].astype(float)
    baseline = range(data["X"].shape[1], X.shape[1])
    fit = l0glm.nnpois(X, y, family="quasipoisson", always_include=baseline, intercept=False)
    assert_kkt(fit, X, y, intercept=False)
    assert np.abs(fit.support - y.argmax()).min() <= 2
    assert np.corrcoef(fit.predict(X), y)[0, 1] > 0.98


@pytest.mark.parametrize("seed", range(4))
def test_a_binding_cap_leaves_the_other_peaks_to_the_intercept(seed):
    X, y, _ = spectrum(700, 4, background=0, seed=seed)
    fit = l0glm.nnpois(X, y, penalty=13, max_features=2)
    assert len(fit.support) == 2
    assert_kkt(fit, X, y)


@pytest.mark.parametrize("height", [20, 1e5])
def test_a_few_stray_counts_keep_the_intercept_above_zero(height, rng):
    X = blur(100, 0.8)[:, [60]].toarray()
    Y = rng.poisson(height * X, (100, 20))
    Y[[12, 30]] = 1
    for y in Y.T:
        fit = l0glm.nnpois(X, y, penalty=0)
        assert fit.intercept >= 2 / 100
        assert_kkt(fit, X, y)


@pytest.mark.parametrize("family", ["poisson", "quasipoisson"])
@pytest.mark.parametrize("n", [100, 700])
@pytest.mark.parametrize("height", [1, 6, 500])
def test_one_lone_peak_and_no_intercept(family, n, height):
    X, y = blur(n, 0.8)[:, ::2], np.zeros(n)
    y[93:96] = np.ceil(height * np.array([0.4, 0.9, 1]))
    fit = l0glm.nnpois(X, y, family=family, intercept=False)
    assert 47 in fit.support
    assert_kkt(fit, X, y, intercept=False)
