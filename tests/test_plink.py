"""A .bed file gives the fit of the same calls, mean-filled, in memory."""

import pickle

import numpy as np
import pytest
from bed_reader import open_bed, to_bed

import l0glm
from l0glm._core.design import callback
from l0glm._data.readers import read_matrix
from simulation import FAMILIES, label, predictor, respond


def draw_calls(rng, n, p):
    calls = rng.binomial(2, rng.uniform(0.05, 0.95, p), (n, p)).astype(float)
    calls[rng.random((n, p)) < 0.03] = np.nan
    return calls


def filled(calls):
    return np.where(np.isnan(calls), np.nanmean(calls, axis=0), calls)


def written(path, calls, **properties):
    to_bed(path / "study.bed", calls, properties=properties)
    return open_bed(path / "study.bed")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    calls = draw_calls(np.random.default_rng(1), 403, 700)
    calls[:, 5] = 2
    chromosomes = np.repeat(["1", "2", "X"], [300, 300, 100])
    folder = tmp_path_factory.mktemp("study")
    return written(folder, calls, chromosome=chromosomes, bp_position=np.arange(700) * 10), calls


@pytest.mark.parametrize("family", FAMILIES, ids=label)
def test_every_family_matches_the_filled_array(study, family, rng):
    bed, X = study[0], filled(study[1])
    columns = X[:, [3, 350, 699]]
    eta = predictor(family, None, (columns - columns.mean(0)) / columns.std(0) @ [1, -1, 1])
    y = respond(rng, family, None, np.outer(eta, [1, 0, -1]) if label(family)[0] == "m" else eta)
    fit, expected = l0glm.fit(bed, y, family), l0glm.fit(X, y, family)
    assert len(fit.support) and fit.selected == list(bed.sid[expected.support])
    np.testing.assert_allclose(fit.coef, expected.coef, rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(fit.predict(bed), expected.predict(X), rtol=1e-6)


@pytest.mark.parametrize(("n", "p"), [(1, 3), (63, 2), (65, 300), (1025, 2100), (2179, 40)])
@pytest.mark.parametrize("count_A1", [True, False])
def test_passes_match_numpy_at_ragged_sizes(tmp_path, rng, n, p, count_A1):
    calls = draw_calls(rng, n, p)
    calls[0] = 1
    written(tmp_path, calls)
    X = filled(calls if count_A1 else 2 - calls)
    matrix = read_matrix(open_bed(tmp_path / "study.bed", count_A1=count_A1))
    weight, vectors = rng.uniform(0.5, 2, n), rng.standard_normal((n, 19)).astype(np.float32)
    mean = weight @ X / weight.sum()
    squares, products = weight @ (X - mean) ** 2, vectors.T @ (X - mean)
    np.testing.assert_allclose(matrix.columns(np.arange(p)), X)
    np.testing.assert_allclose(
        callback.moments(matrix.design, weight, vectors[:, 0].astype(float)),
        [mean, np.sqrt(squares / weight.sum()), products[0]],
        atol=1e-9,
    )
    found = callback.cross(matrix.design, mean, np.ones(p), weight, vectors, True)
    np.testing.assert_allclose(found, np.vstack([products, squares]), rtol=1e-5, atol=1e-3)


def test_results_name_the_variants_and_count_the_missing_calls(study, rng):
    bed, X = study[0], filled(study[1])
    y = X[:, 650] + 0.3 * rng.standard_normal(len(X))
    fit = pickle.loads(pickle.dumps(l0glm.fit(bed, y, n_threads=2)))
    assert fit.selected == ["sid651"]
    assert f"{np.isnan(study[1]).sum():,} missing calls" in fit.summary(bed, y)
    from matplotlib.figure import Figure

    ax = fit.plot(ax=Figure().subplots())
    assert [text.get_text() for text in ax.get_xticklabels()] == ["1", "2", "X"]
    assert ax.lines[-1].get_xdata()[0] == pytest.approx(ax.get_xticks()[2], abs=10)


def test_resampling_matches_the_filled_array(study, rng):
    bed, X = study[0], filled(study[1])
    y = X[:, 650] + rng.standard_normal(len(X))
    scores = [l0glm.tune(each, y, criterion="cv", ridge=0).scores for each in (bed, X)]
    np.testing.assert_allclose(*scores, rtol=1e-6)
    shares = [l0glm.stability(each, y, n_resamples=4).frequency for each in (bed, X)]
    np.testing.assert_array_equal(*shares)


def test_new_samples_take_the_fits_means_and_alleles(tmp_path_factory, rng):
    calls, make = draw_calls(rng, 200, 3), tmp_path_factory.mktemp
    X = filled(calls)
    bed = written(make("a"), calls, allele_1=list("AAA"), allele_2=list("GGG"))
    fit = l0glm.fit(bed, X.sum(axis=1) + rng.standard_normal(200), penalty=0)
    new = np.array([[np.nan, 2, 0]])
    swapped = written(make("b"), new, allele_1=list("AG0"), allele_2=list("GAG"))
    np.testing.assert_allclose(fit.predict(swapped), fit.predict([[X[:, 0].mean(), 0, 0]]))
    with pytest.raises(ValueError, match="'sid2' has alleles A/T"):
        fit.predict(written(make("c"), new, allele_1=list("AAA"), allele_2=list("GTG")))
    with pytest.raises(ValueError, match="variant 0 is 'a'"):
        fit.predict(written(make("d"), new, sid=list("abc")))


def test_a_variant_without_calls_and_repeated_samples_are_harmless(tmp_path, rng):
    calls = np.tile(draw_calls(rng, 60, 300), (2, 1))
    y = filled(calls)[:, 7] + np.tile(rng.standard_normal(60), 2) > 1
    expected = l0glm.fit(np.column_stack([np.zeros(120), filled(calls)[:, 1:]]), y, "binomial")
    calls[:, 0] = np.nan
    fit = l0glm.fit(written(tmp_path, calls), y, "binomial")
    np.testing.assert_allclose(fit.coef, expected.coef, rtol=1e-6)


def test_bad_files_are_refused(tmp_path, rng):
    bed = written(tmp_path, draw_calls(rng, 20, 8))
    with pytest.raises(ValueError, match="y must have 20 rows"):
        l0glm.fit(bed, np.arange(19.0))
    content = bed.location.read_bytes()
    for changed, message in ((content[:-1], "truncated"), (b"\x6c\x1b\0", "variant-major")):
        (tmp_path / "other.bed").write_bytes(changed)
        with pytest.raises(ValueError, match=message):
            l0glm.fit(open_bed(tmp_path / "other.bed", 20, 8), np.arange(20.0))


def test_inference_and_estimators_match_the_filled_array(study, rng):
    bed, X = study[0], filled(study[1])
    Z = rng.standard_normal(len(X))
    y = X[:, 650] + Z + rng.standard_normal(len(X))
    found, expected = (l0glm.fit(x, y, covariates=Z).infer(x, y, covariates=Z) for x in (bed, X))
    np.testing.assert_allclose(found.lower, expected.lower)
    assert [each.tolist() for each in found.stand_ins] == [[650], [700]]
    predicted = [l0glm.sklearn.L0Regressor().fit(x, y).predict(x) for x in (bed, X)]
    np.testing.assert_allclose(*predicted)
