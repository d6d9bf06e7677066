"""Best-subset selection in generalized linear models, by information criterion."""

from . import criteria, families
from ._fit import fit, nnpois
from ._solve import ConvergenceWarning
from .criteria import preset_lambda
from .results import Fit

__all__ = [
    "ConvergenceWarning",
    "Fit",
    "criteria",
    "families",
    "fit",
    "nnpois",
    "preset_lambda",
]
