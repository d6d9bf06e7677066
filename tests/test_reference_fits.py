"""With no penalty, a fit is the ordinary GLM of R and statsmodels."""

import json

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx

import l0glm
from l0glm import families
from reference import reference_fit
from simulation import simulate

N_R_FITS = 14


@pytest.fixture(scope="module")
def r_fits(data_folder):
    fits = json.loads((data_folder / "r_reference.json").read_text())
    assert len(fits) == N_R_FITS
    return fits


@pytest.mark.parametrize("row", range(N_R_FITS))
def test_matches_r(row, r_fits, real_data):
    expected = r_fits[row]
    data, family = real_data(expected["data"]), expected["family"]
    options = {name: data.get(value, value) for name, value in expected["options"].items()}
    y = data["y"]
    if family == "cox":
        family, y = families.Cox(options.pop("ties")), np.column_stack([y, data["event"]])
    fit = l0glm.fit(data["X"], y, family, penalty=0, **options)

    assert fit.converged
    assert fit.n_parameters == expected["n_parameters"]
    if family == "gamma":  # R only approximates the dispersion's maximum
        assert fit.loglik > expected["loglik"]
    else:
        for score in ("loglik", "aic", "bic"):
            assert getattr(fit, score) == approx(expected[score], abs=1e-6)
    if expected["coef"]:
        # R stopped early on the inverse Gaussian: the next test has the converged slopes.
        tolerance = 1e-5 if family == "inverse_gaussian" else 1e-6
        assert fit.coef == approx(expected["coef"], abs=tolerance)


def test_inverse_gaussian_is_closer_to_the_maximum_than_r(r_fits, real_data):
    (r_fit,) = (row for row in r_fits if row["family"] == "inverse_gaussian")
    data = real_data(r_fit["data"])
    converged = reference_fit(data["X"], data["y"], "inverse_gaussian").coef
    fit = l0glm.fit(data["X"], data["y"], "inverse_gaussian", penalty=0)
    assert np.abs(fit.coef - converged).max() < 1e-7
    assert np.abs(r_fit["coef"] - converged).max() > 1e-6


def test_logistic_matches_statsmodels_on_spam(real_data):
    data = real_data("spam")
    expected = sm.Logit(data["y"], sm.add_constant(data["X"])).fit(disp=False)
    fit = l0glm.fit(data["X"], data["y"], "binomial", penalty=0)
    assert fit.coef == approx(expected.params[1:], abs=1e-6)
    assert fit.loglik == approx(expected.llf, abs=1e-6)
    assert not fit.separated


def test_tweedie_matches_statsmodels_on_insurance_claims(real_data):
    data = real_data("car_tweedie")
    X, y, offset = data["X"], data["y"], data["offset"]
    family = sm.families.Tweedie(var_power=1.5)
    expected = sm.GLM(y, sm.add_constant(X), family, offset=offset).fit(
        tol=1e-8, tol_criterion="params"
    )
    fit = l0glm.fit(X, y, families.Tweedie(power=1.5), offset=offset, penalty=0)
    assert np.append(fit.intercept, fit.coef) == approx(expected.params, abs=1e-6)
    assert fit.dispersion == approx(expected.scale)


@pytest.mark.parametrize(
    ("family", "link", "theirs"),
    [
        ("gaussian", "identity", sm.families.Gaussian()),
        ("binomial", "logit", sm.families.Binomial()),
        ("binomial", "probit", sm.families.Binomial(sm.families.links.Probit())),
        ("binomial", "cloglog", sm.families.Binomial(sm.families.links.CLogLog())),
        ("poisson", "log", sm.families.Poisson()),
        ("gamma", "log", sm.families.Gamma(sm.families.links.Log())),
        ("inverse_gaussian", "log", sm.families.InverseGaussian(sm.families.links.Log())),
        (families.NegativeBinomial(theta=2), "log", sm.families.NegativeBinomial(alpha=0.5)),
        (families.Tweedie(power=1.2), "log", sm.families.Tweedie(var_power=1.2)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("intercept", [True, False])
def test_matches_statsmodels(family, link, theirs, intercept, rng):
    X, y, _ = simulate(family, link)
    weights, offset = rng.integers(1, 4, 200), rng.uniform(-0.2, 0.2, 200)
    if not intercept and link == "log":
        offset += np.log(y.mean())
    Z = sm.add_constant(X) if intercept else X
    model = sm.GLM(y, Z, theirs, var_weights=weights, offset=offset)
    expected = model.fit(tol=1e-10, tol_criterion="params", maxiter=500)
    fit = l0glm.fit(
        X, y, family, link=link, penalty=0, weights=weights, offset=offset, intercept=intercept
    )
    assert fit.coef == approx(expected.params[-8:], abs=1e-6)
    assert fit.intercept == approx(expected.params[0] * intercept, abs=1e-6)
    assert fit.deviance == approx(expected.deviance)
    assert fit.dispersion == approx(expected.scale)
    assert fit.predict(X, offset=offset) == approx(expected.mu)
    if fit.family.name in ("gaussian", "binomial", "poisson", "negative_binomial"):
        assert fit.loglik == approx(expected.llf, abs=1e-6)


def test_a_gaussian_log_link_takes_negative_responses(rng):
    X = rng.standard_normal((200, 3))
    y = np.exp(X[:, 0] - 1) + rng.standard_normal(200)
    expected = reference_fit(X, y, link="log")
    assert l0glm.fit(X, y, link="log", penalty=0).coef == approx(expected.coef, abs=1e-6)


def test_multinomial_matches_statsmodels():
    X, y, _ = simulate("multinomial")
    expected = sm.MNLogit(y, sm.add_constant(X)).fit(disp=False)
    fit = l0glm.fit(X, y, "multinomial", penalty=0)
    assert fit.coef[:, 1:] - fit.coef[:, :1] == approx(expected.params[1:], abs=1e-6)
    assert fit.predict(X) == approx(expected.predict(), abs=1e-6)
    assert (fit.aic, fit.bic) == approx((expected.aic, expected.bic))


@pytest.mark.parametrize("power", [1, 1.01, 2, 2.5, 3, 4])
def test_tweedie_at_other_powers(power):
    X, y, _ = simulate("gamma")
    family = families.Tweedie(power=power)
    fit, expected = l0glm.fit(X, y, family, penalty=0), reference_fit(X, y, family)
    assert fit.coef == approx(expected.coef, abs=1e-6)
    assert (fit.deviance, fit.dispersion) == approx((expected.deviance, expected.pearson))
