"""The blocks that could hold a member's effect.

With the other members as given and one real effect, a block's probability goes as its likelihood in
the member's place: exp(gain / 2), or Student's form of that where the noise is estimated.
"""

from typing import NamedTuple

import numpy as np

from .._base.checks import Floats, Indices
from .._spec.columns import Blocks
from . import scores
from .evidence import Evidence

_TIE = 2e-3  # in log probability; rounding in single precision stays below it
_ALIKE = 0.25  # a squared correlation with the member's effect
_POOR_MODEL = 2  # the likelihood ratio over Wald's statistic, from which rivals are refitted
_MOST_REFITTED = 30


class StandIns(NamedTuple):
    """The likeliest first."""

    blocks: Indices
    probability: Floats
    likeness: Floats  #: the share of the member's effect that each reproduces

    def by_column(self, blocks: Blocks) -> tuple[Indices, Floats]:
        """Their columns, each with its block's probability."""
        if blocks.group_of is None:
            return self.blocks, self.probability
        lengths = blocks.lengths()[self.blocks]
        return blocks.columns_of(self.blocks), self.probability.repeat(lengths)

    @property
    def is_diffuse(self) -> bool:
        return bool(self.likeness.min() < _ALIKE)


def stand_ins(evidence: Evidence, level: float, *, precise: bool = False) -> list[StandIns]:
    """For each selected block. With `precise`, `likeness` can tell exact twins."""
    data, spec, count = evidence.data, evidence.data.fit.spec, len(evidence.selected)
    if not count:
        return []
    replacements = [data.replacements(each.terms, each.dispersion) for each in evidence.channels]
    solution, prior = data.fit.solution, _size_prior(evidence)
    vetoed = spec.blocks.containing(solution.column[solution.doubt > 0])
    found = []
    for term, own in enumerate(evidence.selected.tolist()):
        log_weight, likeness = prior, np.zeros(())
        for each, replacement in zip(evidence.channels, replacements, strict=True):
            gain, alike = replacement.of(term, precise=precise)
            shortfall, wald = gain[own] - gain, each.terms.wald[term] / each.dispersion
            if each.losses[term] > _POOR_MODEL * each.terms.wald[term] > 0:
                wald = each.losses[term] / each.dispersion
                shortfall *= wald / (gain[own] + 1e-300)
                _refit_rivals(evidence, own, each.channel, shortfall, each.dispersion)
            if each.by_sandwich:  # whose gains for other blocks are not known: none beats its own
                shortfall = np.maximum(shortfall, 0) * each.ratio[term] / (wald + 1e-300)
            freedom = each.residual_freedom
            log_weight = log_weight - freedom / 2 * np.log1p(np.maximum(shortfall / freedom, -0.99))
            likeness = likeness + alike * ((each.wald[term] + 1e-300) / evidence.wald[term])
        log_weight = (log_weight - log_weight[own]) / evidence.inflation[term]
        log_weight[evidence.blocks] = log_weight[vetoed[likeness[vetoed] < _ALIKE]] = -np.inf
        log_weight[own], likeness[own] = 0, 1
        found.append(_fewest(log_weight, likeness, own, level))
    return found


def _size_prior(evidence: Evidence) -> Floats:
    """A larger group fits better by chance, for which the criterion charges it."""
    fit = evidence.data.fit
    if fit.spec.blocks.group_of is None:
        return np.zeros(())
    sizes, kinds = np.unique(fit.spec.blocks.lengths() * float(fit.spec.width), return_inverse=True)
    channel = evidence.channel or 0
    charges = [
        scores.last_charges(fit.spec, fit.penalty, channel, size)[0] for size in sizes[:, None]
    ]
    return np.asarray(-np.minimum(charges, 1e6)[kinds] / 2)


def _refit_rivals(
    evidence: Evidence, own: int, channel: int, shortfall: Floats, dispersion: float
) -> None:
    """Corrects the leading shortfalls in place."""
    rivals = np.argsort(shortfall)[:_MOST_REFITTED]
    rivals, others = np.setdiff1d(rivals, evidence.blocks), np.setdiff1d(evidence.selected, own)
    full, *swapped = evidence.data.refit(channel, [np.union1d(others, [rival]) for rival in rivals])
    rises = [2 * (full.loglik - each.loglik) for each in swapped]
    if evidence.data.fit.spec.family.shape(full.extras) is None:
        rises = [each.deviance - full.deviance for each in swapped]
    is_valid = [each.is_valid[0] for each in swapped]
    shortfall[rivals] = np.where(is_valid, np.ravel(rises) / dispersion, np.inf)


def _fewest(log_weight: Floats, likeness: Floats, own: int, level: float) -> StandIns:
    """With the member itself, and with all that tie with it or with the last one needed."""
    log_weight[np.abs(log_weight) < _TIE] = 0
    weight = np.exp(log_weight - log_weight.max())
    weight /= weight.sum()
    order = np.flatnonzero(weight >= min((1 - level) / len(weight), weight[own]))
    order = order[np.lexsort((order != own, -weight[order]))]
    last = order[weight[order[:-1]].cumsum().searchsorted(level)]
    order = order[(log_weight[order] >= log_weight[last] - _TIE) | (log_weight[order] == 0)]
    return StandIns(order, weight[order], likeness[order])
