"""How strong each term of a model is, and how strong it had to be to get selected."""

import math
from functools import cached_property

import numpy as np
from scipy import special

from .._base.checks import Floats, Indices, Mask
from .._core.problem.task import Dispersion
from . import coefficients, scores, separation
from .expansion import Expansion, Terms
from .fitted_problem import FittedProblem

_KNOWN = 1e7  # the degrees of freedom of a dispersion that is not estimated
_SAMPLED_Z = 3  # of the squared residuals' rise with the weights
_BAR_RANGE = np.array([[1], [0.993]])  # the guard's true bar, over the F test's
_CLUSTERED_BAR_RANGE = np.array([[1], [0.97]])  # random signs follow an F test less closely
_FAR = 100  # a Wald statistic beyond it is far from any threshold
_CLEAR = 9  # below it a score is small enough for two ordinary rows to make up
_FRAGILE_SHARE = 0.8  # of a term's score, in two rows


class ChannelEvidence:
    """Arrays are per term."""

    def __init__(self, data: FittedProblem, channel: int, blocks: Indices) -> None:
        fit, objective = data.fit, data.objective
        self.channel, self.expansion = channel, data.expansion(channel)
        self.terms = terms = Terms(self.expansion, blocks)
        expansion, self.count = self.expansion, float(self.expansion.repeats.sum())
        size = len(expansion.theta)
        self.dispersion = float(coefficients.error_dispersion(fit)[channel % fit.dispersion.size])
        self.residual_freedom = _KNOWN
        if fit.overdispersed[channel] or (
            fit.spec.family.dispersion != "none" and fit.spec.dispersion is None
        ):
            if (left := self.count - size) < 1 or data.is_saturated(channel):
                raise ValueError("the model leaves no degrees of freedom to estimate the noise")
            self.dispersion = max(self.dispersion, expansion.derivatives.resolution / left, 1e-200)
            self.residual_freedom = min(left, _KNOWN)
        assumed = float(fit.solution.assumed_dispersion[channel])
        if assumed > self.dispersion and data.whole.matrix.band(fit.spec.blocks.mandatory):
            self.dispersion = assumed  # correlated noise makes a peak vary more than its rows do
        self.by_sandwich = bool(fit.solution.by_sandwich[channel]) or (
            objective.guard_level > 0 and _weights_look_sampled(expansion)
        )
        if self.by_sandwich:
            self.covariance, self.freedom = expansion.sandwich()
            self.wald = terms.wald_under(self.covariance)
            self.residual_freedom = (fit.spec.n_clusters or self.count) - 1
        else:
            self.covariance = expansion.variance * self.dispersion
            self.freedom = np.full(size, self.residual_freedom)
            self.wald = terms.wald / self.dispersion

        self.contributions = terms.contributions()
        self.diverges: Mask = np.zeros(len(blocks), bool)
        self.losses = terms.losses()  #: the rise in the deviance without the term
        self._refit_losses(data)
        #: that rise on the scale of a chi-square, for the true noise
        self.ratio: Floats = self.losses * self.wald / np.maximum(terms.wald, 1e-300)
        if expansion.fitted.diverges.any():
            self._allow_for_separation(float(fit.solution.deviance[channel]))

    def _refit_losses(self, data: FittedProblem) -> None:
        """Where they are not known, and Wald's statistic leaves the threshold in sight."""
        is_unknown = np.isnan(self.losses)
        if is_unknown.any():
            blocks, model = self.terms.blocks, data.selected_blocks(self.channel)
            terms = np.flatnonzero(is_unknown & np.isin(blocks, model) & (self.wald < _FAR))
            if len(terms):
                smaller = [model[model != block] for block in blocks[terms]]
                self.losses[terms] = data.rises(self.channel, smaller)
            self.losses = np.where(np.isfinite(self.losses), self.losses, self.terms.wald)

    def _allow_for_separation(self, reported: float) -> None:
        """Wald's statistic and the sandwich both vanish there, so the likelihood ratio serves."""
        expansion, terms, fitted = self.expansion, self.terms, self.expansion.fitted
        self.least = reported + fitted.deviance
        self.least -= expansion.derivatives.reported_deviance(fitted.deviance)
        self.diverges = np.isin(terms.blocks, terms.block_of[expansion.first :][fitted.diverges])
        for term in np.flatnonzero(self.diverges):
            dropped = np.eye(len(expansion.theta))[terms.members[term]]
            self.losses[term] = max(
                separation.least_deviance(expansion, dropped) - self.least, 1e-12
            )
            parts, inflation = self.contributions[[term]], self.dispersion
            if self.by_sandwich:  # the design effect of the weights, and then of the clusters
                weights = fitted.own(fitted.problem.prior_weight)
                inflation = float(np.average(weights, weights=fitted.own(fitted.problem.weight)))
                if fitted.problem.cluster is not None:
                    inflation *= max((expansion.by_cluster(parts) ** 2).sum() / (parts**2).sum(), 1)
            self.wald[term] = self.ratio[term] = self.losses[term] / inflation

    def is_fragile(self) -> Mask:
        """Whether two observations hold nearly all of the term's score, or of its information."""
        repeats = self.expansion.repeats
        shares = []
        for parts in self.contributions, self.expansion.split_information(self.terms.effects):
            each = parts / np.maximum(repeats, 1)
            rows, best = np.arange(len(each)), each.argmax(axis=1)
            top = each[rows, best]
            each[rows, best] *= repeats[best] > 1
            shares.append((top + each.max(axis=1)) / (parts.sum(axis=1) + 1e-300))
        return np.asarray(np.maximum(shares[0] * (self.wald > _CLEAR), shares[1]) > _FRAGILE_SHARE)


