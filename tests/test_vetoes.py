"""The default's guard: false columns stay out when the family is wrong, and true ones stay in."""

import pickle

import dask.array as da
import numpy as np
import pytest
from pytest import approx
from scipy import signal, sparse

import l0glm
from simulation import design


def rare_columns(rng, n=1500, p=300):
    """Each has two to five carriers."""
    X = np.zeros((n, p))
    for j in range(p):
        X[rng.choice(n, rng.integers(2, 6), replace=False), j] = 1
    return X


def blur(n, width=3):
    lags = np.arange(-6 * width, 6 * width + 1)
    return sparse.diags_array(np.exp(-0.5 * (lags / width) ** 2), offsets=lags, shape=(n, n))


def n_false(fits):
    return sum(fit.support.size > 0 for fit in fits)


@pytest.fixture
def one_outlier(rng):
    """Column 0 is real. Column 1 has three carriers, and the first is an outlier."""
    X = np.column_stack([rng.standard_normal(400), np.zeros(400), rng.standard_normal((400, 60))])
    X[:3, 1] = 1
    y = X[:, 0] + rng.standard_normal(400)
    y[:3] = [20, X[1, 0], X[2, 0]]
    return X, y


# A 5% chance gives over 9 in 60 less than once in 1,000 times. The benchmarks are finer.
@pytest.mark.parametrize("family", ["gaussian", "gamma", "poisson", "negative_binomial", "tweedie"])
@pytest.mark.parametrize("groups", [None, np.arange(300) // 3], ids=["columns", "groups"])
def test_rare_columns_beside_a_skewed_response(family, groups, rng):
    X = sparse.csc_array(rare_columns(rng))
    responses = np.ceil(rng.lognormal(1, 1.4, (60, 1500)))
    assert n_false(l0glm.fit(X, y, family, groups=groups) for y in responses) <= 9


def test_shuffled_claim_costs(real_data, rng):
    data = real_data("car_gamma")
    assert (
        n_false(l0glm.fit(data["X"], rng.permutation(data["y"]), "gamma") for _ in range(60)) <= 9
    )


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "ordinal", "multinomial", "cox"])
def test_sampling_weights(family, scale, rng):
    X = design(rng, 400, 30)

    def fit(effect):
        latent = effect * X[:, 0] + rng.logistic(size=400)
        y = {
            "gaussian": latent,
            "binomial": latent > 0,
            "cox": np.column_stack([np.exp(-latent), rng.random(400) < 0.8]),
        }.get(family, np.digitize(latent, [-0.7, 0.7]))
        return l0glm.fit(X, y, family, weights=scale * rng.lognormal(0, 0.7, 400))

    assert n_false(fit(0) for _ in range(60)) <= 9
    assert 0 in fit(1.5).support


def test_overdispersion_that_grows_with_the_mean(rng):
    X = design(rng, 300, 200)
    mean = np.exp(2 + X[:, 0])
    fits = [l0glm.fit(X, rng.poisson(mean * rng.gamma(2, 0.5, 300)), "poisson") for _ in range(60)]
    assert all(0 in fit.support for fit in fits)
    assert sum(len(fit.support) > 1 for fit in fits) <= 9


def test_correlated_channels_that_share_a_support(rng):
    X = design(rng, 150, 100)
    noises = rng.standard_normal((60, 150, 6)) + rng.standard_normal((60, 150, 1))
    assert n_false(l0glm.fit(X, Y, shared_support=True) for Y in noises) <= 9
    assert l0glm.fit(X, noises[0] + X[:, :1], shared_support=True).support.tolist() == [0]


def test_heavy_tailed_noise_breeds_no_peaks(rng):
    X, noise = blur(600), rng.standard_t(3, (600, 60))
    assert l0glm.fit(X, noise, nonnegative=True).coef.any(axis=0).sum() <= 9
    (peak,) = l0glm.fit(X, noise[:, 0] + 20 * X.tocsc()[:, [300]].toarray()[:, 0]).support
    assert abs(peak - 300) <= 1


def test_effects_that_two_rows_carry_are_kept(rng):
    X = rare_columns(rng)
    truth = np.flatnonzero(X.sum(axis=0) == 2)[:3]
    fit = l0glm.fit(X, 7 * X[:, truth].sum(axis=1) + rng.standard_normal(len(X)))
    assert set(truth) <= set(fit.support)


@pytest.mark.parametrize("effects", [[0.5] * 10, [1, -1, 1, 1, 1], [3, -3, 2, 2, 3]], ids=str)
def test_strong_effects_are_not_taken_for_overdispersion(effects, rng):
    X, truth = rng.standard_normal((100, 500)), list(range(len(effects)))
    y = rng.poisson(np.exp(2 * max(effects) + 0.5 + X[:, truth] @ effects))
    assert set(truth) <= set(l0glm.fit(X, y, "poisson").support)
    assert l0glm.select(X, y, [[], truth], "poisson").support.tolist() == truth


@pytest.mark.parametrize("gain", [1, 30])
def test_nearly_empty_signals_stay_blank(gain, rng):
    counts = gain * rng.poisson(0.01, (2000, 10))
    assert np.count_nonzero(l0glm.nnpois(blur(2000), counts, family="quasipoisson").coef) <= 3


@pytest.mark.parametrize(
    ("family", "height"), [("poisson", 1e6), ("quasipoisson", 1e6), ("gaussian", 1e4)]
)
def test_the_misfit_of_a_strong_line_hides_no_distant_peak(family, height, rng):
    peaks, rows = {100: height, 400: 60, 600: 80, 800: 100}, np.arange(1000)
    mean = 20 + sum(h * np.exp(-0.5 * ((rows - c) / 2.85) ** 2) for c, h in peaks.items())
    fit = l0glm.nnpois(blur(1000), rng.poisson(mean), family=family)
    assert all(np.abs(fit.support - centre).min() <= 1 for centre in peaks)
    assert len(fit.support) <= 6
    assert fit.dispersion > 1


