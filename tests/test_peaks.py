"""`deconvolve` and `deconvolve_image`, against simulated truth, SciPy and known gamma-ray lines."""

import math
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy import ndimage, optimize, signal, special, stats

import l0glm

X = np.arange(1000.0)
CENTRES, HEIGHTS = np.array([100.3, 300.6, 500.1, 700.9, 900.5]), [1e3, 1e4, 300, 3e4, 100]
FWHM = np.sqrt(8 * np.log(2))


def bells(centres=CENTRES, sigma=3.0, x=X):
    return np.exp(-0.5 * ((x[:, None] - centres) / sigma) ** 2)


def assert_centres(peaks, truth=CENTRES):
    assert len(peaks) == len(truth)
    assert (np.abs(peaks.centre - truth) < 4 * peaks.centre_error).all()


@pytest.fixture
def counts(rng):
    return rng.poisson(20 + bells() @ HEIGHTS)


def test_estimates_and_errors_are_those_of_maximum_likelihood(rng):
    def mean(x, level, area, centre, sigma):
        return level + area * stats.norm.pdf(x, centre, sigma)

    y = mean(X, 50, 4000, 400.3, 3) + rng.normal(0, 5, len(X))
    best, covariance = optimize.curve_fit(
        mean, X, y, [50, 4000, 400, 3], np.full(len(X), 5), absolute_sigma=True
    )
    peaks = l0glm.deconvolve(y, width=6, family="gaussian", dispersion=25, baseline="flat")
    errors = np.sqrt(covariance.diagonal())
    assert peaks.area[0] == approx(best[1], abs=errors[1] / 5)
    assert peaks.centre[0] == approx(best[2], abs=errors[2] / 5)
    assert peaks.width[0] == approx(FWHM * best[3], abs=errors[3] / 2)
    assert [peaks.area_error[0], peaks.centre_error[0]] == approx(errors[1:3], rel=0.2)
    assert peaks.fitted == approx(mean(X, *best), abs=1)


@pytest.mark.parametrize("width", [3.5, 6, 8.5, 14])
def test_the_width_is_learned(width, counts):
    peaks = l0glm.deconvolve(counts, width=width)
    assert_centres(peaks)
    assert peaks.width == approx(3 * FWHM, rel=0.01)
    assert peaks.height == approx(HEIGHTS, rel=0.02, abs=15)


@pytest.mark.parametrize("width", [7, lambda x: 5 + x / 200, lambda x: math.sqrt(25 + x / 12)])
def test_a_width_that_grows(width, rng):
    sigma = 2 + CENTRES / 400
    peaks = l0glm.deconvolve(rng.poisson(20 + bells(sigma=sigma) @ np.full(5, 5e3)), width=width)
    assert_centres(peaks)
    assert peaks.width == approx(FWHM * sigma, rel=0.05)


@pytest.mark.parametrize("gap", [3, 4.5, 6])
def test_doublets_are_resolved(gap, rng):
    truth = np.sort(np.r_[CENTRES, CENTRES + gap])
    y = rng.poisson(20 + bells(truth) @ np.tile([8000, 4000], 5))
    assert_centres(l0glm.deconvolve(y, width=3 * FWHM), truth)


PROFILES = {
    "lorentzian": lambda offsets: stats.cauchy.pdf(offsets, 0, 3.5),
    "voigt": lambda offsets: special.voigt_profile(offsets, 2, 1.5),
    "emg": lambda offsets: stats.exponnorm.pdf(offsets, 2, 0, 2),
}


@pytest.mark.parametrize("told", ["name", "samples", "nothing"])
@pytest.mark.parametrize("name", PROFILES)
def test_other_shapes(name, told, rng):
    profile, areas = PROFILES[name], 10 * np.array(HEIGHTS)
    shape = {"name": name, "samples": profile(np.arange(-300, 300)), "nothing": "gaussian"}[told]
    y = rng.poisson(20 + profile(X[:, None] - CENTRES) @ areas)
    peaks = l0glm.deconvolve(
        y, width=7, shape=shape, baseline="auto" if told == "nothing" else "flat"
    )
    summit = optimize.minimize_scalar(lambda offset: -profile(offset)).x
    assert peaks.centre == approx(CENTRES + summit, abs=1.5 if told == "nothing" else 0.5)
    if told != "nothing":
        assert peaks.area == approx(areas, rel=0.05, abs=300)


