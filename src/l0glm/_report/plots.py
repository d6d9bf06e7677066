"""Pictures of results. Each function draws on the given axes, or new ones, and returns them."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from .._base.checks import Floats, Indices, Mask, per_row, whole_number
from .._base.extras import import_extra
from .._data.labels import check_aligned, is_frame
from . import coefficients
from .predict import fitted_columns, offset_for, predict
from .record import FitRecord

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

_MOST_NAMED = 30  # columns that get a label each
_MOST_IN_LEGEND = 10  # as many as there are default colours
_MOST_CELLS = 200  # per side of a heat map
_LONGEST_LABEL = 40
_WIDEST_LOG = 200  # a ratio beyond it is off the plot


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        ax = import_extra("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]
    return ax


def _label(name: object) -> str:
    text = str(name)
    half = _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else text[:half] + "…" + text[1 - half :]


def _labels(names: Sequence[object]) -> list[str]:
    """Names that would look alike once shortened are wrapped instead."""
    short = list(map(_label, names))
    counts = Counter(short)
    return [
        label if counts[label] == 1 else textwrap.fill(str(name), _LONGEST_LABEL)
        for name, label in zip(names, short, strict=True)
    ]


def _name_rows(ax: Axes, names: Sequence[str]) -> None:
    ax.set_yticks(range(len(names)), _labels(names), parse_math=False, usetex=False)
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)


def _legend(ax: Axes, handles: Sequence[Line2D], names: Sequence[object], **options: Any) -> None:
    legend = ax.legend(handles, [" "] * len(handles), **options)
    for text, name in zip(legend.get_texts(), _labels(names), strict=True):
        text.set(text=name, parse_math=False, usetex=False)


def _say_empty(ax: Axes) -> Axes:
    ax.text(0.5, 0.5, "no columns selected", ha="center", transform=ax.transAxes)
    return ax


def plot_coefficients(fit: FitRecord, ax: Axes | None, ratio: str | None) -> Axes:
    ax = _axes(ax)
    if not len(fit.support):
        return _say_empty(ax)
    spec, names = fit.spec, fit.spec.names_of(fit.support)
    if ratio is not None and (fit.coef.size > len(fit.coef) or len(names) > _MOST_NAMED):
        raise ValueError("ratios need a row for each coefficient: use infer(X, y).plot()")
    if spec.n_channels > 1:
        _heat_map(ax, fit.coef, fit.support, names, "coefficient")
        return _name_parts(ax, spec.response_names, "channel") if spec.response_names else ax
    if spec.classes is not None and fit.entry_values.ndim == 2:
        _heat_map(ax, fit.coef, fit.support, names, "coefficient")
        return _name_parts(ax, spec.classes.tolist(), "class")
    coef = fit.coef[fit.support].ravel()
    if len(coef) > _MOST_NAMED:
        ax.vlines(fit.support, 0, coef)
        ax.axhline(0, color="0.6", linewidth=0.8)
        ax.set(xlabel="column", ylabel="coefficient", xlim=(-1, len(fit.coef)))
        return ax
    errors, real = np.full_like(coef, np.nan), np.isin(fit.solution.column, fit.support)
    places = np.searchsorted(fit.support, fit.solution.column[real])
    errors[places] = coefficients.standard_errors(fit)[real, 0]
    if ratio is not None:
        errors, title = np.nan_to_num(errors), f"{ratio} within a standard error, given the model"
        return plot_forest(
            ax, names, coef, coef - errors, coef + errors, errors == 0, title=title, as_ratios=True
        )
    ax.errorbar(coef, np.arange(len(coef)), xerr=errors, fmt="o")
    ax.axvline(0, color="0.6", linewidth=0.8)
    ax.set_xlabel("coefficient ± standard error, given the model")
    _name_rows(ax, names)
    return ax


def plot_genome(fit: FitRecord, ax: Axes | None) -> Axes:
    """The variants' coefficients along the chromosomes, which keep the file's order."""
    ax, variants = _axes(ax), fit.spec.variants
    assert variants is not None
    names, firsts, codes = np.unique(variants.chromosomes, return_index=True, return_inverse=True)
    places = variants.positions.astype(float) if variants.positions.any() else np.arange(len(codes))
    along, ends = np.empty(len(codes)), [0.0]
    for rank, code in enumerate(np.argsort(firsts)):
        own = codes == code
        along[own] = ends[-1] + 0.5 + places[own] - places[own].min()
        ends.append(along[own].max() + 0.5)
        ax.axvspan(*ends[-2:], color="0.93" if rank % 2 else "none", linewidth=0, zorder=0)
    middles, labels = np.convolve(ends, [0.5, 0.5], "valid"), names[np.argsort(firsts)]
    shown = np.diff(ends) > ends[-1] / 100  # scaffolds would bury each other's labels
    ax.set_xticks(middles[shown], map(_label, labels[shown]), parse_math=False, usetex=False)
    ax.tick_params(axis="x", length=0, labelsize="small")
    ax.set(xlabel="chromosome", ylabel="coefficient per allele", xlim=(0, ends[-1]))
    chosen = fit.support[fit.support < len(codes)]
    if not len(chosen):
        return _say_empty(ax)
    x, coef = along[chosen], fit.coef[chosen]
    ax.axhline(0, color="0.6", linewidth=0.8)
    ax.vlines(x, 0, coef)
    ax.plot(x, coef, "o", markersize=4)
    for i in np.argsort(-np.abs(coef))[:_MOST_IN_LEGEND]:
        ax.annotate(
            _label(fit.spec.names_of(chosen[[i]])[0]), (x[i], coef[i]), (0, 5 * np.sign(coef[i])),
            textcoords="offset points", ha="center", va="bottom" if coef[i] > 0 else "top",
            rotation=90, fontsize="small", parse_math=False, usetex=False,
        )  # fmt: skip
    ax.margins(y=0.25)
    return ax


def plot_forest(
    ax: Axes | None, names: Sequence[str], estimate: Floats, lower: Floats, upper: Floats,
    is_doubtful: Mask, *, title: str, as_ratios: bool,
) -> Axes:  # fmt: skip
    """An open-ended interval runs off the plot in an arrow. A doubtful estimate is hollow."""
    if ax is None:
        ax = _axes(None)
        ax.get_figure(root=True).set_size_inches(7, min(1.2 + 0.32 * len(names), 40))  # type: ignore[union-attr]
    if not len(names):
        return _say_empty(ax)
    values = np.array([estimate, lower, upper])
    finite = np.append(values[np.isfinite(values)], 0)
    margin = 0.12 * np.ptp(finite) or 1
    limits = np.array([finite.min() - margin, finite.max() + margin])
    scale = np.exp if as_ratios else np.asarray
    limits = limits.clip(-_WIDEST_LOG, _WIDEST_LOG) if as_ratios else limits
    rows, (middle, left, right) = np.arange(len(names)), scale(values.clip(*limits))
    ax.axvline(scale(0.0).item(), color="0.6", linewidth=0.8)
    ax.hlines(rows, left, right, color="C0")
    for ends, is_open, arrow in (left, lower < limits[0], "<"), (right, upper > limits[1], ">"):
        ax.plot(ends[is_open], rows[is_open], arrow, color="C0", clip_on=False)
    is_hollow = is_doubtful | np.isinf(values).any(axis=0)
    ax.scatter(middle, rows, c=np.where(is_hollow, "white", "C0"), edgecolors="C0", zorder=3)
    if as_ratios:
        decades = np.ptp(limits) / np.log(10)
        _log_axis(ax, (1, 1.5, 2, 3, 5, 7) if decades < 1.5 else (1, 2, 5) if decades < 3 else (1,))
    ax.set(xlabel=title, xlim=scale(limits))
    _name_rows(ax, names)
    return ax


def _log_axis(ax: Axes, steps: Sequence[float]) -> None:
    ticker = import_extra("matplotlib.ticker", "plot")
    ax.set_xscale("log")
    ax.xaxis.set_major_locator(ticker.LogLocator(subs=steps))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(ticker.NullFormatter())


def _name_parts(ax: Axes, parts: Sequence[object], kind: str) -> Axes:
    names = _labels(parts)
    ax.set_xlabel(kind)
    if len(names) <= _MOST_NAMED:
        angle = 90 if sum(map(len, names)) > _LONGEST_LABEL else 0
        ax.set_xticks(range(len(names)), names, rotation=angle, parse_math=False, usetex=False)
    return ax


def _heat_map(ax: Axes, values: Floats, used: Indices, names: Sequence[str], label: str) -> Axes:
    """Of columns × channels. A few used columns are named; many are shown in place."""
    is_named = len(used) <= _MOST_NAMED
    shown = values[used] if is_named else values
    extent = (-0.5, shown.shape[1] - 0.5, len(shown) - 0.5, -0.5)
    for axis in (0, 1):  # each cell keeps its largest value, so that no lone peak is lost
        edges = np.linspace(0, shown.shape[axis], _MOST_CELLS, endpoint=False)
        starts = np.unique(edges.astype(np.intp))
        high, low = (f.reduceat(shown, starts, axis) for f in (np.maximum, np.minimum))
        shown = np.where(high >= -low, high, low)
    reach, is_signed = np.abs(shown).max(), bool((shown < 0).any())
    image = ax.imshow(
        np.ma.masked_equal(shown, 0), cmap="coolwarm" if is_signed else "viridis_r",
        vmin=-reach * is_signed, vmax=reach, aspect="auto", interpolation="nearest", extent=extent,
    )  # fmt: skip
    ax.figure.colorbar(image, ax=ax, label=label)
    ax.set_xlabel("channel")
    ax.locator_params(axis="x", integer=True)
    if is_named:
        _name_rows(ax, names)
    else:
        ax.set_ylabel("column")
    return ax


def plot_signal(
    fit: FitRecord, X: object, y: object, offset: object, channel: int, ax: Axes | None
) -> Axes:
    if not fit.spec.family.rowwise:
        raise ValueError(f"the {fit.spec.family.name} family has no signal to plot")
    if fit.spec.covariates is not None and not is_frame(X):
        raise ValueError("plot takes no covariates: draw predict(X, covariates=...) instead")
    channels = fit.spec.n_channels
    if whole_number(channel, "channel", 0) >= channels:
        raise ValueError(f"channel must be below {channels}, but is {channel}")
    matrix, offset = fitted_columns(fit, X), offset_for(fit, X, offset)
    check_aligned(matrix.index, y=y, offset=offset)
    n = matrix.shape[0]
    observed = np.broadcast_to(per_row(y, "y", n, channels).reshape(n, -1), (n, channels))
    fitted = predict(fit, matrix, offset, "response", None, None).reshape(n, -1)
    coef = fit.coef.reshape(-1, channels)[:, channel]
    peaks = np.setdiff1d(np.flatnonzero(coef), fit.spec.blocks.mandatory)
    ax = _axes(ax)
    ax.plot(observed[:, channel], color="0.7", linewidth=0.8, label="observed")
    ax.plot(fitted[:, channel], color="C0", linewidth=1.2, label="fitted")
    if len(peaks):
        shapes = sparse.csc_array(matrix.columns(peaks))
        apexes = np.ravel(abs(shapes).argmax(axis=0))
        heights = coef[peaks] * shapes[apexes, np.arange(len(peaks))]
        # Under other links a peak's height is not on the scale of y.
        heights = heights if fit.spec.link == "identity" else fitted[apexes, channel]
        ax.vlines(apexes, 0, heights, color="C3", linewidth=1.2, label="peaks", zorder=3)
    ax.set(xlabel="row", ylabel=f"signal in channel {channel}" if channels > 1 else "signal")
    ax.margins(y=0.12)  # room for the legend above the tallest peak
    ax.legend(loc="upper right", ncols=3, frameon=False)
    return ax


def plot_stability(frequency: Floats, names: list[str], n_resamples: int, ax: Axes | None) -> Axes:
    ax = _axes(ax)
    label = f"share of {n_resamples} subsamples that select it"
    used = np.flatnonzero(frequency if frequency.ndim == 1 else frequency.any(axis=1))
    if not len(used):
        return _say_empty(ax)
    if frequency.ndim == 2:
        return _heat_map(ax, frequency, used, [names[j] for j in used], label)
    shown = used[np.argsort(-frequency[used], kind="stable")][:_MOST_NAMED]
    ax.barh(range(len(shown)), frequency[shown])
    _name_rows(ax, [names[j] for j in shown])
    ax.set(xlabel=label, xlim=(0, 1))
    if len(used) > len(shown):
        ax.set_title(f"the top {len(shown)} of {len(used)} columns", fontsize="medium")
    return ax
