"""Information criteria: what each one charges for a set of selected blocks.

A block is what enters a model whole: a column, a group, a row of channels that share a support,
or a column's coefficients for all classes. Charges are on the scale of −2 loglik.
"""

import math
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import special

from ._base.checks import Floats, flag, number, one_of

__all__ = [
    "AIC", "BIC", "EAIC", "EAICC", "EBIC", "GIC", "MAIC", "MAIC2", "MBIC", "MBIC2", "RIC",
    "Constant", "Criterion", "Safeguards", "Setting", "preset_lambda",
]  # fmt: skip


class Setting(NamedTuple):
    """What a criterion may know about the problem."""

    n: float
    p: float
    mandatory: int = 0  #: coefficients per channel, the intercept included
    channels: int = 1  #: that share each block
    known_variance: bool = False  #: a Gaussian with its dispersion given


class Safeguards(NamedTuple):
    """What a criterion asks of selection besides its charges. The default is nothing."""

    guard_level: float = 0.0  #: the guard's chance of any false block; 0 for no guard
    weak_prior: bool = False  #: select under one, in the families whose data can be separated
    checks_dispersion: bool = False  #: allow for overdispersion and for sampling weights
    counts_trials: bool = False  #: n is the number of binomial trials, not of rows
    resists_saturation: bool = False  #: on wide data it needs no other model to cap its size


_NO_SAFEGUARDS = Safeguards()


@dataclass(frozen=True, eq=False)
class Criterion:
    """Base class. A subclass defines `formula`, and `charges` too if it is not constant."""

    name: ClassVar[str]

    def __eq__(self, other: object) -> bool:
        # Not by fields, which miss what a subclass sets in its own `__init__`.
        return type(other) is type(self) and self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash(type(self))

    @property
    def is_constant(self) -> bool:
        """Whether every coefficient costs the same λ."""
        return True

    @property
    def safeguards(self) -> Safeguards:
        """What it adds to the objective besides `charges`."""
        return _NO_SAFEGUARDS

    def formula(self, n: float, p: float) -> float:
        """λ as published, which may be negative."""
        raise NotImplementedError

    def constant(self, n: float, p: float) -> float:
        """The charge per coefficient."""
        try:
            return max(self.formula(n, p), 0.0)
        except ValueError, ZeroDivisionError:
            raise ValueError(f"penalty {self.name} is undefined at n = {n:g}, p = {p:g}") from None

    def charges(self, sizes: Floats, setting: Setting) -> Floats:
        """The charge for each block in turn, given their coefficients per channel, largest first.

        An infeasible size costs infinity.
        """
        return self.constant(setting.n, setting.p) * setting.channels * sizes


@dataclass(frozen=True)
class Constant(Criterion):
    """A given λ. Passing the number itself as `penalty` does the same."""

    name = "constant"
    value: float

    def __post_init__(self) -> None:
        number(self.value, "penalty", 0)

    def formula(self, n: float, p: float) -> float:
        return float(self.value)


class AIC(Criterion):
    """λ = 2 (Akaike 1974)."""

    name = "aic"

    def formula(self, n: float, p: float) -> float:
        return 2.0


class BIC(Criterion):
    """λ = log n (Schwarz 1978)."""

    name = "bic"

    def formula(self, n: float, p: float) -> float:
        return math.log(n)


class GIC(Criterion):
    """λ = log p · log log n (Fan and Tang 2013)."""

    name = "gic"

    def formula(self, n: float, p: float) -> float:
        return math.log(p) * math.log(math.log(n))


class RIC(Criterion):
    """λ = 2 log p (Foster and George 1994)."""

    name = "ric"

    def formula(self, n: float, p: float) -> float:
        return 2 * math.log(p)


@dataclass(frozen=True)
class EBIC(Criterion):
    """λ = log n + 2γ log p or, if `exact`, k log n + 2γ log C(p, k) (Chen and Chen 2008).

    By default γ = max(0, 1 − log n / (2 log p)).
    """

    name = "ebic"
    gamma: float | None = None
    exact: bool = False

    def __post_init__(self) -> None:
        flag(self.exact, "EBIC's exact")
        if self.gamma is not None:
            number(self.gamma, "EBIC's gamma", 0)

    @property
    def is_constant(self) -> bool:
        return not self.exact

    def _gamma_at(self, n: float, p: float) -> float:
        if self.gamma is not None:
            return self.gamma
        return 1 - math.log(n) / (2 * math.log(p)) if p > math.sqrt(n) else 0.0

    def formula(self, n: float, p: float) -> float:
        if self.gamma is None:
            return max(math.log(n), 2 * math.log(p))
        return math.log(n) + 2 * self.gamma * math.log(p)

    def charges(self, sizes: Floats, setting: Setting) -> Floats:
        if not self.exact:
            return super().charges(sizes, setting)
        n, p = setting.n, setting.p
        j = _ranks(sizes)
        choices = np.log(np.maximum(p - j + 1, 1) / j)
        charges = math.log(n) * setting.channels * sizes + 2 * self._gamma_at(n, p) * choices
        return np.where(j <= p, charges, np.inf)


