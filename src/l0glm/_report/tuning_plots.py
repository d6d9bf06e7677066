"""Pictures of a tuning grid: its scores, and its coefficients."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._base.checks import Floats, Indices
from .._base.extras import import_extra
from .plots import _MOST_IN_LEGEND, _axes, _legend, _log_axis, _say_empty
from .record import FitRecord

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

_BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}


class Grid(NamedTuple):
    """Fits over a grid, and the two that were chosen."""

    penalties: Floats
    ridges: Floats
    scores: Floats
    fits: Sequence[FitRecord]
    best_index: int
    one_se_index: int
    spreads: dict[int, float] | None  #: by column; None in an old pickle
    by_size: bool  #: the empty model, the default criterion's, then each ridge's by size

    @property
    def places(self) -> Floats:
        """Along the horizontal axis."""
        sizes = [len(fit.support) for fit in self.fits]
        return np.array(sizes, float) if self.by_size else self.penalties

    def path(self, ridge: float) -> Indices:
        """The points of a grid by size that have this ridge, from the empty model on."""
        return np.append(0, 2 + np.flatnonzero(self.ridges[2:] == ridge))


def _horizontal_axis(grid: Grid, ax: Axes) -> list[Line2D]:
    """Returns the lines that mark the chosen points."""
    places, ticker = grid.places, import_extra("matplotlib.ticker", "plot")
    if grid.by_size:
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
        ticks = np.append(0, np.outer(10.0 ** np.arange(7), (1, 2, 5)))
        ax.xaxis.set_major_locator(ticker.FixedLocator(ticks))
        ax.xaxis.set_major_formatter("{x:g}")
    elif places.min() > 0 and places.max() > 4 * places.min():
        _log_axis(ax, (1, 2, 5) if places.max() < 1000 * places.min() else (1,))
    ax.set_xlabel("columns selected, as the penalty falls" if grid.by_size else "penalty λ")
    marks = [ax.axvline(places[grid.best_index], color="0.3", linestyle="--", label="best")]
    if grid.one_se_index != grid.best_index:
        one_se = places[grid.one_se_index]
        marks.append(ax.axvline(one_se, color="0.3", linestyle=":", label="one standard error"))
    return marks


def plot_scores(grid: Grid, errors: Floats | None, criterion: str, ax: Axes | None) -> Axes:
    ax = _axes(ax)
    handles = _scores_by_size(grid, errors, ax) if grid.by_size else _by_penalty(grid, errors, ax)
    is_deviance = criterion == "cv" and not grid.by_size
    ax.set_ylabel("held-out deviance" if is_deviance else f"{criterion} score")
    marks = _horizontal_axis(grid, ax)
    ax.legend(handles=handles + marks, **(_BESIDE if handles else {}))
    return ax


def _colours(ridges: Floats) -> dict[float, tuple[float, ...]]:
    distinct, shades = np.unique(ridges), import_extra("matplotlib", "plot").colormaps["viridis"]
    return {ridge: shades(0.9 * i / len(distinct)) for i, ridge in enumerate(distinct.tolist())}


def _scores_by_size(grid: Grid, errors: Floats | None, ax: Axes) -> list[Line2D]:
    places, scores = grid.places, np.where(np.isfinite(grid.scores), grid.scores, np.nan)
    handles, best = [], grid.best_index
    for ridge, colour in _colours(grid.ridges[2:]).items():
        path = grid.path(ridge)
        handles += ax.plot(
            places[path], scores[path], ".-", color=colour, label=f"ridge {ridge:.3g}"
        )
    handles += ax.plot(places[1], scores[1], "C3x", label="default criterion")
    if errors is not None:
        ax.errorbar(places[best], scores[best], errors[best], fmt="o", color="k", capsize=3)
    if np.nanmax(scores) > (top := scores[0] + 0.5 * abs(scores[0] - scores[best])) > scores[0]:
        ax.set_ylim(top=top)  # overfitted models would flatten the rest
    return handles


def _by_penalty(grid: Grid, errors: Floats | None, ax: Axes) -> list[Line2D]:
    order = np.argsort(grid.penalties)
    order = order[np.isfinite(grid.scores[order])]
    penalties, scores, ridges = grid.penalties[order], grid.scores[order], grid.ridges[order]
    errors = None if errors is None else errors[order]
    ax.errorbar(penalties, scores, yerr=errors, fmt="o-", capsize=2, color="0.5")
    handles = []
    for ridge, colour in _colours(ridges).items() if ridges.any() else ():
        own, label = ridges == ridge, f"ridge {ridge:.3g}"
        handles += ax.plot(penalties[own], scores[own], "o", color=colour, label=label, zorder=3)
    step = len(order) // 20 + 1
    for penalty, i in zip(penalties[::step], order[::step], strict=True):
        size = len(grid.fits[i].support)
        ax.text(
            penalty, 1.01, str(size), ha="center", va="bottom", transform=ax.get_xaxis_transform()
        )
    ax.set_title("columns selected", fontsize="medium", pad=20)
    return handles


def plot_path(grid: Grid, ax: Axes | None) -> Axes:
    ax, order = _axes(ax), np.argsort(grid.penalties)
    if grid.by_size and len(grid.fits) > 2:
        order = grid.path(grid.ridges[2 + grid.scores[2:].argmin()])
    used = np.unique(np.concatenate([grid.fits[i].support for i in order]))
    if not len(used):
        return _say_empty(ax)
    path, places = np.array([grid.fits[i].coef[used] for i in order]), grid.places[order]
    kind = "coefficient" if grid.spreads is None else "standardised coefficient"
    ax.set_ylabel(kind if path.ndim == 2 else f"norm of a column's {kind}s")
    if path.ndim == 3:
        path = np.linalg.norm(path, axis=2)
    if grid.spreads is not None:
        path = path * [grid.spreads[column] for column in used.tolist()]
    if (ridges := grid.ridges[order[grid.by_size :]]).any():
        span = " to ".join(dict.fromkeys(f"{end:.3g}" for end in (ridges.min(), ridges.max())))
        ax.set_title(f"ridge {span}", fontsize="medium")
    # The columns that last longest get a colour and a name.
    ranked = np.lexsort((-np.abs(path).max(axis=0), -np.count_nonzero(path, axis=0)))
    named, rest = ranked[:_MOST_IN_LEGEND], ranked[_MOST_IN_LEGEND:]
    if len(rest):
        ax.plot(places, path[:, rest], color="0.8", linewidth=0.8)
    lines = ax.plot(places, path[:, named], marker=".")
    marks = _horizontal_axis(grid, ax)
    names = [*grid.fits[0].spec.names_of(used[named]), *(mark.get_label() for mark in marks)]
    _legend(ax, lines + marks, names, **_BESIDE)
    return ax
