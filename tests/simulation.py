"""Seeded data for any family and link."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from l0glm import families
from reference import LINKS, resolve

FAMILIES = [
    families.Gaussian(),
    families.Binomial(),
    families.Poisson(),
    families.Gamma(),
    families.InverseGaussian(),
    families.NegativeBinomial(),
    families.NegativeBinomial(theta=3.0),
    families.Tweedie(power=1.5),
    families.QuasiPoisson(),
    families.QuasiBinomial(),
    families.Multinomial(),
    families.Ordinal(),
    families.Cox(),
    families.Cox(ties="breslow"),
]
FAMILY_LINKS = [(family, link) for family in FAMILIES for link in family.links]


def label(value):
    """A short name for a family or a link, for pytest's `ids`."""
    if not isinstance(value, families.Family):
        return str(value)
    if getattr(value, "theta", None):
        return f"{value.name}_known"
    return f"cox_{value.ties}" if value.name == "cox" else value.name


class Data(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    truth: np.ndarray  #: the columns that have an effect


def design(rng, n, p, rho=0.0):
    """Standard normal columns, with correlation rho ** |i - j|."""
    X = rng.standard_normal((n, p))
    for j in range(1, p if rho else 0):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    return X


def predictor(family, link, effect):
    """Shifts and scales a centred effect, so that every mean is well inside the valid range."""
    family, link = resolve(family, link)
    if not family.rowwise or (family.name, link) == ("gaussian", "identity"):
        return effect
    if link in ("logit", "probit", "cloglog", "cauchit"):
        return effect * (1 if link == "logit" else 0.6)
    is_binary = isinstance(family, families.Binomial)
    if link == "log" and not is_binary:
        return 1.5 + 0.3 * effect
    low, high = LINKS[link].of_mean(np.array([0.1, 0.8] if is_binary else [3.0, 12.0]))
    return (low + high) / 2 + (high - low) / 2 * effect / max(np.abs(effect).max(), 2)


def respond(rng, family, link, eta):
    """Draws y. For multinomial, `eta` has a column per class."""
    family, link = resolve(family, link)
    if family.name == "multinomial":
        return (eta + rng.gumbel(size=eta.shape)).argmax(axis=1)
    if family.name == "ordinal":
        return np.searchsorted([-1.0, 0.0, 1.2], eta + rng.logistic(size=eta.shape))
    if family.name == "cox":
        death, censoring = rng.exponential(np.exp(-eta)), rng.exponential(3.0, eta.shape)
        time = np.ceil(20 * np.minimum(death, censoring))  # whole days, so that some tie
        return np.column_stack([time, death <= censoring])
    mu = LINKS[link].mean(eta)
    match family.name:
        case "gaussian":
            return mu + rng.standard_normal(mu.shape)
        case "binomial":
            return rng.binomial(1, mu).astype(float)
        case "quasibinomial":
            return rng.beta(4 * mu + 1e-9, 4 * (1 - mu) + 1e-9)
        case "poisson":
            return rng.poisson(mu).astype(float)
        case "quasipoisson":
            return rng.poisson(rng.gamma(mu / 1.5, 1.5)).astype(float)
        case "negative_binomial":
            return rng.poisson(rng.gamma(3.0, mu / 3.0)).astype(float)
        case "gamma":
            return rng.gamma(5.0, mu / 5.0)
        case "inverse_gaussian":
            return rng.wald(mu, 30.0)
    # Tweedie with 1 < power < 2 and unit dispersion is a Poisson sum of gammas.
    power = family.power
    claims = rng.poisson(mu ** (2 - power) / (2 - power))
    return rng.gamma(claims * (2 - power) / (power - 1), (power - 1) * mu ** (power - 1))


def simulate(family="gaussian", link=None, *, n=200, p=8, k=3, rho=0.3, signal=1.0, seed=0):
    """k effects of random sign and a size of 0.5 to 1 times `signal`."""
    family, link = resolve(family, link)
    rng = np.random.default_rng(seed)
    X, truth = design(rng, n, p, rho), np.sort(rng.choice(p, k, replace=False))
    coef = signal * rng.uniform(0.5, 1, k) * rng.choice([-1, 1], k)
    if family.name == "multinomial":
        coef = coef[:, None] * rng.permuted(np.tile([-1, 0, 1], (k, 1)), axis=1)
    eta = predictor(family, link, X[:, truth] @ coef)
    return Data(X, respond(rng, family, link, eta), truth)


def blur(n, width):
    """A Gaussian peak of unit height at every position."""
    lags = np.arange(-int(5 * width), int(5 * width) + 1)
    return sparse.diags_array(
        list(np.exp(-0.5 * (lags / width) ** 2)), offsets=lags, shape=(n, n), format="csc"
    )


def spectrum(n=400, k=10, *, width=3.0, background=1.0, channels=None, seed=0):
    """Poisson counts of k strong peaks that stand apart."""
    rng = np.random.default_rng(seed)
    X, gap = blur(n, width), n // (k + 1)
    truth = gap * np.arange(1, k + 1) + rng.integers(-gap // 5, gap // 5 + 1, k)
    heights = rng.uniform(200, 1000, (k, channels) if channels else k)
    return Data(X, rng.poisson((background + (X[:, truth] @ heights).T).T).astype(float), truth)
