"""A fit as a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from .results import Fit

_MOST_CHANNELS = 6


class Summary(str):
    """Text that shows as itself at a prompt."""

    def __repr__(self) -> str:
        return str(self)


def summarise(fit: Fit) -> Summary:
    layout = fit._layout
    penalty = (
        fit.penalty.name
        if fit.lambda_ is None
        else f"{fit.penalty.name}, λ = {np.mean(fit.lambda_):.4g}"
    )
    lines = [
        f"{fit.family.name} family, {fit.link} link, selected by {penalty}",
        f"n = {layout.n.max():g}, {len(fit.support)} of {layout.blocks.n_columns} columns",
        f"loglik {fit.loglik:.6g}, criterion {fit.criterion():.6g}",
        "",
    ]
    rows = [("(intercept)", np.atleast_1d(fit.intercept))] if layout.has_intercept else []
    rows += [
        (name, np.atleast_1d(fit.coef[j]))
        for name, j in zip(fit.selected, fit.support, strict=True)
    ]
    width = max((len(name) for name, _ in rows), default=0)
    for name, values in rows:
        lines.append(
            name.ljust(width) + "".join(f"{value:14.6g}" for value in values[:_MOST_CHANNELS])
        )
    if np.any(fit.separated):
        lines.append(f"Separated by: {', '.join(fit.separating) or 'the intercept'}.")
    if np.any(fit.overdispersed):
        lines.append("The data are overdispersed, so selection used the quasi family.")
    return Summary("\n".join(lines))
