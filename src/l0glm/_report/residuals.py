"""Residuals, in R's conventions."""

import numpy as np

from .._base.checks import Floats, one_of
from .._core.family.cox import Cox
from .expansion import FittedChannel, by_rows
from .fitted_problem import FittedProblem


def residuals(data: FittedProblem, kind: object) -> Floats:
    spec = data.fit.spec
    kinds = ("martingale", "schoenfeld") if spec.family.has_baseline else ("pearson", "response")
    name = one_of(kind, f"kind for the {spec.family.name} family", ("deviance", *kinds))
    if spec.heritability is not None:
        raise ValueError(
            "residuals under a kinship are dependent, and have no standard scale: take "
            "y − predict(X) for what the columns leave"
        )
    if spec.family.has_baseline:
        return _of_survival(data, data.at_data(0), name)
    if not spec.family.rowwise:
        return _of_classes(data, data.at_data(0), name)
    found = [_of_means(data.at_data(channel), name) for channel in range(spec.n_channels)]
    return np.column_stack(found) if spec.has_channels else found[0]


def _of_means(fitted: FittedChannel, kind: str) -> Floats:
    residual, variance, deviance = fitted.derivatives.rows(fitted.eta[0])
    weight = fitted.own(fitted.problem.prior_weight)
    if kind == "response":
        return np.asarray(np.where(weight > 0, residual, np.nan))
    with np.errstate(all="ignore"):  # an absent row, or a mean at the edge of its range
        squares = np.maximum(deviance, 0) if kind == "deviance" else residual**2 / variance
        return np.asarray(
            np.where(weight * residual != 0, np.sign(residual) * np.sqrt(weight * squares), 0)
        )


def _of_classes(data: FittedProblem, fitted: FittedChannel, kind: str) -> Floats:
    fit, family, weight = data.fit, data.fit.spec.family, fitted.problem.prior_weight[0]
    contrasts = family.class_basis(fit.spec.width)
    eta = fitted.eta[0] - fit.centring if contrasts is None else (contrasts @ fitted.eta).T
    chance = np.maximum(family.mean(fit.spec.link, eta, fit.intercept), np.finfo(float).tiny)
    seen = fitted.problem.y[0][:, None] == np.arange(chance.shape[1])
    if kind == "response":
        return np.asarray(np.where(weight[:, None] > 0, seen - chance, np.nan))
    if kind == "pearson":
        return np.asarray((seen - chance) * np.sqrt(weight[:, None] / chance))
    sign = np.copysign(1, fitted.derivatives.score()[0]) if contrasts is None else 1
    return np.asarray(sign * np.sqrt(-2 * weight * np.log(chance[seen])))


def _of_survival(data: FittedProblem, fitted: FittedChannel, kind: str) -> Floats:
    problem, kernel = fitted.problem, fitted.derivatives.family
    weight, event, sets = problem.weight[0], problem.y[0], problem.response.risk_sets
    if kind == "schoenfeld":
        assert isinstance(kernel, Cox) and sets is not None
        columns = by_rows(problem.matrix.columns(data.fit.support))
        found = np.empty_like(columns)
        for column, out in zip(columns, found, strict=True):
            kernel.schoenfeld(column, out)
        runs = sets.tie_ends.searchsorted(np.arange(len(sets.order)), "right")
        strata = sets.events.stratum_ends.searchsorted(runs, "right")
        rows = sets.order[np.lexsort((sets.order, -runs, strata))]
        return np.asarray(found.T[rows[event[rows] > 0]])
    martingale = fitted.derivatives.score()[0] / np.where(weight > 0, weight, np.inf)
    if kind == "martingale":
        return np.asarray(martingale)
    logs = np.log1p(-martingale, out=np.zeros(len(event)), where=event > 0)
    return np.asarray(np.sign(martingale) * np.sqrt(np.maximum(-2 * (martingale + logs), 0)))
