"""The solver's report on one goal, with names for its parts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ._checks import Floats, Indices, Mask
from ._core.report import Field, Statistic

_STATISTICS = {member.name.lower(): member.value for member in Statistic}
_N_STATISTICS, _N_FIELDS = Statistic.N_STATISTICS.value, Field.N_FIELDS.value
_RUN, _COLUMN = Field.RUN.value, Field.COLUMN.value
_LOSS_WITHOUT, _DIVERGES = Field.LOSS_WITHOUT.value, Field.DIVERGES.value


@dataclass(frozen=True)
class Solution:
    """Fields hold one value per channel, or one per entry: a column in one channel's model."""

    is_valid: Mask
    converged: Mask
    separated: Mask
    at_cap: Mask
    wants_more: Mask  #: only the cap keeps another block out
    overdispersed: Mask  #: selected as by a quasi family
    deviance: Floats
    loglik: Floats
    pearson: Floats
    assumed_dispersion: Floats  #: the one that selection used
    value: Floats  #: what selection minimised, guards included, up to a constant of the data
    size: Floats  #: selected blocks
    cap: Floats  #: the most that were allowed
    extras: Floats  #: channels x the family's own parameters

    channel: Indices
    column: Indices  #: -1 for the intercept
    coef: Floats  #: entries x coefficients per column
    covariance: Floats  #: of those, at unit dispersion
    loss_without: Floats  #: the rise in −2 loglik if the block left, by the quadratic model
    diverges: Mask

    @classmethod
    def split(cls, statistics: Floats, entries: Floats) -> list[Solution]:
        """One for each goal."""
        n_goals, channels, _ = statistics.shape
        if n_goals == 1:
            return [cls._read(statistics[0], entries, 0)]
        entries = entries[np.argsort(entries[:, _RUN], kind="stable")]
        ends = np.searchsorted(entries[:, _RUN], channels * np.arange(n_goals + 1))
        return [
            cls._read(
                statistics[goal], entries[ends[goal] : ends[goal + 1]].copy(), goal * channels
            )
            for goal in range(n_goals)
        ]

    @classmethod
    def _read(cls, statistics: Floats, entries: Floats, first_run: int) -> Solution:
        statistics.flags.writeable = False
        numbers, flags = statistics.T, statistics.T != 0
        flags.flags.writeable = False
        width = int((entries.shape[1] - _N_FIELDS) ** 0.5)  # width + width² columns are left
        return cls(
            **{name: flags[_STATISTICS[name]] for name in _FLAGS},
            **{name: numbers[_STATISTICS[name]] for name in _NUMBERS},
            extras=statistics[:, _N_STATISTICS:],
            channel=entries[:, _RUN].astype(np.intp) - first_run,
            column=entries[:, _COLUMN].astype(np.intp),
            coef=entries[:, _N_FIELDS : _N_FIELDS + width],
            covariance=entries[:, _N_FIELDS + width :].reshape(-1, width, width),
            loss_without=entries[:, _LOSS_WITHOUT],
            diverges=entries[:, _DIVERGES] != 0,
        )


_FLAGS = ("is_valid", "converged", "separated", "at_cap", "wants_more", "overdispersed")
_NUMBERS = ("deviance", "loglik", "pearson", "assumed_dispersion", "value", "size", "cap")
