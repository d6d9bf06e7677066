"""What is known of each coefficient: its standard error, and what its term is worth."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from .._base.checks import Floats
from . import scores as _scores
from .fitted_problem import FittedProblem
from .record import FitRecord

#: From a channel and an entry of the solution, the rise in −2 loglik without that entry's block.
Loss = Callable[[int, int], float]


class Row(NamedTuple):
    """One coefficient of a summary."""

    name: str
    part: object  #: the channel's number or the class's label, if there are several
    coef: float
    standard_error: float  #: given the selected model; NaN if it has none
    worsening: float | None  #: of the criterion without this term; None if it is mandatory


def standard_errors(fit: FitRecord) -> Floats:
    """Entries of the solution × classes, or × 1."""
    solution, spec = fit.solution, fit.spec
    variance = solution.covariance[:, 0]
    if (contrasts := spec.family.class_basis(spec.width)) is not None:
        variance = np.einsum("ci,eij,cj->ec", contrasts, solution.covariance, contrasts)
    dispersion = np.where(fit.overdispersed, solution.pearson, fit.dispersion)
    dispersion = np.where(solution.by_sandwich, 1.0, dispersion)
    variance = variance * dispersion[solution.channel, None]
    is_defined = ~solution.diverges & solution.coef.any(axis=1) & (spec.ridge == 0)
    errors: Floats = np.sqrt(np.where(is_defined[:, None] & (variance >= 0), variance, np.nan))
    return errors


def is_quadratic(fit: FitRecord) -> bool:
    """Whether the solver's quadratic model of the likelihood is exact."""
    return fit.spec.family.is_normal and fit.spec.link == "identity" and not fit.spec.is_bounded


def quadratic_loss(fit: FitRecord) -> Loss:
    solution, spec = fit.solution, fit.spec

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


def refitted_loss(data: FittedProblem) -> Loss:
    spec, column, losses = data.fit.spec, data.fit.solution.column, cache(data.drop_losses)

    def loss(channel: int, entry: int) -> float:
        block = int(spec.blocks.containing(column[[entry]])[0])
        return losses(None if spec.shared_support else channel)[block]

    return loss


def rows(fit: FitRecord, loss: Loss, most: int | None) -> tuple[list[Row], int]:
    """The first rows, by channel and column, and the number of all."""
    solution, spec, errors = fit.solution, fit.spec, standard_errors(fit)
    values = fit.entry_values.reshape(errors.shape)
    selected, lengths = _scores.selected_entries(spec, solution), spec.blocks.lengths()
    listed = selected | np.isin(solution.column, spec.blocks.mandatory)
    found: list[Row] = []
    classes = [] if spec.classes is None else spec.classes.tolist()
    if spec.family.has_thresholds:
        found = [
            Row(f"({low} | {high})", None, float(threshold), np.nan, None)
            for low, high, threshold in zip(classes, classes[1:], fit.intercept, strict=False)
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
        name = "(intercept)" if column[0] < 0 else fit.spec.names_of(column)[0]
        worsening = None
        if selected[entry]:
            size = int(lengths[spec.blocks.containing(column)[0]]) * spec.width
            worsening = loss(channel, entry) - saving(0 if spec.shared_support else channel, size)
        parts = classes if fit.entry_values.ndim == 2 else [channel if spec.has_channels else None]
        found += [
            Row(name, part, float(value), float(error), worsening)
            for part, value, error in zip(parts, values[entry], errors[entry], strict=True)
        ]
    return found[:most], total
