"""The blocks that could hold a member's effect.

With the other members as given and one real effect, a block's probability goes as its likelihood in
the member's place: exp(gain / 2), or Student's form of that where the noise is estimated.
"""

from typing import NamedTuple

import numpy as np

from .._base.checks import Floats, Indices
from .._spec.columns import Blocks
from . import scores
from .evidence import ChannelEvidence, Evidence

_TIE = 2e-3  # in log probability; rounding in single precision stays below it
_ALIKE = 0.25  # a squared correlation with the member's effect
_POOR_MODEL = 2  # the likelihood ratio over Wald's statistic, from which rivals are refitted
_SURPRISE = 2  # likewise if one seems to beat the member by this much, as the search found none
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
            shortfall[vetoed] = np.maximum(shortfall[vetoed], 0)
            is_poor = each.losses[term] > _POOR_MODEL * each.terms.wald[term] > 0
            if is_poor or (
                shortfall.min() < -_SURPRISE and not each.expansion.derivatives.is_quadratic
            ):
                wald = each.losses[term] / each.dispersion
                shortfall = _refitted_shortfalls(evidence, each, term, gain)
                alike = np.maximum(alike, is_poor * _ALIKE * (shortfall < wald / 2))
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


def _refitted_shortfalls(
    evidence: Evidence, each: ChannelEvidence, term: int, gain: Floats
) -> Floats:
    """Near separation the quadratic model fails, so scores without the member rank its rivals."""
    data, own = evidence.data, evidence.blocks[term]
    if (scored := data.gains_without(each.channel, own, each.dispersion)) is not None:
        gain = scored
    loss = each.losses[term] / each.dispersion
    shortfall = loss * (1 - gain / (gain[own] + 1e-300))
    shortfall[evidence.blocks] = np.inf
    rivals = np.argsort(shortfall)[:_MOST_REFITTED]
    rivals = rivals[shortfall[rivals] < min(0.8 * loss, 20 + 0.3 * loss)]
    shortfall = np.maximum(shortfall, 0)
    if len(rivals):
        others = np.setdiff1d(data.selected_blocks(each.channel), own)
        swaps = [np.union1d(others, [rival]) for rival in rivals]
        shortfall[rivals] = data.rises(each.channel, swaps) / each.dispersion
    shortfall[own] = 0
    return np.asarray(shortfall)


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
