"""Reported scores: parameter counts and criteria of a solution."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from ._checks import Floats, Indices, Mask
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


def selected_blocks(layout: Layout, solution: Solution) -> Callable[[int | None], Indices]:
    """From a channel to its selected blocks, in time that does not grow with the channels.

    None pools the channels.
    """
    chosen = np.flatnonzero(selected_entries(layout, solution))
    if layout.n_channels == 1:
        only = np.unique(layout.blocks.containing(solution.column[chosen]))
        return lambda _: only
    chosen = chosen[np.argsort(solution.channel[chosen], kind="stable")]
    blocks = layout.blocks.containing(solution.column[chosen])
    edges = np.searchsorted(solution.channel[chosen], np.arange(layout.n_channels + 1))
    return lambda c: np.unique(blocks if c is None else blocks[edges[c] : edges[c + 1]])


def selected_sizes(layout: Layout, solution: Solution) -> Callable[[int | None], Floats]:
    """Likewise, to the coefficients per channel in each of those blocks, largest first."""
    blocks_of, width = selected_blocks(layout, solution), float(layout.width)
    if layout.blocks.group_of is None:
        return lambda channel: np.full(len(blocks_of(channel)), width)
    sizes = layout.blocks.lengths() * width
    return lambda channel: np.sort(sizes[blocks_of(channel)])[::-1]


def total_penalty(layout: Layout, solution: Solution, criterion: Criterion) -> float:
    if criterion.is_constant:
        charges = lambdas(layout, criterion) * parameter_counts(layout, solution)
        return float(sum(charges.tolist()))
    sizes, sizes_of = layout.sample_sizes(criterion), selected_sizes(layout, solution)
    if layout.n_supports == 1:
        return float(criterion.charges(sizes_of(None), layout.setting(sizes[0])).sum())
    # Most channels have a model of the same shape as some other's.
    per_channel = enumerate(np.broadcast_to(sizes, layout.n_channels).tolist())
    shapes = Counter((n, tuple(sizes_of(c).tolist())) for c, n in per_channel)
    return sum(
        count * float(criterion.charges(np.array(shape, float), layout.setting(n)).sum())
        for (n, shape), count in shapes.items()
    )
