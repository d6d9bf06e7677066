"""Cross-validation's default grid, over ridges and sizes."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import l0glm
from simulation import design, simulate, spectrum
from test_shrinkage import ridge_fit


def cv(*data, **options):
    return l0glm.tune(*data, criterion="cv", n_threads=1, **options)


def forward(X, y, size, ridge):
    model = []
    for _ in range(size):
        outside = [j for j in range(X.shape[1]) if j not in model]
        model.append(min(outside, key=lambda j: ridge_fit(X, y, [*model, j], ridge)[1]))
    return sorted(model)


def test_each_point_is_forward_selection_under_its_ridge():
    X, y, _ = simulate(n=120, p=10, rho=0.7)
    labels, tuning = np.arange(120) % 3, cv(X, y, cv=np.arange(120) % 3)
    assert len(set(tuning.ridges)) > 4
    for i in range(2, len(tuning.fits), 5):
        fit, ridge, size, squares = tuning.fits[i], tuning.ridges[i], tuning.sizes[i], 0
        assert (fit.ridge, fit.lambda_, fit.at_limit) == (ridge, tuning.penalties[i], False)
        assert fit.support.tolist() == forward(X, y, size, ridge)
        assert_allclose(fit.coef[fit.support], ridge_fit(X, y, fit.support, ridge)[0])
        for held in labels == np.arange(3)[:, None]:
            A, b = X[~held], y[~held]
            model = forward(A, b, size, ridge * 2 / 3)
            mean = (X[held] - A.mean(axis=0))[:, model] @ ridge_fit(A, b, model, ridge * 2 / 3)[0]
            squares += np.sum((y[held] - b.mean() - mean) ** 2)
        assert tuning.deviances[i] == pytest.approx(squares / 120)


def test_a_points_penalty_and_ridge_give_its_model_back():
    X, y, _ = simulate(n=300, p=10, rho=0)
    tuning = cv(X, y, ridge=30)
    assert (tuning.ridges == 30).all()
    for i in np.flatnonzero(np.isin(tuning.sizes, (0, 3, 4, 5))):
        assert_allclose(
            l0glm.fit(X, y, penalty=tuning.penalties[i], ridge=30).coef, tuning.fits[i].coef
        )


def test_the_grid_goes_as_far_as_the_data_want(rng):
    X = rng.standard_normal((1500, 300))
    dense = cv(X, X @ rng.normal(0, 0.15, 300) + rng.normal(size=1500), cv=3)
    assert len(dense.best.support) > 150
    assert (
        300 in dense.sizes[np.isclose(dense.ridges, 15)]
    )  # a weak ridge pays only once most are in
    few = cv(X, X[:, :3].sum(axis=1) + rng.normal(size=1500), cv=3)
    assert few.best.support.tolist() == [0, 1, 2]
    assert few.sizes.max() <= 20


def test_noise_gives_next_to_nothing(rng):
    tunings = [cv(rng.normal(size=(100, 200)), rng.normal(size=100)) for _ in range(5)]
    assert np.median([len(each.one_se.support) for each in tunings]) == 0
    assert all(each.sizes[0] == 0 for each in tunings)


@pytest.mark.parametrize(("name", "family"), [("riboflavin", "gaussian"), ("gravier", "binomial")])
def test_sixty_real_rows_give_a_useful_model_at_any_seed(real_data, name, family):
    data = real_data(name)
    rows = np.random.default_rng(0).permutation(len(data["y"]))
    X, y = data["X"][rows].astype(float), data["y"][rows].astype(float)
    for seed in range(2):
        tuning = cv(X[:60], y[:60], family, random_state=seed)
        errors = [np.mean((f.predict(X[60:]) - y[60:]) ** 2) for f in (tuning.best, tuning.fits[0])]
        assert errors[0] < errors[1]
        assert len(tuning.one_se.support) <= len(tuning.best.support)


def test_units_and_storage_do_not_matter(rng):
    X = design(rng, 150, 30, 0.6) * (rng.random((150, 30)) < 0.4)
    y = X[:, :8].sum(axis=1) + 2 * rng.normal(size=150)
    plain, scale = cv(X, y), rng.uniform(0.01, 100, 30)
    other = cv(sparse.csc_array(X * scale), 1e6 * y)
    assert_allclose(other.ridges, plain.ridges)
    assert_allclose(other.best.coef * scale / 1e6, plain.best.coef)


def test_limits_and_blocks_are_obeyed():
    X, y, _ = simulate(p=24, k=12)
    assert cv(X, y, max_features=3, always_include=[23]).sizes.max() == 4
    assert cv(X, y, max_features=0).sizes.max() == 0
    assert min(fit.coef.min() for fit in cv(X, y, nonnegative=True).fits) == 0
    assert not (cv(X, y, groups=np.arange(24) // 3).sizes % 3).any()
    shared = cv(X, np.c_[y, y + X[:, 0]], shared_support=True)
    assert (shared.best.coef[shared.best.support] != 0).all()


def test_an_exact_fit_is_found_without_extras(rng):
    X = rng.normal(size=(80, 30))
    assert_allclose(cv(X, X[:, 4] - X[:, 9]).best.coef, np.eye(30)[4] - np.eye(30)[9], atol=1e-9)


def test_a_given_penalty_gets_its_best_ridge():
    X, y, _ = simulate(n=60, p=30, k=20, signal=0.4)
    tuning = cv(X, y, penalties=[0, 4])
    assert tuning.penalties.tolist() == [0, 4]
    assert tuning.ridges[0] > 0
    assert (tuning.scores <= cv(X, y, penalties=[0, 4], ridge=0).scores).all()
    assert_allclose(tuning.scores[0], cv(X, y, penalties=[0], ridge=tuning.ridges[0]).scores)


def test_a_spectrum_is_tuned_by_penalty():
    X, y, _ = spectrum(150, 3)
    tuning = cv(X, y, "poisson", link="identity", nonnegative=True, cv=3)
    assert len(tuning.fits) == 7
    assert 3 <= len(tuning.one_se.support) <= 6


def test_the_plots_show_ridges_and_standardised_coefficients():
    figure = pytest.importorskip("matplotlib.figure")
    X, y, _ = simulate()
    tuning, stretched = cv(X, y), cv(X * np.arange(1, 9), y)
    legend = tuning.plot(figure.Figure().subplots()).get_legend().get_texts()
    assert sum("ridge" in text.get_text() for text in legend) == len(set(tuning.ridges[2:]))
    lines = [each.plot_path(figure.Figure().subplots()).lines[0] for each in (tuning, stretched)]
    assert_allclose(lines[0].get_ydata(), lines[1].get_ydata())


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
def test_an_old_tuning_has_no_ridge():
    stored = pickle.loads(Path(__file__).with_name("results-0.1.0.pickle").read_bytes())
    tuning = stored["results"]["tuning"]
    assert tuning.ridges.tolist() == [0] * len(tuning.penalties) == [f.ridge for f in tuning.fits]
    assert "best" in repr(tuning)
    assert tuning.plot_path(pytest.importorskip("matplotlib.figure").Figure().subplots()).lines
