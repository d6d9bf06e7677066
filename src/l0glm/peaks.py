"""The result of a deconvolution."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ._base.checks import Floats, Indices
from ._report import peak_plots

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PRINTED = 20


@dataclass(frozen=True, eq=False, repr=False)
class Peaks:
    """What `deconvolve` or `deconvolve_image` found, in order of frame and then of centre.

    Attributes
    ----------
    centre, centre_error
        The summit's place in the units of x, and its standard error. In an image each is
        (row, column), with pixel centres at whole numbers.
    height, area, area_error
        Above the baseline, tails included. With channels they are peaks × channels, and exactly
        zero where a channel lacks the peak. Area is in units of y times x, or times pixels.
    width
        The full width at half height.
    frame
        Each peak's frame in a stack of images; otherwise None.
    x, data
        What was fitted. An image has no x.
    baseline, fitted
        Shaped as the data. `fitted` includes the baseline.
    dispersion
        The variance of a peak-shaped sum of readings, over what independent counts would give (or
        independent readings of unit variance, in the Gaussian family). One per channel or frame.
    channel_names
        The column names of y, if it had any.
    """

    centre: Floats
    centre_error: Floats
    height: Floats
    area: Floats
    area_error: Floats
    width: Floats
    frame: Indices | None
    x: Floats | None
    data: Floats
    baseline: Floats
    fitted: Floats
    dispersion: Floats | float
    channel_names: tuple[str, ...] | None = None

    def __len__(self) -> int:
        return len(self.centre)

    def table(self) -> dict[str, np.ndarray[Any, Any]]:
        """Equally long columns, for pandas, Polars or PyArrow.

        With channels there is a row for each nonzero height, with its `peak` and `channel`.
        """
        columns: dict[str, np.ndarray[Any, Any]] = {}
        peak = np.arange(len(self))
        entry: tuple[Indices, ...] = (peak,)
        if self.height.ndim == 2:
            peak, channel = entry = np.nonzero(self.height)
            names = self.channel_names
            columns = {"peak": peak, "channel": np.array(names)[channel] if names else channel}
        if self.frame is not None:
            columns["frame"] = self.frame.copy()
        for suffix, values in ("", self.centre[peak]), ("_error", self.centre_error[peak]):
            axes = ["centre"] if values.ndim == 1 else ["row", "column"]
            for axis, column in zip(axes, values.reshape(-1, len(axes)).T, strict=True):
                columns[axis + suffix] = column.copy()
        for name in "height", "area", "area_error":
            columns[name] = getattr(self, name)[entry]
        return columns | {"width": self.width[peak]}

    def plot(
        self, *, channel: int | None = None, frame: int = 0, figure: Figure | None = None
    ) -> Figure:
        """The data, baseline, fit and peaks, and the residuals.

        It shows the sum of all channels unless one is named, and one frame of a stack. It draws on
        the given empty figure, or a new one, and returns that.
        """
        arrays = self.data, self.baseline, self.fitted
        if self.x is None:
            if self.frame is None:
                return peak_plots.plot_image(*arrays, self.centre, figure)
            centres = self.centre[self.frame == range(len(self.data))[frame]]
            data, baseline, fitted = (values[frame] for values in arrays)
            return peak_plots.plot_image(data, baseline, fitted, centres, figure)
        shown = slice(None) if channel is None else [channel]
        data, baseline, fitted = (
            values.reshape(len(self.x), -1)[:, shown].sum(axis=1) for values in arrays
        )
        heights = self.height if self.height.ndim == 2 else self.height[:, None]
        centres = self.centre[heights[:, shown].any(axis=1)]
        return peak_plots.plot_spectrum(self.x, data, baseline, fitted, centres, figure)

    def __repr__(self) -> str:
        table = self.table()
        rows = [
            [f"{value:.6g}" if isinstance(value, float) else str(value) for value in row]
            for row in zip(*(values[:_MOST_PRINTED] for values in table.values()), strict=True)
        ]
        lines = ["".join(f"{cell:>14}" for cell in row) for row in [list(table), *rows]]
        hidden = len(table["width"]) - len(rows)
        title = f"Peaks: {len(self)} in data of shape {self.data.shape}"
        more = [f"... and {hidden} more rows in table()"] if hidden else []
        return "\n".join([title, *(lines if rows else []), *more])
