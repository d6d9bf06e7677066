"""Shared fixtures. The real data sets are not in the project: $L0GLM_DATA names their folder."""

import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("needs_glum"):
        pytest.importorskip("glum")


@pytest.fixture(scope="session")
def data_folder():
    folder = os.environ.get("L0GLM_DATA")
    if not folder:
        pytest.skip("set L0GLM_DATA to the folder of real data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def real_data(data_folder):
    """Loads a data set by name, as a dict of arrays."""

    def load(name):
        with np.load(data_folder / f"{name}.npz") as arrays:
            return dict(arrays)

    return load


@pytest.fixture
def rng():
    return np.random.default_rng(0)
