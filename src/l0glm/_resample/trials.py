"""A fold as a problem to fit and rows to score on, and the pooling of the folds' scores."""

from typing import NamedTuple

import numpy as np

from .._base.checks import Floats
from .._base.warnings import warn
from .._run.solution import Solution
from .._spec.problem import Problem
from ..criteria import Criterion
from ..families import Likelihood
from .held_out import held_out_cox_deviance, held_out_deviance, kernels_of
from .resampler import Fold, Resampler


class Point(NamedTuple):
    """One point of a cross-validated grid, with its fit on all rows."""

    problem: Problem  #: with the point's ridge
    criterion: Criterion
    penalty: float
    solution: Solution
    deviance: float  #: held out, per unit of weight
    score: float
    standard_error: float


class Trial:
    def __init__(self, data: Resampler, fold: Fold, number: int) -> None:
        self.name, self._whole = f"fold {number} of cv", data.whole
        kept, held_out = data.split(fold)
        self.train = data.problem(kept, self.name)
        #: A real effect's gain grows with the rows, so the penalty and the ridge keep pace.
        self.share = float(self.train.spec.n.sum() / data.whole.spec.n.sum())
        self._weight: Floats = np.broadcast_to(
            data.whole.weight * (held_out / np.maximum(data.counts, 1)), data.whole.y.shape
        )
        self.weight: Floats = np.asarray(self._weight.sum(axis=1))  #: held out, per channel
        self._kernels: list[Likelihood] = []
        has_baseline = data.whole.family.has_baseline
        self._joint = data.problem(kept + held_out, self.name) if has_baseline else None

    def deviance(self, solutions: list[Solution]) -> Floats:
        """Held out: solutions × channels. Those of all calls are comparable."""
        if self._joint is not None:
            return held_out_cox_deviance(self._joint, self.train, solutions)
        self._kernels = self._kernels or kernels_of(self.train, solutions)
        return held_out_deviance(self._whole, self.train, solutions, self._weight, self._kernels)


def usable_weights(deviance: Floats, trials: list[Trial]) -> Floats:
    """Folds × channels, from folds × grid × channels: zero where no point could be scored."""
    usable = np.isfinite(deviance).any(axis=1)
    weight: Floats = usable * np.array([trial.weight for trial in trials])
    if not weight.any():
        raise ValueError("every penalty predicts an impossible mean for some row in each cv fold")
    if left_out := np.count_nonzero(~usable):
        warn(
            f"{left_out} of {usable.size} folds (counted per channel) are left out of the "
            "scores: every penalty predicts an impossible mean for one of their rows"
        )
    return weight


def pooled(deviance: Floats, weight: Floats, repeats: int = 1) -> tuple[Floats, Floats]:
    """Per grid point, the deviance per unit of weight and its standard error.

    The folds go over the rows `repeats` times, which gives no more rows to judge by.
    """
    deviance = np.where(np.isnan(deviance), np.inf, deviance)
    totals, weight = np.where(weight[:, None] > 0, deviance, 0).sum(axis=2), weight.sum(axis=1)
    totals, weight = totals[weight > 0], weight[weight > 0]
    scores = totals.sum(axis=0) / weight.sum()
    with np.errstate(invalid="ignore", divide="ignore"):  # NaN for an infinite score, or one fold
        squares = weight @ (totals / weight[:, None] - scores) ** 2
        return scores, np.sqrt(squares / weight.sum() / (len(weight) / repeats - 1))
