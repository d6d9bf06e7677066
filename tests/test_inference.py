"""`Fit.infer`, against textbook intervals, simulation and refits."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import optimize, sparse, stats

import l0glm
from l0glm.families import Cox

FAMILIES = ["gaussian", "binomial", "poisson", "gamma", "negative_binomial", "tweedie"]
FAMILIES += ["multinomial", "ordinal", "cox"]


def respond(rng, family, eta):
    if family == "cox":
        return np.column_stack([rng.exponential(np.exp(-eta)), rng.random(len(eta)) < 0.8])
    if family in ("binomial", "multinomial", "ordinal"):
        edges = [0] if family == "binomial" else [-1, 1]
        return np.digitize(1.5 * eta + rng.logistic(size=len(eta)), edges)
    if family == "gaussian":
        return rng.normal(eta)
    mean = np.exp(eta) * (1 if family == "poisson" else rng.gamma(3, 1 / 3, len(eta)))
    return mean if family == "gamma" else rng.poisson(mean)


@pytest.fixture
def X(rng):
    """Column 1 is a close copy of column 0, and column 9 its twin."""
    X = rng.standard_normal((400, 40))
    X[:, 1], X[:, 9] = X[:, 0] + 0.12 * X[:, 1], 2 - 3 * X[:, 0]
    return X


def test_without_selection_intervals_are_the_textbooks(X, rng):
    X, y = X[:15, 2:6], rng.standard_normal(15)
    found = l0glm.fit(X, y, penalty=0).infer(X, y, 0.9)
    expected = sm.OLS(y, sm.add_constant(X)).fit()
    assert_allclose(np.column_stack([found.lower, found.upper]), expected.conf_int(0.1)[1:])
    assert_allclose(found.p_value, expected.pvalues[1:])
    assert_allclose(found.estimate, expected.params[1:])


@pytest.mark.parametrize("z", [3.05, -3.5, 5, 12])
@pytest.mark.parametrize("nonnegative", [False, True])
def test_a_cut_normal_is_inverted(z, nonnegative):
    z = abs(z) if nonnegative else z
    X = np.tile([[0.1], [-0.1]], (50, 1))
    y = z * X[:, 0] + np.arange(100) // 2
    fit = l0glm.fit(X, y, penalty=9, dispersion=1, nonnegative=nonnegative)
    found = fit.infer(X, y, nonnegative=nonnegative)

    def mean_at(chance):
        def excess(mean):
            selected = stats.norm.sf(3 - mean) + (not nonnegative) * stats.norm.sf(3 + mean)
            return stats.norm.sf(abs(z) - mean) / selected - chance

        return 0 if nonnegative and excess(0) > 0 else np.sign(z) * optimize.brentq(excess, -9, 20)

    expected = sorted(map(mean_at, (0.025, 0.5, 0.975)))
    assert_allclose([found.lower[0], found.estimate[0], found.upper[0]], expected, atol=1e-4)
    assert_allclose(found.p_value, stats.norm.sf(abs(z)) / stats.norm.sf(3), rtol=1e-3)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial", "cox"])
@pytest.mark.parametrize("groups", [None, np.arange(12) // 3])
def test_columns_selected_by_chance_are_not_significant(rng, family, groups):
    X, p_values, covered = rng.standard_normal((200, 12)), [], []
    for _ in range(60):
        y = respond(rng, family, np.zeros(200))
        found = l0glm.fit(X, y, family, penalty=1.7, groups=groups).infer(X, y)
        p_values += list(np.unique(found.p_value))
        covered += list(np.ravel((found.lower <= 0) & (found.upper >= 0)))
    assert np.mean(np.less(p_values, 0.05)) < 0.15
    assert 0.3 < np.median(p_values) < 0.65
    assert np.mean(covered) > 0.9


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("groups", [None, np.append(np.arange(10), 10 + np.arange(30) // 3)])
def test_stand_ins_follow_the_refitted_likelihoods(X, rng, family, groups):
    y = respond(rng, family, 0.7 * X[:, 0] + 0.8 * X[:, 20])
    fit = l0glm.fit(X, y, family, groups=groups)
    found = fit.infer(X, y, 0.999)
    members, chances = found.stand_ins[0], found.probability[0]
    assert sorted(members) == [0, 1, 9]
    rest = [j for j in fit.support if j > 9]
    assert sorted(found.stand_ins[-1]) == rest == ([20] if groups is None else [19, 20, 21])
    refits = [l0glm.fit(X[:, [j, *rest]], y, family, penalty=0) for j in members]
    logs = [-f.deviance / fit.dispersion / 2 if fit.theta is None else f.loglik for f in refits]
    expected = np.exp(logs - np.max(logs))
    assert_allclose(chances, expected / expected.sum(), atol=0.04)
    assert chances[members == 0] == pytest.approx(chances[members == 9])


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("rows", ["plain", "weights", "cluster", "frequency"])
def test_the_fits_covariance_is_the_one_from_the_data(X, rng, family, rows):
    X, y = 3 * X[:, 2:6] + 5, respond(rng, family, 0.7 * X[:, 2] - X[:, 3])
    options = (
        {} if rows == "plain" else {rows: rng.integers(1, 40 if rows == "cluster" else 3, 400)}
    )
    fit = l0glm.fit(X, y, family, always_include=3, **options)
    found = fit.infer(X, y, **options)
    if found.by_sandwich == (rows == "cluster" or "sandwich" in fit.summary()):
        assert_allclose(found.covariance, fit.covariance, rtol=1e-5, atol=1e-12)
    errors = np.sqrt(found.covariance.diagonal())[-found.standard_error.size :]
    assert_allclose(found.standard_error.ravel(), errors)


@pytest.mark.parametrize("store", [sparse.csr_array, np.float32, pd.DataFrame, da.from_array])
def test_every_kind_of_x_agrees(X, rng, store):
    X = X * (rng.random((400, 1)) < 0.5)
    y = rng.poisson(np.exp(0.4 * X[:, 0] + 0.3 * X[:, 5]))
    found, expected = (l0glm.fit(A, y, "poisson").infer(A, y) for A in (store(X), X))
    assert_allclose(found.lower[-1], expected.lower[-1], rtol=1e-4)
    assert sorted(map(sorted, found.stand_ins)) == sorted(map(sorted, expected.stand_ins))


def test_twins_survive_overwhelming_effects(X, rng):
    y = 1e4 * X[:, 0] + rng.standard_normal(400)
    fit = l0glm.fit(X, y)
    found = fit.infer(X, y)
    assert sorted(found.stand_ins[0]) == [0, 9]
    assert_allclose(found.probability[0], 0.5, atol=0.01)


def test_summary_names_twins_and_stand_ins(X, rng):
    y = 0.4 * X[:, 0] + rng.standard_normal(400)
    text = l0glm.fit(X, y, start=np.arange(40) == 0).summary(X, y)
    assert "x0 has exact twins: x9." in text
    assert "x0 has close stand-ins: x1." in text


def test_channels_are_their_own_fits(X, rng):
    Y = pd.DataFrame(X[:, [3, 4]] + rng.standard_normal((400, 2)), columns=["u", "v"])
    found, alone = l0glm.fit(X, Y).infer(X, Y), l0glm.fit(X, Y.v).infer(X, Y.v)
    assert_allclose(found.lower[:, 1], [np.nan, *alone.lower])
    assert [list(members) for members in found.stand_ins[1]] == [[], [4]]
    assert found.table()["channel"] == ["u", "v"]
    shared = l0glm.fit(X, Y, shared_support=True).infer(X, Y)
    assert (shared.p_value < 1e-20).all()
    assert (shared.own_p_value < 1e-3).tolist() == [[True, False], [False, True]]


def test_sampling_weights_get_a_sandwich(X, rng):
    weights = np.exp(rng.standard_normal(400))
    for noise, expected in (1, True), (weights**-0.5, False):
        y = X[:, 3] + noise * rng.standard_normal(400)
        assert l0glm.fit(X, y, weights=weights).infer(X, y, weights=weights).by_sandwich == expected


@pytest.mark.parametrize("family", ["binomial", "poisson", "multinomial", "cox"])
def test_a_separated_term_has_a_one_sided_interval(X, rng, family):
    X[:, 5] = np.arange(400) < 60
    y = respond(rng, family, X[:, 3])
    y[(slice(60), 1) if family == "cox" else slice(60)] = 0
    found = l0glm.fit(X, y, family).infer(X, y)
    assert found.names == ["x3", "x5"]
    assert np.isfinite([found.lower[0], found.upper[0]]).all()
    assert np.all(found.separated[1]) and np.all(found.p_value[1] < 1e-4)
    assert list(found.stand_ins[1]) == [5]
    assert np.ravel(found.upper[1] if family == "multinomial" else -found.lower[1])[0] == np.inf
    assert np.ravel(found.lower[1] if family == "multinomial" else -found.upper[1])[0] > 0


def test_the_one_sided_bound_is_the_profile_likelihoods():
    X, y = np.repeat([[0.0], [1]], 20, axis=0), np.repeat([2, 0], 20)
    found = l0glm.fit(X, y, "poisson", penalty=0).infer(X, y)
    assert_allclose(80 * np.log1p(np.exp(found.upper)), stats.chi2.ppf(0.95, 1), rtol=1e-4)


def test_effects_that_rest_on_one_row_are_flagged(X, rng):
    X[:, 6] = X[:, 5] + (np.arange(400) == 0)
    y = X[:, 3] + 40 * (X[:, 6] - X[:, 5]) + rng.standard_normal(400)
    fit = l0glm.fit(X, y, penalty="bic", start=np.isin(np.arange(40), [3, 5, 6]))
    assert fit.infer(X, y).fragile.tolist() == [False, True, True]
    assert "x6 rests on one or two rows" in fit.summary(X, y)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"ridge": 5}, "ridge"),
        ({"max_features": 1}, "size cap"),
        ({"cluster": np.arange(400) // 2}, "pass cluster"),
        ({"nonnegative": True}, "pass nonnegative"),
        ({"weights": np.arange(400)}, "do not reproduce"),
    ],
)
def test_refusals_give_their_reason(X, rng, options, reason):
    y = X[:, 3] + X[:, 4] + rng.standard_normal(400)
    with pytest.raises(ValueError, match=reason):
        l0glm.fit(X, y, **options).infer(X, y)


@pytest.mark.parametrize("family", FAMILIES)
def test_an_empty_model_has_an_empty_table(X, rng, family):
    y = respond(rng, family, np.zeros(400))
    found = l0glm.fit(X, y, family, penalty=99).infer(X, y)
    assert pd.DataFrame(found.table()).empty
    assert "p-value" in repr(found)


def test_tables_and_plots_of_a_formula(X, rng):
    long = [
        "a very long name of column <" + digit + "> that goes on and on and on" for digit in "12"
    ]
    data = pd.DataFrame(X[:, [3, 4]], columns=long).assign(site=rng.choice(list("abc"), 400))
    data["arm"] = rng.choice(list("xyz"), 400)
    eta = X[:, 3] - X[:, 4] + (data.arm == "y").to_numpy()
    data[["time", "dead"]] = y = respond(rng, "cox", eta)
    fit = l0glm.from_formula("Surv(time, dead) ~ . + strata(site)", data, "cox")
    found = pickle.loads(pickle.dumps(fit.infer(data)))
    columns, family = data[[*long, "arm"]], Cox(strata=data.site)
    assert_allclose(
        found.lower, l0glm.fit(columns, y, family).infer(columns, y, family=family).lower
    )
    for frame in pd.DataFrame, pl.DataFrame, pa.table:
        assert_allclose(frame(found.table(exponentiate=True))["upper"], np.exp(found.upper))
    assert "hazard ratio" in repr(found) and "hazard ratio" in fit.summary(data, exponentiate=True)
    assert "&lt;1&gt;" in found._repr_html_()
    for ax in found.plot(Figure().subplots()), fit.plot(ax=Figure().subplots(), exponentiate=True):
        assert ax.get_xscale() == "log"
        assert len({label.get_text() for label in ax.get_yticklabels()}) == 4


def test_models_that_no_threshold_chose_are_refused(X, rng):
    X = X[:, 2:8]
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.standard_normal(400)
    best, second = l0glm.best_subsets(X, y, n_best=2)
    assert_allclose(best.infer(X, y).lower, l0glm.fit(X, y).infer(X, y).lower)
    for fit, reason in (
        (second, "a list of subsets"),
        (l0glm.best_subsets(X, y, by_size=True)[2], "a list of subsets"),
        (l0glm.select(X, y, [[0, 2]]), "given candidates"),
        (l0glm.tune(X, y, criterion="cv", ridge=0).best, "tuning"),
        (l0glm.tune(X, y, penalties=[2, 9]).best, "tuning"),
        (l0glm.fit(X, y, method="adaptive_ridge"), "adaptive ridge"),
        (l0glm.interactions(X, y, "gaussian"), "products"),
    ):
        with pytest.raises(ValueError, match=reason):
            pickle.loads(pickle.dumps(fit)).infer(X, y)
        assert_allclose(fit.residuals(X, y), y - fit.predict(X), atol=1e-9)
    data = pd.DataFrame(X, columns=list("abcdef")).assign(y=y)
    with pytest.raises(ValueError, match="hierarchy"):
        l0glm.from_formula("y ~ a * b + c", data).infer(data)
    found = l0glm.from_formula("y ~ a * b + c", data, always_include=["a", "b"]).infer(data)
    assert found.names == ["a", "b", "c", "a:b"]


def test_covariates_are_mandatory_columns(X, rng):
    y = X[:, 0] + X[:, -1] + rng.standard_normal(400)
    beside = {"covariates": X[:, -2:]}
    found = l0glm.fit(X[:, :-2], y, **beside).infer(X[:, :-2], y, **beside)
    expected = l0glm.fit(X, y, always_include=[38, 39]).infer(X, y)
    assert_allclose(found.lower, expected.lower, rtol=1e-6)
    assert list(map(sorted, found.stand_ins)) == list(map(sorted, expected.stand_ins))


def test_a_kinship_gives_generalised_least_squares(X, rng):
    family = np.arange(400) // 8
    kinship = (np.eye(400) + (family[:, None] == family)) / 2
    y = X[:, 0] + rng.standard_normal(50)[family] + 1.5 * rng.standard_normal(400)
    fit = l0glm.fit(X, y, kinship=kinship)
    found = fit.infer(X, y, kinship=kinship)
    variance = fit.heritability * kinship + (1 - fit.heritability) * np.eye(400)
    expected = sm.GLS(y, sm.add_constant(X[:, fit.support]), variance).fit()
    for covariance in fit.covariance, found.covariance:
        assert_allclose(covariance, expected.cov_params(), rtol=0.02, atol=1e-6)
    assert {0, 9} <= set(found.stand_ins[0]) <= {0, 1, 9}
    with pytest.raises(ValueError, match="kinship"):
        fit.residuals(X, y, kinship=kinship)


def test_a_plink_file_agrees_with_its_array(rng, tmp_path):
    G = rng.integers(0, 3, (300, 50)).astype(float)
    G[:, 8] = 2 - G[:, 7]
    y = 0.5 * G[:, 7] + rng.standard_normal(300)
    bed_reader = pytest.importorskip("bed_reader")
    bed_reader.to_bed(tmp_path / "region.bed", G)
    bed = bed_reader.open_bed(tmp_path / "region.bed")
    found, expected = (l0glm.fit(A, y).infer(A, y) for A in (bed, G))
    assert sorted(found.stand_ins[0]) == [7, 8]
    assert_allclose(found.p_value, expected.p_value, rtol=1e-6)


def test_raw_polynomials_have_no_false_stand_ins(X, rng):
    year = np.linspace(1990, 2020, 400)
    X, y = np.column_stack([year, year**2, year**3, X]), rng.normal(((year - 2005) / 5) ** 3)
    assert list(map(list, l0glm.fit(X, y).infer(X, y).stand_ins)) == [[0], [1], [2]]


def test_stand_ins_near_separation_follow_refits(real_data):
    X, y = (real_data("golub")[key] for key in "Xy")
    fit = l0glm.fit(X, y, "binomial")
    found = fit.infer(X, y)
    deviances = [
        l0glm.fit(X[:, [j]], y, "binomial", penalty=0).deviance for j in found.stand_ins[0]
    ]
    expected = np.exp((deviances[0] - np.array(deviances)) / 2)
    assert_allclose(found.probability[0] / found.probability[0][0], expected, rtol=0.01)
