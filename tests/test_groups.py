"""Groups of columns enter and leave whole."""

import numpy as np
import pytest
from pytest import approx
from scipy import sparse

import l0glm
from enumeration import excess
from reference import assert_kkt, reference_fit
from simulation import FAMILIES, label, simulate

GROUPS = np.array([0, 1, 1, 2, 3, 2, 2, 4, 4, 5, 0, 2])


@pytest.mark.parametrize("family", FAMILIES, ids=label)
def test_groups_of_mixed_sizes_reach_the_optimum(family):
    excesses = []
    for seed in range(3):
        X, y, _ = simulate(family, p=12, k=4, rho=0.7, signal=0.7, seed=seed)
        fit = l0glm.fit(X, y, family, groups=GROUPS, penalty=3)
        excesses.append(excess(fit, X, y, groups=GROUPS))
        assert fit.coef[np.isin(GROUPS, GROUPS[fit.support])].all()
    # The search is local: it may miss a near tie that is three moves away.
    assert np.median(excesses) < 1e-5
    assert max(excesses) < 0.5


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "cox", "multinomial"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("method", ["auto", "adaptive_ridge"])
def test_wide_data(family, form, method):
    X, y, truth = simulate(family, n=300, p=400, k=2, signal=2.5)
    groups = np.arange(400) % 100
    fit = l0glm.fit(form(X), y, family, groups=groups, method=method)
    assert fit.support.tolist() == np.flatnonzero(np.isin(groups, groups[truth])).tolist()
    assert fit.coef[fit.support] == approx(
        reference_fit(X[:, fit.support], y, family).coef, abs=1e-5
    )


def test_labels_and_the_basis_within_a_group_change_nothing(rng):
    X, y, _ = simulate(p=12)
    expected = l0glm.fit(X, y, groups=GROUPS)
    mixed = X @ (rng.standard_normal((12, 12)) * (GROUPS[:, None] == GROUPS))
    fit = l0glm.fit(mixed, y, groups=np.array(list("zebras"))[GROUPS])
    assert fit.support.tolist() == expected.support.tolist()
    assert fit.predict(mixed) == approx(expected.predict(X))


def test_groups_of_one_are_plain_columns():
    X, y, _ = simulate()
    np.testing.assert_array_equal(l0glm.fit(X, y, groups=range(8)).coef, l0glm.fit(X, y).coef)


def test_the_cap_counts_groups():
    X, y, _ = simulate(p=12, k=12)
    fit = l0glm.fit(X, y, groups=GROUPS, max_features=2, always_include=[9])
    assert len(set(GROUPS[fit.support])) == 3
    assert fit.at_limit


@pytest.mark.parametrize("family", ["gaussian", "poisson", "cox"])
def test_a_full_set_of_dummies_fits_as_with_a_reference_level(family):
    X, y, truth = simulate(family, k=1, signal=2)
    dummies = np.eye(4)[np.digitize(X[:, truth[0]], [-0.7, 0, 0.7])]
    noise = np.delete(X, truth, axis=1)[:, :3]
    fit = l0glm.fit(np.hstack([dummies, noise]), y, family, groups=[0, 0, 0, 0, 1, 2, 3])
    assert fit.support.tolist() == [0, 1, 2, 3]
    assert fit.loglik == approx(reference_fit(dummies[:, 1:], y, family).loglik)


def test_a_nonnegative_group_may_hold_zeros(rng):
    X = rng.standard_normal((200, 6))
    y = X[:, 0] - X[:, 1] - X[:, 2] + rng.standard_normal(200)
    fit = l0glm.fit(X, y, groups=[0, 0, 1, 1, 2, 2], nonnegative=True)
    assert fit.support.tolist() == [0, 1]
    assert fit.coef[1] == 0
    assert_kkt(fit, X, y)


def test_a_group_with_more_columns_than_rows_stays_out():
    X, _, _ = simulate(n=30, p=42)
    y = 5 * X[:, 41] + np.sin(np.arange(30))
    for penalty in ("eaicc", "bic"):
        fit = l0glm.fit(X, y, groups=[0] * 40 + [1, 2], penalty=penalty)
        assert fit.support.tolist() == [41]
