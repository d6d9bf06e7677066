"""Textbook maximum likelihood in NumPy and SciPy. It shares no maths with the solver."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse, special, stats

from l0glm.families import Poisson, resolve


class Link(NamedTuple):
    of_mean: Callable
    mean: Callable
    slope: Callable  #: of the mean, in the predictor


def _positive(eta):
    return np.where(eta > 0, eta, np.nan)


LINKS = {
    "identity": Link(lambda mu: mu, lambda eta: eta, np.ones_like),
    "log": Link(np.log, np.exp, np.exp),
    "logit": Link(special.logit, special.expit, lambda eta: 0.25 / np.cosh(eta / 2) ** 2),
    "probit": Link(
        special.ndtri, special.ndtr, lambda eta: np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi)
    ),
    "cloglog": Link(
        lambda mu: np.log(-np.log1p(-mu)),
        lambda eta: -np.expm1(-np.exp(eta)),
        lambda eta: np.exp(eta - np.exp(eta)),
    ),
    "cauchit": Link(
        lambda mu: np.tan(np.pi * (mu - 0.5)),
        lambda eta: 0.5 + np.arctan(eta) / np.pi,
        lambda eta: 1 / (np.pi * (1 + eta**2)),
    ),
    "inverse": Link(np.reciprocal, np.reciprocal, lambda eta: -(eta**-2.0)),
    "inverse_squared": Link(lambda mu: mu**-2.0, lambda eta: eta**-0.5, lambda e: -(e**-1.5) / 2),
    "sqrt": Link(np.sqrt, lambda eta: _positive(eta) ** 2, lambda eta: 2 * eta),
}
_POWERS = {"gaussian": 0, "poisson": 1, "quasipoisson": 1, "gamma": 2, "inverse_gaussian": 3}


def _power(family):
    return _POWERS.get(family.name, getattr(family, "power", None))


def variance(family, mu, theta=None):
    if family.name == "negative_binomial":
        return mu + mu**2 / theta
    return mu * (1 - mu) if _power(family) is None else mu ** _power(family)


def unit_deviance(family, y, mu, theta=None):
    """Not finite outside the valid range."""
    if family.name == "negative_binomial":
        return 2 * (special.rel_entr(y, _positive(mu)) - special.rel_entr(y + theta, mu + theta))
    match q := _power(family):
        case None:
            return 2 * (special.rel_entr(y, mu) + special.rel_entr(1 - y, 1 - mu))
        case 0:
            return (y - mu) ** 2
        case 1:
            return 2 * special.kl_div(y, mu)
        case 2:
            return 2 * (y / mu - 1 - np.log(y / mu))
    mu = _positive(mu)
    saturated = y ** (2 - q) / ((1 - q) * (2 - q))
    return 2 * (saturated - y * mu ** (1 - q) / (1 - q) + mu ** (2 - q) / (2 - q))


def _argmax_over_log(function, low=-10, high=18):
    result = optimize.minimize_scalar(
        lambda t: -function(np.exp(t)), bounds=(low, high), options={"xatol": 1e-9}
    )
    return np.exp(result.x)


def _log_negative_binomial(y, mu, theta):
    ways = -special.betaln(y + 1, theta) - np.log(y + theta)
    return ways - theta * np.log1p(mu / theta) + special.xlogy(y, mu / (mu + theta))


def glm_loglik(family, y, mu, w, dispersion=None, theta=None):
    """With an unknown dispersion at its maximum likelihood. NaN for a quasi family."""
    if family.name == "gamma":

        def at(phi):
            shape = w / phi
            ratio = shape * y / mu
            return (shape * np.log(ratio) - ratio - np.log(y) - special.gammaln(shape)).sum()

        return at(dispersion or _argmax_over_log(at, -18, 10))
    if family.name == "negative_binomial":
        return w @ _log_negative_binomial(y, mu, theta)
    phi = dispersion or np.mean(w * unit_deviance(family, y, mu))
    match family.name:
        case "gaussian":
            return stats.norm.logpdf(y, mu, np.sqrt(phi / w)).sum()
        case "inverse_gaussian":
            return stats.invgauss.logpdf(y, mu * phi / w, scale=w / phi).sum()
        case "binomial":
            return stats.binom.logpmf(np.rint(y * w), w, mu).sum()
        case "poisson":
            return w @ stats.poisson.logpmf(y, mu)
    return np.nan


def multinomial_loglik(eta, y, w):
    """The value and its gradient in `eta`, which has a column per class."""
    chosen, log_p = y[:, None] == np.unique(y), special.log_softmax(eta, axis=1)
    return w @ log_p[chosen], w[:, None] * (chosen - np.exp(log_p))


def ordinal_loglik(eta, thresholds, y, w):
    """The value and its gradients in `eta` and the thresholds."""
    codes = np.unique(y, return_inverse=True)[1]
    edges = np.concatenate([[-np.inf], thresholds, [np.inf]])
    upper, lower = special.expit(edges[codes + 1] - eta), special.expit(edges[codes] - eta)
    up, down = w * np.array([upper * (1 - upper), lower * (1 - lower)]) / (upper - lower)
    by_edge = np.bincount(codes, up)[:-1] - np.bincount(codes, down)[1:]
    return w @ np.log(upper - lower), down - up, by_edge


class RiskSets:
    """Cox's partial likelihood as R's coxph weights it, with one explicit risk set per event."""

    def __init__(self, family, y, w):
        time, self.died = y[:, 0], y[:, 1] > 0
        strata = np.zeros(len(y)) if family.strata is None else np.asarray(family.strata)
        same = strata == strata[self.died, None]
        tied = same & (time == time[self.died, None]) & self.died
        share = np.tril(tied[:, self.died], -1).sum(axis=1) / tied.sum(axis=1)
        at_risk = same & (time >= time[self.died, None])
        self.exposure = w * (at_risk - (family.ties == "efron") * share[:, None] * tied)
        self.w, self.event_weight = w, tied @ w / tied.sum(axis=1)

    def loglik(self, eta):
        """The value and its gradient."""
        totals, observed = self.exposure @ np.exp(eta), self.w * self.died
        expected = (self.event_weight / totals) @ self.exposure * np.exp(eta)
        return observed @ eta - self.event_weight @ np.log(totals), observed - expected


class Reference(NamedTuple):
    coef: np.ndarray
    intercept: object
    loglik: float
    deviance: float
    pearson: float = np.nan
    theta: float | None = None


def _fisher_scoring(Z, y, w, offset, family, link, theta, beta):
    def deviance(beta):
        return w @ unit_deviance(family, y, link.mean(Z @ beta + offset), theta)

    value = deviance(beta)
    assert np.isfinite(value), "the start is outside the valid range"
    for _ in range(300):
        eta = Z @ beta + offset
        mu, slope = link.mean(eta), link.slope(eta)
        ratio = w * slope / np.maximum(variance(family, mu, theta), 1e-300)
        score = Z.T @ (ratio * (y - mu))
        step = np.linalg.lstsq(Z.T * (ratio * slope) @ Z, score, rcond=None)[0]
        while not (trial := deviance(beta + step)) <= value * (1 + 1e-14):
            step /= 2
        beta, value = beta + step, trial
        if score @ step <= 1e-18 * value:
            break
    return beta


def _glm(Z, y, w, offset, family, link, dispersion, intercept):
    theta, beta = getattr(family, "theta", None), np.zeros(Z.shape[1])
    if intercept:
        beta[0] = link.of_mean(np.average(y, weights=w))
    estimates_theta = family.name == "negative_binomial" and theta is None
    previous = np.inf
    for _ in range(50 if estimates_theta else 1):  # theta and the coefficients, in turn
        if estimates_theta:
            mu = link.mean(Z @ beta + offset)
            theta = _argmax_over_log(lambda t, mu=mu: w @ _log_negative_binomial(y, mu, t))
        beta = _fisher_scoring(Z, y, w, offset, family, link, theta, beta)
        if np.abs(beta - previous).max(initial=0) < 1e-8:
            break
        previous = beta
    mu = link.mean(Z @ beta + offset)
    return Reference(
        beta[intercept:],
        beta[0] if intercept else 0.0,
        glm_loglik(family, y, mu, w, dispersion, theta),
        w @ unit_deviance(family, y, mu, theta),
        w @ ((y - mu) ** 2 / variance(family, mu, theta)) / (len(y) - len(beta)),
        theta,
    )


def _maximise(function, start):
    if not start.size:
        return start, function(start)[0]

    def negated(x):
        value, gradient = function(x.reshape(start.shape))
        return -np.nan_to_num(value, nan=-1e300), -gradient.ravel()

    result = optimize.minimize(negated, start.ravel(), jac=True, method="BFGS", tol=1e-7)
    return result.x.reshape(start.shape), -result.fun


def _multinomial(Z, y, w, intercept):
    def function(beta):
        value, gradient = multinomial_loglik(Z @ beta, y, w)
        return value, Z.T @ gradient

    beta, loglik = _maximise(function, np.zeros((Z.shape[1], len(np.unique(y)))))
    beta = beta - beta.mean(axis=1, keepdims=True)
    return Reference(beta[intercept:], beta[:intercept].sum(axis=0), loglik, -2 * loglik)


def _ordinal(Z, y, w, offset):
    p = Z.shape[1]

    def function(x):
        value, by_eta, by_threshold = ordinal_loglik(Z @ x[:p] + offset, x[p:], y, w)
        return value, np.append(Z.T @ by_eta, by_threshold)

    shares = np.unique(y, return_counts=True)[1].cumsum()[:-1] / len(y)
    x, loglik = _maximise(function, np.append(np.zeros(p), special.logit(shares)))
    return Reference(x[:p], x[p:], loglik, -2 * loglik)


def _cox(Z, y, w, offset, family):
    risk_sets = RiskSets(family, y, w)

    def function(beta):
        value, gradient = risk_sets.loglik(Z @ beta + offset)
        return value, Z.T @ gradient

    beta, loglik = _maximise(function, np.zeros(Z.shape[1]))
    return Reference(beta, 0.0, loglik, -2 * loglik)


def reference_fit(
    X, y, family="gaussian", link=None, *, weights=None, offset=0.0, dispersion=None, intercept=True
):
    """The unpenalised fit of all of X's columns, which should be on a moderate scale."""
    family, link = resolve(family, link)
    w = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    Z = np.column_stack([np.ones(len(y)), X]) if intercept else X
    with np.errstate(all="ignore"):  # a step may leave the valid range, and is then shortened
        match family.name:
            case "multinomial":
                return _multinomial(Z, y, w, int(intercept))
            case "ordinal":
                return _ordinal(X, y, w, offset)
            case "cox":
                return _cox(X, y, w, offset, family)
        return _glm(Z, y, w, offset, family, LINKS[link], dispersion, int(intercept))


