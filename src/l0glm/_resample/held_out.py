"""The deviance of a fold's fits on the rows that it held out."""

from collections.abc import Iterator

import numpy as np

from .._base.checks import Floats, Indices
from .._run.solution import Solution
from .._spec.problem import Problem
from ..families import Likelihood


def predictors(problem: Problem, solutions: list[Solution], rows: Indices) -> Iterator[Floats]:
    """For each solution, channels × width × rows, as the compiled families take them."""
    spec = problem.spec
    used = np.unique(np.concatenate([[-1], *(solution.column for solution in solutions)]))
    columns = problem.matrix.columns(used[1:])[rows]
    for solution in solutions:
        coef = np.zeros((len(used), spec.n_channels, spec.width))
        coef[np.searchsorted(used, solution.column), solution.channel] = solution.coef
        flat = coef.reshape(len(used), -1)
        eta = (columns @ flat[1:] + flat[0]).T.reshape(spec.n_channels, spec.width, len(rows))
        if problem.offset is not None:
            eta = eta + problem.offset[:, None, rows]
        yield np.ascontiguousarray(eta)


def held_out_deviance(
    whole: Problem,
    train: Problem,
    solutions: list[Solution],
    weight: Floats,
    kernels: list[Likelihood],
) -> Floats:
    """Solutions × channels. `weight` is per channel, and zero for rows that are not held out."""
    if not whole.family.rowwise:  # a class that the fold never saw tells no fit from another
        codes = whole.y[0].astype(np.intp)
        weight = weight * (np.bincount(codes, train.weight[0]) > 0)[codes]
    rows = np.flatnonzero(weight.any(axis=0))
    y, weight = (np.ascontiguousarray(values[:, rows]) for values in (train.y, weight))
    channels = np.flatnonzero(weight.any(axis=1))
    deviance = np.zeros((len(solutions), len(y)))
    etas = predictors(train, solutions, rows)
    for found, solution, eta in zip(deviance, solutions, etas, strict=True):
        for c in channels[solution.is_valid[channels]]:
            found[c] = train.family.deviance(
                kernels[c], solution.extras[c], y[c], weight[c], eta[c]
            )
        found[~solution.is_valid] = np.inf
    return deviance


def kernels_of(train: Problem, solutions: list[Solution]) -> list[Likelihood]:
    """Per channel. Deviances compare only at one θ, which the held-out rows must not inform."""
    link, response = train.spec.link, train.response
    if not train.family.n_shape_parameters:
        return [train.family.kernel(link, response)] * len(train.y)
    thetas = np.median([solution.extras[:, 0] for solution in solutions], axis=0)
    return [train.family.with_shape(theta or 1.0).kernel(link, response) for theta in thetas]


def held_out_cox_deviance(joint: Problem, train: Problem, solutions: list[Solution]) -> Floats:
    """What the held-out rows add to the partial likelihood of the training rows.

    A small fold has too few risk sets of its own. `joint` has the rows of both.
    """

    def deviance(problem: Problem, eta: Floats) -> float:
        kernel = problem.family.kernel(problem.spec.link, problem.response)
        return float(kernel.deviance(problem.y[0], problem.weight[0], problem.frequency, eta[0]))

    etas = predictors(train, solutions, np.arange(train.matrix.shape[0]))
    added = [[deviance(joint, eta) - deviance(train, eta)] for eta in etas]
    return np.where([solution.is_valid for solution in solutions], added, np.inf)
