"""Intervals that are valid given that a term was selected.

A term's Wald statistic Q is a coefficient's z² plus a part that is independent of z. Selection
asked for Q > Q*, and so for z² > z² − (Q − Q*): the cut under which z is inverted. A term is a
column, or a group, with its coefficients for all classes and in all channels that share it.
"""

from typing import Any

import numpy as np

from .._base.checks import Floats, Indices, number
from .._core.inference.truncated import invert
from . import separation
from .evidence import ChannelEvidence, Evidence
from .fitted_problem import FittedProblem
from .inference import Inference
from .record import FitRecord
from .stand_ins import stand_ins

_FIGURES = ("lower", "estimate", "upper", "own_p_value", "standard_error", "p_value")
_FLAGS = ("separated", "fragile", "diffuse")


def obstacle(data: FittedProblem) -> str | None:
    """Why the data give no valid likelihood around this fit, if they do not."""
    spec, given = data.fit.spec, data.whole.spec
    if spec.ridge:
        return "ridge biases the coefficients and blurs their threshold: fit with ridge=0"
    if not data.fit.solution.converged.all():
        return "the fit did not converge"
    if spec.n_clusters != given.n_clusters:
        return "pass cluster as in the fit, or select again with it"
    return "pass nonnegative as in the fit" if spec.is_bounded != given.is_bounded else None


def _unknown_threshold(fit: FitRecord) -> str | None:
    if fit.chosen_by is not None:
        return (
            f"the model was chosen by {fit.chosen_by}, so its terms passed no known threshold: "
            "select with fit or from_formula, under a criterion"
        )
    if fit.solution.wants_more.any():
        return (
            "the size cap chose this model, so its terms passed a higher threshold than the "
            "criterion's: raise max_features, or the penalty"
        )
    return None


def infer(data: FittedProblem, level: float) -> Inference:
    if number(level, "level", 0, strict=True) >= 1:
        raise ValueError(f"level must be below 1, but is {level}")
    if reason := obstacle(data) or _unknown_threshold(data.fit):
        raise ValueError(f"infer cannot give valid intervals: {reason}")
    fit, spec, support = data.fit, data.fit.spec, data.fit.support
    contrasts = spec.family.class_basis(spec.width)
    is_nested = spec.has_channels and not spec.shared_support
    n_parts = spec.n_channels if contrasts is None else len(contrasts)
    figures = np.full((len(_FIGURES), len(support), n_parts), np.nan)
    flags = np.zeros((len(_FLAGS), len(support), n_parts), bool)
    separated, fragile, diffuse = flags
    block_of, covariances, by_sandwich = spec.blocks.containing(support), [], False
    sets: list[list[Indices]] = [[] for _ in support]
    chances: list[list[Floats]] = [[] for _ in support]
    for channel in [None] if spec.shared_support else range(spec.n_channels):
        evidence = Evidence(data, channel)
        term_of = {block: term for term, block in enumerate(evidence.blocks.tolist())}
        p_values = evidence.p_values()
        for each in evidence.channels:
            fitted = each.expansion.fitted
            parts = slice(each.channel, each.channel + 1) if contrasts is None else slice(None)
            places = support.searchsorted(fitted.columns)
            terms = np.array([term_of[block] for block in block_of[places].tolist()], np.intp)
            figures[:-1, places, parts] = _intervals(evidence, each, terms, contrasts, level)
            figures[-1, places, parts] = p_values[terms, None]
            separated[places, parts] = fitted.diverges[:, None]
            fragile[places, parts] = each.is_fragile()[terms, None]
            covariances.append((np.append(0, places + 1), each.expansion.in_units(each.covariance)))
            by_sandwich |= each.by_sandwich
        found = dict(zip(evidence.selected.tolist(), stand_ins(evidence, level), strict=True))
        parts = slice(channel, channel + 1) if channel is not None and is_nested else slice(None)
        for place, block in enumerate(block_of.tolist()):
            if block in found:
                columns, chance = found[block].by_column(spec.blocks)
                diffuse[place, parts] = found[block].is_diffuse
            else:  # it is mandatory, or only other channels have it
                columns = support[place : place + (block in term_of)].copy()
                chance = np.ones(len(columns))
            sets[place].append(columns)
            chances[place].append(chance)

    has_parts = spec.has_channels or contrasts is not None
    arrays: dict[str, Any] = {
        name: values if has_parts else values[:, 0]
        for name, values in zip(_FIGURES + _FLAGS, (*figures, *flags), strict=True)
    }
    return Inference(
        fit,
        level,
        **arrays,
        stand_ins=[each if is_nested else each[0] for each in sets],
        probability=[each if is_nested else each[0] for each in chances],
        by_sandwich=by_sandwich,
        _covariances=covariances,
    )


def _intervals(
    evidence: Evidence,
    each: ChannelEvidence,
    terms: Indices,
    contrasts: Floats | None,
    level: float,
) -> Floats:
    """All figures but the last × the channel's columns × classes or 1."""
    expansion, fitted = each.expansion, each.expansion.fitted
    count, skipped = len(fitted.columns), expansion.first * expansion.width
    combinations = np.eye(count * expansion.width, len(expansion.theta), skipped)
    if contrasts is not None:
        combinations = np.kron(np.eye(count), contrasts) @ combinations
    parts = 1 if contrasts is None else len(contrasts)
    error = np.sqrt((combinations @ each.covariance * combinations).sum(axis=1))
    value = combinations @ expansion.theta
    z, terms = value / error, terms.repeat(parts)
    freedom = each.freedom[skipped:].reshape(count, expansion.width).min(axis=1).repeat(parts)
    diverging = np.flatnonzero(fitted.diverges.repeat(parts))
    noise = each.losses[terms[diverging]] / each.ratio[terms[diverging]]
    for j, dispersion in zip(diverging, noise, strict=True):
        rise = separation.least_deviance(expansion, combinations[[j]]) - each.least
        z[j] = np.copysign(np.sqrt(max(rise, 0) / dispersion), value[j])
        freedom[j] = each.residual_freedom

    spare = evidence.wald * (1 - evidence.needed)
    is_selected = terms < len(evidence.selected)
    cuts = np.sqrt(np.maximum(z**2 - spare[:, terms], 0)) * is_selected
    bounded = fitted.problem.bounded
    is_bounded = np.zeros(len(z), bool) if bounded is None else bounded[fitted.columns]
    found = np.empty((5, len(z)))
    found[:4], found[4] = invert(z, cuts, is_bounded & is_selected, freedom, level), 1
    means = found[:3].copy()
    found[[0, 1, 2, 4]] *= error
    for j, dispersion in zip(diverging, noise, strict=True):
        near = 0 if value[j] > 0 else 2
        deviance = each.least + dispersion * (z[j] - means[near, j]) ** 2
        found[near, j] = separation.finite_bound(expansion, combinations[j], deviance)
        found[[1, 2 - near, 4], j] = value[j], np.copysign(np.inf, value[j]), np.nan
        found[1, j] = np.clip(value[j], found[0, j], found[2, j])
    found[0, is_bounded] = np.maximum(found[0, is_bounded], 0)
    found[[0, 1, 2, 4]] /= expansion.scale.repeat(parts)
    return found.reshape(5, count, parts)