def _scores(fit, eta, y, w):
    """The slope of the log-likelihood in each row's predictor, and that slope's variance."""
    if fit.family.name == "cox":
        return RiskSets(fit.family, y, w).loglik(eta)[1], w
    if fit.family.name == "ordinal":
        return ordinal_loglik(eta, fit.intercept, y, w)[1], w
    link = LINKS[fit.link]
    if isinstance(fit.family, Poisson) and fit.link == "identity":  # a mean may be zero here
        mu = np.where(y > 0, eta, 1)
        return w * (y / mu - 1), w / np.maximum(eta, 1)
    mu, slope = link.mean(eta), link.slope(eta)
    ratio = w * slope / variance(fit.family, mu, fit.theta)
    return ratio * (y - mu), ratio * slope


def assert_kkt(fit, X, y, *, columns=None, weights=None, offset=None, intercept=True):
    """No nonnegative change of these coefficients, by default the support's, raises the loglik."""
    columns = fit.support if columns is None else list(columns)
    Z, coef = sparse.csc_array(X)[:, columns].toarray(), fit.coef[columns]
    assert fit.coef.min() >= 0
    if intercept and fit.family.rowwise:
        Z, coef = np.column_stack([Z, np.ones(len(y))]), np.append(coef, fit.intercept)
    w = np.ones(len(y)) if weights is None else weights
    score, information = _scores(fit, fit.predict(X, offset=offset, kind="link"), y, w)
    z = Z.T @ score / np.sqrt(information @ Z**2)
    assert z.max(initial=0) < 1e-5
    assert np.abs(z[coef != 0]).max(initial=0) < 1e-5
