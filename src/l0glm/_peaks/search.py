"""The order of the steps, from the first prominent lines to the last faint peak."""

import numpy as np
from scipy import sparse

from .._base.checks import Floats
from .calibration import (
    MOST_MISFIT,
    measure_lines,
    typical_misfit,
    update_shape,
)
from .model import Misfit, Model
from .shapes import DISTANCES
from .subsets import best_subset

_HOPEFUL = 0.6  # of its charge: a place whose score promises less is not tried
_MOST_ROUNDS = 12
_SETTLED, _SETTLED_PER_PEAK = 4.0, 0.1  # what a step of the shape may still gain
_NEW_PLACE = 0.4  # widths from every peak
_SUSPECT_Z = 2.5  # of the strongest lines' misfit
_SMOOTH = 8  # the peaks' dispersion over the readings'
_N_RIVALS = 10
_GIVEN_MISFIT = Misfit(0, 0.01**2)  # allowed to the given shape: real lines differ slightly
_SATELLITE, _SATELLITE_REACH, _MOST_IN_LINE = 0.1, 2.5, 3
_COMPANION_CHARGE = 6  # a peak beside another is not searched for


def find_peaks(model: Model, threads: int) -> Model:
    """Lines that are too broad for the given shape have two readings, and both are tried.

    They may be single, with a shape to be learned; or the shape is right and they are blends.
    """
    _add_from_residuals(model)
    blends = model.fork()
    _calibrate(model)
    is_suspect = model.shape.has_tails or measure_lines(model).z > _SUSPECT_Z
    # Under very smooth noise, a good fit cannot show that a tail is really a second peak.
    if model.shape.has_tails and (model.noise.of_peaks > _SMOOTH * model.noise.of_readings).any():
        is_suspect = False
    if is_suspect:
        blends.noise, blends.unevenness = model.noise, model.unevenness
    if model.readings.n_axes == 1:
        _add_from_grid(model, threads)
    _complete(model, with_tails=True)
    if is_suspect and _resolve_blends(blends):
        dispersion = np.minimum(model.dispersion(), blends.dispersion()) / blends.trust
        gain = model.deviance(dispersion) - blends.deviance(dispersion)
        if gain > _COMPANION_CHARGE * (_size(blends) - _size(model)):
            blends.misfit = typical_misfit(measure_lines(blends))
            blends.reweigh()
            blends.refiner.revise(False)
            return blends
    return model


def _settled(model: Model) -> float:
    return max(_SETTLED, _SETTLED_PER_PEAK * len(model.scene.peaks()[0]))


def _size(model: Model) -> int:
    return int(np.count_nonzero(model.scene.peaks()[1]) + np.count_nonzero(model.shape.parameters))


def _calibrate(model: Model) -> None:
    """On the prominent lines, each taken as one peak. The width comes first, then the tails."""
    model.misfit, with_tails = Misfit(MOST_MISFIT / 4, 0), False
    for _ in range(_MOST_ROUNDS):
        before, noise = sum(model.misfit), model.noise.of_peaks
        model.reweigh()
        model.refiner.revise(False)
        model.update_baseline()
        model.update_noise()
        if (model.noise.of_peaks / noise).mean() > 2:  # most peaks so far were noise
            continue
        gain = update_shape(model, with_tails)
        model.refiner.revise(False)
        model.misfit = typical_misfit(measure_lines(model))
        if gain < _settled(model) and with_tails and sum(model.misfit) >= before / 2:
            break
        with_tails |= gain < 25 * _settled(model)
    model.reweigh()


def _is_near(new: Floats, old: Floats) -> bool:
    return bool(np.abs(np.log(new / old)).mean() < 0.15)


def _complete(model: Model, with_tails: bool) -> bool:
    """Adds, splits and drops peaks until none pays. Without tails, it gives up on a fence."""
    for _ in range(_MOST_ROUNDS):
        noise = model.noise.of_peaks
        changes = model.refiner.revise(True) + _add_from_residuals(model)
        gain = update_shape(model, with_tails)
        changes += model.refiner.revise(False)
        if not with_tails and gain < 25 * _settled(model) and _has_fence(model):
            return False
        model.update_baseline()
        model.update_noise()
        model.reweigh()
        if (
            changes <= len(model.scene.peaks()[0]) // 100
            and gain < _settled(model)
            and _is_near(model.noise.of_peaks, noise)
        ):
            break
    model.refiner.revise(False)
    return True