@dataclass(frozen=True)
class MBIC(Criterion):
    """λ = log n + 2 log(p / E), with E the `expected` number of effects (Bogdan et al. 2008)."""

    name = "mbic"
    expected: float = 4.0

    def __post_init__(self) -> None:
        number(self.expected, "mBIC's expected", 0, strict=True)

    def formula(self, n: float, p: float) -> float:
        return math.log(n) + 2 * math.log(p / self.expected)


@dataclass(frozen=True)
class MAIC(Criterion):
    """λ = 2 + 2 log(p / c) (Bogdan and Frommlet)."""

    name = "maic"
    c: float = 0.5

    def __post_init__(self) -> None:
        number(self.c, "mAIC's c", 0, strict=True)

    def formula(self, n: float, p: float) -> float:
        return 2 + 2 * math.log(p / self.c)


class _LessLogFactorial(Criterion):
    """Takes 2 log k! off a constant penalty, which aims it at the false discovery rate."""

    @property
    def is_constant(self) -> bool:
        return False

    def charges(self, sizes: Floats, setting: Setting) -> Floats:
        charges: Floats = super().charges(sizes, setting) - 2 * np.log(_ranks(sizes))
        return charges


class MBIC2(_LessLogFactorial, MBIC):
    """mBIC's penalty less 2 log k! (Bogdan and Frommlet)."""

    name = "mbic2"


class MAIC2(_LessLogFactorial, MAIC):
    """mAIC's penalty less 2 log k! (Bogdan and Frommlet)."""

    name = "maic2"


@dataclass(frozen=True)
class _FamilyWise(Criterion):
    alpha: float = 0.05

    def __post_init__(self) -> None:
        if number(self.alpha, "alpha", 0, strict=True) >= 1:
            raise ValueError(f"alpha must be below 1, but is {self.alpha}")


class EAIC(_FamilyWise):
    """λ = 2 log p − log log p − 2 log(−log(1 − α)) − log π.

    The chance of any false column tends to `alpha` as n and p grow.
    """

    name = "eaic"

    def formula(self, n: float, p: float) -> float:
        if p == 1:
            return float(special.chdtri(1, self.alpha))
        level = -math.log1p(-self.alpha)
        return 2 * math.log(p / level) - math.log(math.pi * math.log(p))


class EAICC(_FamilyWise):
    """EAIC's aim at finite n: each block must pass an F test, corrected for the blocks left.

    The j-th block, of d coefficients, costs n log(1 + d F / ν). F is the upper
    1 − (1 − α)^(1 / (p − j + 1)) quantile of F(d, ν), and ν is n less all coefficients so far.
    """

    name = "eaicc"

    @property
    def safeguards(self) -> Safeguards:
        return Safeguards(
            self.alpha,
            weak_prior=True,
            checks_dispersion=True,
            counts_trials=True,
            resists_saturation=True,
        )

    @property
    def is_constant(self) -> bool:
        return False

    def charges(self, sizes: Floats, setting: Setting) -> Floats:
        n = setting.n
        tail = -np.expm1(math.log1p(-self.alpha) / np.maximum(setting.p - _ranks(sizes) + 1, 1))
        freedom = n - setting.mandatory - sizes.cumsum()
        nu = np.maximum(freedom, 1)
        if setting.known_variance:
            charges = special.chdtri(sizes * setting.channels, tail)
        elif setting.channels > 1:
            charges = special.chdtri(sizes * setting.channels, tail) * n / (nu + 0.5)
        else:  # 1 / (1 + d F / ν) has a beta distribution
            charges = -n * np.log(special.betaincinv(nu / 2, sizes / 2, tail))
        feasible: Floats = np.where(freedom >= 1, charges, np.inf)
        return feasible


def _ranks(sizes: Floats) -> Floats:
    return np.arange(1.0, len(sizes) + 1)


type Penalty = float | str | Criterion

_NAMED: dict[str, Criterion] = {
    kind.name: kind() for kind in (AIC, BIC, GIC, EBIC, MBIC, RIC, MAIC, MBIC2, MAIC2, EAIC, EAICC)
}


def resolve(penalty: object, argument: str = "penalty") -> Criterion:
    """The criterion that a number, a name or a criterion stands for."""
    if isinstance(penalty, Criterion):
        return penalty
    if isinstance(penalty, str):
        if penalty.lower() in ("sic", "hbic"):
            raise ValueError(
                f"{argument} {penalty!r} means different things in different packages: "
                "both 'sic' and 'hbic' are 'gic' here"
            )
        return _NAMED[one_of(penalty, argument, _NAMED)]
    if isinstance(penalty, (float, Real)):
        return Constant(number(penalty, argument, 0))
    raise TypeError(
        f"{argument} must be a number, a criterion's name or an object of l0glm.criteria, "
        f"not {penalty!r}"
    )


def preset_lambda(name_or_criterion: Penalty, *, n: float, p: float) -> float:
    """A constant criterion's λ for n rows and p selectable columns."""
    criterion = resolve(name_or_criterion)
    if not criterion.is_constant:
        raise ValueError(f"{criterion!r} is not constant: its charge depends on the model's size")
    return criterion.constant(number(n, "n", 0, strict=True), max(number(p, "p", 0), 1))
