"""From a raw spectrum or image to a table of peaks."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import criteria, families
from .._base.checks import (
    Floats,
    as_array,
    finite_floats,
    number,
    one_of,
    per_row,
    require,
    to_floats,
    whole_number,
)
from .._peaks.measures import Measures, keep_strongest, measure
from .._peaks.model import Model
from .._peaks.readings import Readings, check_length, read_widths, read_x
from .._peaks.search import find_peaks
from .._peaks.shapes import Shape, read_shape
from .._run.progress import Progress
from .._run.threads import resolve_threads, serial_blas
from ..peaks import Peaks

type Baseline = Literal["auto", "flat"] | ArrayLike


def deconvolve(
    y: ArrayLike,
    *,
    width: ArrayLike | Callable[[Floats], ArrayLike],
    x: ArrayLike | None = None,
    shape: str | ArrayLike = "gaussian",
    baseline: Baseline = "auto",
    family: str | families.Family = "poisson",
    penalty: criteria.Penalty = "eaicc",
    weights: ArrayLike | None = None,
    dispersion: ArrayLike | None = None,
    max_features: int | None = None,
    n_candidates: float | None = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> Peaks:
    """Finds the peaks of a spectrum, and learns their shape, the baseline and the noise.

    Parameters
    ----------
    y
        n readings, or n × m for m channels that share their peaks' centres and widths.
    width
        The rough full width at half height, in the units of x: a number or a function of x.
    x
        Where the readings were taken; by default 0, 1, 2, … It may rise or fall, unevenly.
    shape
        "gaussian", "lorentzian", "voigt", "emg" (with an exponential tail toward higher x), or
        evenly spaced samples of one peak, which are stretched to the width. Further tails are
        learned from the data.
    baseline
        "auto" for a smooth curve, "flat" for an unknown constant, or its known values.
    family
        "poisson" or "quasipoisson" if the variance is proportional to the mean, at any gain;
        "gaussian" if it is constant, which allows negative readings.
    penalty, n_candidates, n_threads, progress
        As in `fit`. There is a candidate for each reading.
    weights
        The variance of a reading is divided by its weight. A zero removes it.
    dispersion
        As in `Peaks`, if it is known: one number, or one per channel.
    max_features
        The most peaks. The highest are kept.
    """
    data = to_floats(as_array(y, "y"), "y")
    if data.ndim not in (1, 2) or 0 in data.shape[1:]:
        raise ValueError(f"y must have shape (n,) or (n, channels), but has shape {data.shape}")
    n, channels = len(data), data.size // max(len(data), 1)
    check_length(n, "y")
    places, is_counts = read_x(x, n), _is_counts(family)
    _check_readings(data, is_counts, "y", ("row", "channel"))
    rising = slice(None, None, 1 if places[-1] > places[0] else -1)

    def by_channel(values: Floats) -> Floats:
        return np.array(np.broadcast_to(values.reshape(n, -1), (n, channels))[rising].T, order="C")

    def as_data(values: Floats) -> Floats:
        return values.T[rising].reshape(data.shape)

    def spread(values: object, name: str) -> Floats:
        is_number = finite_floats(values, name).ndim == 0
        return by_channel(per_row(np.full(n, values) if is_number else values, name, n, channels))

    readings = Readings(
        by_channel(data),
        np.zeros(1),
        places[rising].copy(),
        read_widths(width, places)[rising].copy(),
        _read_weights(weights, spread),
        is_counts,
        _read_baseline(baseline, spread, is_counts),
        _read_dispersion(dispersion, channels, "channel"),
    )
    search = _Search.of(read_shape(shape, False), penalty, n_candidates, max_features)
    with Progress(progress, 1, "spectrum"), serial_blas:
        found = search.run(readings, resolve_threads(n_threads))
    kept = slice(None) if data.ndim == 2 else 0
    names = getattr(y, "columns", None)
    return Peaks(
        centre=found.centre[:, 1],
        centre_error=found.centre_error[:, 1],
        height=found.height[:, kept],
        area=found.area[:, kept],
        area_error=found.area_error[:, kept],
        width=found.width,
        frame=None,
        x=places.copy(),
        data=data.copy(),
        baseline=as_data(found.baseline),
        fitted=as_data(found.fitted),
        dispersion=found.dispersion if data.ndim == 2 else float(found.dispersion[0]),
        channel_names=None if names is None else tuple(map(str, getattr(y, "column_names", names))),
    )


def deconvolve_image(
    image: ArrayLike,
    *,
    width: float,
    shape: str = "gaussian",
    baseline: Baseline = "auto",
    family: str | families.Family = "poisson",
    penalty: criteria.Penalty = "eaicc",
    weights: ArrayLike | None = None,
    dispersion: ArrayLike | None = None,
    max_features: int | None = None,
    n_candidates: float | None = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> Peaks:
    """Finds round spots in an image, or in each frame of a stack, as `deconvolve` finds peaks.

    Parameters
    ----------
    image
        Rows × columns, or frames × rows × columns. Frames are fitted apart, in parallel.
    width
        The rough full width at half height, in pixels.
    shape
        The profile along a radius: "gaussian", "lorentzian" or "voigt".
    baseline, weights
        As in `deconvolve`, for one frame or for all.
    family, penalty, dispersion, max_features, n_candidates, n_threads, progress
        As in `deconvolve`, for each frame.
    """
    data = to_floats(as_array(image, "image", "column"), "image")
    if data.ndim not in (2, 3) or not len(data):
        raise ValueError(
            f"image must be rows × columns or frames × rows × columns, but has shape {data.shape}"
        )
    check_length(min(data.shape[-2:]), "each side of image")
    stack, is_counts = data.reshape(-1, *data.shape[-2:]), _is_counts(family)
    _check_readings(data, is_counts, "image", ("frame", "row", "column")[-data.ndim :])
    down, across = (np.arange(float(size)) for size in data.shape[-2:])
    given = read_widths(number(width, "width", 0, strict=True), min(down, across, key=len))[0]

    def spread(values: object, name: str) -> Floats:
        array = finite_floats(values, name)
        if array.shape not in ((), data.shape, data.shape[-2:]):
            raise ValueError(f"{name} must have the image's shape, but has shape {array.shape}")
        return np.broadcast_to(array, stack.shape)

    def flat(values: Floats, frame: int) -> Floats:
        return np.array(values[frame]).reshape(1, -1)

    all_weights, known = _read_weights(weights, spread), _read_baseline(baseline, spread, is_counts)
    dispersions = _read_dispersion(dispersion, len(stack), "frame")
    profile = read_shape(one_of(shape, "shape", ("gaussian", "lorentzian", "voigt")), True)
    search = _Search.of(profile, penalty, n_candidates, max_features)

    def run(frame: int) -> Measures:
        readings = Readings(
            flat(stack, frame),
            down,
            across,
            np.full(len(across), given),
            flat(all_weights, frame),
            is_counts,
            known if isinstance(known, str) else flat(known, frame),
            None if dispersions is None else dispersions[[frame]],
        )
        with serial_blas:
            return search.run(readings, 1)

    frames: list[Measures] = []
    with (
        Progress(progress, len(stack), "frame") as bar,
        ThreadPoolExecutor(resolve_threads(n_threads)) as pool,
    ):
        for done in pool.map(run, range(len(stack))) if len(stack) > 1 else [run(0)]:
            frames.append(done)
            bar.update(len(frames))
    found = Measures(*map(np.concatenate, zip(*frames, strict=True)))
    counts = [len(frame.centre) for frame in frames]
    return Peaks(
        centre=found.centre,
        centre_error=found.centre_error,
        height=found.height[:, 0],
        area=found.area[:, 0],
        area_error=found.area_error[:, 0],
        width=found.width,
        frame=np.repeat(np.arange(len(stack)), counts) if data.ndim == 3 else None,
        x=None,
        data=data.copy(),
        baseline=found.baseline.reshape(data.shape),
        fitted=found.fitted.reshape(data.shape),
        dispersion=found.dispersion if data.ndim == 3 else float(found.dispersion[0]),
    )


class _Search(NamedTuple):
    shape: Shape
    criterion: criteria.Criterion
    n_candidates: float | None
    max_features: int | None

    @classmethod
    def of(cls, shape: Shape, penalty: object, candidates: object, most: object) -> _Search:
        return cls(
            shape,
            criteria.resolve(penalty),
            None if candidates is None else number(candidates, "n_candidates", 1),
            None if most is None else whole_number(most, "max_features", 0),
        )

    def run(self, readings: Readings, threads: int) -> Measures:
        candidates = self.n_candidates or readings.y.shape[1]
        model = find_peaks(Model(readings, self.shape, self.criterion, candidates), threads)
        if self.max_features is not None:
            keep_strongest(model, self.max_features)
        return measure(model)


def _is_counts(family: object) -> bool:
    name = family.name if isinstance(family, families.Family) else family
    return one_of(name, "family", ("poisson", "quasipoisson", "gaussian")) != "gaussian"


def _check_readings(data: Floats, is_counts: bool, name: str, axes: tuple[str, ...]) -> None:
    rules = {"finite": ~np.isfinite(data)}
    if is_counts:
        rules['nonnegative counts, unless family="gaussian"'] = data < 0
    for rule, broken in rules.items():
        if broken.any():
            where = np.unravel_index(broken.argmax(), data.shape)
            place = ", ".join(map("{} {}".format, axes, where, strict=False))
            raise ValueError(f"{name} must be {rule}, but is {data[where]} at {place}")


def _read_weights(weights: object, spread: Callable[[object, str], Floats]) -> Floats:
    if weights is None:
        return spread(1.0, "weights")
    given = finite_floats(weights, "weights")
    require(given >= 0, given, "weights", "nonnegative")
    values = spread(given, "weights")
    if not values.reshape(len(values), -1).any(axis=1).all():
        raise ValueError("weights must not be all zero in any channel or frame")
    return values


def _read_baseline(
    baseline: object, spread: Callable[[object, str], Floats], is_counts: bool
) -> Floats | str:
    if isinstance(baseline, str):
        return one_of(baseline, "baseline", ("auto", "flat"))
    given = finite_floats(baseline, "baseline")
    require((given >= 0) | (not is_counts), given, "baseline", "nonnegative, as the counts are")
    return spread(given, "baseline")


def _read_dispersion(dispersion: object, count: int, unit: str) -> Floats | None:
    if dispersion is None:
        return None
    values = finite_floats(dispersion, "dispersion")
    if values.shape not in ((), (count,)):
        raise ValueError(f"dispersion must be one number or one per {unit}, not {values.shape}")
    require(values > 0, values, "dispersion", "above 0")
    return np.broadcast_to(values, count).copy()
