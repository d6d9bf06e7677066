"""Peaks, their shape, the baseline and the noise, each updated with the others held fixed."""

from copy import copy
from typing import NamedTuple

import numpy as np
from scipy import special

from .._base.checks import Floats, Indices
from .._core.peaks.refiner import Refiner
from .._core.peaks.scene import Scene
from ..criteria import Criterion, Setting
from .baseline import fit_baseline, rough_baseline
from .noise import Noise, first_noise, local_dispersion, peak_dispersion, reading_dispersion
from .readings import Readings
from .shapes import DENSITY, DISTANCES, Shape, table_of

_HALO = 1 / (1 + DISTANCES**2) ** 2  # how far a line's misfit extends
_HALO_REACH = (6.0, 3.0)  # in a spectrum and in an image
_CLEAR = table_of(np.ones_like(DISTANCES), 1)  # nearer peaks take up some of the noise
_BESIDE = table_of(np.ones_like(DISTANCES), 3)
_FILTER_REACH = 1.3
_UNSEEN = 0.02  # of the noise: the rest of a peak's tail is cut off
_SQUARE_AREA, _SUM_AREA = 0.75, 1.5  # in widths: ∫f², and (∫f)² / ∫f², for a Gaussian f


class Misfit(NamedTuple):
    """Errors of the shape, as squared shares of the nearby peaks' height."""

    smooth: float  #: the same across a width
    rough: float  #: apart for each reading


