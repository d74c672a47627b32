import gc
import os
from pathlib import Path
from unittest import mock

import pytest
import torch
from hypothesis import HealthCheck, settings
from sklearn.utils import check_random_state

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "cuda: needs a CUDA device")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")


@pytest.fixture(scope="session")
def data_folder():
    """The real data that cannot ship with the package."""
    folder = Path(os.environ.get("SKGMN_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the benchmark data is absent; point SKGMN_DATA at its folder")
    return folder


@pytest.fixture(autouse=True, scope="session")
def other_seeds():
    """SKGMN_SEED=1 and so on shifts every ``random_state``, to find tests that rest on one seed's luck."""
    shift = int(os.environ.get("SKGMN_SEED", 0))

    def shifted(state):
        return check_random_state(state + shift if isinstance(state, int) else state)

    with mock.patch("skgmn._data.validation.check_random_state", shifted):
        yield


@pytest.fixture
def unshifted_seeds(monkeypatch):
    """For a test that repeats the draws itself, or in another process."""
    monkeypatch.setattr("skgmn._data.validation.check_random_state", check_random_state)


@pytest.fixture
def brief_training(monkeypatch):
    """End each gradient loop early, for a test that does not judge what the network learns."""
    monkeypatch.setattr("skgmn._common.training.progress", lambda steps, *_: steps[:25])


def pytest_collection_finish():
    gc.freeze()  # or every full collection, which Hypothesis asks for, searches all of torch
