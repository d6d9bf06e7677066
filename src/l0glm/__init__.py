"""Best-subset selection in generalized linear models, by information criterion."""

from importlib import import_module
from typing import TYPE_CHECKING

from . import criteria, families
from ._api.best_subsets import Subsets, best_subsets
from ._api.deconvolve import deconvolve, deconvolve_image
from ._api.fit import fit, nnpois
from ._api.formula import from_formula
from ._api.interactions import interactions
from ._api.select import select
from ._api.stability import Stability, stability
from ._api.tune import Tuning, tune
from ._report.inference import Inference
from ._run.solver import ConvergenceWarning
from ._spec.options import FitOptions
from .criteria import preset_lambda
from .peaks import Peaks
from .results import Fit

__all__ = [
    "ConvergenceWarning",
    "Fit",
    "FitOptions",
    "Inference",
    "Peaks",
    "Stability",
    "Subsets",
    "Tuning",
    "best_subsets",
    "criteria",
    "deconvolve",
    "deconvolve_image",
    "families",
    "fit",
    "from_formula",
    "interactions",
    "nnpois",
    "preset_lambda",
    "select",
    "stability",
    "tune",
]

if TYPE_CHECKING:
    from . import sklearn as sklearn
else:

    def __getattr__(name):
        """`l0glm.sklearn` needs an extra, so it loads on first use."""
        if name != "sklearn":
            raise AttributeError(f"module 'l0glm' has no attribute {name!r}")
        return import_module(".sklearn", __name__)