class Model:
    """The deviance's weights are `trust` over the dispersion. Trust is low where misfit matters."""

    def __init__(
        self, readings: Readings, shape: Shape, criterion: Criterion, n_candidates: float
    ) -> None:
        self.readings, self.shape = readings, shape
        self.criterion, self.n_candidates = criterion, n_candidates
        self.noise = first_noise(readings)
        self.baseline, self.n_splines = rough_baseline(readings, self.noise.of_peaks), 0.0
        self.misfit, self.trust = Misfit(0, 0), np.ones_like(readings.y)
        self.unevenness: Floats | float = 1.0  # of the peaks' dispersion, by reading
        self.drift = np.zeros(4)  # of the log width, by Legendre polynomial
        self.width_variance = 0.0  # of its logarithm
        self.widths = readings.widths.copy()
        self.weight = readings.weights / self.noise.of_peaks[:, None]
        self.mean = self.baseline.copy()
        self._connect(np.empty((0, 2)), np.empty((0, len(readings.y))))

    def _connect(self, centres: Floats, heights: Floats) -> None:
        data = self.readings
        self.scene = Scene(
            data.down, data.across, self.widths, data.y, self.weight, self.mean, data.is_counts
        )
        self.refiner = Refiner(self.scene)
        self.place(centres, heights)

    def fork(self) -> Model:
        other = copy(self)
        other.widths, other.weight = self.widths.copy(), self.weight.copy()
        other.mean = self.mean.copy()
        other._connect(*self.scene.peaks())
        return other

    def place(self, centres: Floats, heights: Floats) -> None:
        """Draws these peaks afresh, at the present shape, widths and baseline."""
        quietest = self.noise.of_peaks * self.readings.variance(self.baseline.min(axis=1))
        contrast = np.ptp(self.readings.y, axis=1) / np.sqrt(
            quietest / self.readings.weights.mean()
        )
        self.reach = self.shape.reach(float(np.clip(_UNSEEN / (contrast.max() + 1), 1e-8, 1e-3)))
        self.mean[:] = self.baseline
        tables = (table_of(values, self.reach) for values in (self.shape.values, self.shape.slope))
        self.scene.load(next(tables), next(tables), DENSITY, centres, heights)
        channels = len(self.mean)
        entry = self._charge(channels, 0) if channels > 1 else 0
        whole = self._charge(self.n_candidates * channels, len(centres))
        self.refiner.peak_charge, self.refiner.entry_charge = max(whole - entry, 0), entry

    def _charge(self, rivals: float, selected: int) -> float:
        setting = Setting(self.mean.shape[1], rivals, known_variance=True)
        rank = int(min(selected, setting.n / 4, rivals / 4)) + 1
        return float(self.criterion.charges(np.ones(rank), setting)[-1])

    @property
    def charge(self) -> float:
        """For a new peak in one channel."""
        return self.refiner.peak_charge + self.refiner.entry_charge

    def dispersion(self) -> Floats:
        return self.noise.of_peaks[:, None] * self.unevenness

    def variance(self) -> Floats:
        """Of each reading as part of a peak, times its prior weight, if the shape is right."""
        mean = np.maximum(self.mean, self.baseline)  # against rounding
        return self.dispersion() * self.readings.variance(mean)

    def envelope(self) -> Floats:
        reach = _HALO_REACH[self.readings.n_axes - 1]
        halo = np.maximum(_HALO * self.shape.values.max(), self.shape.values)
        return self.scene.draw(table_of(halo, max(reach, self.reach)), DENSITY)

    def per_width(self) -> Floats:
        """How many readings a peak covers, flat like a channel."""
        along = np.maximum(_SQUARE_AREA * self.widths / self.readings.spacing, 1)
        return np.tile(along**self.readings.n_axes, len(self.readings.down))

    def reweigh(self, for_shape: bool = False) -> None:
        """Smooth misfit is no evidence of a further peak, but it is of a better shape."""
        share = self.misfit.smooth * (1 if for_shape else self.per_width()) + self.misfit.rough
        excess = share * self.envelope() ** 2 * self.readings.weights
        self.trust = 1 / (1 + excess / self.variance())
        self.weight[:] = self.trust * self.readings.weights / self.dispersion()

    def deviance(self, dispersion: Floats) -> float:
        """With every reading trusted."""
        y, mean = self.readings.y, np.maximum(self.mean, self.baseline)
        terms = 2 * special.kl_div(y, mean) if self.readings.is_counts else (y - mean) ** 2
        return float((self.readings.weights * terms / dispersion).sum())

    def candidates(self) -> tuple[Floats, Indices]:
        """Their centres as rows × columns × 2, and their readings."""
        rows, columns = self.readings.candidates(self.widths)
        grid = np.broadcast_arrays(self.readings.down[rows, None], self.readings.across[columns])
        return np.stack(grid, axis=-1), (rows[:, None] * len(self.widths) + columns).ravel()

    def scores(self, centres: Floats, weight: Floats) -> Floats:
        """The z of a further peak at each centre, in each channel."""
        information = weight / self.readings.variance(np.maximum(self.mean, self.baseline))
        table = table_of(self.shape.values, _FILTER_REACH)
        pull = information * (self.readings.y - self.mean)
        score, square = self.scene.correlate(
            table, DENSITY, centres.reshape(-1, 2), pull, information
        )
        z: Floats = score / np.sqrt(square + 1e-300)
        return z

    def _local_misfit(self) -> Floats:
        """Beside peaks, by how much the residuals are too large. A baseline would ring there."""
        from scipy import ndimage

        data = self.readings
        squares = self.trust * data.weights * (data.y - self.mean) ** 2 / self.variance()
        span = 2 * int(np.median(self.widths / data.spacing)) + 1
        size = 1, min(span, len(data.down)), span
        local = ndimage.uniform_filter(squares.reshape(-1, *data.grid), size).reshape(data.y.shape)
        return np.asarray(
            np.where(self.scene.draw(_BESIDE, DENSITY) > 0, np.maximum(local / 3, 1), 1)
        )

    def extent(self) -> float:
        """The length in widths, or the area in their squares."""
        return float(np.prod([max(axis[-1], 1) for axis in self.readings.in_widths(self.widths)]))

    def update_baseline(self) -> None:
        data, dispersion = self.readings, self.noise.of_readings
        one_count = dispersion[:, None] / data.weights.mean()
        information = self.weight / data.variance(np.maximum(self.mean, one_count / 2))
        if data.is_counts:  # at low counts that floor would understate what the readings say
            information *= np.maximum(one_count / 2 / self.baseline.mean(axis=1)[:, None], 1) ** 0.5
        # Correlated noise was measured without the share that the last baseline took up.
        absorbed = min(self.n_splines * _SUM_AREA**data.n_axes / self.extent(), 0.5)
        information *= np.where(self.noise.of_peaks > dispersion, (1 - absorbed) ** 2, 1)[:, None]
        information /= self._local_misfit()
        self.baseline, self.n_splines = fit_baseline(
            data, self.widths, data.y - self.mean + self.baseline, information, dispersion
        )
        self.place(*self.scene.peaks())

    def update_noise(self) -> None:
        data = self.readings
        if data.dispersion is not None:
            return
        n_fitted = 2 * np.count_nonzero(self.scene.peaks()[1]) + self.n_splines * len(data.y)
        mean = np.maximum(self.mean, self.baseline)
        of_readings = reading_dispersion(data, mean, self.trust > 0.7, n_fitted)
        centres, places = self.candidates()
        clear = (self.scene.draw(_CLEAR, DENSITY)[:, places] <= 0) & (self.trust[:, places] > 0.7)
        clear &= data.weights[:, places] > 0
        scores = self.scores(centres, data.weights)
        evidence = scores, clear, min(self.extent() / len(places), 1)
        self.noise = Noise(of_readings, peak_dispersion(of_readings, *evidence))
        local = local_dispersion(self.noise, *evidence) if data.n_axes == 1 else None
        everywhere = np.arange(len(self.widths))
        self.unevenness = (
            1.0 if local is None else np.array([np.interp(everywhere, places, at) for at in local])
        )
