"""The supports along a lasso path, which glum computes."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from .._base.checks import Floats, Indices
from .._base.extras import import_extra
from .._base.warnings import own_filters
from .._run.planner import Planner
from .._run.solver import report_failures, solve
from .._run.threads import serial_blas
from .._spec.columns import NO_COLUMNS
from .._spec.objective import objective_of
from .._spec.problem import Problem
from ..criteria import AIC
from .held_out import predictors

MOST_COLUMNS = 100
_GRID = np.geomspace(1, 1e-4, 199)[1:]  # shares of the penalty at which the first column enters
_STRIDE = 12  # penalties fitted between looks at the model's size


def lasso_supports(problem: Problem, most: float, threads: int) -> list[Indices]:
    """From the empty model up to `most` selectable columns, on standardised columns."""
    with own_filters():  # importing them adds filters too
        glum = import_extra("glum", "lasso")
        scaling = import_extra("sklearn.preprocessing", "lasso")
    spec, family = problem.spec, _glum_family(problem, glum)
    rows = np.flatnonzero(problem.present[0])
    score = _score_of_empty_model(problem, rows, threads)  # this also checks that X is finite

    is_free = np.zeros(spec.blocks.n_columns, bool)
    is_free[spec.blocks.mandatory] = True
    columns = np.arange(len(is_free))
    if problem.start is not None:
        columns = np.flatnonzero(is_free | problem.start.any(axis=(0, 2)))
    is_free = is_free[columns]
    if is_free.all():
        return [NO_COLUMNS]
    X, y, weight = problem.matrix.columns(columns), problem.y[0, rows], problem.weight[0, rows]
    X = X if len(rows) == X.shape[0] else X[rows]
    centred = spec.has_intercept and not sparse.issparse(X)
    with own_filters():
        scaler = scaling.StandardScaler(copy=False, with_mean=centred)
        X = scaler.fit_transform(X, sample_weight=weight)
    offset = np.zeros(len(rows)) if problem.offset is None else problem.offset[0, rows]
    if spec.link == "identity":  # glum's tolerances are absolute
        y = y - offset - (np.average(y - offset, weights=weight) if spec.has_intercept else 0)
        unit = np.sqrt(np.average((score / weight) ** 2, weights=weight)) or 1.0
        y, score, offset = y / unit, score / unit, np.zeros(len(rows))

    bounded = np.zeros(len(columns), bool) if problem.bounded is None else problem.bounded[columns]
    slopes = X.T @ score / weight.sum()
    first = np.where(bounded, slopes, np.abs(slopes))[~is_free].max()
    if not first > 1e-12:
        return [NO_COLUMNS]
    model = glum.GeneralizedLinearRegressor(
        family=family,
        link=spec.link,
        fit_intercept=spec.has_intercept,
        l1_ratio=1,
        P1=(~is_free).astype(np.float64),
        lower_bounds=np.where(bounded, 0, -np.inf) if bounded.any() else None,
        alpha_search=True,
        warm_start=True,
        gradient_tol=1e-5,
    )
    X = sparse.csc_matrix(X) if sparse.issparse(X) else X
    most, supports = min(most, MOST_COLUMNS), [NO_COLUMNS]
    # One thread, so that sums keep their order. A loose step still yields a usable candidate.
    with own_filters(), serial_blas, threadpool_limits(1, "openmp"), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", module=r"(glum|tabmat)\b")
        for start in range(0, len(_GRID), _STRIDE):
            model.set_params(alpha=(first * _GRID[start : start + _STRIDE]).tolist())
            model.fit(X, y, sample_weight=weight, offset=offset)
            for coef in model.coef_path_:
                support = columns[(coef != 0) & ~is_free]
                if len(support) > most:
                    return supports
                supports.append(support)
            if len(supports[-1]) == (~is_free).sum():
                break
    return supports


def _glum_family(problem: Problem, glum: Any) -> Any:
    family, link = problem.family, problem.spec.link
    if problem.spec.n_channels > 1:
        raise ValueError("candidates='lasso' takes one channel of y at a time")
    power = family.with_shape(np.inf).variance_power  # the negative binomial takes Poisson's path
    if family.has_classes:
        distribution, usual = "binomial", "logit"
    elif family.is_normal:
        distribution, usual = "normal", "identity"
    else:
        distribution, usual = glum.TweedieDistribution(1 if np.isnan(power) else power), "log"
    if link != usual or not family.rowwise:
        raise ValueError(
            f"candidates='lasso' has no path for the {family.name} family with the {link} link: "
            "pass supports or a coefficient path from another source"
        )
    return distribution


def _score_of_empty_model(problem: Problem, rows: Indices, threads: int) -> Floats:
    goal = Planner(problem).refit(objective_of(problem, AIC()), NO_COLUMNS)
    solutions = solve(problem, [goal], threads)
    report_failures(problem.spec, solutions[0])
    (eta,) = predictors(problem, solutions, rows)
    kernel = problem.family.with_shape(np.inf).kernel(problem.spec.link, problem.response)
    y, weight = problem.y[0, rows], problem.weight[0, rows]
    score: Floats = kernel.derivatives(y, weight, eta[0], eta[0])[1][0]
    return score