def _weights_look_sampled(expansion: Expansion) -> bool:
    """Under precision weights, Pearson's residuals do not grow with the weight."""
    problem, present = expansion.fitted.problem, expansion.repeats > 0
    if not (problem.has_weights and problem.family.rowwise):
        return False
    repeats, weights = (
        expansion.repeats[present],
        expansion.fitted.own(problem.prior_weight)[present],
    )
    squares = expansion.score[present] ** 2 / (expansion.weight[present] * repeats + 1e-300)
    ranks = np.unique(weights, return_inverse=True)[1].astype(float)
    sizes = np.sqrt(squares)  # whose tails are light enough for a normal test
    ranks, sizes = (v - np.average(v, weights=repeats) for v in (ranks, sizes))
    terms = ranks * sizes
    return bool(repeats @ terms > _SAMPLED_Z * math.sqrt(repeats @ terms**2))


class Evidence:
    """For the terms of one support: a channel's, or with None the one that all share."""

    def __init__(self, data: FittedProblem, channel: int | None) -> None:
        self.data, self.channel, spec = data, channel, data.fit.spec
        self.selected = data.selected_blocks(channel)
        self.blocks = self.selected  #: the selected, and then the mandatory
        if len(spec.blocks.mandatory):
            mandatory = np.unique(spec.blocks.containing(spec.blocks.mandatory))
            self.blocks = np.append(self.selected, mandatory)
        numbers = range(spec.n_channels) if channel is None else [channel]
        self.channels = [ChannelEvidence(data, number, self.blocks) for number in numbers]
        self.wald: Floats = np.sum([each.wald for each in self.channels], axis=0)
        members = [each.terms.members for each in self.channels]
        self.sizes: Floats = np.maximum(np.hstack(members).sum(axis=1), 1.0)
        freedom = np.sum([each.terms.members @ each.freedom for each in self.channels], axis=0)
        self.freedom: Floats = np.maximum(freedom / self.sizes, 1)

    @cached_property
    def inflation(self) -> Floats:
        """Of a shared term's statistic, where the channels' residuals are correlated."""
        if len(self.channels) == 1:
            return np.ones(len(self.blocks))
        together, apart = np.zeros(()), np.full(len(self.blocks), 1e-300)
        for each in self.channels:
            parts = each.expansion.split_score(each.terms.effects) / each.dispersion
            together, apart = together + parts, apart + (parts**2).sum(axis=1)
        return np.asarray(np.maximum(np.square(together).sum(axis=1) / apart, 1))

    @cached_property
    def needed(self) -> Floats:
        """The share of its statistic that each term needed: to pay the criterion, and to pass the
        guard, whose bar is about that of an F test against the true noise.

        The second row is the least that the share may be, as that bar is not exact.
        """
        fit, objective, count = self.data.fit, self.data.objective, len(self.selected)
        bar_range = _CLUSTERED_BAR_RANGE if fit.spec.n_clusters else _BAR_RANGE
        needed = np.zeros((2, len(self.blocks)))
        sizes = fit.spec.blocks.lengths()[self.selected] * float(fit.spec.width)
        charges = scores.last_charges(fit.spec, fit.penalty, self.channel or 0, sizes)
        paid = np.full(count, 1e-300)
        for each in self.channels:
            paid += each.losses[:count] / max(fit.solution.assumed_dispersion[each.channel], 1e-200)
        if objective.dispersion == Dispersion.ESTIMATED:  # −2 loglik is n log(deviance)
            rows = sum(each.count for each in self.channels)
            charges = rows * np.expm1(charges / rows)
        needed[:, :count] = charges / paid
        if objective.guard_level:
            rivals = max(fit.spec.p - count + 1, 1)
            level = -math.expm1(math.log1p(-objective.guard_level) / rivals)
            freedom = self.freedom[:count] * len(self.channels)
            bar = freedom * (1 / special.betaincinv(freedom / 2, self.sizes[:count] / 2, level) - 1)
            ratio = sum(each.ratio for each in self.channels) / self.inflation
            share = np.minimum(bar / (ratio[:count] + 1e-300), 1)
            needed[:, :count] = np.maximum(needed[:, :count], bar_range * share)
        return np.where(needed < 1, needed, bar_range)

    def p_values(self) -> Floats:
        """Of an F test of each whole term, given that its statistic passed the threshold."""
        statistic = self.wald / self.inflation / self.sizes
        freedom = self.freedom * len(self.channels)
        if self.channels[0].by_sandwich:  # Hotelling's correction for an estimated covariance
            left = np.maximum(freedom - self.sizes + 1, 1)
            statistic, freedom = statistic * left / freedom, left
        seen, cut = special.fdtrc(self.sizes, freedom, [statistic, statistic * self.needed[0]])
        far_out = np.exp(-self.sizes * statistic * (1 - self.needed[0]) / 2)
        return np.asarray(np.divide(seen, cut, out=far_out, where=cut > 1e-290))
