"""The solver's report on one goal, with names for its parts."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.checks import Floats, Indices, Mask
from .._core.solve.report import Field, Pair, Statistic

_N_STATISTICS, _N_FIELDS = Statistic.N_STATISTICS.value, Field.N_FIELDS.value
_STATISTICS = {member.name.lower(): member.value for member in Statistic if member < _N_STATISTICS}
_FIELDS = {member.name.lower(): member.value for member in Field if member < _N_FIELDS}
_CHANNEL, _PAIR_CHANNEL = _FIELDS["channel"], Pair.PAIR_CHANNEL.value
_FLAGS = (
    "is_valid", "converged", "separated", "at_cap", "wants_more", "overdispersed", "by_sandwich",
    "diverges",
)  # fmt: skip
_DTYPES = dict.fromkeys(_FLAGS, bool) | dict.fromkeys(("channel", "column", "doubt"), np.intp)


class Solution:
    """Parts hold one value per channel, or one per entry: a column in one channel's model.

    Each is cut from the solver's tables when it is first read. Most never are.
    """

    is_valid: Mask
    converged: Mask
    separated: Mask
    at_cap: Mask
    wants_more: Mask  #: only the cap keeps another block out
    overdispersed: Mask  #: by a test of Pearson's dispersion
    by_sandwich: Mask  #: the covariances are whole, and not at unit dispersion
    deviance: Floats
    loglik: Floats
    pearson: Floats
    assumed_dispersion: Floats  #: the one that selection used
    value: Floats  #: what selection minimised, guards included, up to a constant of the data
    gap: Floats  #: how much lower `value` could be: 0 if proved, infinite if unknown
    size: Floats  #: selected blocks
    cap: Floats  #: the most that were allowed

    channel: Indices
    column: Indices  #: -1 for the intercept
    loss_without: Floats  #: the rise in −2 loglik if the block left, by the quadratic model
    diverges: Mask
    doubt: Indices  #: a `Doubt` of the guard's; if there is one, the column is not in the model

    def __init__(self, statistics: Floats, entries: Floats, pairs: Floats) -> None:
        self._statistics, self._entries = statistics, entries
        self.pairs = pairs  #: a row for each `Pair` of entries, except in models that are too large

    def __getattr__(self, name: str) -> Any:
        if name in _STATISTICS:
            part = self._statistics[:, _STATISTICS[name]]
        elif name in _FIELDS:
            part = self._entries[:, _FIELDS[name]]
        else:
            raise AttributeError(name)
        vars(self)[name] = part = part.astype(_DTYPES.get(name, float))
        return part

    @property
    def extras(self) -> Floats:
        """Channels × the family's own parameters."""
        return self._statistics[:, _N_STATISTICS:]

    @property
    def coef(self) -> Floats:
        """Entries × coefficients per column."""
        width = math.isqrt(self._entries.shape[1] - _N_FIELDS)  # width + width² columns are left
        return self._entries[:, _N_FIELDS : _N_FIELDS + width]

    @property
    def covariance(self) -> Floats:
        """Of each entry's coefficients, at unit dispersion."""
        width = self.coef.shape[1]
        return self._entries[:, _N_FIELDS + width :].reshape(-1, width, width)

    def with_vetoes(self, others: Sequence[Solution]) -> Solution:
        """Those of the others are added."""
        vetoes = [other._entries[other.doubt > 0] for other in others]
        return Solution(self._statistics, np.concatenate([self._entries, *vetoes]), self.pairs)

    def with_statistics(self, **changes: Mask | bool) -> Solution:
        statistics = self._statistics.copy()
        for name, values in changes.items():
            statistics[:, _STATISTICS[name]] = values
        return Solution(statistics, self._entries, self.pairs)

    def parts(self) -> dict[str, Any]:
        """By name, which outlasts the layout of the tables."""
        names = (*_STATISTICS, "extras", *_FIELDS, "coef", "covariance", "pairs")
        return {name: getattr(self, name) for name in names}

    def with_cox_constant(self, constant: float) -> Solution:
        """The same Cox model, with the baseline hazard making up for this in the predictor."""
        coef = self.coef.copy()
        log_steps, coef[0, 0] = self.extras + (coef[0, 0] - constant), constant
        return Solution.from_parts(self.parts() | {"coef": coef, "extras": log_steps})

    @classmethod
    def from_parts(cls, parts: dict[str, Any]) -> Solution:
        coef = parts["coef"]
        covariance = parts["covariance"].reshape(len(coef), coef.shape[1] ** 2)
        return cls(
            np.column_stack([*(parts[name] for name in _STATISTICS), parts["extras"]]),
            np.column_stack([*(parts[name] for name in _FIELDS), coef, covariance]),
            parts["pairs"],
        )

    @classmethod
    def side_by_side(cls, solutions: Sequence[Solution]) -> Solution:
        """The channels of each in turn."""
        counts = np.array([len(solution._statistics) for solution in solutions])

        def joined(tables: list[Floats], channel: int) -> Floats:
            table = np.concatenate(tables)
            table[:, channel] += np.repeat(counts.cumsum() - counts, list(map(len, tables)))
            return table

        return cls(
            np.concatenate([solution._statistics for solution in solutions]),
            joined([solution._entries for solution in solutions], _CHANNEL),
            joined([solution.pairs for solution in solutions], _PAIR_CHANNEL),
        )

    @classmethod
    def chosen(cls, solutions: Sequence[Solution], choice: Indices) -> Solution:
        """Each channel's part of the solution that it chose."""
        statistics = [solutions[i]._statistics[channel] for channel, i in enumerate(choice)]
        entries, pairs = [], []
        for i in np.unique(choice).tolist():
            own = solutions[i]
            entries.append(own._entries[choice[own.channel] == i])
            pairs.append(own.pairs[choice[own.pairs[:, _PAIR_CHANNEL].astype(np.intp)] == i])
        return cls(np.array(statistics), np.concatenate(entries), np.concatenate(pairs))
