"""Reported scores: parameter counts and criteria of a solution."""

import numpy as np

from ._checks import Floats, Mask
from ._layout import Layout
from ._solution import Solution
from .criteria import Criterion


def selected_entries(layout: Layout, solution: Solution) -> Mask:
    """The entries that are nonzero, and neither mandatory nor an intercept."""
    selected: Mask = (solution.column >= 0) & solution.coef.any(axis=1)
    if len(layout.blocks.mandatory):
        selected &= ~np.isin(solution.column, layout.blocks.mandatory)
    return selected


def parameter_counts(layout: Layout, solution: Solution) -> Floats:
    """Per channel."""
    channels = solution.channel[selected_entries(layout, solution)]
    estimates_dispersion = layout.family.dispersion != "none" and layout.dispersion is None
    fixed = layout.n_mandatory + estimates_dispersion + layout.family.n_shape_parameters
    return np.bincount(channels, minlength=layout.n_channels) * float(layout.width) + fixed


def lambdas(layout: Layout, criterion: Criterion) -> Floats:
    """Of a constant criterion: one per channel, or one for all."""
    return np.array([criterion.constant(n, layout.p) for n in layout.sample_sizes(criterion)])


def selected_sizes(layout: Layout, solution: Solution, channel: int | None) -> Floats:
    """Coefficients per channel in each selected block, largest first. None pools the channels."""
    chosen = selected_entries(layout, solution)
    if channel is not None:
        chosen &= solution.channel == channel
    blocks = np.unique(layout.blocks.containing(solution.column[chosen]))
    if layout.blocks.group_of is None:
        return np.full(len(blocks), float(layout.width))
    return np.sort(layout.blocks.lengths()[blocks] * float(layout.width))[::-1]


def total_penalty(layout: Layout, solution: Solution, criterion: Criterion) -> float:
    if criterion.is_constant:
        charges = lambdas(layout, criterion) * parameter_counts(layout, solution)
        return float(sum(charges.tolist()))
    sizes = np.broadcast_to(layout.sample_sizes(criterion), layout.n_channels)
    channels = [None] if layout.shared_support else range(layout.n_channels)
    return sum(
        float(criterion.charges(selected_sizes(layout, solution, c), layout.setting(n)).sum())
        for c, n in zip(channels, sizes, strict=False)
    )
