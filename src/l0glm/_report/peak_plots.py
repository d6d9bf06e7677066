"""Pictures of a deconvolution, in the user's units."""

from typing import TYPE_CHECKING

import numpy as np

from .._base.checks import Floats
from .._base.extras import import_extra

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WIDE_RANGE = 200  # the highest peak over the typical baseline, from which axes are logarithmic


def _figure(figure: Figure | None, size: tuple[float, float]) -> Figure:
    if figure is None:
        figure = import_extra("matplotlib.pyplot", "plot").figure(
            figsize=size, layout="constrained"
        )
    return figure


def plot_spectrum(
    x: Floats,
    data: Floats,
    baseline: Floats,
    fitted: Floats,
    centres: Floats,
    figure: Figure | None,
) -> Figure:
    figure = _figure(figure, (10, 5))
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    order, residuals = np.argsort(x), data - fitted
    top.plot(x, data, color="0.7", linewidth=0.8, label="data")
    top.plot(x, fitted, color="C0", linewidth=0.8, label="fit")
    top.plot(x, baseline, color="C1", linewidth=0.8, label="baseline")
    summits = np.interp(centres, x[order], fitted[order])
    top.plot(centres, summits, "|", color="C3", markersize=7, label=f"peaks ({len(centres)})")
    bottom.plot(x, residuals, color="0.4", linewidth=0.5)
    bottom.axhline(0, color="C0", linewidth=0.8)
    if baseline.min() > 1 and fitted.max() > _WIDE_RANGE * np.median(baseline) / 4:
        top.set_yscale("log")
        bottom.set_yscale(
            "symlog", linthresh=10 ** np.ceil(np.log10(np.median(abs(residuals)) + 1))
        )
    top.set_ylabel("y")
    top.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, frameon=False)
    bottom.set(xlabel="x", ylabel="residual", xlim=(x[0], x[-1]))
    return figure


def plot_image(
    data: Floats, baseline: Floats, fitted: Floats, centres: Floats, figure: Figure | None
) -> Figure:
    figure = _figure(figure, (9, 7.5))
    axes = figure.subplots(2, 2, sharex=True, sharey=True).ravel()
    residuals = data - fitted
    largest, brightest = np.abs(residuals).max(), np.quantile(data, 0.999)
    panels = {f"data and peaks ({len(centres)})": data, "fit": fitted, "baseline": baseline}
    for ax, (title, values) in zip(axes, panels.items(), strict=False):
        limits = (None, None) if values is baseline else (data.min(), brightest)
        figure.colorbar(ax.imshow(values, cmap="gray", clim=limits), ax=ax)
        ax.set_title(title)
    figure.colorbar(axes[3].imshow(residuals, cmap="RdBu_r", clim=(-largest, largest)), ax=axes[3])
    axes[0].plot(*centres.T[::-1], "+", color="C3", markersize=4, scalex=False, scaley=False)
    axes[3].set_title("residual")
    figure.supxlabel("column")
    figure.supylabel("row")
    return figure
