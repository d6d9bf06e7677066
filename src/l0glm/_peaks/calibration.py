"""What the lines say of their common shape, and how well that shape fits them."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import linalg

from .._base.checks import Floats
from .model import Misfit, Model
from .shapes import DENSITY
from .subsets import best_subset

_REACH = {(1, False): 2.5, (1, True): 5.0, (2, False): 1.5, (2, True): 2.5}  # by axes and tails
_WIDTH_DOUBT = 0.4  # the prior standard deviation of the log width, about the user's
_MOST_FACTOR, _LONGEST_STEP = 6, 0.3  # of the width over the user's; of its logarithm
_SHAPE_CHARGE = 10  # for a tail, or a term of the width's drift
_LEAST_INFORMATION = 30  # on the log width: with less, the shape would adapt to noise
_LARGE_TAIL = 0.1
_DISCORDANT = 2  # times the typical misfit, from which a line counts for less
_CAUTION = 4  # a line that sets its own allowance for misfit must get enough to stay whole
_LINE_REACH = 1.5  # widths
_N_TYPICAL, _N_LINES = 7, 30
MOST_MISFIT, _LEAST_MISFIT, _MOST_UNVERIFIED = 0.08**2, 3e-4**2, 0.02**2


def update_shape(model: Model, with_tails: bool) -> float:
    """One scoring step, in which the criterion chooses the terms. Returns what it should gain."""
    data, shape = model.readings, model.shape
    reach = _REACH[data.n_axes, with_tails]
    if model.misfit.smooth:
        model.reweigh(for_shape=True)
    changes = shape.changes(with_tails, reach)
    # A flexible baseline has taken up part of the tails, so each line gets a level of its own.
    levels = int(with_tails and model.n_splines > 1)
    tables = np.r_[np.ones((levels, changes.shape[1])), changes]
    places, sizes, products = model.refiner.survey(tables, DENSITY, reach)
    if levels:
        level = products[:, 0] / np.sqrt(np.maximum(products[:, 0, :1], 1e-300))
        products = (products - level[:, :, None] * level[:, None])[:, 1:, 1:]
    if model.misfit.smooth:
        model.reweigh()
    if products[:, 0, 0].sum() < _LEAST_INFORMATION and not model.drift.any():
        model.width_variance = 1 / (products[:, 0, 0].sum() + _WIDTH_DOUBT**-2)
        return 0.0
    if not len(places):
        model.drift, model.widths[:] = np.zeros_like(model.drift), data.widths
        return 0.0
    # A line that fits worse than the others probably hides a second peak.
    misfit = np.maximum(products[:, -1, -1], 1e-9) / np.maximum(sizes, 1)
    telling = np.argsort(-products[:, 0, 0])[:_N_LINES]
    relative = model.noise.of_readings.mean() / model.noise.of_peaks.mean()
    typical = max(_DISCORDANT * np.median(misfit[telling]), 2 * relative)
    products = products / np.maximum(misfit / typical, 1)[:, None, None] ** 2

    n_terms = len(model.drift) if data.n_axes == 1 else 1
    start = np.r_[model.drift[:n_terms], shape.parameters[: products.shape[1] - 2]]
    along = data.in_widths(data.widths)[1]
    along = 2 * along / along[-1] - 1
    lines = np.interp(places, data.across, along)
    spread = np.zeros((len(places), products.shape[1], len(start) + 1))
    spread[:, 0, :n_terms] = legvander(lines, n_terms - 1)
    spread[:, 1:, n_terms:] = np.eye(products.shape[1] - 1)
    whole = (spread.transpose(0, 2, 1) @ products @ spread).sum(axis=0)
    is_width = np.arange(len(start)) < n_terms
    doubt = np.where(is_width, _WIDTH_DOUBT, 0.5 + start / 4) ** -2.0
    curvature = whole[:-1, :-1] + np.diag(doubt + 1e-7 * np.abs(whole.diagonal()[:-1]))
    pull = whole[:-1, -1] - is_width * doubt * start
    try:
        root = linalg.cholesky(curvature)
    except linalg.LinAlgError:  # peaks on top of each other, which the next moves will merge
        return 0.0
    target = root @ start + linalg.solve_triangular(root, pull, trans="T")
    # The quadratic model would understate the cost of losing a large tail.
    is_large = ~is_width & (start > _LARGE_TAIL)
    always = sorted({0, *range(n_terms, n_terms + shape.n_own), *np.flatnonzero(is_large).tolist()})
    # Halved and repeated, since no model may have as many columns as rows.
    X, y = np.tile(root / 2, (4, 1)), np.tile(target / 2, 4)
    chosen = best_subset(X, y, _SHAPE_CHARGE, nonnegative=~is_width, always_include=always)

    step = chosen - start
    step *= _LONGEST_STEP / max(np.abs(spread[:, 0, :-1] @ step).max(), _LONGEST_STEP)
    model.drift = np.r_[(start + step)[:n_terms], model.drift[n_terms:]]
    used = np.union1d(np.flatnonzero(chosen), always)
    model.width_variance = float(np.linalg.inv(curvature[np.ix_(used, used)])[0, 0])
    # A polynomial is no guide beyond the lines.
    logs = legvander(np.clip(along, lines.min(), lines.max()), 3) @ model.drift
    peaks = model.scene.peaks()
    model.widths[:] = np.maximum(
        data.widths * np.clip(np.exp(logs), 1 / _MOST_FACTOR, _MOST_FACTOR),
        np.minimum(data.spacing, data.widths),
    )
    if len(start) > n_terms:
        model.shape = shape.with_parameters((start + step)[n_terms:])
    model.place(*peaks)
    return float(step @ curvature @ step)


class Lines(NamedTuple):
    """The strongest peaks' residuals, beyond what noise explains."""

    shown: Floats  #: as a squared share of the height, on the low side
    bound: Floats  #: the same, on the high side
    z: float  #: of their sum, with every reading trusted


