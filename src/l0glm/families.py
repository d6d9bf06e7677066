"""The families: what each accepts as y, its links, and how its dispersion is treated.

Pass a name as `family`, or one of these objects where the family has parameters.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from ._base.checks import Floats, Mask, finite_floats, number, one_of, require
from ._core import cox, distributions, multinomial, negative_binomial, ordinal
from ._data import responses
from ._data.responses import Response

# Also the registry: a family listed here can be asked for by its name.
__all__ = [
    "Binomial", "Cox", "Family", "Gamma", "Gaussian", "InverseGaussian", "Multinomial",
    "NegativeBinomial", "Ordinal", "Poisson", "QuasiBinomial", "QuasiPoisson", "Tweedie",
]  # fmt: skip


@dataclass(frozen=True)
class Family:
    """Base class. A family describes itself here; its maths is in the compiled `kernel`."""

    name: ClassVar[str]
    links: ClassVar[tuple[str, ...]]  #: the default first
    #: none; estimated by maximum likelihood; or Pearson's estimate, held fixed while selecting
    dispersion: ClassVar[Literal["none", "likelihood", "pearson"]] = "none"
    has_likelihood: ClassVar[bool] = True
    #: whether the default criterion selects under a weak prior
    separable: ClassVar[bool] = False
    #: whether each row has a mean of its own predictor, which channels and windows rely on
    rowwise: ClassVar[bool] = True

    def encode(self, y: object, present: Mask, weighted: bool) -> Response:
        """Checks y. `present` marks the rows of positive weight."""
        return Response(finite_floats(y, "y"))

    def kernel(self, link: str, response: Response) -> Any:
        """A new instance of the compiled likelihood."""
        raise NotImplementedError

    def width(self, response: Response) -> int:
        """Coefficients per column."""
        return 1

    def n_intercepts(self, response: Response, intercept: bool) -> int:
        """Coefficients in the empty model."""
        return intercept * self.width(response)

    @property
    def n_shape_parameters(self) -> int:
        """Estimated parameters that are neither coefficients nor the dispersion."""
        return 0


def _in_range(y: object, family: Family, *, positive: bool) -> Response:
    values = finite_floats(y, "y")
    rule = f"{'positive' if positive else 'nonnegative'} for the {family.name} family"
    require(values > 0 if positive else values >= 0, values, "y", rule)
    return Response(values)


class Gaussian(Family):
    """Variance φ."""

    name = "gaussian"
    links = ("identity", "log", "inverse")
    dispersion = "likelihood"

    def kernel(self, link: str, response: Response) -> Any:
        return distributions.Gaussian(link)


class Binomial(Family):
    """Two labels, or proportions with `weights` as trials."""

    name = "binomial"
    links = ("logit", "probit", "cloglog", "cauchit", "log", "identity")
    separable = True

    def encode(self, y: object, present: Mask, weighted: bool) -> Response:
        return responses.binary_or_proportions(y, proportions=weighted or not self.has_likelihood)

    def kernel(self, link: str, response: Response) -> Any:
        return distributions.Binomial(link)


class QuasiBinomial(Binomial):
    """Variance φ μ (1 − μ)."""

    name = "quasibinomial"
    dispersion = "pearson"
    has_likelihood = False


class _Counts(Family):
    links = ("log", "identity", "sqrt")

    def encode(self, y: object, present: Mask, weighted: bool) -> Response:
        return _in_range(y, self, positive=False)


class Poisson(_Counts):
    """Counts, or rates with `weights` as exposure."""

    name = "poisson"

    def kernel(self, link: str, response: Response) -> Any:
        return distributions.Poisson(link)


class QuasiPoisson(Poisson):
    """Variance φ μ."""

    name = "quasipoisson"
    dispersion = "pearson"
    has_likelihood = False


@dataclass(frozen=True)
class NegativeBinomial(_Counts):
    """Variance μ + μ² / θ. Unless `theta` is given, it is estimated for every support."""

    name = "negative_binomial"
    theta: float | None = None

    def __post_init__(self) -> None:
        if self.theta is not None:
            number(self.theta, "theta", 0, strict=True)

    def kernel(self, link: str, response: Response) -> Any:
        return negative_binomial.NegativeBinomial(link, self.theta)

    @property
    def n_shape_parameters(self) -> int:
        return int(self.theta is None)


class _Positive(Family):
    links: ClassVar[tuple[str, ...]] = ("log", "inverse", "identity", "sqrt", "inverse_squared")
    dispersion = "likelihood"

    def encode(self, y: object, present: Mask, weighted: bool) -> Response:
        return _in_range(y, self, positive=True)


class Gamma(_Positive):
    """Variance φ μ²."""

    name = "gamma"

    def kernel(self, link: str, response: Response) -> Any:
        return distributions.Gamma(link)


class InverseGaussian(_Positive):
    """Variance φ μ³."""

    name = "inverse_gaussian"

    def kernel(self, link: str, response: Response) -> Any:
        return distributions.InverseGaussian(link)


@dataclass(frozen=True)
class Tweedie(Family):
    """Variance φ μ^power, for a power of at least 1. Below 2, y may be zero."""

    name = "tweedie"
    links = _Positive.links
    dispersion = "pearson"
    has_likelihood = False
    power: float = 1.5

    def __post_init__(self) -> None:
        number(self.power, "Tweedie's power", 1)

    def encode(self, y: object, present: Mask, weighted: bool) -> Response:
        return _in_range(y, self, positive=self.power >= 2)

    def kernel(self, link: str, response: Response) -> Any:
        if self.power == 1:
            return distributions.Poisson(link)
        if self.power == 2:
            return distributions.Gamma(link)
        return distributions.Tweedie(link, self.power)


class _Classes(Family):
    links = ("logit",)
    separable = True
    rowwise = False

    def encode(self, y: object, present: Mask, weighted: bool) -> Response:
        return responses.class_numbers(y, present, self.name)


def _n_classes(response: Response) -> int:
    assert response.classes is not None
    return len(response.classes)


class Multinomial(_Classes):
    """Unordered classes. A column's coefficients sum to zero over them."""

    name = "multinomial"

    def width(self, response: Response) -> int:
        return _n_classes(response) - 1

    def kernel(self, link: str, response: Response) -> Any:
        return multinomial.Multinomial(self.contrasts(_n_classes(response)))

    @staticmethod
    def contrasts(n_classes: int) -> Floats:
        """Orthogonal Helmert contrasts, scaled so that two classes give the logistic slope."""
        k = np.arange(1.0, n_classes)
        helmert = np.eye(n_classes, n_classes - 1, -1) * k - np.tri(n_classes - 1, n_classes).T
        return np.ascontiguousarray(helmert / np.sqrt(2 * k * (k + 1)))


