"""Best-subset selection in generalized linear models, by information criterion."""

from . import criteria, families
from ._fit import fit, nnpois
from ._select import select
from ._solve import ConvergenceWarning
from ._stability import Stability, stability
from ._tune import Tuning, tune
from .criteria import preset_lambda
from .results import Fit

__all__ = [
    "ConvergenceWarning",
    "Fit",
    "Stability",
    "Tuning",
    "criteria",
    "families",
    "fit",
    "nnpois",
    "preset_lambda",
    "select",
    "stability",
    "tune",
]
