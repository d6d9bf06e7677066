"""What is known of each coefficient: its standard error, and what its term is worth."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import families
from .._base.checks import Floats, as_array
from .._run.planner import Planner
from .._run.solver import solve
from .._run.threads import resolve_threads
from .._spec.problem import BY_CHANNEL, Problem
from . import scores as _scores
from .predict import fitted_columns, row_arguments

if TYPE_CHECKING:
    from ..results import Fit

#: From a channel and an entry of the solution, the rise in −2 loglik without that entry's block.
Loss = Callable[[int, int], float]


class Row(NamedTuple):
    """One coefficient of a summary."""

    name: str
    part: Any  #: the channel's number or the class's label, if there are several
    coef: float
    standard_error: float  #: given the selected model; NaN if it has none
    worsening: float | None  #: of the criterion without this term; None if it is mandatory


def standard_errors(fit: Fit) -> Floats:
    """Entries of the solution × classes, or × 1."""
    solution, spec = fit._solution, fit._spec
    variance = solution.covariance[:, 0]
    if isinstance(fit.family, families.Multinomial):
        contrasts = fit.family.contrasts(spec.width + 1)
        variance = np.einsum("ci,eij,cj->ec", contrasts, solution.covariance, contrasts)
    dispersion = np.where(fit.overdispersed, solution.pearson, fit.dispersion)
    dispersion = np.where(solution.by_sandwich, 1.0, dispersion)
    variance = variance * dispersion[solution.channel, None]
    is_defined = ~solution.diverges & solution.coef.any(axis=1)
    errors: Floats = np.sqrt(np.where(is_defined[:, None] & (variance >= 0), variance, np.nan))
    return errors


def is_quadratic(fit: Fit) -> bool:
    """Whether the solver's quadratic model of the likelihood is exact."""
    is_linear = isinstance(fit.family, families.Gaussian) and fit.link == "identity"
    return is_linear and not fit._spec.is_bounded


def quadratic_loss(fit: Fit) -> Loss:
    solution, spec = fit._solution, fit._spec

    real = np.flatnonzero(solution.column >= 0)
    block = np.full(len(solution.column), -1)
    block[real] = spec.blocks.containing(solution.column[real])

    # A term is a block in one channel, or in all that share it.
    channels = spec.n_channels
    _, firsts, in_channel = np.unique(
        block * channels + solution.channel, return_index=True, return_inverse=True
    )
    term = block + 1 if spec.shared_support else in_channel
    # Every entry of a block carries the whole block's loss in its channel.
    losses = np.bincount(term[firsts], solution.loss_without[firsts]).astype(float)
    losses[term[solution.diverges]] = np.nan  # Wald's statistic says nothing under separation
    return lambda _, entry: float(losses[term[entry]])


