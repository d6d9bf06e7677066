"""The sweep tableau against least squares, one move at a time."""

import numpy as np
import pytest
from l0glm._core.solve.workbench import Workbench
from pytest import approx
from scipy import optimize, special

from l0glm._spec.problem import Problem
from simulation import design


def bench(X, y, family="gaussian", start=(), **options):
    workbench = Workbench(Problem(X, y, family, options).task)
    return workbench, workbench.newton(start, 1e-14)


def least_squares(X, y, weight, columns):
    root, slopes = np.sqrt(weight), np.zeros(X.shape[1])
    A = np.column_stack([np.ones(len(y)), X[:, columns]]) * root[:, None]
    solution = np.linalg.lstsq(A, y * root)[0]
    slopes[columns] = solution[1:]
    return slopes, np.sum((y * root - A @ solution) ** 2)


@pytest.mark.parametrize("size", [1, 3, 70], ids=["columns", "groups", "wide groups"])
def test_a_random_walk_stays_at_the_least_squares_fit(size, rng):
    X, weight = design(rng, 500, 6 * size) + 3, rng.uniform(0.5, 2, 500)
    y, groups, model = X[:, 0] + rng.standard_normal(500), np.arange(6 * size) // size, set()
    workbench, _ = bench(X, y, weights=weight, groups=groups)

    def fitted(blocks):
        return least_squares(X, y, weight, np.flatnonzero(np.isin(groups, list(blocks))))

    for _ in range(12):
        leaving = rng.choice([-1, *model])
        entering = rng.choice([-1, *(set(range(6)) - model)])
        before, model = fitted(model)[1], (model | {entering}) - {leaving, -1}
        expected = fitted(model)
        if entering >= 0 and (size < 64 or leaving < 0):  # wide groups are never swapped
            assert workbench.rate(leaving)[entering] == approx(before - expected[1], abs=1e-6)
        slopes, deviance = workbench.move(leaving, entering)
        assert slopes == approx(expected[0], abs=1e-8)
        assert deviance == approx(expected[1])


def test_bounds_give_nonnegative_least_squares(rng):
    X, y = rng.random((60, 6)), rng.random(60)
    workbench, _ = bench(X, y, nonnegative=True, intercept=False, groups=np.arange(6) // 3)
    workbench.move(-1, 0)
    slopes, deviance = workbench.move(-1, 1)
    expected, norm = optimize.nnls(X, y)
    assert slopes == approx(expected, abs=1e-9)
    assert deviance == approx(norm**2)


def test_a_collinear_column_gains_nothing(rng):
    X = design(rng, 50, 3)
    X[:, 2] = X[:, 0] - 2 * X[:, 1]
    workbench, (_, steps) = bench(X, rng.standard_normal(50), start=[0, 1])
    assert workbench.rate(-1)[2] == 0
    assert workbench.move(0, 2)[1] == approx(steps[-1, 0])


def test_gains_in_a_logistic_model_are_score_statistics(rng):
    X = design(rng, 300, 5)
    y = rng.random(300) < special.expit(X[:, 0])
    workbench, (slopes, _) = bench(X, y, "binomial", start=[0])
    level = optimize.brentq(lambda a: np.sum(y - special.expit(a + X @ slopes)), -5, 5)
    mean = special.expit(level + X @ slopes)
    weight = mean * (1 - mean)
    null, *others = (least_squares(X, (y - mean) / weight, weight, [0, j])[1] for j in range(5))
    assert workbench.rate(-1)[1:] == approx(null - np.array(others), rel=1e-5)
