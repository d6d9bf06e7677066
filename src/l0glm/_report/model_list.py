"""Several models of one problem side by side: a table, and a grid against the columns."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import tables
from .plots import _axes, _label, _say_empty
from .record import FitRecord

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_SHOWN = 40  # columns that X may have for the grid to show them all
_MOST_NAMED = 60  # labels along either side


def table(fits: Sequence[FitRecord]) -> dict[str, list[Any]]:
    return {
        "size": [len(fit.support) - len(fit.spec.blocks.mandatory) for fit in fits],
        "deviance": [float(np.sum(fit.deviance)) for fit in fits],
        "criterion": [fit.score(fit.penalty) for fit in fits],
        "gap": [float(fit.solution.gap.max()) for fit in fits],
        "columns": [", ".join(map(str, fit.spec.names_of(fit.support))) for fit in fits],
    }


def _cells(fits: Sequence[FitRecord]) -> list[list[str]]:
    """The header first, and the columns' names last."""
    cells = [["", "size", "deviance", fits[0].penalty.name, "gap", "columns"]]
    rows = zip(*table(fits).values(), strict=True)
    for place, (size, deviance, score, gap, names) in enumerate(rows):
        figures = [f"{deviance:.6g}", "n/a" if math.isnan(score) else f"{score:.2f}"]
        cells.append(
            [
                str(place),
                str(size),
                *figures,
                f"{gap:.3g}" if gap else "proved",
                tables.one_line(names),
            ]
        )
    return cells


def as_text(fits: Sequence[FitRecord]) -> str:
    if not fits:
        return "[]"
    cells = _cells(fits)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)][:-1]
    return "\n".join(
        "  ".join([*map(str.rjust, figures, widths, strict=True), names]).rstrip()
        for *figures, names in cells
    )


def as_html(fits: Sequence[FitRecord]) -> str:
    return tables.as_html([], _cells(fits), []) if fits else "[]"


def plot_grid(fits: Sequence[FitRecord], ax: Axes | None) -> Axes:
    """A row for each model, the darker the better."""
    ax = _axes(ax)
    shown = np.unique(np.concatenate([np.empty(0, np.intp), *(fit.support for fit in fits)]))
    if not len(shown):
        return _say_empty(ax)
    spec, figures = fits[0].spec, table(fits)
    if spec.blocks.n_columns <= _MOST_SHOWN:
        shown = np.arange(spec.blocks.n_columns)
    has_scores = spec.family.has_likelihood
    scores = np.array(figures["criterion" if has_scores else "deviance"])
    shades = 1 - 0.6 * scores.argsort(kind="stable").argsort() / len(fits)
    cells = np.array([np.isin(shown, fit.support) for fit in fits]) * shades[:, None]
    ax.pcolormesh(cells, cmap="Greys", vmin=0, vmax=1.1, edgecolors="0.85", linewidth=0.4)
    across, down = (np.arange(0, n, -(-n // _MOST_NAMED)) for n in (len(shown), len(fits)))
    names = [_label(name) for name in spec.names_of(shown[across])]
    ax.set_xticks(across + 0.5, names, rotation=90, parse_math=False, usetex=False)
    ax.set_yticks(down + 0.5, [f"{score:.1f}" for score in scores[down]])
    ax.set(ylim=(len(fits), 0), ylabel=fits[0].penalty.name if has_scores else "deviance")
    ax.tick_params(length=0, labelsize="x-small" if max(cells.shape) > 25 else None)
    return ax
