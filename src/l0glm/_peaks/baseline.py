"""The smooth background, as flexible as pays for its coefficients."""

import numpy as np

from .._base.checks import Floats
from .._core.peaks.baseline import Spline
from .readings import Readings

_CLOSEST_KNOTS = 4  # widths; closer ones could imitate a peak
_CHARGE = 4  # per coefficient. They are not searched for, and too stiff a curve breeds peaks
_PATCH, _PATCH_CHARGE = 4, 20  # its length in knots, and the price of choosing its place
_NOISE_GAIN = 0.8  # per coefficient; it averages 1
_ROUGH_SPAN = 6  # widths
_LEAST_SHARE = 0.2  # of the mean or of one count, whichever is less


def _floor(readings: Readings, dispersion: Floats) -> Floats | float:
    """A baseline of zero would make any stray count a certain peak."""
    if not readings.is_counts:
        return -np.inf
    one_count = dispersion / readings.weights.mean()
    level = np.minimum(readings.y.mean(axis=1), one_count)
    sparse = np.maximum((readings.y > 0).mean(axis=1), 1 / readings.y.shape[1])
    floor: Floats = _LEAST_SHARE * np.maximum(level, one_count * sparse) * np.sqrt(sparse)
    return floor[:, None]


def rough_baseline(readings: Readings, dispersion: Floats) -> Floats:
    """What is left when everything as narrow as a peak is shaved off."""
    from scipy import ndimage

    if not isinstance(readings.baseline, str):
        return np.maximum(readings.baseline, _floor(readings, dispersion))
    across = int(np.median(readings.widths / readings.spacing)) + 1
    size = np.array([1, across if readings.n_axes == 2 else 0, across])
    smooth = ndimage.uniform_filter(readings.y.reshape(-1, *readings.grid), np.maximum(size, 1))
    span = np.maximum(size * [0, _ROUGH_SPAN, _ROUGH_SPAN], 1)
    shaved = ndimage.uniform_filter(ndimage.grey_opening(smooth, span), span)
    level = np.maximum(shaved.reshape(readings.y.shape), _floor(readings, dispersion))
    # The opening rests on the noise's troughs.
    noise = np.sqrt(dispersion[:, None] * readings.variance(level) / across**readings.n_axes)
    raised: Floats = level + noise / np.sqrt(readings.weights.mean())
    return raised


def _patched(
    stiff: Floats, supple: Floats, target: Floats, information: Floats, size: int
) -> Floats:
    """The stiff curve, fading into the supple one wherever that pays, as at an edge."""
    from scipy import ndimage

    span = _PATCH * target.shape[1] // size + 1
    gains = information * ((target - stiff) ** 2 - (target - supple) ** 2)
    pays = span * ndimage.uniform_filter1d(gains, span) > _CHARGE * _PATCH + _PATCH_CHARGE
    if not pays.any():
        return stiff
    share: Floats = ndimage.uniform_filter1d(ndimage.maximum_filter1d(1.0 * pays, span), span // 2)
    return stiff + share * (supple - stiff)


def fit_baseline(
    readings: Readings, widths: Floats, target: Floats, information: Floats, dispersion: Floats
) -> tuple[Floats, float]:
    """Of each channel's target, by knots that are halved in turn. Also the mean coefficients."""
    if not isinstance(readings.baseline, str):
        return np.maximum(readings.baseline, _floor(readings, dispersion)), 0
    down, across = readings.in_widths(widths)
    lengths = np.array([down[-1], across[-1]])
    ladder = [np.zeros(2, int)]
    knots = _CLOSEST_KNOTS * max(1, lengths.prod() ** 0.5 / 400)  # the band's memory is bounded
    while readings.baseline == "auto" and lengths.max() >= knots:
        intervals = np.where(lengths > 0, np.maximum(lengths // knots, 1), 0).astype(int)
        if (intervals <= np.array(readings.grid) / 2).all():
            ladder.insert(1, intervals)
        knots *= 2
    if readings.baseline == "auto" and len(ladder) == 1:
        ladder.append((lengths > 0).astype(int))
    down, across = down / (down[-1] or 1), across / across[-1]
    best, lowest, sizes = np.empty_like(target), np.full(len(target), np.inf), np.ones(len(target))
    splines = (Spline(down, across, *intervals.tolist()) for intervals in ladder)
    finest = Spline(down, across, *ladder[-1].tolist())
    closest = finest.fit(target, information)
    for spline in splines:
        # A stiffer surface loses at least the noise that the finest one fits.
        least = closest[1] + _NOISE_GAIN * (finest.size - spline.size) + _CHARGE * spline.size
        if readings.n_axes == 1 or (least < lowest).any():
            is_finest = spline.size == finest.size
            fitted, squares = closest if is_finest else spline.fit(target, information)
            better = squares + _CHARGE * spline.size < lowest
            best[better], sizes[better] = fitted[better], spline.size
            lowest[better] = squares[better] + _CHARGE * spline.size
            curved = (sizes > 1) & ~better
            if readings.n_axes == 1 and curved.any():
                best[curved] = _patched(
                    best[curved], fitted[curved], target[curved], information[curved], spline.size
                )
    return np.maximum(best, _floor(readings, dispersion)), float(sizes.mean())
