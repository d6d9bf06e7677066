"""A heading, cells and notes, as text for terminals and as HTML for notebooks."""

import math
import textwrap
from html import escape

import numpy as np

from .._base.checks import Floats
from .record import FitRecord
from .scores import lambdas


def heading(fit: FitRecord) -> list[str]:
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
    if spec.response_names and not spec.has_channels:
        title = f"{one_line(', '.join(spec.response_names))}: {title}"
    return [title, size, ", ".join(scores)]


def _span(values: Floats, style: str = ".4g") -> str:
    low, high = format(np.min(values), style), format(np.max(values), style)
    return low if low == high else f"{low} to {high}"


def figure(value: float, style: str, mark: str = "") -> str:
    return "n/a" if math.isnan(value) else mark + format(value, style)


def one_line(label: object) -> str:
    """With line breaks and terminal codes spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(label))


def as_text(title: list[str], cells: list[list[str]], notes: list[str]) -> str:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    table = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:], strict=True)]).rstrip()
        for name, *rest in cells
    ]
    table.insert(1, "-" * len(table[0]))
    wrapped = [textwrap.fill(one_line(note), 88, break_on_hyphens=False) for note in notes]
    return "\n\n".join("\n".join(part) for part in (title, table, wrapped) if part)


def as_html(title: list[str], cells: list[list[str]], notes: list[str]) -> str:
    def line(tag: str, row: list[str]) -> str:
        name, *rest = map(escape, row)
        figures = "".join(f'<{tag} style="text-align:right">{cell}</{tag}>' for cell in rest)
        return f'<tr><{tag} style="text-align:left">{name}</{tag}>{figures}</tr>'

    # The classes stop notebooks from reading dollar signs in names as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{"<br>".join(map(escape, title))}</p>'
        f"<table><thead>{line('th', cells[0])}</thead>"
        f"<tbody>{''.join(line('td', row) for row in cells[1:])}</tbody></table>"
        f"{''.join(f'<p>{escape(note)}</p>' for note in notes)}</div>"
    )