def measure_lines(model: Model) -> Lines:
    data, (centres, heights) = model.readings, model.scene.peaks()
    information, envelope = data.weights / model.variance(), model.envelope()
    strength = heights / np.sqrt(model.noise.of_peaks)
    rows, taken = [], np.zeros(model.mean.shape[1], bool).reshape(data.grid)
    for peak in np.argsort(-strength.max(axis=1))[:_N_LINES]:
        channel, (down, across) = strength[peak].argmax(), centres[peak]
        reach = _LINE_REACH * np.interp(across, data.across, model.widths)
        box = (
            slice(*data.down.searchsorted([down - reach, down + reach])),
            slice(*data.across.searchsorted([across - reach, across + reach])),
        )
        precision, trust, y, mean, size = (
            values[channel].reshape(data.grid)[box]
            for values in (information, model.trust, data.y, model.mean, envelope)
        )
        if not precision.any() or taken[box].mean() > 0.5:
            continue
        taken[box] = True
        expected = model.noise.of_readings[channel] / model.noise.of_peaks[channel]
        left = max(1 - (1 + data.n_axes) / y.size, 0)
        excess = precision * (y - mean) ** 2 - expected * left * (precision > 0)
        squares = precision * size**2 + 1e-300
        scale, variance = (trust * squares).sum(), 2 * y.size * expected
        shown = ((trust * excess).sum() - np.sqrt(2 * (trust**2).sum() * expected)) / scale
        error = np.sqrt(variance)
        bound = (_CAUTION * max(excess.sum() - error, 0) + error / 2) / squares.sum()
        rows.append((shown, bound, excess.sum(), variance))
    shown, bound, totals, variances = np.reshape(rows, (-1, 4)).T
    return Lines(shown, bound, float(totals.sum() / np.sqrt(variances.sum() + 1e-300)))


def typical_misfit(lines: Lines) -> Misfit:
    """What the strongest lines typically show, and what none of them rules out."""
    if not len(lines.shown):
        return Misfit(0, _LEAST_MISFIT)
    return Misfit(
        float(np.clip(np.median(lines.shown[:_N_TYPICAL]), 0, MOST_MISFIT)),
        float(np.clip(lines.bound.min(), _LEAST_MISFIT, _MOST_UNVERIFIED)),
    )
