"""Reported scores: parameter counts and criteria of a solution."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from .._base.checks import Floats, Indices, Mask
from .._run.solution import Solution
from .._spec.model_spec import ModelSpec
from ..criteria import Criterion


def selected_entries(spec: ModelSpec, solution: Solution) -> Mask:
    """The entries that are nonzero, and neither mandatory nor an intercept."""
    selected: Mask = (solution.column >= 0) & solution.coef.any(axis=1)
    if len(spec.blocks.mandatory):
        selected &= ~np.isin(solution.column, spec.blocks.mandatory)
    return selected


def parameter_counts(spec: ModelSpec, solution: Solution) -> Floats:
    """Per channel."""
    channels = solution.channel[selected_entries(spec, solution)]
    estimates_dispersion = spec.family.dispersion != "none" and spec.dispersion is None
    fixed = spec.n_mandatory + estimates_dispersion + spec.family.n_shape_parameters
    fixed += spec.heritability is not None
    return np.bincount(channels, minlength=spec.n_channels) * float(spec.width) + fixed


def lambdas(spec: ModelSpec, criterion: Criterion) -> Floats:
    """Of a constant criterion: one per channel, or one for all."""
    return np.array([criterion.constant(n, spec.p) for n in spec.sample_sizes(criterion)])


def selected_blocks(spec: ModelSpec, solution: Solution) -> Callable[[int | None], Indices]:
    """From a channel to its selected blocks, in time that does not grow with the channels.

    None pools the channels.
    """
    chosen = np.flatnonzero(selected_entries(spec, solution))
    if spec.n_channels == 1:
        only = np.unique(spec.blocks.containing(solution.column[chosen]))
        return lambda _: only
    chosen = chosen[np.argsort(solution.channel[chosen], kind="stable")]
    blocks = spec.blocks.containing(solution.column[chosen])
    edges = np.searchsorted(solution.channel[chosen], np.arange(spec.n_channels + 1))
    return lambda c: np.unique(blocks if c is None else blocks[edges[c] : edges[c + 1]])


def selected_sizes(spec: ModelSpec, solution: Solution) -> Callable[[int | None], Floats]:
    """Likewise, to the coefficients per channel in each of those blocks, largest first."""
    blocks_of, width = selected_blocks(spec, solution), float(spec.width)
    if spec.blocks.group_of is None:
        return lambda channel: np.full(len(blocks_of(channel)), width)
    sizes = spec.blocks.lengths() * width
    return lambda channel: np.sort(sizes[blocks_of(channel)])[::-1]


def last_charges(spec: ModelSpec, criterion: Criterion, channel: int, sizes: Floats) -> Floats:
    """For each of a model's blocks, of these sizes, the penalty that dropping it would save."""
    samples = spec.sample_sizes(criterion)
    setting, falling = spec.setting(samples[channel % len(samples)]), np.sort(sizes)[::-1]
    whole, saved = criterion.charges(falling, setting).sum(), np.empty(len(sizes))
    for size in set(sizes.tolist()):
        fewer = np.delete(falling, np.argmax(falling == size))
        saved[sizes == size] = whole - criterion.charges(fewer, setting).sum()
    return saved


def total_penalty(spec: ModelSpec, solution: Solution, criterion: Criterion) -> float:
    return _penalty_of_columns(spec, solution, criterion) + _surcharge(spec, solution, criterion)


def _surcharge(spec: ModelSpec, solution: Solution, criterion: Criterion) -> float:
    """Products are fitted as mandatory columns, but were chosen from candidates of their own."""
    if spec.products is None or not spec.n_products:
        return 0.0
    n, sizes = spec.sample_sizes(criterion)[0], np.full(spec.n_products, float(spec.width))
    others = spec.n_mandatory - sizes.sum() + selected_sizes(spec, solution)(None).sum()
    setting = spec.setting(n)._replace(p=spec.products.n_candidates, mandatory=int(others))
    counted = criterion.constant(n, spec.p) * sizes.sum() if criterion.is_constant else 0.0
    return float(criterion.charges(sizes, setting).sum() - counted)


def _penalty_of_columns(spec: ModelSpec, solution: Solution, criterion: Criterion) -> float:
    if criterion.is_constant:
        charges = lambdas(spec, criterion) * parameter_counts(spec, solution)
        return float(sum(charges.tolist()))
    sizes, sizes_of = spec.sample_sizes(criterion), selected_sizes(spec, solution)
    if spec.n_supports == 1:
        return float(criterion.charges(sizes_of(None), spec.setting(sizes[0])).sum())
    # Most channels have a model of the same shape as some other's.
    per_channel = enumerate(np.broadcast_to(sizes, spec.n_channels).tolist())
    shapes = Counter((n, tuple(sizes_of(c).tolist())) for c, n in per_channel)
    return sum(
        count * float(criterion.charges(np.array(shape, float), spec.setting(n)).sum())
        for (n, shape), count in shapes.items()
    )
