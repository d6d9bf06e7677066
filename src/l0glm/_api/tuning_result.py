"""The result of `tune`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.checks import Floats, Indices
from .._report import plots
from ..results import Fit


@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    """The result of `tune`. Arrays have one entry per grid point."""

    __module__ = "l0glm"  # pickles name the public path, which will not move

    criterion: str
    """The name of what was scored, or "cv"."""
    penalties: Floats
    """The grid of λ."""
    scores: Floats
    """Lower is better. Infinite where a point could not be evaluated."""
    standard_errors: Floats | None
    """Of the scores, over folds. None unless cross-validated."""
    fits: tuple[Fit, ...]
    """The fits on all rows."""
    best_index: int
    """The grid point of `best`."""
    one_se_index: int
    """The grid point of `one_se`."""

    @property
    def best(self) -> Fit:
        """The fit with the lowest score."""
        return self.fits[self.best_index]

    @property
    def one_se(self) -> Fit:
        """The fit of the largest penalty that scores within one standard error of the best.

        A criterion has no standard error, so there it is `best`.
        """
        return self.fits[self.one_se_index]

    @property
    def sizes(self) -> Indices:
        """The number of columns in each fit."""
        return np.array([len(fit.support) for fit in self.fits])

    def __repr__(self) -> str:
        lines = [f"Tuning by {self.criterion}", f"{'penalty':>10} {'columns':>8} {'score':>14}"]
        for i, size in enumerate(self.sizes):
            line = f"{self.penalties[i]:10.4g} {size:8} {self.scores[i]:14.7g}"
            if self.standard_errors is not None:
                line += f" ± {self.standard_errors[i]:<8.2g}"
            line += "  best" * (i == self.best_index)
            line += "  one_se" * (i == self.one_se_index != self.best_index)
            lines.append(line.rstrip())
        return "\n".join(lines)

    def plot(self, ax: Any = None) -> Any:
        """Draws the score against the penalty, on these Matplotlib axes or new ones."""
        return plots.plot_tuning(self, ax)

    def plot_path(self, ax: Any = None) -> Any:
        """Draws the coefficients against the penalty."""
        return plots.plot_path(self, ax)
