"""The result of `Fit.infer`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._base.checks import Floats, Indices, Mask, flag
from . import coefficients, pickling, plots, tables
from .record import FitRecord

_MOST_ROWS = 60  # that are printed
_MOST_NAMED = 3  # stand-ins in a printed row
_FIGURES = ("estimate", "lower", "upper", "p_value", "own_p_value", "standard_error")
_REMARKS = {
    "separated": "the likelihood has no finite maximum, so the interval is one-sided, and the "
    "estimate rests on a weak prior",
    "fragile": "the effect rests on one or two rows, so do not trust its interval",
    "diffuse": "unrelated columns are among the stand-ins, so the effect may lie anywhere",
}


@dataclass(frozen=True, eq=False, repr=False)
class Inference:
    """Estimates, intervals and tests that allow for selection. Arrays follow `Fit.support`.

    They have a second axis for channels or multinomial classes. A coefficient that is zero in the
    fit, as in a channel that lacks the column, has NaN.
    """

    __module__ = "l0glm"  # pickles name the public path, which will not move

    _fit: FitRecord
    level: float
    """Of the intervals, and of the sets of stand-ins."""
    estimate: Floats
    """Median-unbiased given selection, which corrects the winner's curse."""
    lower: Floats
    """The interval's lower end. It is infinite for a term that separates toward −∞."""
    upper: Floats
    """Its upper end."""
    p_value: Floats
    """Of the whole term: a group, or a column in all classes or in all channels that share it."""
    own_p_value: Floats
    """Of the coefficient alone. For a term with one coefficient it is `p_value`."""
    standard_error: Floats
    """The ordinary one; a sandwich if `by_sandwich`."""
    stand_ins: list[Any]
    """For each column, the indices of the fewest columns that hold its effect with probability
    `level`, likeliest first. Groups come whole. Where channels have their own supports, each
    column has a list with one such array per channel."""
    probability: list[Any]
    """Parallel to `stand_ins`. Each column of a group has the group's probability."""
    separated: Mask
    """Whether the likelihood has no finite maximum in this coefficient."""
    fragile: Mask
    """Whether the term rests on one or two rows."""
    diffuse: Mask
    """Whether its stand-ins include columns that are unrelated to it."""
    by_sandwich: bool
    """Whether clusters or sampling weights called for sandwich estimates."""
    _covariances: list[tuple[Indices, Floats]] = field(default_factory=list)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fit": pickling.pack(self._fit)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _fit=pickling.unpack(state["_fit"]))

    @property
    def names(self) -> list[str]:
        """As `Fit.selected`."""
        return self._fit.spec.names_of(self._fit.support)

    @property
    def covariance(self) -> Floats:
        """The one behind `standard_error`, laid out as `Fit.covariance`."""
        size, width = len(self._fit.support) + 1, self._fit.spec.width
        blocks = np.full((len(self._covariances), size, size, width, width), np.nan)
        for whole, (places, own) in zip(blocks, self._covariances, strict=True):
            whole[np.ix_(places, places)] = own
        return coefficients.arranged_covariance(self._fit, blocks)

    def table(self, exponentiate: bool = False) -> dict[str, Any]:
        """A row per coefficient, as a dict of columns for pandas, Polars or PyArrow.

        With `exponentiate`, `estimate`, `lower` and `upper` are odds, rate or hazard ratios.
        """
        spec, names, places = self._fit.spec, self.names, self._places()
        table: dict[str, Any] = {"term": [names[row] for row in places[0]]}
        if len(places) > 1:
            labels = (
                spec.channel_labels() if spec.has_channels else np.asarray(spec.classes).tolist()
            )
            table["channel" if spec.has_channels else "class"] = [labels[c] for c in places[1]]
        table |= {name: getattr(self, name)[places] for name in _FIGURES}
        if flag(exponentiate, "exponentiate"):
            with np.errstate(over="ignore"):
                table |= {name: np.exp(table[name]) for name in _FIGURES[:3]}
        table["stand_ins"] = [", ".join(spec.names_of(columns)) for columns, _ in self._sets()]
        return table | {name: getattr(self, name)[places] for name in _REMARKS}

    def plot(self, ax: Any = None, *, exponentiate: bool | None = None) -> Any:
        """Draws a forest plot, and returns the axes.

        By default it shows ratios on a log axis where the link makes them meaningful.
        """
        ratio = coefficients.ratio_name(self._fit.spec, exponentiate)
        table = self.table()
        labels = table["term"]
        if parts := table.get("channel", table.get("class")):
            labels = [f"{name} ({part})" for name, part in zip(labels, parts, strict=True)]
        title = f"{ratio or 'coefficient'} and {100 * self.level:g}% interval, given selection"
        figures = (table[name] for name in (*_FIGURES[:3], "fragile"))
        return plots.plot_forest(ax, labels, *figures, title=title, as_ratios=ratio is not None)

    def __repr__(self) -> str:
        return tables.as_text(*self._layout())

    def _repr_html_(self) -> str:
        return tables.as_html(*self._layout())

    def _places(self) -> tuple[Indices, ...]:
        """Of the coefficients that are in the model; channel by channel, if there are several."""
        if self._fit.spec.has_channels:
            return np.nonzero(~np.isnan(self.estimate.T))[::-1]
        return np.nonzero(np.ones(self.estimate.shape))

    def _sets(self) -> list[tuple[Indices, Floats]]:
        sets = []
        for row, *part in zip(*self._places(), strict=True):
            columns, chances = self.stand_ins[row], self.probability[row]
            is_nested = isinstance(columns, list)
            sets.append((columns[part[0]], chances[part[0]]) if is_nested else (columns, chances))
        return sets

    def _layout(self) -> tuple[list[str], list[list[str]], list[str]]:
        spec = self._fit.spec
        ratio = coefficients.ratio_name(spec, None)
        table, interval = self.table(ratio is not None), f"{100 * self.level:g}% interval"
        keys = [key for key in ("term", "channel", "class") if key in table]
        cells = [[*keys, ratio or "estimate", interval, "p-value", "stand-ins", "note"]]
        for row, (columns, chances) in enumerate(self._sets()[:_MOST_ROWS]):
            estimate, lower, upper = (tables.figure(table[key][row], ".4g") for key in _FIGURES[:3])
            cells.append([
                *(tables.one_line(table[key][row]) for key in keys), estimate,
                f"{lower} to {upper}", tables.figure(table["p_value"][row], ".2g"),
                self._named(columns, chances),
                ", ".join(name for name in _REMARKS if table[name][row]),
            ])  # fmt: skip
        notes = [
            f"{name.capitalize()}: {why}." for name, why in _REMARKS.items() if table[name].any()
        ]
        cells = cells if notes else [row[:-1] for row in cells]
        if (hidden := len(table["term"]) - _MOST_ROWS) > 0:
            notes.insert(0, f"{hidden:,} more rows: see them with table().")
        notes.append(
            "Estimates, intervals and p-values allow for each term's selection. A p-value tests "
            f"its whole term. The stand-ins hold its effect with probability {self.level:g}."
            + " Standard errors are sandwich estimates."
            * self.by_sandwich
        )
        return tables.heading(self._fit)[:2], cells, notes

    def _named(self, columns: Indices, chances: Floats) -> str:
        spec = self._fit.spec
        blocks = spec.blocks.containing(columns)
        firsts = np.flatnonzero(np.diff(blocks, prepend=-1))
        if len(firsts) < 2:
            return "itself"
        shown = firsts[:_MOST_NAMED]
        names = map(tables.one_line, spec.names_of_blocks(blocks[shown]))
        named = ", ".join(
            f"{name} {chance:.2f}" for name, chance in zip(names, chances[shown], strict=True)
        )
        return named + f" and {len(firsts) - _MOST_NAMED:,} more" * (len(firsts) > _MOST_NAMED)
