import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn.model_selection import GroupKFold, StratifiedKFold, TimeSeriesSplit

import l0glm
from l0glm import criteria, families
from l0glm._resample.resampler import Resampler
from simulation import FAMILIES, label, simulate, spectrum

LABELS = np.arange(200) % 4


@pytest.mark.parametrize("family", FAMILIES, ids=label)
@pytest.mark.parametrize("criterion", ["eaicc", "BIC", "Cv"])
def test_every_family_finds_strong_effects(family, criterion):
    X, y, truth = simulate(family, n=400, p=12, signal=1.5)
    tuning = l0glm.tune(X, y, family, criterion=criterion)
    assert len(tuning.penalties) == len(tuning.scores) == len(tuning.fits)
    assert np.isfinite(tuning.scores).all()
    assert tuning.scores[tuning.best_index] == pytest.approx(tuning.scores.min())
    assert set(truth) <= set(tuning.best.support)
    assert tuning.penalties[tuning.one_se_index] >= tuning.penalties[tuning.best_index]


@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox"])
@pytest.mark.parametrize("name", ["aic", "gic", "mbic2", criteria.EBIC(gamma=1, exact=True)])
def test_scores_are_the_fits_own_and_never_worse_than_fit(family, name):
    X, y, _ = simulate(family, n=80, p=200, k=4, rho=0.7)
    tuning = l0glm.tune(X, y, family, criterion=name)
    np.testing.assert_allclose(tuning.scores, [fit.criterion(name) for fit in tuning.fits])
    assert tuning.best.criterion(name) <= l0glm.fit(X, y, family, penalty=name).criterion() + 1e-6


def test_a_weak_criterion_keeps_the_cap_of_fit():
    X, y, _ = simulate(n=60, p=500)
    single = l0glm.fit(X, y, penalty="gic")
    assert single.at_limit
    assert l0glm.tune(X, y, criterion="gic", penalties=[0.5, 3]).sizes.max() <= len(single.support)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("seed", range(5))
def test_warm_starts_do_as_well_as_cold_ones(family, seed):
    X, y, _ = simulate(family, p=25, k=6, rho=0.85, seed=seed)
    grid = [6, 40, 2, 15, 0]
    tuning = l0glm.tune(X, y, family, criterion="bic", penalties=grid)
    assert [fit.lambda_ for fit in tuning.fits] == tuning.penalties.tolist() == grid
    for value, fit in zip(grid, tuning.fits, strict=True):
        assert fit.criterion() <= l0glm.fit(X, y, family, penalty=value).criterion() + 1e-4


def test_default_criterion_guards_against_overdispersion(rng):
    X, y = rng.standard_normal((300, 100)), rng.poisson(rng.gamma(1, 20, 300))
    tuning = l0glm.tune(X, y, "poisson")
    assert tuning.sizes.max() > 10
    assert tuning.best.overdispersed
    assert len(tuning.best.support) == 0


def test_shared_rows_are_charged_for_every_channel():
    X, Y, _ = spectrum(120, 3, channels=4)
    Y[:, 0] = 1  # this channel uses none of the shared columns
    options = {"link": "identity", "nonnegative": True, "shared_support": True}
    tuning = l0glm.tune(X, Y, "poisson", criterion="bic", **options)
    expected = [-2 * f.loglik + np.log(120) * 4 * (len(f.support) + 1) for f in tuning.fits]
    np.testing.assert_allclose(tuning.scores, expected)


def unit_deviances(fit, X, y, offset):
    mean = fit.predict(X, offset=offset)
    if fit.family.name == "gaussian":
        return (y - mean) ** 2
    if fit.family.name == "poisson":
        return 2 * special.kl_div(y, mean)
    if fit.family.name == "binomial":
        return -2 * np.log(np.where(y == 1, mean, 1 - mean))
    return -2 * np.log(mean[np.arange(len(y)), y])


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "multinomial", "ordinal"])
def test_cv_equals_fitting_each_fold_apart(family, rng):
    X, y, _ = simulate(family)
    weights, grid = rng.integers(1, 4, 200).astype(float), [60, 12, 3]
    offset = None if family == "multinomial" else rng.normal(0, 0.2, 200)
    totals = np.zeros((4, 3))
    for fold, point in np.ndindex(4, 3):
        test, train = fold == LABELS, fold != LABELS
        before, after = (None, None) if offset is None else (offset[train], offset[test])
        options = {"penalty": 0.75 * grid[point], "weights": weights[train], "offset": before}
        fit = l0glm.fit(X[train], y[train], family, **options)
        totals[fold, point] = weights[test] @ unit_deviances(fit, X[test], y[test], after)
    tuning = l0glm.tune(
        X,
        y,
        family,
        criterion="cv",
        cv=LABELS,
        penalties=grid,
        weights=weights,
        offset=offset,
        ridge=0,
    )
    sizes, scores = np.bincount(LABELS, weights), totals.sum(axis=0) / weights.sum()
    errors = np.sqrt(np.average((totals / sizes[:, None] - scores) ** 2, 0, sizes) / 3)
    np.testing.assert_allclose(tuning.scores, scores, rtol=1e-6)
    np.testing.assert_allclose(tuning.standard_errors, errors, rtol=1e-4)
    assert tuning.one_se_index == np.argmax(scores <= scores.min() + errors[scores.argmin()])