class Ordinal(_Classes):
    """Proportional odds: P(y ≤ k) = expit(threshold[k] − Xβ), for numbers in rising order.

    Text must be an ordered categorical, which sets the order itself.
    """

    name = "ordinal"

    def n_intercepts(self, response: Response, intercept: bool) -> int:
        if not intercept:
            raise ValueError("intercept=False is refused: the ordinal family needs its thresholds")
        return _n_classes(response) - 1

    def kernel(self, link: str, response: Response) -> Any:
        return ordinal.Ordinal(_n_classes(response))


@dataclass(frozen=True)
class Cox(Family):
    """Proportional hazards. `ties` is "efron" or "breslow"; `strata` has a label per row."""

    name = "cox"
    links = ("log",)
    separable = True
    rowwise = False
    ties: str = "efron"
    strata: ArrayLike | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        one_of(self.ties, "ties", ("efron", "breslow"))

    def encode(self, y: object, present: Mask, weighted: bool) -> Response:
        return responses.survival(y, present, self.strata)

    def n_intercepts(self, response: Response, intercept: bool) -> int:
        return 0

    def kernel(self, link: str, response: Response) -> Any:
        sets = response.risk_sets
        assert sets is not None
        return cox.Cox(
            sets.order, sets.tie_ends, sets.events.stratum_ends, self.ties.lower() == "efron"
        )


_NAMED: dict[str, Family] = {
    kind.name: kind() for kind in map(globals().__getitem__, __all__) if kind is not Family
}


def resolve(family: object, link: object = None) -> tuple[Family, str]:
    """The family object and the link's name."""
    resolved = family if isinstance(family, Family) else _NAMED[one_of(family, "family", _NAMED)]
    if link is None:
        return resolved, resolved.links[0]
    return resolved, one_of(link, f"link for the {resolved.name} family", resolved.links)
