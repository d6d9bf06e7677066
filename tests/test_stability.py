import pickle

import numpy as np
import pytest

import l0glm
from l0glm._resample.resampler import Resampler
from simulation import FAMILIES, label, simulate


@pytest.mark.parametrize("family", FAMILIES, ids=label)
def test_real_effects_are_stable_and_noise_is_not(family):
    X, y, truth = simulate(family, n=800, signal=1.5)
    frequency = l0glm.stability(X, y, family, n_resamples=10).frequency
    assert frequency[truth].min() > 0.8 > np.delete(frequency, truth).max()


def test_frequencies_are_those_of_fits_on_copied_rows():
    X, y, _ = simulate("binomial", p=30, signal=0.6)
    data, expected = Resampler(X, y, "binomial", {}), np.zeros(30)
    for seed in np.random.default_rng(3).integers(2**63, size=8):
        rows = data.subsample(np.random.default_rng(seed), 0.5) > 0
        assert y[rows].sum() == y.sum() // 2
        expected[l0glm.fit(X[rows], y[rows], "binomial", penalty="bic").support] += 1 / 8
    for threads in 1, 3:
        options = {"n_resamples": 8, "random_state": 3, "penalty": "bic", "n_threads": threads}
        np.testing.assert_array_equal(
            l0glm.stability(X, y, "binomial", **options).frequency, expected
        )


def test_channels_groups_and_mandatory_columns(rng):
    X = rng.standard_normal((200, 6))
    Y = 3 * X[:, [0, 2]] + rng.standard_normal((200, 2))
    options = {"groups": list("aabcde"), "always_include": [5], "penalty": 30, "n_resamples": 5}
    apart = l0glm.stability(X, Y, **options).frequency
    assert apart.T.tolist() == [[1, 1, 0, 0, 0, 1], [0, 0, 1, 0, 0, 1]]
    shared = l0glm.stability(X, Y, shared_support=True, **options).frequency
    assert shared.tolist() == [1, 1, 1, 0, 0, 1]


def test_rows_of_weight_zero_are_absent():
    X, y, _ = simulate(signal=0.3)
    kept = np.arange(200) % 3 > 0
    np.testing.assert_array_equal(
        l0glm.stability(X, y, weights=kept).frequency, l0glm.stability(X[kept], y[kept]).frequency
    )


def test_progress_repr_and_pickle(capsys):
    X, y, truth = simulate(signal=2)
    result = l0glm.stability(X, y, n_resamples=7, progress=True)
    assert "7/7" in capsys.readouterr().err
    assert f"1.00  x{truth[0]}" in repr(pickle.loads(pickle.dumps(result)))


@pytest.mark.parametrize("options", [{"n_resamples": 0}, {"fraction": 1}, {"fraction": 0}], ids=str)
def test_bad_input_names_its_argument(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        l0glm.stability(*simulate()[:2], **options)
