"""The families: what each accepts as y, its links, and how its dispersion is treated.

Pass a name as `family`, or one of these objects where the family has parameters.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ._base.checks import Floats, Mask, finite_floats, number, one_of, require
from ._core.family import cox, distributions, multinomial, negative_binomial, ordinal
from ._core.family import family as compiled
from ._core.family.links import inverse_link
from ._data import responses
from ._data.responses import Response

type Likelihood = compiled.Family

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
    has_classes: ClassVar[bool] = False  #: y may be labels
    has_thresholds: ClassVar[bool] = False  #: which take the place of the intercept
    has_baseline: ClassVar[bool] = False  #: a baseline hazard does, and n counts events
    weights_are_trials: ClassVar[bool] = False
    is_count: ClassVar[bool] = False  #: of independent events, with a variance in step with μ
    variance_power = math.nan  #: of μ in the variance, if it has that form

    @property
    def is_normal(self) -> bool:
        return self.variance_power == 0

    def encode(self, y: object, present: Mask, weighted: bool) -> Response:
        """Checks y. `present` marks the rows of positive weight."""
        return Response(finite_floats(y, "y"))

    def kernel(self, link: str, response: Response) -> Likelihood:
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

    def shape(self, extras: Floats) -> Floats | None:
        """Per channel, from the solver's extra parameters, if the family has one."""
        return None

    def with_shape(self, shape: float) -> Family:
        """With that parameter held at this value, which may be infinite."""
        return self

    def without_rows(self) -> Family:
        """As a result keeps it: with nothing that has a value per row."""
        return self

    def with_strata(self, strata: Any) -> Family:
        """With a label per row, in a family that has strata."""
        return self

    def is_categorical(self, y: Floats) -> bool:
        """Whether each row is one outcome of a few, whose distribution its mean settles."""
        return False

    def check_offset(self) -> None:
        """Raises if the family takes none."""

    def class_basis(self, width: int) -> Floats | None:
        """Classes × width, if a column's coefficients stand for one value per class."""
        return None

    def mean(self, link: str, eta: Floats, intercept: Floats) -> Floats:
        """From the linear predictor, which includes the intercept unless that is thresholds."""
        if link == "inverse_squared":
            require(eta > 0, eta, "the predictor", "positive under the inverse_squared link")
        mean: Floats = inverse_link(link, eta)
        if link == "log":
            mean[eta == -np.inf] = 0
        return mean

    def deviance(
        self, kernel: Likelihood, extras: Floats, y: Floats, weight: Floats, eta: Floats
    ) -> float:
        """Of rows that the fit, with these extra parameters, has not seen."""
        return float(kernel.deviance(y, weight, None, eta))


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
    variance_power = 0

    def kernel(self, link: str, response: Response) -> Likelihood:
        return distributions.Gaussian(link)


class Binomial(Family):
    """Two labels, or proportions with `weights` as trials."""

    name = "binomial"
    links = ("logit", "probit", "cloglog", "cauchit", "log", "identity")
    separable = has_classes = weights_are_trials = True

    def is_categorical(self, y: Floats) -> bool:
        return bool(((y == 0) | (y == 1)).all())

    def encode(self, y: object, present: Mask, weighted: bool) -> Response:
        return responses.binary_or_proportions(y, proportions=weighted or not self.has_likelihood)

    def kernel(self, link: str, response: Response) -> Likelihood:
        return distributions.Binomial(link)


class QuasiBinomial(Binomial):
    """Variance φ μ (1 − μ)."""

    name = "quasibinomial"
    dispersion = "pearson"
    has_likelihood = weights_are_trials = False


class _Counts(Family):
    links = ("log", "identity", "sqrt")

    def encode(self, y: object, present: Mask, weighted: bool) -> Response:
        return _in_range(y, self, positive=False)


class Poisson(_Counts):
    """Counts, or rates with `weights` as exposure."""

    name = "poisson"
    is_count = True
    variance_power = 1

    def kernel(self, link: str, response: Response) -> Likelihood:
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

    def kernel(self, link: str, response: Response) -> Likelihood:
        return negative_binomial.NegativeBinomial(link, self.theta)

    @property
    def n_shape_parameters(self) -> int:
        return int(self.theta is None)

    def shape(self, extras: Floats) -> Floats:
        return extras[:, 0]

    def with_shape(self, shape: float) -> Family:
        return Poisson() if shape == math.inf else NegativeBinomial(shape)


