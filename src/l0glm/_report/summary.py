"""A fit as a table, for terminals and notebooks."""

import math
from collections.abc import Sequence

import numpy as np

from .._core.guard.guard import Doubt
from . import coefficients, selective
from .evidence import Evidence
from .fitted_problem import FittedProblem
from .record import FitRecord
from .stand_ins import stand_ins
from .tables import as_html, as_text, figure, heading, one_line

_MOST_LISTED = 10  # columns or channels that a note names
_TWIN, _CLOSE = 1 - 1e-9, 0.5  # shares of a member's effect that a stand-in reproduces
_AS_GIVEN = (
    "Standard errors take the selected model as given, so they do not give valid p-values: "
    "infer does. "
)
_SHRUNK = (
    "The ridge biases the coefficients toward zero, so they have no standard errors. Its term is "
    "not in the scores above, but counts in the last column. "
)


class Summary(str):
    """Text that shows as itself at a prompt, and as a table in a notebook.

    `rows` has the figures as named tuples: name, part, coef, standard_error and worsening.
    """

    rows: list[coefficients.Row]
    _html: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._html


def summarise(
    fit: FitRecord, data: FittedProblem | None, most: int | None, ratio: str | None
) -> Summary:
    loss = coefficients.quadratic_loss(fit) if data is None else coefficients.refitted_loss(data)
    rows, total = coefficients.rows(fit, loss, most)
    is_exact = data is not None or coefficients.is_quadratic(fit)

    notes = _status(fit)
    if data is not None and selective.obstacle(data) is None:
        notes += _stand_in_notes(data)
    if total > len(rows):
        notes.insert(0, f"{total - len(rows):,} more rows: see them with max_rows=None.")
    if any(row.worsening is not None for row in rows):
        notes.append(
            (_SHRUNK if fit.spec.ridge else _AS_GIVEN)
            + "'if dropped' is the rise in the criterion without the term, or its whole group"
            + ("." if is_exact else "; ~ marks Wald's approximation, and summary(X, y) refits.")
        )
    title, cells = heading(fit), _cells(fit, rows, "" if is_exact else "~", ratio)
    summary = Summary(as_text(title, cells, notes))
    summary.rows, summary._html = rows, as_html(title, cells, notes)
    return summary


def _listed(items: Sequence[object]) -> str:
    rest = f" and {len(items) - _MOST_LISTED:,} more" * (len(items) > _MOST_LISTED)
    return ", ".join(map(str, items[:_MOST_LISTED])) + rest


def _status(fit: FitRecord) -> list[str]:
    notes = []
    if fit.spec.family.rowwise and fit.spec.classes is not None:
        notes.append(f"The positive class is {fit.spec.classes[1]}.")
    if (variants := fit.spec.variants) is not None:
        notes.append(f"{variants.n_missing:,} missing calls count as their variant's mean.")
    if (products := fit.spec.products) is not None:
        notes.append(
            f"Products were selected among {products.n_candidates:,.0f} pairs, and count as given "
            "in this table."
            + " Their columns are centred on Fit.origins."
            * bool(products.origins.any())
        )
    separating = _listed(fit.separating) or "the intercept"
    for flags, note in (
        (~fit.solution.converged, "The fit did not converge, so its figures are unreliable"),
        (
            fit.solution.separated,
            f"The data are separated by {separating}: the likelihood has no finite maximum, "
            "and a weak prior keeps these coefficients finite",
        ),
        (
            fit.overdispersed,
            "The data are overdispersed, and the standard errors allow for it. "
            + (
                "So does the selection"
                if fit.penalty.safeguards.checks_dispersion
                else "This penalty does not, so it may select false columns"
            ),
        ),
        (fit.at_limit, "The model is at its size cap, which max_features sets"),
    ):
        if np.any(flags):
            where = f" (channels {_listed(np.flatnonzero(flags).tolist())})"
            notes.append(note + where * fit.spec.has_channels + ".")
    return notes + _proof_notes(fit) + _guard_notes(fit)


def _proof_notes(fit: FitRecord) -> list[str]:
    gap = fit.solution.gap.max()
    if gap == 0:
        among = " among the columns that are not vetoed" * bool(fit.solution.doubt.any())
        return [f"The subset's rank{among} is proved."]
    return [f"Not proved: the criterion could be up to {gap:.3g} lower."] * bool(gap < math.inf)


def _stand_in_notes(data: FittedProblem) -> list[str]:
    spec, notes = data.fit.spec, []
    for channel in [None] if spec.shared_support else range(spec.n_channels)[:_MOST_LISTED]:
        if not len(data.selected_blocks(channel)) or data.is_saturated(channel or 0):
            continue
        evidence, own = Evidence(data, channel), []
        names = spec.names_of_blocks(evidence.selected)
        for name, found in zip(names, stand_ins(evidence, 0.95, precise=True), strict=True):
            for label, low, high in (
                ("exact twins", _TWIN, np.inf),
                ("close stand-ins", _CLOSE, _TWIN),
            ):
                blocks = found.blocks[(found.likeness >= low) & (found.likeness < high)]
                if len(others := blocks[~np.isin(blocks, evidence.selected)]):
                    own.append(f"{name} has {label}: {_listed(spec.names_of_blocks(others))}")
        fragile = np.any([each.is_fragile()[: len(names)] for each in evidence.channels], axis=0)
        own += [f"{names[term]} rests on one or two rows" for term in np.flatnonzero(fragile)]
        where = f" (channel {spec.channel_labels()[channel or 0]})" * (spec.n_supports > 1)
        notes += [note + where + "." for note in own]
    return notes


def _guard_notes(fit: FitRecord) -> list[str]:
    spec, solution, notes = fit.spec, fit.solution, []
    units = "rows" if spec.n_clusters is None else "clusters"
    for doubt, reason in (
        (Doubt.SPREAD, f"{units} that vary as these do would give such an effect by chance"),
        (Doubt.EXTREMES, f"the effect rests on a few extreme {units}, and may be chance"),
    ):
        if len(columns := np.unique(solution.column[solution.doubt == doubt])):
            notes.append(f"The guard vetoed {_listed(fit.spec.names_of(columns))}: {reason}.")
    if shortage := spec.shortage_of_clusters(fit.penalty):
        notes.append(shortage + ".")
    if spec.ridge:
        return notes
    if spec.n_clusters is not None:
        notes.append("Standard errors are sandwich estimates by cluster.")
    elif solution.by_sandwich.any():
        notes.append(
            "The weights are taken as sampling weights, so standard errors are sandwich estimates. "
            "Pass counts of identical rows as frequency."
        )
    return notes


def _cells(
    fit: FitRecord, rows: list[coefficients.Row], mark: str, ratio: str | None
) -> list[list[str]]:
    """The header first."""
    part = "channel" if fit.spec.has_channels else "class"
    cells = [["term", part, "coef", "std. error", "if dropped"]]
    for row in rows:
        worsening = "" if row.worsening is None else figure(row.worsening, "+.2f", mark)
        figures = [figure(row.coef, ".6g"), figure(row.standard_error, ".4g"), worsening]
        cells.append([one_line(row.name), one_line(row.part), *figures])
    if ratio is not None:
        with np.errstate(over="ignore"):
            ratios = [ratio, *(figure(np.exp(row.coef), ".4g") for row in rows)]
        cells = [[*row[:3], own, *row[3:]] for row, own in zip(cells, ratios, strict=True)]
    if all(row.part is None for row in rows):
        return [[name, *figures] for name, _, *figures in cells]
    return cells