def test_misfit_does_not_sink_the_intercept(rng):
    mean = 20 + 5e4 * np.exp(-0.5 * ((np.arange(1000) - 100) / 2.85) ** 2)
    fit = l0glm.fit(blur(1000), rng.poisson(mean), nonnegative=True)
    assert fit.support.tolist() == [100] and fit.intercept > 0


@pytest.mark.parametrize("family", ["poisson", "quasipoisson", "gaussian"])
@pytest.mark.parametrize("kind", ["smoothed", "autoregressive", "gain"])
def test_correlated_noise_and_gain_breed_no_peaks(kind, family, rng):
    noise = {
        "smoothed": np.convolve(rng.poisson(100, 2002), np.ones(3), "valid"),
        "autoregressive": 1000 + signal.lfilter([1], [1, -0.76], rng.normal(0, 30, 2000)),
        "gain": 8 * rng.poisson(20, 2000),
    }[kind]
    X = blur(2000)
    assert not len(l0glm.nnpois(X, noise, family=family).support)
    y = noise + np.rint(8 * noise.std() * np.exp(-0.5 * ((np.arange(2000) - 700) / 3) ** 2))
    (peak,) = l0glm.nnpois(X, y, family=family).support
    assert abs(peak - 700) <= 1


def test_a_veto_is_named_and_stored(one_outlier):
    X, y = one_outlier
    assert l0glm.fit(X, y, penalty="eaic").support.tolist() == [0, 1]
    fit = pickle.loads(pickle.dumps(l0glm.fit(X, y)))
    assert (fit.support.tolist(), fit.vetoed.tolist()) == ([0], [1])
    assert "vetoed x1: the effect rests on a few extreme rows" in " ".join(fit.summary().split())
    assert [row.name for row in fit.summary(X, y).rows] == ["(intercept)", "x0"]
    assert fit.coef[0] == approx(np.polyfit(X[:, 0], y, 1)[0])


def test_a_given_dispersion_turns_the_guard_off(one_outlier):
    assert 1 in l0glm.fit(*one_outlier, dispersion=1).support


def test_a_veto_makes_room_for_the_next_best(one_outlier):
    X, y = one_outlier
    y = y - 0.6 * X[:, 0]
    y[0] = 25
    assert l0glm.fit(X, y, penalty="eaic", max_features=1).support.tolist() == [1]
    assert l0glm.fit(X, y, max_features=1).support.tolist() == [0]


@pytest.mark.parametrize("storage", ["sparse", "memmap", "dask", "adaptive_ridge", "nonnegative"])
def test_every_way_in_has_the_guard(storage, one_outlier, tmp_path):
    X, y = one_outlier
    np.save(tmp_path / "X.npy", X)
    forms = {
        "sparse": sparse.csr_array(X),
        "memmap": np.load(tmp_path / "X.npy", mmap_mode="r"),
        "dask": da.from_array(X, (150, 40)),
    }
    options = {"adaptive_ridge": {"method": storage}, "nonnegative": {storage: True}}
    fit = l0glm.fit(forms.get(storage, X), y, **options.get(storage, {}))
    assert (fit.support.tolist(), fit.vetoed.tolist()) == ([0], [1])


def test_select_tune_and_stability_have_the_guard(one_outlier):
    X, y = one_outlier
    chosen = l0glm.select(X, y, [[], [1], [0, 1], [0, 1, 2]])
    assert (chosen.support.tolist(), chosen.vetoed.tolist()) == ([0], [1])
    tuning = l0glm.tune(X, y)
    assert tuning.best.support.tolist() == [0]
    assert all(fit.vetoed[0] == 1 and not fit.coef[1] for fit in tuning.fits[1:])
    assert l0glm.tune(X, y, penalties=[8, 12]).best.support.tolist() == [0]
    assert l0glm.stability(X, y, n_resamples=20).frequency[:2].tolist() == [1, 0]


def test_a_veto_stays_in_its_channel(one_outlier, rng):
    X, y = one_outlier
    Y = np.column_stack([y, 8 * X[:, 1] + rng.standard_normal(400), y])
    for fit in (l0glm.fit(X, Y, n_threads=1), l0glm.select(X, Y, [[1], [0, 1]])):
        assert (fit.coef[:2] != 0).tolist() == [[True, False, True], [False, True, False]]


def test_frequency_equals_repeated_rows(rng):
    X, repeats = rare_columns(rng, 500, 100), rng.integers(0, 3, 500)
    for y in rng.lognormal(0, 1.2, (20, 500)):
        counted = l0glm.fit(X, y, frequency=repeats)
        repeated = l0glm.fit(X.repeat(repeats, axis=0), y.repeat(repeats))
        assert counted.support.tolist() == repeated.support.tolist()


def test_published_criteria_report_overdispersion(rng):
    sm = pytest.importorskip("statsmodels.api")
    X = design(rng, 300, 3)
    y = rng.poisson(np.exp(2 + X[:, 0] / 2 + rng.standard_normal(300) / 2))
    summary = l0glm.fit(X, y, "poisson", penalty="bic", always_include=[0, 1, 2]).summary()
    quasi = sm.GLM(y, sm.add_constant(X), sm.families.Poisson()).fit(scale="X2")
    assert "overdispersed" in summary
    assert [row.standard_error for row in summary.rows] == approx(quasi.bse, rel=1e-5)