def test_baselines(rng):
    drift = 20 + 300 * np.exp(-X / 300) + 15 * np.sin(X / 80)
    y = rng.poisson(drift + bells() @ HEIGHTS)
    found = l0glm.deconvolve(y, width=7)
    assert_centres(found)
    assert found.baseline == approx(drift, rel=0.2)
    assert l0glm.deconvolve(y, width=7, baseline=drift).baseline == approx(drift)
    assert np.ptp(l0glm.deconvolve(y, width=7, baseline="flat").baseline) == 0


@pytest.mark.parametrize("gain", [1e-9, 8, 1.37e12])
def test_gain_changes_only_the_units(gain, counts):
    plain, scaled = (l0glm.deconvolve(y, width=7) for y in (counts, gain * counts))
    assert scaled.centre == approx(plain.centre, abs=0.01)
    assert scaled.area == approx(gain * plain.area, rel=0.01)
    assert scaled.dispersion == approx(gain)


def test_blanks_stay_blank(rng):
    blanks = [
        np.zeros(2000),
        np.full(2000, 5),
        rng.poisson(0.01, 2000),
        rng.poisson(1 + 5 * np.arange(2000)),
        np.convolve(rng.poisson(100, 2000), np.ones(5), "valid"),
        1000 + signal.lfilter([1], [1, -0.8], rng.normal(0, 30, 2000)),
    ]
    assert [len(l0glm.deconvolve(y, width=7)) for y in blanks] == [0] * len(blanks)
    images = [np.zeros((20, 30)), ndimage.uniform_filter(rng.poisson(100, (64, 64)) * 1.0, 2)]
    assert [len(l0glm.deconvolve_image(image, width=3)) for image in images] == [0, 0]


@pytest.mark.parametrize("family", ["poisson", "gaussian"])
def test_a_signal_without_noise(family):
    peaks = l0glm.deconvolve(bells() @ HEIGHTS, width=6, family=family)
    assert peaks.centre == approx(CENTRES, abs=0.01)
    assert peaks.height == approx(HEIGHTS, rel=0.001)


def test_x_may_be_uneven_and_may_fall(rng):
    x = np.sort(rng.uniform(0, 1000, 1500))
    y = rng.poisson(20 + bells(x=x) @ HEIGHTS)
    rising = l0glm.deconvolve(y, x=x / 100, width=0.07)
    falling = l0glm.deconvolve(y[::-1], x=x[::-1] / 100, width=0.07)
    assert_centres(rising, CENTRES / 100)
    assert falling.centre == approx(rising.centre)
    assert falling.fitted == approx(rising.fitted[::-1])


def test_options(counts):
    spoiled = np.abs(X - 400) < 20
    assert_centres(l0glm.deconvolve(counts + 9999 * spoiled, width=7, weights=~spoiled))
    assert_centres(l0glm.deconvolve(counts, width=7, max_features=2), CENTRES[[1, 3]])
    assert len(l0glm.deconvolve(counts, width=7, penalty="aic")) > 8


def test_channels_keep_only_their_own_peaks(rng):
    centres, heights = np.array([100.3, 104.0, 300.6]), np.zeros((3, 60))
    heights[0, :10], heights[1, 7:20], heights[2, 30:33] = 900, 400, 12
    frame = pd.DataFrame(rng.poisson(5 + bells(centres, x=X[:400]) @ heights)).add_prefix("ion")
    peaks = l0glm.deconvolve(frame, width=7)
    assert_centres(peaks, centres)
    assert np.array_equal(peaks.height > 0, heights > 0)
    assert peaks.fitted.shape == peaks.baseline.shape == frame.shape
    table = pl.DataFrame(peaks.table())
    assert table.filter(peak=2)["channel"].to_list() == ["ion30", "ion31", "ion32"]


@pytest.fixture
def spots(rng):
    centres = np.array([[8.2, 40.7], [20.5, 10.1], [22.4, 12.2], [30.8, 30.3]])
    rows, columns = bells(centres[:, 0], 1.3, X[:40]), bells(centres[:, 1], 1.3, X[:50])
    return rng.poisson(10 + X[:50] / 5 + 500 * rows @ columns.T), centres


