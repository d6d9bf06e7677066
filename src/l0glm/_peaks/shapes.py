"""Peak shapes, as tables over the distance from the centre in widths."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy import special

from .._base.checks import Floats, finite_floats, one_of

DENSITY = 128  # table entries per width
_REACH = 32
DISTANCES = np.arange(-_REACH * DENSITY, _REACH * DENSITY + 1) / DENSITY
_SIGMA = 1 / np.sqrt(8 * np.log(2))
_HALOS = (1.6, 2.5, 4.0)  # Gaussians, in multiples of the core's width
_DECAYS = (0.4, 1.0, 2.5)  # exponential tails on either side, in widths
_WINGS = 1.25  # a Lorentzian's width
_FADE = np.minimum(4 - 4 * np.abs(DISTANCES) / _REACH, 1)
_NUDGE = 1e-4


def table_of(values: Floats, reach: float) -> Floats:
    """Of values at `DISTANCES`, those within reach, in the form that the core reads."""
    half = min(int(reach * DENSITY), _REACH * DENSITY - 1)
    return np.ascontiguousarray(values[..., _REACH * DENSITY - half : _REACH * DENSITY + half + 2])


def half_height_span(places: Floats, values: Floats) -> tuple[float, float]:
    """Where the highest peak crosses half of its height. Both ends must be below that."""
    top = int(values.argmax())
    low = np.flatnonzero(values < values[top] / 2)
    left, right = low[low < top][-1], low[low > top][0]
    rising, falling = [left, left + 1], [right, right - 1]
    first, last = (np.interp(values[top] / 2, values[at], places[at]) for at in (rising, falling))
    return float(first), float(last)


def summit(places: Floats, values: Floats) -> float:
    """By a parabola through the three highest of evenly spaced values."""
    top = int(values.argmax())
    before, highest, after = values[top - 1 : top + 2]
    shift = (after - before) / (2 * (2 * highest - before - after))
    return float(places[top] + shift * (places[1] - places[0]))


def _gaussian(distances: Floats) -> Floats:
    return np.exp(-np.minimum(0.5 * (distances / _SIGMA) ** 2, 100))


def _tailed(distances: Floats, decay: float) -> Floats:
    """A Gaussian convolved with an exponential."""
    ratio = _SIGMA / decay
    logs = ratio**2 / 2 - distances / decay + special.log_ndtr(distances / _SIGMA - ratio)
    values: Floats = np.exp(np.maximum(logs - logs.max(), -100))
    return values


def _voigt(distances: Floats, share: float) -> Floats:
    """The share is the Lorentzian's width over the whole, by Whiting's approximation."""
    values: Floats = special.voigt_profile(distances, _SIGMA * np.sqrt(1 - share), share / 2)
    return values


def _standardised(profile: Callable[[Floats], Floats]) -> Floats:
    """With its summit at zero, and a height and a width of one. It fades out at the ends."""
    near = DISTANCES[np.abs(DISTANCES) < 4]
    rough = profile(near)
    left, right = half_height_span(near, rough)
    values = profile(summit(near, rough) + DISTANCES * (right - left))
    faded: Floats = values / values.max() * _FADE
    return faded


@cache
def _tails(is_radial: bool) -> Floats:
    halos = [_gaussian(DISTANCES / factor) for factor in _HALOS]
    sides = [_tailed(side * DISTANCES, decay) for decay in _DECAYS for side in (-1, 1)]
    wings = np.interp(DISTANCES / _WINGS, DISTANCES, _FIXED["lorentzian"]) * _FADE
    return np.array(halos if is_radial else [*halos, *sides, wings])


#: Cores with a parameter: the profile, and the parameter's first and largest values.
_ADJUSTABLE: dict[str, tuple[Callable[[Floats, float], Floats], float, float]] = {
    "voigt": (_voigt, 0.3, 0.99),
    "emg": (lambda distances, decay: _tailed(distances, decay + 0.05), 0.35, 2.5),
}
_FIXED = {
    "gaussian": _gaussian(DISTANCES),
    "lorentzian": _standardised(lambda distances: 1 / (1 + 4 * distances**2)),
}


@dataclass(frozen=True, eq=False)
class Shape:
    """A core of unit width plus nonnegative amounts of some tails.

    `parameters` has the core's own, if it has one, and then those amounts.
    """

    core: str | Floats  #: an adjustable core's name, or else its values
    parameters: Floats
    is_radial: bool

    @property
    def n_own(self) -> int:
        """How many parameters belong to the core."""
        return int(isinstance(self.core, str))

    @property
    def has_tails(self) -> bool:
        return bool(self.parameters[self.n_own :].any())

    def _core(self, nudge: float = 0) -> Floats:
        if not isinstance(self.core, str):
            return self.core
        profile = _ADJUSTABLE[self.core][0]
        return _standardised(lambda distances: profile(distances, self.parameters[0] + nudge))

    @cached_property
    def values(self) -> Floats:
        return np.asarray(self._core() + self.parameters[self.n_own :] @ _tails(self.is_radial))

    @cached_property
    def slope(self) -> Floats:
        return np.asarray(np.gradient(self.values, 1 / DENSITY))

    @property
    def widening(self) -> Floats:
        """The derivative by the logarithm of the width."""
        return -DISTANCES * self.slope

    def changes(self, with_tails: bool, reach: float) -> Floats:
        """Tables of the derivatives by the log width and by each parameter."""
        rows = [self.widening]
        if self.n_own:
            rows.append((self._core(_NUDGE) - self._core()) / _NUDGE)
        if with_tails:
            rows.extend(_tails(self.is_radial))
        return np.array([table_of(row, reach) for row in rows])

    def reach(self, least: float) -> float:
        """Beyond this distance it is below this share of its height."""
        return float(np.abs(DISTANCES[np.abs(self.values) > least * self.values.max()]).max())

    def area(self) -> float:
        """Or the volume of a radial one."""
        rings = np.pi * np.abs(DISTANCES) if self.is_radial else 1
        return float((self.values * rings).sum() / DENSITY)

    def with_parameters(self, leading: Floats) -> Shape:
        parameters = np.maximum(np.r_[leading, self.parameters[len(leading) :]], 0)
        if isinstance(self.core, str):
            parameters[0] = min(parameters[0], _ADJUSTABLE[self.core][2])
        return replace(self, parameters=parameters)


def read_shape(shape: object, is_radial: bool) -> Shape:
    """From a name or from evenly spaced samples."""
    no_tails = np.zeros(len(_tails(is_radial)))
    if not isinstance(shape, str):
        return Shape(_sampled(finite_floats(shape, "shape")), no_tails, is_radial)
    name = one_of(shape, "shape", [*_FIXED, *_ADJUSTABLE])
    if name in _FIXED:
        return Shape(_FIXED[name], no_tails, is_radial)
    return Shape(name, np.r_[_ADJUSTABLE[name][1], no_tails], is_radial)


def _sampled(samples: Floats) -> Floats:
    from scipy.interpolate import CubicSpline

    if samples.ndim != 1 or len(samples) < 3 or not max(*samples[[0, -1]], 0) < samples.max() / 2:
        raise ValueError(
            "shape must be a name, or samples of one peak that start and end below half its height"
        )
    places = np.arange(len(samples), dtype=float)
    left, right = half_height_span(places, samples)
    spline = CubicSpline((places - (left + right) / 2) / (right - left), samples, extrapolate=False)
    return _standardised(lambda distances: np.maximum(np.nan_to_num(spline(distances)), 0))
