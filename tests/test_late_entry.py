"""Cox with (start, stop, event) rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import l0glm
from l0glm.families import Cox


def partial_loglik(eta, y, strata, weights, ties):
    """Straight from the definition."""
    (start, stop, event), total = y.T, 0
    for time, stratum in set(zip(stop[event > 0], strata[event > 0], strict=True)):
        at_risk = (start < time) & (time <= stop) & (strata == stratum)
        failed, risk = at_risk & (stop == time) & (event > 0), weights * np.exp(eta)
        shares = np.arange(failed.sum()) / failed.sum() * (ties == "efron")
        sums = risk[at_risk].sum() - shares * risk[failed].sum()
        total += weights[failed] @ eta[failed] - weights[failed].mean() * np.log(sums).sum()
    return total


def test_heart_transplants_match_coxph(data_folder):
    heart = pd.read_csv(data_folder / "heart.csv")
    formula = "Surv(start, stop, event) ~ age + year + surgery + transplant"
    fit = l0glm.from_formula(formula, heart, "cox", penalty=0)
    assert_allclose(fit.coef, [0.02716664, -0.14634635, -0.63720989, -0.01025077], atol=1e-7)
    assert_allclose(fit.loglik, -290.565616, atol=1e-6)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("spread", [1, 15])
def test_likelihood_and_derivatives_follow_the_definition(rng, ties, spread):
    n = 150
    start = rng.integers(-1, 30, n).clip(-1)
    y = np.column_stack([start, start + rng.integers(1, 25, n), rng.random(n) < 0.6]).astype(float)
    strata, weights = rng.integers(0, 3, n), rng.uniform(0.5, 2, n)
    family, (eta, direction) = Cox(ties, strata), rng.standard_normal((2, 1, n))
    kernel = family.kernel("log", family.encode(y, np.ones(n, bool), True))
    eta *= spread  # risks that differ by e^60 must not cancel

    def loglik(step):
        return partial_loglik((eta + step * direction)[0], y, strata, weights, ties)

    deviance, score, curved = kernel.derivatives(y[:, 2].copy(), weights, eta, direction)
    assert_allclose(deviance, -2 * loglik(0), rtol=1e-12)
    assert_allclose(np.vdot(score, direction), (loglik(1e-5) - loglik(-1e-5)) / 2e-5, rtol=1e-6)
    bend = (loglik(1e-3) - 2 * loglik(0) + loglik(-1e-3)) / 1e-6
    assert_allclose(np.vdot(curved, direction), -bend, rtol=1e-5)


def test_splitting_rows_changes_nothing(rng):
    n = 200
    X, strata = rng.standard_normal((n, 30)), rng.integers(0, 2, n)
    time = np.ceil(20 * rng.exponential(np.exp(X[:, 3] - X[:, 7]))) / 20
    event, cut, twice = rng.random(n) < 0.8, time * rng.uniform(0.1, 0.9, n), np.arange(2 * n) % n
    split = np.column_stack(
        [np.append(0 * cut, cut), np.append(cut, time), np.append(0 * cut, event)]
    )
    y = np.column_stack([time, event])
    whole = l0glm.fit(X, y, Cox(strata=strata), cluster=np.arange(n))
    parts = l0glm.fit(X[twice], split, Cox(strata=strata[twice]), cluster=twice)
    assert parts.support.tolist() == [3, 7]
    assert_allclose(parts.coef, whole.coef, atol=1e-7)
    assert_allclose(parts.covariance, whole.covariance, rtol=1e-6)
    curves = (f.predict(X[:3], kind="survival", strata=strata[:3]) for f in (parts, whole))
    assert_allclose(*curves, atol=1e-7)


def test_bad_intervals_and_a_forgotten_family_are_refused(rng):
    X, y = rng.standard_normal((4, 2)), np.array([[0, 1, 1], [0, 2, 0], [3, 3, 1], [1, 5, 1.0]])
    with pytest.raises(ValueError, match=r"before its stop.*row 2"):
        l0glm.fit(X, y, "cox")
    for columns in y, y[:, 1:]:
        with pytest.raises(ValueError, match='family="cox"'):
            l0glm.fit(X, columns)
    assert l0glm.fit(X, y, l0glm.families.Gaussian()).coef.shape == (2, 3)
