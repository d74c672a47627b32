import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skgmn._common.settings import Run, Settings
from skgmn._data.hints import check_hints
from skgmn._data.table import Batch, Scaling
from skgmn._ordering.path.chain import rank_each
from skgmn._ordering.selection import prefers_curve, recedes, step_dimension
from skgmn.datasets import load_cockatoo, make_moving_digits


def choice(X, sequences=None):
    batch = Batch.of(X, Scaling.fit(X, True), check_hints(len(X), sequences=sequences))
    return "curve" if prefers_curve(batch, rank_each(batch, Settings(False, "student", 0), Run())) else "path"


def waves(times, n_columns, noise):
    rng = np.random.default_rng(0)
    clean = np.sin(times[:, None] * rng.uniform(1, 9, n_columns) + rng.uniform(0, 7, n_columns))
    return clean + noise * rng.normal(size=clean.shape)


@pytest.mark.parametrize("n_columns", [2, 10, 200])
def test_noise_beyond_the_step_makes_snapshots(n_columns):
    times = np.linspace(0, 1, 120)
    assert choice(waves(times, n_columns, 0.001)) == "path"
    assert choice(waves(times, n_columns, 0.4)) == "curve"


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


@given(st.integers(1, 12), st.integers(2, 4), st.integers(0, 99))
def test_recedes_agrees_with_its_definition(n, n_links, seed):
    rng = np.random.default_rng(seed)
    points, path = rng.normal(size=(n, 3)), rng.permutation(n)
    apart = np.linalg.norm(points[path, None] - points[path], axis=2)
    ends = [(i, i + n_links) for i in range(n - n_links)]
    expected = [apart[i, j] > max(apart[i + 1, j], apart[i, j - 1]) for i, j in ends]
    assert recedes(points, path, n_links).tolist() == expected


@pytest.mark.parametrize("dimension", [1, 2, 5])
def test_step_dimension_counts_the_directions_of_a_random_walk(dimension):
    walk = np.random.default_rng(0).normal(size=(2000, dimension)).cumsum(axis=0)
    assert step_dimension(np.pad(walk, ((0, 0), (0, 3))), np.arange(2000)) == pytest.approx(
        dimension, rel=0.02
    )
