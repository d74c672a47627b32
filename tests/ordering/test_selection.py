import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from skgmn import GenerativeMarkovOrderer
from skgmn._common.settings import Run, Settings
from skgmn._common.topology import LINE, LOOP
from skgmn._data.hints import Hints
from skgmn._geometry.cloud import Cloud
from skgmn._ordering.meta.selection import patches_are_snapshots, path_odds
from skgmn._ordering.methods.path.ranking import rank_orders
from skgmn._ordering.trust.evidence import weigh_links
from skgmn.datasets import load_cockatoo, make_moving_digits

pytestmark = pytest.mark.usefixtures("brief_training")


@pytest.fixture(autouse=True)
def untrained(monkeypatch):
    """The choice comes before any training."""
    monkeypatch.setattr("skgmn._transition.fitting.FEWEST_EXAMPLES", np.inf)


def choice(X, sequences=None):
    return GenerativeMarkovOrderer(random_state=0).fit(X, sequences=sequences).method_


def waves(times, n_columns, noise, seed=0):
    rng = np.random.default_rng(seed)
    clean = np.sin(times[:, None] * rng.uniform(1, 9, n_columns) + rng.uniform(0, 7, n_columns))
    return clean + noise * rng.normal(size=clean.shape)


@pytest.mark.parametrize("n_columns", [3, 10, 200])
def test_noise_beyond_the_step_makes_snapshots(n_columns):
    times = np.linspace(0, 1, 120)
    assert choice(waves(times, n_columns, 0.001)) == "path"
    assert choice(waves(times, n_columns, 0.4)) == "curve"


def test_noise_in_a_plane_mostly_makes_snapshots():
    """There even a path through noise seldom turns back. One choice may be close, but not their mean."""
    times = np.linspace(0, 1, 120)

    def mean_odds(noise):
        tables = (waves(times, 2, noise, seed).astype(np.float32) for seed in range(12))
        settings = Settings(False, "student", 0)
        return np.mean([path_odds(rank_orders(table, Hints.none(120), settings, Run())) for table in tables])

    assert mean_odds(0.4) < -0.3
    assert mean_odds(0.001) > 1


def test_grainy_or_sparse_frames_stay_a_path():
    frames = load_cockatoo().data[:100].astype(float)
    step = np.median(np.linalg.norm(np.diff(frames, axis=0), axis=1))
    grain = np.random.default_rng(0).normal(0, step / np.sqrt(frames.shape[1]), frames.shape)
    assert choice(frames + grain) == "path"
    assert choice(frames[::2]) == "path"


def test_a_table_of_columns_that_come_and_go_is_snapshots():
    rng = np.random.default_rng(0)
    response = np.exp(-50 * (rng.random((80, 1)) - rng.random(60)) ** 2)
    assert choice(rng.poisson(4 * response)) == "curve"


def test_clips_of_fast_motion_are_paths_but_batches_of_snapshots_are_not():
    clips = make_moving_digits(20, n_frames=48, random_state=0)
    assert choice(clips.data[::3], clips.sequences[::3]) == "path"
    assert choice(waves(np.random.default_rng(1).random(160), 20, 0.5), np.arange(160) % 5) == "curve"


def test_short_strokes_with_sharp_turns_are_paths():
    zigzag = np.array([[0, 3], [1, 3.4], [2, 3], [1.4, 2], [0.7, 1], [0, 0], [1.1, -0.1], [2.2, 0]])
    strokes = np.tile(zigzag, (20, 1)) + np.random.default_rng(0).normal(0, 0.1, (160, 2))
    assert choice(strokes, np.arange(160) // 8) == "path"


def test_a_process_that_soon_forgets_is_a_path():
    kicks = np.random.default_rng(0).normal(size=(200, 30)) * np.linspace(0.2, 1, 30)
    assert choice(lfilter([1], [1, -0.8], kicks, axis=0)) == "path"


def test_patches_of_many_rows_tell_snapshots_from_a_trajectory():
    times, settings = np.linspace(0, 1, 4000), Settings(False, "student", 0)
    assert patches_are_snapshots(waves(times, 20, 0.4), settings)
    assert not patches_are_snapshots(waves(30 * times, 20, 0.002), settings)


@given(st.integers(4, 30), st.sampled_from([LINE, LOOP]), st.integers(0, 99))
def test_evidence_agrees_with_its_definition_and_ignores_direction_and_units(n, topology, seed):
    rng = np.random.default_rng(seed)
    points, order = rng.normal(size=(n, 3)), rng.permutation(n)
    features = weigh_links(Cloud(points, 0), topology, order).features
    apart = np.linalg.norm(points[order, None] - points[order], axis=2)
    expected = [apart[i, i + 3] > max(apart[i + 1, i + 3], apart[i, i + 2]) for i in range(n - 3)]
    assert features["recedes"][1 : n - 2].tolist() == expected
    for name, values in weigh_links(Cloud(1024 * points, 0), topology, order[::-1]).features.items():
        turned = np.roll(values[::-1], -topology.closed) if np.ndim(values) else values
        np.testing.assert_allclose(turned, features[name], atol=1e-4, err_msg=name)
