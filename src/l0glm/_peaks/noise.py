"""The dispersion that a peak must stand out from, given gain and correlation between readings."""

from typing import NamedTuple

import numpy as np
from scipy import special

from .._base.checks import Floats, Mask
from .readings import Readings

_NORMAL_MEDIAN = 0.455  # of a squared standard normal
_OUTLYING, _PEAK_LIKE = 14, 6  # times the mean square, for a reading and for a peak's score
_STRETCH = 60  # independent places that give a local dispersion
_UNEVEN = 4  # the highest of those over the lowest, from which they are used
_RESOLUTION = 1e-5  # of the highest reading: less noise is lost in the tables of shapes
_FEW = 8


class Noise(NamedTuple):
    """Per channel."""

    of_readings: Floats
    of_peaks: Floats  #: of a peak-shaped sum; it is higher if neighbours are correlated


def _typical(squares: Floats, used: Mask, bar: float = _OUTLYING) -> Floats:
    """Each channel's mean of the squares that are used and not far above it."""
    ranked = np.sort(np.where(used, squares, np.inf), axis=1)
    median = ranked[np.arange(len(ranked)), used.sum(axis=1) // 2]
    mean = np.where(used.any(axis=1), median / _NORMAL_MEDIAN, 0)
    shrinkage = special.chdtr(3, bar) / special.chdtr(1, bar)  # of normal squares, by the trimming
    for _ in range(3):
        kept = used & (squares <= bar * mean[:, None])
        mean = (squares * kept).sum(axis=1) / np.maximum(kept.sum(axis=1), 1) / shrinkage
    return mean


def _bounded(readings: Readings, estimate: Floats, sample: Floats) -> Floats:
    """Counts keep their own dispersion unless the estimate clearly differs."""
    y, step = readings.y, readings.count_step
    highest = np.abs(y).max() or 1.0
    if not readings.is_counts:
        return np.maximum(estimate, (_RESOLUTION * highest) ** 2 * readings.weights.mean() / 100)
    is_like_counts = (estimate < step * (1 + 3 * np.sqrt(2 / sample))) & (
        (estimate > step / 2) | (np.median(y, axis=1) < 3 * step)
    )
    # Readings that are mostly zero vary by at least their smallest step.
    smallest = np.where(y > 0, y, highest).min(axis=1)
    least = np.maximum(smallest * (y == 0).mean(axis=1), _RESOLUTION**2 * highest)
    return np.where(is_like_counts, step, np.maximum(estimate, least * readings.weights.mean()))


def first_noise(readings: Readings) -> Noise:
    """From second differences, which need no fit and take the readings as independent."""
    if readings.dispersion is not None:
        return Noise(readings.dispersion, readings.dispersion)
    y, weights = readings.y, readings.weights
    variance = readings.variance((y[:, :-2] + 4 * y[:, 1:-1] + y[:, 2:]) / 6)
    squares = weights[:, 1:-1] * np.diff(y, 2) ** 2 / (6 * variance + 1e-300)
    estimate = _typical(squares, (variance > 0) & (weights[:, 1:-1] > 0))
    dispersion = _bounded(readings, estimate, np.full(len(y), y.shape[1] / 4))
    return Noise(dispersion, dispersion)


def reading_dispersion(readings: Readings, mean: Floats, trusted: Mask, n_fitted: float) -> Floats:
    """Pearson's estimate from the trusted readings, without outliers."""
    used = trusted & (readings.weights > 0)
    used |= (used.sum(axis=1) < _FEW)[:, None] & (readings.weights > 0)
    squares = readings.weights * (readings.y - mean) ** 2 / readings.variance(mean)
    estimate = _typical(squares, used) / max(1 - n_fitted / mean.size, 0.3)
    return _bounded(readings, estimate, np.maximum(used.sum(axis=1), 1.0))


def peak_dispersion(of_readings: Floats, scores: Floats, clear: Mask, independent: float) -> Floats:
    """From the scores of peaks at the places that are clear of fitted ones.

    Each place counts for `independent` of a sample.
    """
    sample = np.maximum(independent * clear.sum(axis=1), 1e-9)
    error = np.sqrt(3 / sample)
    # Peaks that are still to be found raise only the positive scores.
    of_troughs = _typical(scores**2, clear & (scores < 0), _PEAK_LIKE) * (1 + error)
    estimate = np.minimum(_typical(scores**2, clear, _PEAK_LIKE), of_troughs)
    is_correlated = estimate > of_readings * (1 + 2 * error)
    return np.where(is_correlated, estimate * (1 + np.minimum(error, 1)), of_readings)


def local_dispersion(
    noise: Noise, scores: Floats, clear: Mask, independent: float
) -> Floats | None:
    """At each place along a spectrum, as a multiple of the whole's; None if it is even."""
    places = np.arange(scores.shape[1])
    stretches = np.array_split(places, max(int(len(places) * independent // _STRETCH), 1))
    is_correlated = noise.of_peaks > noise.of_readings
    if len(stretches) < 2 or not is_correlated.any():
        return None
    local = np.transpose([
        peak_dispersion(noise.of_readings, scores[:, own], clear[:, own], independent)
        for own in stretches
    ]) / noise.of_peaks[:, None]  # fmt: skip
    uneven = is_correlated & (local.max(axis=1) > _UNEVEN * local.min(axis=1))
    if not uneven.any():
        return None
    local[~uneven] = 1
    middles = [own.mean() for own in stretches]
    return np.array([np.interp(places, middles, row) for row in local])
