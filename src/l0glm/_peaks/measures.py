"""What is reported of each peak."""

from typing import NamedTuple

import numpy as np

from .._base.checks import Floats
from .model import Model
from .shapes import DENSITY, DISTANCES, half_height_span, summit, table_of


class Measures(NamedTuple):
    """In order of centre. Centres are (down, across), and heights have a column per channel."""

    centre: Floats
    centre_error: Floats
    height: Floats
    area: Floats
    area_error: Floats
    width: Floats
    baseline: Floats
    fitted: Floats
    dispersion: Floats


def keep_strongest(model: Model, count: int) -> None:
    centres, heights = model.scene.peaks()
    if len(centres) > count:
        kept = np.argsort(-(heights / np.sqrt(model.noise.of_peaks)).sum(axis=1))[:count]
        model.place(centres[kept], heights[kept])
        model.refiner.revise(False)


def measure(model: Model) -> Measures:
    """Of the shape with its tails: the centre is its summit, and the width is at half of that."""
    data, shape = model.readings, model.shape
    centres, heights = model.scene.peaks()
    model.place(centres, heights)
    of_centres, of_areas = model.refiner.variances(
        table_of(shape.widening, model.reach), DENSITY, model.width_variance
    )
    widths = np.interp(centres[:, 1], data.across, model.widths)
    centres[:, 1] += summit(DISTANCES, shape.values) * widths
    left, right = half_height_span(DISTANCES, shape.values)
    unit_area = (shape.area() * widths**data.n_axes)[:, None]
    order = np.lexsort(centres.T[::-1])
    return Measures(
        centres[order],
        _root(of_centres[order, ::-1]),
        heights[order] * shape.values.max(),
        (heights * unit_area)[order],
        _root(of_areas[order]) * unit_area[order],
        widths[order] * (right - left),
        model.baseline,
        model.mean,
        model.noise.of_peaks,
    )


def _root(variances: Floats) -> Floats:
    """Rounding can make the variance of what the data do not determine negative."""
    return np.sqrt(np.where(variances >= 0, variances, np.inf))
