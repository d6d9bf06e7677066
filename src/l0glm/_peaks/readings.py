"""A spectrum or one frame of an image, checked, in the form that the search takes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._base.checks import Floats, Indices, finite_floats, require

_LEAST_READINGS = 8  # along an axis
_CANDIDATES_PER_WIDTH = 3
_LEAST_WIDTH = 0.5  # in steps between readings


@dataclass(frozen=True, eq=False)
class Readings:
    """On a grid, of which a spectrum is one row. Arrays of readings are channels × (grid, flat)."""

    y: Floats
    down: Floats  #: each row's coordinate
    across: Floats  #: each column's
    widths: Floats  #: the user's, per column
    weights: Floats
    is_counts: bool  #: whether the variance is proportional to the mean, or else constant
    baseline: Floats | str  #: given, or "auto" or "flat"
    dispersion: Floats | None  #: per channel, if given

    @property
    def grid(self) -> tuple[int, int]:
        return len(self.down), len(self.across)

    @property
    def n_axes(self) -> int:
        return 1 + (len(self.down) > 1)

    @cached_property
    def spacing(self) -> Floats:
        """About each column. A gap counts for neither side."""
        steps = np.diff(self.across)
        return np.minimum(np.r_[steps[0], steps], np.r_[steps, steps[-1]])

    @cached_property
    def count_step(self) -> float:
        """What one count adds, if all readings are multiples of one value; else zero."""
        values = np.unique(self.y)
        if not self.is_counts or not values.any() or not np.isin(self.weights, (0, 1)).all():
            return 0.0
        step = np.diff(np.r_[0, values[values > 0]]).min()
        if values[-1] > 1e9 * step:
            return 0.0
        step = values[-1] / np.rint(values[-1] / step)
        return float(step) if np.abs(values / step - np.rint(values / step)).max() < 1e-2 else 0.0

    def in_widths(self, widths: Floats) -> tuple[Floats, Floats]:
        """The rows' and the columns' coordinates, counted in widths from the first."""
        across = np.cumsum(np.r_[0, np.diff(self.across) / widths[1:]])
        return (self.down - self.down[0]) / widths[0], across

    def candidates(self, widths: Floats) -> tuple[Indices, Indices]:
        """The rows and the columns at which to look for peaks."""
        rows, columns = (
            np.flatnonzero(np.diff(np.floor(places * _CANDIDATES_PER_WIDTH), prepend=-1))
            for places in self.in_widths(widths)
        )
        return rows, columns

    def variance(self, mean: Floats) -> Floats:
        """At unit dispersion and weight."""
        return mean if self.is_counts else np.ones_like(mean)


def read_x(x: object, n: int) -> Floats:
    """It may rise or fall."""
    if x is None:
        return np.arange(float(n))
    places = finite_floats(x, "x")
    if places.shape != (n,):
        raise ValueError(f"x must have shape ({n},), as y has {n} readings, but has {places.shape}")
    steps = np.diff(places) * (1 if places[-1] > places[0] else -1)
    require(np.r_[True, steps > 0], places, "x", "sorted, without repeats")
    return places


def check_length(n: int, name: str) -> None:
    if n < _LEAST_READINGS:
        raise ValueError(f"{name} must have at least {_LEAST_READINGS} readings, but has {n}")


def read_widths(width: object, x: Floats) -> Floats:
    """One per reading, from a number, an array or a function of x."""
    if callable(width):
        try:
            width = width(x.copy())
        except TypeError, ValueError:  # written for one number at a time
            width = [width(place) for place in x.tolist()]
    widths = finite_floats(width, "width")
    if widths.shape not in ((), x.shape):
        raise ValueError(f"width must be one number or one per x, but has shape {widths.shape}")
    span, step = abs(x[-1] - x[0]), float(np.median(np.abs(np.diff(x))))
    require(widths > 0, widths, "width", "above 0")
    require(widths < span, widths, "width", f"less than the signal's length, {span:g}")
    if (typical := float(np.median(widths))) < _LEAST_WIDTH * step:
        raise ValueError(
            f"width is {typical:g}, but readings are {step:g} apart: give it in the units of x"
        )
    return np.broadcast_to(widths, x.shape)
