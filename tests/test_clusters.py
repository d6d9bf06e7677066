"""Rows that depend on each other within clusters."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from sklearn.model_selection import GroupKFold

import l0glm
from l0glm.sklearn import L0Classifier, L0Regressor
from reference import reference_fit

CLUSTER = np.repeat(np.arange(80), 5)


def clustered(rng, family, effect=0.0, p=40):
    X = 0.9 * rng.standard_normal((80, p))[CLUSTER] + 0.4 * rng.standard_normal((400, p))
    eta = effect * X[:, 0] + rng.standard_normal(80)[CLUSTER]
    latent = eta + rng.logistic(size=400)
    y = {
        "gaussian": latent,
        "binomial": (latent > 0) * 1.0,
        "poisson": rng.poisson(np.exp(eta / 2)),
        "cox": np.column_stack([rng.exponential(np.exp(-eta)).round(1), rng.random(400) < 0.8]),
    }.get(family, np.digitize(latent, [-0.8, 0.8]))
    return X, y


def errors(fit):
    return [row.standard_error for row in fit.summary().rows if np.isfinite(row.standard_error)]


@pytest.mark.parametrize(
    "family", ["gaussian", "binomial", "poisson", "ordinal", "multinomial", "cox"]
)
def test_shared_noise_selects_nothing_and_effects_are_found(family, rng):
    fits = [l0glm.fit(*clustered(rng, family), family, cluster=CLUSTER) for _ in range(40)]
    assert sum(fit.support.size > 0 for fit in fits) <= 7
    assert sum(fit.vetoed.size > 0 for fit in fits) > 5
    assert 0 in l0glm.fit(*clustered(rng, family, 1.5), family, cluster=CLUSTER).support


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_standard_errors_match_statsmodels(family, rng):
    X, y = clustered(rng, family, 1, p=3)
    model = sm.GLM(y, sm.add_constant(X + 5), getattr(sm.families, family.title())())
    expected = model.fit(cov_type="cluster", cov_kwds={"groups": CLUSTER, "use_correction": False})
    fit = l0glm.fit(X + 5, y, family, penalty=0, cluster=CLUSTER)
    assert errors(fit) == approx(expected.bse * np.sqrt(80 / 79), rel=1e-5)
    assert "in 80 clusters" in fit.summary()


@pytest.mark.parametrize("family", ["cox", "ordinal", "multinomial"])
def test_standard_errors_match_the_infinitesimal_jackknife(family, rng):
    X, y = clustered(rng, family, 1, p=2)
    if family == "cox":  # under Efron's rule a tie's weights are averaged, so use none
        y[:, 0] += rng.random(400) / 100

    def coef(cluster, change):
        weights = 1 + change * (cluster == CLUSTER)
        return l0glm.fit(X, y, family, penalty=0, weights=weights).coef.ravel()

    influence = np.array([(coef(g, 0.01) - coef(g, -0.01)) / 0.02 for g in range(80)])
    expected = np.sqrt((influence**2).sum(axis=0) * 80 / 79)
    fit = l0glm.fit(X, y, family, penalty=0, cluster=CLUSTER)
    assert errors(fit)[-len(expected) :] == approx(expected, rel=1e-3)


def test_the_coefficients_are_the_plain_ones(rng):
    X, y = clustered(rng, "poisson", 1.5)
    fit = l0glm.fit(X, y, "poisson", cluster=CLUSTER)
    assert fit.coef[fit.support] == approx(reference_fit(X[:, fit.support], y, "poisson").coef)


def test_labels_and_the_order_of_rows_do_not_matter(rng):
    X, y = clustered(rng, "gaussian", 1.5)
    order, expected = rng.permutation(400), l0glm.fit(X, y, cluster=CLUSTER)
    labels = pd.Series([f"site {g}" for g in CLUSTER[order]], dtype="category")
    fit = l0glm.fit(X[order], y[order], cluster=labels)
    assert fit.coef == approx(expected.coef)
    assert errors(fit) == approx(errors(expected))


def test_too_few_clusters(rng):
    X, y = clustered(rng, "gaussian", 5)
    with pytest.warns(UserWarning, match="8 clusters are too few .* at least 11"):
        fit = l0glm.fit(X, y, cluster=CLUSTER // 10)
    assert not len(fit.support) and 0 in fit.vetoed
    assert "too few" in fit.summary()


@pytest.mark.parametrize(
    ("cluster", "message"),
    [
        (CLUSTER[1:], "a label for each of 400 rows"),
        (np.zeros(400), "at least two"),
        (np.where(CLUSTER == 3, np.nan, CLUSTER), "cluster must be .* row 15"),
    ],
)
def test_bad_clusters_are_refused(cluster, message, rng):
    with pytest.raises(ValueError, match=message):
        l0glm.fit(*clustered(rng, "gaussian"), cluster=cluster)


def test_folds_keep_clusters_whole(rng):
    # Columns that name the cluster predict well only if a fold has seen its other rows.
    X, y = np.eye(80)[CLUSTER], 5 * rng.standard_normal(80)[CLUSTER] + rng.standard_normal(400)
    options = {"criterion": "cv", "penalties": [1e4, 2]}
    assert l0glm.tune(X, y, **options).scores[1] < y.var() / 5
    for cv in (5, GroupKFold(4)):
        assert l0glm.tune(X, y, cv=cv, cluster=CLUSTER, **options).scores[1] > y.var() * 0.9


def test_subsamples_keep_clusters_whole(rng):
    X, y = np.eye(80)[CLUSTER, :1], 50.0 * (CLUSTER == 0) + rng.standard_normal(400)
    assert l0glm.stability(X, y, penalty="bic").frequency[0] > 0.9
    assert l0glm.stability(X, y, penalty="bic", cluster=CLUSTER).frequency[0] == approx(
        0.5, abs=0.15
    )


@pytest.mark.parametrize(
    ("kind", "family"), [(L0Regressor, "gaussian"), (L0Classifier, "binomial")]
)
def test_estimators(kind, family, rng):
    X, y = clustered(rng, family, 1.5)
    assert kind().fit(X, y, cluster=CLUSTER).result_.summary() == (
        l0glm.fit(X, y, family, cluster=CLUSTER).summary()
    )


def test_repeated_seizure_counts(data_folder, rng):
    data = pd.read_csv(data_folder / "epil.csv")[["y", "trt", "V4", "lbase", "lage", "subject"]]
    noise = rng.standard_normal((data["subject"].max() + 1, 30))[data["subject"]]
    data = data.join(pd.DataFrame(noise).add_prefix("noise"))
    assert l0glm.from_formula("y ~ .", data, "poisson", cluster="subject").selected == ["lbase"]
    assert len(l0glm.from_formula("y ~ . - subject", data, "poisson", dispersion=1).selected) > 3
