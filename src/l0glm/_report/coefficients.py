"""What is known of each coefficient: its standard error, and what its term is worth."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from .._base.checks import Floats, flag
from .._core.solve.report import Pair
from .._spec.model_spec import ModelSpec
from ..families import Poisson
from . import scores as _scores
from .fitted_problem import FittedProblem
from .record import FitRecord

#: From a channel and an entry of the solution, the rise in −2 loglik without that entry's block.
Loss = Callable[[int, int], float]


class Row(NamedTuple):
    """One coefficient of a summary."""

    name: str
    part: object  #: the channel's name or number, or the class's label, if there are several
    coef: float
    standard_error: float  #: given the selected model; NaN if it has none
    worsening: float | None  #: of the criterion without this term; None if it is mandatory


def standard_errors(fit: FitRecord) -> Floats:
    """Entries of the solution × classes, or × 1."""
    solution, spec = fit.solution, fit.spec
    variance = solution.covariance[:, 0]
    if (contrasts := spec.family.class_basis(spec.width)) is not None:
        variance = np.einsum("ci,eij,cj->ec", contrasts, solution.covariance, contrasts)
    variance = variance * _variance_factors(fit)[:, None]
    errors: Floats = np.sqrt(np.where(variance >= 0, variance, np.nan))
    return errors


def error_dispersion(fit: FitRecord) -> Floats:
    """Per channel: the dispersion that standard errors assume, unless they are sandwiches."""
    return np.where(fit.overdispersed, fit.solution.pearson, fit.dispersion)


def _variance_factors(fit: FitRecord) -> Floats:
    """Per entry, for the solver's covariances. NaN where a coefficient has none."""
    solution = fit.solution
    dispersion = np.where(solution.by_sandwich, 1.0, error_dispersion(fit))
    is_defined = ~solution.diverges & solution.coef.any(axis=1) & (fit.spec.ridge == 0)
    return np.where(is_defined, dispersion[solution.channel], np.nan)


def covariance(fit: FitRecord) -> Floats:
    solution, spec, pairs = fit.solution, fit.spec, fit.solution.pairs
    if spec.ridge:
        raise ValueError("ridge biases the coefficients toward zero, so they have no covariance")
    sizes = np.bincount(solution.channel[solution.doubt == 0])
    if len(pairs) != (sizes * (sizes - 1) // 2).sum():
        raise ValueError(
            "this Fit lacks the covariances between columns, as it was saved before they were "
            "kept or its model is very large: use infer(X, y).covariance, which has the data"
        )
    columns, width, factors = np.append(-1, fit.support), spec.width, _variance_factors(fit)
    blocks = np.full((spec.n_channels, len(columns), len(columns), width, width), np.nan)
    pairs = pairs[np.isin(pairs[:, Pair.FIRST_COLUMN], columns)]
    pairs = pairs[np.isin(pairs[:, Pair.SECOND_COLUMN], columns)]
    channel = pairs[:, Pair.PAIR_CHANNEL].astype(np.intp)
    a, b = np.searchsorted(columns, pairs[:, [Pair.FIRST_COLUMN, Pair.SECOND_COLUMN]].T)
    between = pairs[:, Pair.N_PAIR_FIELDS :].reshape(-1, width, width)
    blocks[channel, a, b], blocks[channel, b, a] = between, between.mT
    own = np.isin(solution.column, columns) & (solution.doubt == 0)
    channel, a = solution.channel[own], np.searchsorted(columns, solution.column[own])
    blocks[channel, a, a] = solution.covariance[own]
    roots = np.full(blocks.shape[:2], np.nan)
    roots[channel, a] = np.sqrt(factors[own])
    blocks *= (roots[:, :, None] * roots[:, None])[..., None, None]
    return arranged_covariance(fit, blocks)


def arranged_covariance(fit: FitRecord, blocks: Floats) -> Floats:
    """As `Fit.covariance`, from channels × columns × columns × width × width, intercept first."""
    spec = fit.spec
    if not spec.has_intercept or spec.family.has_thresholds:
        blocks = blocks[:, 1:, 1:]
    if (contrasts := spec.family.class_basis(spec.width)) is not None:
        blocks = contrasts @ blocks @ contrasts.T
    size = blocks.shape[1] * blocks.shape[3]
    whole = blocks.swapaxes(2, 3).reshape(len(blocks), size, size)
    return whole if spec.has_channels else whole[0]


def ratio_name(spec: ModelSpec, exponentiate: bool | None) -> str | None:
    """What exp(coefficient) is, if that is wanted. None wants it only where it has a name."""
    name = None
    if spec.link == "logit":
        name = "odds ratio"
    elif spec.family.has_baseline or spec.link == "cloglog":
        name = "hazard ratio"
    elif spec.link == "log":
        is_rate = spec.family.links == Poisson.links
        name = (
            "rate ratio" if is_rate else "risk ratio" if spec.family.has_classes else "mean ratio"
        )
    if exponentiate is None:
        return name
    return name or "exp(coefficient)" if flag(exponentiate, "exponentiate") else None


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
    channels = spec.channel_labels() if spec.has_channels else [None]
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
    sizes_of = _scores.selected_sizes(spec, solution)

    @cache
    def saving(channel: int, size: int) -> float:
        sizes = sizes_of(None if spec.shared_support else channel)
        return float(_scores.last_charges(spec, fit.penalty, channel, sizes)[sizes == size][0])

    for entry in entries[:most].tolist():
        channel, column = int(solution.channel[entry]), solution.column[[entry]]
        name = "(intercept)" if column[0] < 0 else fit.spec.names_of(column)[0]
        worsening = None
        if selected[entry]:
            size = int(lengths[spec.blocks.containing(column)[0]]) * spec.width
            worsening = loss(channel, entry) - saving(0 if spec.shared_support else channel, size)
        parts = classes if fit.entry_values.ndim == 2 else [channels[channel]]
        found += [
            Row(name, part, float(value), float(error), worsening)
            for part, value, error in zip(parts, values[entry], errors[entry], strict=True)
        ]
    return found[:most], total