class _Positive(Family):
    links: ClassVar[tuple[str, ...]] = ("log", "inverse", "identity", "sqrt", "inverse_squared")
    dispersion = "likelihood"

    def encode(self, y: object, present: Mask, weighted: bool) -> Response:
        return _in_range(y, self, positive=True)


class Gamma(_Positive):
    """Variance φ μ²."""

    name = "gamma"
    variance_power = 2

    def kernel(self, link: str, response: Response) -> Likelihood:
        return distributions.Gamma(link)


class InverseGaussian(_Positive):
    """Variance φ μ³."""

    name = "inverse_gaussian"
    variance_power = 3

    def kernel(self, link: str, response: Response) -> Likelihood:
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

    @property
    def variance_power(self) -> float:  # type: ignore[override]
        return self.power

    def encode(self, y: object, present: Mask, weighted: bool) -> Response:
        return _in_range(y, self, positive=self.power >= 2)

    def kernel(self, link: str, response: Response) -> Likelihood:
        if self.power == 1:
            return distributions.Poisson(link)
        if self.power == 2:
            return distributions.Gamma(link)
        return distributions.Tweedie(link, self.power)


class _Classes(Family):
    links = ("logit",)
    separable = has_classes = True
    rowwise = False

    def is_categorical(self, y: Floats) -> bool:
        return True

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

    def kernel(self, link: str, response: Response) -> Likelihood:
        return multinomial.Multinomial(self.contrasts(_n_classes(response)))

    def check_offset(self) -> None:
        raise ValueError("offset is refused for multinomial: it would shift all classes alike")

    def class_basis(self, width: int) -> Floats:
        return self.contrasts(width + 1)

    def mean(self, link: str, eta: Floats, intercept: Floats) -> Floats:
        return np.asarray(special.softmax(eta, axis=1))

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
    has_thresholds = True

    def n_intercepts(self, response: Response, intercept: bool) -> int:
        if not intercept:
            raise ValueError("intercept=False is refused: the ordinal family needs its thresholds")
        return _n_classes(response) - 1

    def kernel(self, link: str, response: Response) -> Likelihood:
        return ordinal.Ordinal(_n_classes(response))

    def mean(self, link: str, eta: Floats, intercept: Floats) -> Floats:
        cumulative: Floats = inverse_link(link, intercept - eta[:, None])
        return np.diff(cumulative, axis=1, prepend=0, append=1)

    def deviance(
        self, kernel: Likelihood, extras: Floats, y: Floats, weight: Floats, eta: Floats
    ) -> float:
        # The kernel would fit the thresholds anew to the rows it is given.
        edges, codes = np.concatenate([[-np.inf], extras, [np.inf]]), y.astype(np.intp)
        below, above = edges[codes] - eta[0], edges[codes + 1] - eta[0]
        # P(below < logistic ≤ above), in factors that do not cancel.
        tails = inverse_link("logit", above) * inverse_link("logit", -below)
        with np.errstate(divide="ignore"):
            return float(-2 * weight @ np.log(tails * -np.expm1(below - above)))


@dataclass(frozen=True)
class Cox(Family):
    """Proportional hazards. `ties` is "efron" or "breslow"; `strata` has a label per row or,
    with a formula, names a column."""

    name = "cox"
    links = ("log",)
    separable = has_baseline = True
    rowwise = False
    ties: str = "efron"
    strata: ArrayLike | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        one_of(self.ties, "ties", ("efron", "breslow"))

    def encode(self, y: object, present: Mask, weighted: bool) -> Response:
        return responses.survival(y, present, self.strata)

    def without_rows(self) -> Family:
        return self.with_strata(None)

    def with_strata(self, strata: Any) -> Family:
        return replace(self, strata=strata)

    def n_intercepts(self, response: Response, intercept: bool) -> int:
        return 0

    def kernel(self, link: str, response: Response) -> Likelihood:
        sets = response.risk_sets
        assert sets is not None
        efron = self.ties.lower() == "efron"
        return cox.Cox(sets.order, sets.tie_ends, sets.events.stratum_ends, efron, sets.last_ties)


_NAMED: dict[str, Family] = {
    kind.name: kind() for kind in map(globals().__getitem__, __all__) if kind is not Family
}


def resolve(family: object, link: object = None) -> tuple[Family, str]:
    """The family object and the link's name."""
    resolved = family if isinstance(family, Family) else _NAMED[one_of(family, "family", _NAMED)]
    if link is None:
        return resolved, resolved.links[0]
    return resolved, one_of(link, f"link for the {resolved.name} family", resolved.links)
