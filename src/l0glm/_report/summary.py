"""A fit as a table, for terminals and notebooks."""

import math
import textwrap
from collections.abc import Sequence
from html import escape

import numpy as np

from .._base.checks import Floats
from .._core.guard.guard import Doubt
from . import coefficients
from .fitted_problem import FittedProblem
from .record import FitRecord
from .scores import lambdas

_MOST_LISTED = 10  # columns or channels that a note names
_AS_GIVEN = "Standard errors take the selected model as given, so they do not give valid p-values. "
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


def summarise(fit: FitRecord, data: FittedProblem | None, most: int | None) -> Summary:
    loss = coefficients.quadratic_loss(fit) if data is None else coefficients.refitted_loss(data)
    rows, total = coefficients.rows(fit, loss, most)
    is_exact = data is not None or coefficients.is_quadratic(fit)

    notes = _status(fit)
    if total > len(rows):
        notes.insert(0, f"{total - len(rows):,} more rows: see them with max_rows=None.")
    if any(row.worsening is not None for row in rows):
        notes.append(
            (_SHRUNK if fit.spec.ridge else _AS_GIVEN)
            + "'if dropped' is the rise in the criterion without the term, or its whole group"
            + ("." if is_exact else "; ~ marks Wald's approximation, and summary(X, y) refits.")
        )
    heading, cells = _heading(fit), _cells(fit, rows, "" if is_exact else "~")
    summary = Summary(_as_text(heading, cells, notes))
    summary.rows, summary._html = rows, _as_html(heading, cells, notes)
    return summary


def _heading(fit: FitRecord) -> list[str]:
    spec, penalty = fit.spec, fit.penalty.name
    if fit.penalty.is_constant:
        penalty += f" (λ = {_span(lambdas(spec, fit.penalty))})"
    if spec.ridge:
        penalty += f" with ridge {spec.ridge:.4g}"
    size = (
        f"{'events' if spec.family.has_baseline else 'n'} = {_span(spec.n, ',.0f')}, "
        f"{len(fit.support):,} of {spec.blocks.n_columns:,} columns"
    )
    if spec.n_clusters is not None:
        size = size.replace(", ", f" in {spec.n_clusters:,} clusters, ", 1)
    if spec.has_channels:
        size += f", {spec.n_channels:,} channels" + " with one support" * spec.shared_support
    scores = [f"deviance {np.sum(fit.deviance):.6g}"]
    if not math.isnan(fit.loglik):
        scores += [f"loglik {fit.loglik:.6g}", f"criterion {fit.score(fit.penalty):.6g}"]
    if fit.spec.family.dispersion != "none":
        scores.append(f"dispersion {_span(fit.dispersion)}")
    elif np.any(fit.overdispersed):
        pearson = fit.solution.pearson[fit.solution.overdispersed]
        scores.append(f"Pearson's dispersion {_span(pearson)}")
    if spec.heritability is not None:
        scores.append(f"heritability {spec.heritability:.4g}")
    if (theta := spec.family.shape(fit.solution.extras)) is not None:
        scores.append(f"theta {_span(theta)}")
    title = f"{fit.spec.family.name} family, {fit.spec.link} link, selected by {penalty}"
    return [title, size, ", ".join(scores)]


def _span(values: Floats, style: str = ".4g") -> str:
    low, high = format(np.min(values), style), format(np.max(values), style)
    return low if low == high else f"{low} to {high}"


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


def _cells(fit: FitRecord, rows: list[coefficients.Row], mark: str) -> list[list[str]]:
    """The header first."""
    part = "channel" if fit.spec.has_channels else "class"
    cells = [["term", part, "coef", "std. error", "if dropped"]]
    for row in rows:
        worsening = "" if row.worsening is None else _figure(row.worsening, "+.2f", mark)
        figures = [_figure(row.coef, ".6g"), _figure(row.standard_error, ".4g"), worsening]
        cells.append([_one_line(row.name), _one_line(row.part), *figures])
    if all(row.part is None for row in rows):
        return [[name, *figures] for name, _, *figures in cells]
    return cells


def _figure(value: float, style: str, mark: str = "") -> str:
    return "n/a" if math.isnan(value) else mark + format(value, style)


def _one_line(label: object) -> str:
    """With line breaks and terminal codes spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(label))


def _as_text(heading: list[str], cells: list[list[str]], notes: list[str]) -> str:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    table = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:], strict=True)]).rstrip()
        for name, *rest in cells
    ]
    table.insert(1, "-" * len(table[0]))
    wrapped = [textwrap.fill(_one_line(note), 88, break_on_hyphens=False) for note in notes]
    return "\n\n".join("\n".join(part) for part in (heading, table, wrapped) if part)


def _as_html(heading: list[str], cells: list[list[str]], notes: list[str]) -> str:
    def line(tag: str, row: list[str]) -> str:
        name, *rest = map(escape, row)
        figures = "".join(f'<{tag} style="text-align:right">{cell}</{tag}>' for cell in rest)
        return f'<tr><{tag} style="text-align:left">{name}</{tag}>{figures}</tr>'

    # The classes stop notebooks from reading dollar signs in names as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{"<br>".join(map(escape, heading))}</p>'
        f"<table><thead>{line('th', cells[0])}</thead>"
        f"<tbody>{''.join(line('td', row) for row in cells[1:])}</tbody></table>"
        f"{''.join(f'<p>{escape(note)}</p>' for note in notes)}</div>"
    )