def refitted_loss(fit: Fit, X: object, y: object, options: dict[str, Any]) -> Loss:
    """By refitting the model without each of its blocks."""
    spec, solution, blocks = fit._spec, fit._solution, fit._spec.blocks
    threads = resolve_threads(options.pop("n_threads", None))
    known = {
        "family": fit.family, "link": fit.link, "dispersion": spec.dispersion,
        "intercept": spec.has_intercept, "always_include": blocks.mandatory,
        "groups": blocks.group_of, "shared_support": spec.shared_support,
    }  # fmt: skip
    per_row = {name: options.get(name) for name in ("weights", "frequency", "offset", "cluster")}
    options = known | options | row_arguments(fit, X, per_row)
    whole = Problem(fitted_columns(fit, X), y, **options)
    if whole.spec.n_channels != spec.n_channels:
        raise ValueError(f"y must have {spec.n_channels} channels, as in the fit")
    blocks_of = _scores.selected_blocks(spec, solution)
    is_quasi = (fit.family.dispersion == "pearson") | (
        (fit.family.dispersion == "none") & (solution.assumed_dispersion != 1)
    )
    by_channel = {
        name: values
        for name, dimensions in BY_CHANNEL.items()
        if (values := as_array(options.get(name), name)).ndim == dimensions and values.shape[-1] > 1
    }

    @cache
    def losses(channel: int | None) -> dict[int, float]:
        channels, problem = slice(None), whole
        if channel is not None and spec.n_channels > 1:  # the others need no refit
            channels = slice(channel, channel + 1)
            own = {name: values[..., channel] for name, values in by_channel.items()}
            problem = Problem(whole.matrix, whole.y[channel], **(options | own))
        planner, model = Planner(problem), blocks_of(channel)
        models = [model, *(np.delete(model, i) for i in range(len(model)))]
        full, *smaller = solve(problem, [planner.refit(fit.penalty, m) for m in models], threads)
        if not np.allclose(full.deviance, solution.deviance[channels], 1e-4, 1e-4):
            raise ValueError(
                "X and y do not reproduce this fit: pass the same data, and the same weights, "
                "frequency, offset, nonnegative and, for strata, family"
            )
        rises = {}
        for block, other in zip(model.tolist(), smaller, strict=True):
            with np.errstate(all="ignore"):  # a perfect fit has no finite loglik
                quasi = (other.deviance - full.deviance) / solution.assumed_dispersion[channels]
                rise = np.where(is_quasi[channels], quasi, 2 * (full.loglik - other.loglik))
            rises[block] = float(np.where(other.is_valid, rise, np.inf).sum())
        return rises

    def loss(channel: int, entry: int) -> float:
        block = int(blocks.containing(solution.column[[entry]])[0])
        return losses(None if spec.shared_support else channel)[block]

    return loss


def rows(fit: Fit, loss: Loss, most: int | None) -> tuple[list[Row], int]:
    """The first rows, by channel and column, and the number of all."""
    solution, spec, errors = fit._solution, fit._spec, standard_errors(fit)
    values = fit._entry_values.reshape(errors.shape)
    selected, lengths = _scores.selected_entries(spec, solution), spec.blocks.lengths()
    listed = selected | np.isin(solution.column, spec.blocks.mandatory)
    found: list[Row] = []
    if isinstance(fit.family, families.Ordinal):
        found = [
            Row(f"({low} | {high})", None, float(threshold), np.nan, None)
            for low, high, threshold in zip(
                spec.classes, spec.classes[1:], fit.intercept, strict=False
            )
        ]
    elif spec.has_intercept:
        listed |= solution.column < 0
    entries = np.flatnonzero(listed)
    entries = entries[np.lexsort((solution.column[entries], solution.channel[entries]))]
    total = len(found) + values[entries].size
    sample = np.broadcast_to(spec.sample_sizes(fit.penalty), spec.n_channels)
    sizes_of = _scores.selected_sizes(spec, solution)

    @cache
    def saving(channel: int, size: int) -> float:
        sizes = sizes_of(None if spec.shared_support else channel)
        setting, fewer = spec.setting(sample[channel]), np.delete(sizes, np.argmax(sizes == size))
        charges = fit.penalty.charges
        return float(charges(sizes, setting).sum() - charges(fewer, setting).sum())

    for entry in entries[:most].tolist():
        channel, column = int(solution.channel[entry]), solution.column[[entry]]
        name = "(intercept)" if column[0] < 0 else fit._names_of(column)[0]
        worsening = None
        if selected[entry]:
            size = int(lengths[spec.blocks.containing(column)[0]]) * spec.width
            worsening = loss(channel, entry) - saving(0 if spec.shared_support else channel, size)
        parts = [channel if spec.has_channels else None]
        if isinstance(fit.family, families.Multinomial):
            parts = spec.classes.tolist()
        found += [
            Row(name, part, float(value), float(error), worsening)
            for part, value, error in zip(parts, values[entry], errors[entry], strict=True)
        ]
    return found[:most], total