def _resolve_blends(model: Model) -> bool:
    """Takes the shape at its word. False if that needs a fence of peaks, or leaves misfit."""
    model.misfit = _GIVEN_MISFIT
    model.reweigh()
    model.refiner.revise(True)
    model.update_baseline()
    if not _complete(model, with_tails=False) or _has_fence(model):
        return False
    return measure_lines(model).z < 2 * _SUSPECT_Z


def _has_fence(model: Model) -> bool:
    """A wrong shape shows first at the strongest lines, as many peaks or as faint satellites."""
    centres, heights = model.scene.peaks()
    if not len(centres):
        return False
    heights = heights[:, heights.max(axis=0).argmax()]
    widths = np.interp(centres[:, 1], model.readings.across, model.widths)

    def is_fenced(peak: int) -> bool:
        gaps = np.hypot(*(centres - centres[peak]).T) / widths
        is_faint = (heights > 0) & (heights < _SATELLITE * heights[peak])
        return bool(
            is_faint[gaps < _SATELLITE_REACH].any()
            or np.count_nonzero(heights[gaps < 1]) > _MOST_IN_LINE
        )

    # One line's companions may be real, if most lines of about its height do without.
    highest = np.argsort(-heights)[:_N_RIVALS]
    fenced = [is_fenced(peak) for peak in highest[heights[highest] > heights.max() / 2].tolist()]
    return fenced[0] and 2 * sum(fenced) >= len(fenced)


def _add_from_residuals(model: Model) -> int:
    """Offers the summits of the residual's convolution with the shape, highest first."""
    from scipy import ndimage

    centres = model.candidates()[0]
    gains = np.maximum(model.scores(centres, model.weight), 0) ** 2 / _HOPEFUL
    gains = np.maximum(gains - model.refiner.entry_charge, 0).sum(axis=0).reshape(centres.shape[:2])
    summits = (gains > model.refiner.peak_charge) & (gains == ndimage.maximum_filter(gains, 3))
    return model.refiner.offer(centres[summits][np.argsort(-gains[summits])])


def _add_from_grid(model: Model, threads: int) -> None:
    """Offers the best subset of a column per candidate, which sees overlapping peaks together."""
    data, (centres, places) = model.readings, model.candidates()
    if len(data.y) > 1:
        return
    x, across, widths = data.across, centres[0, :, 1], model.widths[places]
    first, end = (x.searchsorted(across + side * min(model.reach, 4) * widths) for side in (-1, 1))
    starts = np.r_[0, np.cumsum(end - first)]
    columns = np.repeat(np.arange(len(across)), end - first)
    rows = np.arange(starts[-1]) + (first - starts[:-1])[columns]
    values = np.interp((x[rows] - across[columns]) / widths[columns], DISTANCES, model.shape.values)
    X = sparse.csc_array((values, rows, starts), shape=(len(x), len(across)))
    # The grid is coarse, so strong peaks are trusted less.
    variance = model.variance()[0] + 0.05**2 * model.envelope()[0] ** 2 * data.weights[0]
    weights = np.minimum(model.trust[0] / model.variance()[0], 1 / variance) * data.weights[0]
    signal, charge = data.y[0] - model.baseline[0], max(model.charge, _COMPANION_CHARGE)
    chosen = np.flatnonzero(best_subset(X, signal, charge, weights=weights, threads=threads))
    known = np.r_[-np.inf, np.sort(model.scene.peaks()[0][:, 1]), np.inf]
    after = known.searchsorted(across[chosen])
    gaps = np.minimum(known[after] - across[chosen], across[chosen] - known[after - 1])
    model.refiner.offer(centres[0, chosen[gaps > _NEW_PLACE * widths[chosen]]])
