import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import l0glm
from simulation import spectrum

NAME = r"_$\oops{$"  # neither mathematics nor hidden from a legend


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.subplots()
    figure.draw_without_rendering()


@pytest.fixture
def data(rng):
    frame = pd.DataFrame(rng.normal(size=(100, 4)), columns=[NAME, "b", "c", "d"])
    return frame, 3 * frame[NAME] - frame["c"] + rng.normal(size=100)


def test_coefficients(data, ax):
    fit = l0glm.fit(*data)
    assert fit.plot(ax=ax) is ax
    assert [text.get_text() for text in ax.get_yticklabels()] == [NAME, "c"]
    assert_allclose(np.asarray(ax.lines[0].get_xdata(), float), fit.coef[fit.support])


def test_empty_model(data, ax):
    assert "no columns" in l0glm.fit(*data, max_features=0).plot(ax=ax).texts[0].get_text()


def test_heat_map(data, ax):
    fit = l0glm.fit(data[0], np.c_[data[1], -data[1]])
    assert_allclose(fit.plot(ax=ax).images[0].get_array(), fit.coef[fit.support])


def test_heat_map_names_classes(data, ax):
    fit = l0glm.fit(
        data[0], np.array(["a", NAME, "z"])[np.digitize(data[1], [-1, 1])], "multinomial"
    )
    assert_allclose(fit.plot(ax=ax).images[0].get_array(), fit.coef[fit.support])
    assert [text.get_text() for text in ax.get_xticklabels()] == list(fit.classes)


def test_signal_needs_both_x_and_y(data, ax):
    with pytest.raises(TypeError, match="ax by keyword"):
        l0glm.fit(*data).plot(ax)


def test_signal(ax):
    X, y = spectrum(300, 4)[:2]
    fit = l0glm.nnpois(X, y)
    assert fit.plot(X, y, ax=ax) is ax
    assert_allclose(ax.lines[1].get_ydata(), fit.predict(X))
    apexes = [segment[0, 0] for segment in ax.collections[0].get_segments()]
    assert_allclose(apexes, X.toarray()[:, fit.support].argmax(axis=0))


def test_tuning_curve(data, ax):
    tuning = l0glm.tune(*data, criterion="cv", penalties=[9, 0, 3])
    assert_allclose(
        np.asarray(tuning.plot(ax).lines[0].get_ydata(), float), tuning.scores[[1, 2, 0]]
    )


def test_path(data, ax):
    assert l0glm.tune(*data).plot_path(ax).get_legend().get_texts()[0].get_text() == NAME


def test_stability(data, ax):
    found = l0glm.stability(*data, n_resamples=10)
    widths = [bar.get_width() for bar in found.plot(ax).patches]
    assert widths == sorted(found.frequency[found.frequency > 0], reverse=True)
