"""Newton's method, one step at a time."""

import numpy as np
import pytest
from pytest import approx
from scipy import optimize

import l0glm
from reference import reference_fit
from simulation import design, simulate
from test_tableau import bench


@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma", "ordinal", "cox"])
def test_steps_descend_quickly_to_the_maximum(family):
    X, y, _ = simulate(family, p=4)
    _, (slopes, steps) = bench(X, y, family, start=range(4))
    values, decrements = steps.T
    assert slopes == approx(reference_fit(X, y, family).coef, abs=1e-5)
    assert (np.diff(values) < 1e-9).all() and len(steps) < 15
    # Near the end, the decrement is what is left to gain.
    near = (decrements < 1) & (decrements > 1e-6)
    assert (values - values[-1])[near] == approx(decrements[near], rel=0.5)


def test_least_squares_takes_one_step():
    X, y, _ = simulate("gaussian", p=4)
    _, (_, steps) = bench(X, y, start=range(4))
    assert steps[0, 0] - steps[0, 1] == approx(steps[1, 0])
    assert steps[1, 1] < 1e-20


def test_a_step_that_overshoots_is_shortened(rng):
    x = np.append(np.zeros(199), 1)
    y = np.append(rng.poisson(1, 199), 1e6)
    _, (slopes, steps) = bench(x[:, None], y, "poisson", start=[0], offset=-20 * x)
    assert (np.diff(steps[:, 0]) < 1e-9).all()
    assert slopes[0] == approx(20 + np.log(1e6 / y[:-1].mean()))


def test_coefficients_stop_at_their_bounds(rng):
    X = design(rng, 80, 8)
    y = X @ rng.standard_normal(8)
    _, (slopes, _) = bench(X, y, start=range(8), nonnegative=True, intercept=False)
    assert slopes == approx(optimize.nnls(X, y)[0], abs=1e-9)
    assert 0 < np.count_nonzero(slopes) < 8


@pytest.mark.parametrize("seed", [20, 131, 203])
def test_a_step_to_a_mean_of_zero_does_not_end_the_fit(seed):
    """At the optimum, the score of every positive coefficient is zero."""
    rng = np.random.default_rng(seed)
    X = np.abs(rng.standard_normal((40, 9))) ** 3
    y = rng.poisson(0.3 * X[:, 0] + X[:, 4])
    fit = l0glm.fit(X, y, "poisson", link="identity", nonnegative=True, penalty=0)
    score = X.T @ (y / fit.predict(X) - 1)
    assert np.abs(score[fit.support]).max() < 1e-3 and score.max() < 1e-3