def test_cox_cv_is_the_added_partial_likelihood():
    X, y, _ = simulate("cox")
    family = families.Cox(ties="breslow")

    def deviance(rows, coef):
        eta, (time, event) = X[rows] @ coef, y[rows].T
        return -2 * event @ (eta - np.log((time >= time[:, None]) @ np.exp(eta)))

    total = 0
    for fold in range(4):
        train = fold != LABELS
        coef = l0glm.fit(X[train], y[train], family, penalty=0).coef
        total += deviance(slice(None), coef) - deviance(train, coef)
    tuning = l0glm.tune(X, y, family, criterion="cv", cv=LABELS, penalties=[0], ridge=0)
    assert tuning.scores[0] == pytest.approx(total / 200)


def test_channels_pool_their_deviances():
    X, y, _ = simulate()
    Y, options = (
        np.column_stack([y, X[:, 0] + y[::-1]]),
        {"criterion": "cv", "penalties": [30, 3], "ridge": 0},
    )
    apart = [l0glm.tune(X, column, **options).scores for column in Y.T]
    np.testing.assert_allclose(l0glm.tune(X, Y, **options).scores, np.mean(apart, axis=0))


def test_forms_of_cv_agree():
    X, y, _ = simulate("binomial")

    def scores(cv, X=X):
        return l0glm.tune(X, y, "binomial", criterion="cv", cv=cv).scores

    np.testing.assert_allclose(scores(GroupKFold(4).split(X, y, LABELS)), scores(LABELS))
    np.testing.assert_allclose(scores(list("abcd" * 50), sparse.csr_array(X)), scores(LABELS))
    for splitter in StratifiedKFold(3), TimeSeriesSplit(2):
        np.testing.assert_array_equal(scores(splitter), scores(list(splitter.split(X, y))))


def test_fold_labels_must_be_aligned_with_a_frame():
    X, y, _ = simulate()
    with pytest.raises(ValueError, match="cv"):
        l0glm.tune(pd.DataFrame(X), y, criterion="cv", cv=pd.Series(LABELS)[::-1])


def test_folds_are_stratified_and_share_out_repeats(rng):
    y, frequency = np.arange(103) < 10, np.append(np.ones(100), [0, 40, 7])
    data = Resampler(rng.standard_normal((103, 2)), y, "binomial", {"frequency": frequency})
    held_out = np.array([data.split(fold)[1] for fold in data.folds(5, rng)])
    np.testing.assert_array_equal(held_out.sum(axis=0), frequency)
    assert (held_out @ y == 2).all()
    assert np.ptp(held_out.sum(axis=1)) <= 1


def test_a_class_of_one_row_does_not_spoil_the_scores():
    X, y, _ = simulate("multinomial")
    y[0] = -1
    assert np.isfinite(l0glm.tune(X, y, "multinomial", criterion="cv").scores).all()


def test_a_point_that_predicts_an_invalid_mean_never_wins(rng):
    x = np.append(-50, rng.uniform(0, 1, 199))
    y = rng.poisson(1 + 20 * np.maximum(x, 0))
    tuning = l0glm.tune(
        x[:, None], y, "poisson", link="identity", criterion="cv", penalties=[1, 1e6], ridge=0
    )
    assert tuning.scores[0] == np.inf
    assert tuning.best_index == tuning.one_se_index == 1


def test_a_point_that_the_folds_are_too_small_for_never_wins():
    X, y, _ = simulate(n=50, p=45)
    tuning = l0glm.tune(X, y, criterion="cv", penalties=[0, 10], ridge=0)
    assert tuning.scores[0] == np.inf
    assert tuning.best_index == 1


def test_results_depend_on_the_seed_and_not_on_threads():
    X, y, _ = simulate("binomial", n=150, p=600)
    one, three, other = (
        l0glm.tune(X, y, "binomial", criterion="cv", n_threads=threads, random_state=seed).scores
        for threads, seed in ((1, 0), (3, 0), (1, 1))
    )
    np.testing.assert_array_equal(one, three)
    assert one[0] != other[0] or one[2] != other[2]


@pytest.mark.parametrize(("criterion", "count"), [("cv", "6/6"), ("bic", "7/7")])
def test_progress_repr_and_pickle(criterion, count, capsys):
    X, y, _ = simulate()
    tuning = l0glm.tune(X, y, criterion=criterion, progress=True)
    assert count in capsys.readouterr().err
    assert repr(pickle.loads(pickle.dumps(tuning))) == repr(tuning)
    assert "best" in repr(tuning).splitlines()[2 + tuning.best_index]


@pytest.mark.parametrize(
    "options",
    [
        {"criterion": "best"},
        {"penalty": 3},
        {"penalties": []},
        {"penalties": [1, -1]},
        {"penalties": [np.nan]},
        {"cv": 1},
        {"cv": 2.5},
        {"cv": 201},
        {"cv": [0, 1]},
        {"cv": np.zeros(200)},
        {"cv": [([0, 1, 2], [2, 3])]},
        {"cv": [([0, 1, 2], [200])]},
        {"random_state": "seed"},
    ],
    ids=str,
)
def test_bad_input_names_its_argument(options):
    X, y, _ = simulate()
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        l0glm.tune(X, y, **({"criterion": "cv"} | options))