def test_spots_in_an_image(spots):
    image, centres = spots
    peaks = l0glm.deconvolve_image(image, width=3.5)
    assert_centres(peaks, centres)
    assert (np.abs(peaks.area - 500 * 2 * np.pi * 1.3**2) < 4 * peaks.area_error).all()
    assert list(peaks.table())[:4] == ["row", "column", "row_error", "column_error"]


def test_frames_are_fitted_apart(spots, capsys):
    stack = np.array([spots[0], 0 * spots[0], spots[0][::-1]])
    peaks = l0glm.deconvolve_image(stack, width=3, n_threads=2, progress=True)
    assert peaks.frame.tolist() == [0] * 4 + [2] * 4
    assert np.array_equal(peaks.centre[4:], l0glm.deconvolve_image(stack[2], width=3).centre)
    assert "3/3" in capsys.readouterr().err


def test_results_pickle_print_and_plot(counts, spots):
    plt.switch_backend("agg")
    peaks = pickle.loads(pickle.dumps(l0glm.deconvolve(counts, x=X / 10, width=0.7)))
    assert "70.09" in repr(peaks) or "70.08" in repr(peaks)
    assert np.array_equal(peaks.plot().axes[0].lines[-1].get_xdata(), peaks.centre)
    image = l0glm.deconvolve_image(spots[0][None], width=3)
    assert np.array_equal(image.plot().axes[0].lines[0].get_xydata(), image.centre[:, ::-1])
    for blank in np.zeros(50), np.zeros((50, 2)):
        assert not len(l0glm.deconvolve(blank, width=3).plot().axes[0].lines[-1].get_xdata())
    plt.close("all")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"width": 0}, "width must be above 0"),
        ({"width": 100}, "width must be less than the signal's length"),
        ({"width": lambda x: x - 3}, "width must be above 0, but is -3.0 at row 0"),
        ({"width": 0.01}, "units of x"),
        ({"x": np.r_[:20, 5, 21:50]}, "x must be sorted, without repeats, but is 5.0 at row 20"),
        ({"x": np.arange(49)}, "x must have shape"),
        ({"y": np.r_[-1, np.ones(49)]}, "y must be nonnegative"),
        ({"y": np.r_[np.ones(49), np.nan]}, "y must be finite, but is nan at row 49"),
        ({"y": np.ones(3)}, "at least 8 readings"),
        ({"shape": "square"}, "unknown shape"),
        ({"shape": [1, 2, 3]}, "samples of one peak"),
        ({"baseline": np.ones(7)}, "baseline must have shape"),
        ({"weights": np.zeros(50)}, "all zero"),
        ({"family": "gamma"}, "unknown family"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        l0glm.deconvolve(**{"y": np.ones(50), "width": 3} | changes)


@pytest.mark.parametrize(
    ("image", "width", "message"),
    [
        (np.ones(50), 3, "rows × columns"),
        (np.ones((20, 50)), 30, "width must be less"),
        (np.where(np.eye(20, k=3), np.nan, 1), 3, "image must be finite.* row 0, column 3"),
        (-np.eye(20, k=3)[None], 3, "image must be nonnegative.* frame 0, row 0, column 3"),
    ],
)
def test_bad_images_are_named(image, width, message):
    with pytest.raises(ValueError, match=message):
        l0glm.deconvolve_image(image, width=width)


def test_natural_gamma_lines_are_one_peak_each(real_data):
    data = real_data("gamma_rays")
    peaks = l0glm.deconvolve(data["y"], x=data["kev"], width=2)
    for line in 238.6, 351.9, 583.2, 609.3, 911.2, 1460.8, 2614.5:
        assert peaks.centre[np.abs(peaks.centre - line) < 2] == approx([line], abs=0.2)


def test_a_mass_spectrum_has_no_fence(real_data):
    data = real_data("maldi")
    peaks = l0glm.deconvolve(data["raw_counts"][0], x=data["raw_mz"], width=5)
    assert 30 < len(peaks) < 150
    assert np.mean(np.diff(peaks.centre) < peaks.width[1:]) < 0.1
