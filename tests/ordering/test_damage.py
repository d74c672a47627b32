"""Damaged rows: copies, wrecks, unsteady frames and noisy columns; and clean rows, which are left alone."""

import pickle

import cv2
import numpy as np
import pytest
from scipy import ndimage

from shapes import helix, pan
from skgmn import GenerativeMarkovOrderer
from skgmn._common.device import CPU
from skgmn._geometry.damage import mender
from skgmn._geometry.damage.mender import mend_together, merge_copies
from skgmn._geometry.paths import quick_path, squared_distances
from skgmn.datasets import load_cockatoo, load_mri
from skgmn.metrics import kendall_score

N = 60
T = np.arange(N)


def orderer(**parameters):
    return GenerativeMarkovOrderer(hidden_layer_sizes=(2,), random_state=0, **parameters)


def flat(images):
    return images.reshape(len(images), -1)


def mended(rows):
    return mend_together(flat(rows), rows.shape[1:], CPU)


def true_links(rows):
    return np.mean(np.abs(np.diff(quick_path(squared_distances(rows)))) == 1)


def scene(n=N, seed=0):
    """A still, textured ground before which another texture slowly changes."""
    rng = np.random.default_rng(seed)
    ground = ndimage.gaussian_filter(rng.normal(size=(36, 44)), 1.5)
    changing = ndimage.gaussian_filter(rng.normal(size=(n, 36, 44)), (2, 1.5, 1.5))
    return (0.5 + 0.12 * ground / ground.std() + 0.03 * changing / changing.std()).clip(0, 1)


def thumbnail(frame):
    small = cv2.resize(np.uint8(255 * frame), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    stored = cv2.imdecode(
        cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 85])[1], cv2.IMREAD_UNCHANGED
    )
    return cv2.resize(stored, frame.shape[::-1]) / 255


def damaged(frames, kind):
    rng = np.random.default_rng(1)
    some = rng.random((len(frames), 1, 1)) < 0.4
    if kind == "shift":
        return np.array([ndimage.shift(frame, rng.uniform(-1, 1, 2), mode="nearest") for frame in frames])
    if kind == "turn":
        return np.array(
            [ndimage.rotate(f, rng.uniform(-3, 3), reshape=False, mode="nearest") for f in frames]
        )
    if kind == "exposure":
        return np.minimum(frames * rng.lognormal(0.1, 0.1, some.shape), 1)
    if kind == "focus":
        return np.where(some, ndimage.gaussian_filter(frames, (0, 1.2, 1.2)), frames)
    return frames + 0.3 * some * (np.add.outer(np.arange(36), np.arange(44)) % 22 < 3)


@pytest.fixture(scope="module")
def slices():
    images = load_mri().images[20:80].astype(float)
    return images / images.max()


@pytest.mark.parametrize("family", ["shift", "turn", "exposure", "focus", "learnt"])
def test_each_kind_of_unsteadiness_is_found_and_removed(family):
    frames = damaged(scene(), family)
    found, table = mended(frames)
    assert family in found.steadier.families
    assert true_links(frames) < 0.75
    assert true_links(table) > 0.95


def test_a_later_frame_is_mended_by_itself():
    frames = damaged(scene(), "shift")
    found, table = mended(frames)
    again = found.mend(flat(frames[:12]), CPU)
    np.testing.assert_array_equal(squared_distances(again, table).argmin(axis=1), np.arange(12))
    np.testing.assert_allclose(found.mend(flat(frames[3:4]), CPU)[0], again[3], atol=1e-9)


def test_a_long_clip_is_mended_from_some_of_its_frames(monkeypatch):
    monkeypatch.setattr(mender, "MOST_ROWS", 45)
    assert true_links(mended(damaged(scene(), "exposure")).table) > 0.9


def test_large_colour_frames_with_a_changing_white_balance():
    frames = np.kron(scene(30), np.ones((2, 2)))[..., None]
    frames = frames * np.random.default_rng(0).normal(1, 0.05, (30, 1, 1, 3))
    table = mended(frames).table
    assert table.shape == flat(frames).shape
    assert true_links(table) == 1


def test_a_shaken_pan_keeps_its_motion():
    wall = ndimage.gaussian_filter(pan(1)[0][0].repeat(2, axis=1), 1)
    shifts = np.c_[0 * T, -1.2 * T] + np.random.default_rng(0).uniform(-0.5, 0.5, (N, 2)) * [2, 1]
    frames = np.array([ndimage.shift(wall, shift, mode="nearest")[8:44, 4:48] for shift in shifts])
    assert kendall_score(T, order=quick_path(squared_distances(mended(frames).table))) > 0.98


def test_shuffling_and_units_change_nothing():
    frames = damaged(scene(), "shift")
    rows = np.random.default_rng(0).permutation(N)
    np.testing.assert_allclose(
        mended(7 + 255 * frames[rows]).table, 7 + 255 * mended(frames).table[rows], 1e-6
    )


@pytest.mark.parametrize("what", ["scene", "slices", "bird", "sliding", "repeating fade"])
def test_clean_frames_are_left_alone(what, slices):
    fade = np.linspace(1, 0.3, N)[:, None, None]
    across = np.arange(40) - 8 - 0.4 * T[:, None, None]
    frames = {
        "scene": scene(),
        "slices": slices,
        "bird": load_cockatoo().images[:N],
        "sliding": np.exp(-(across**2 + (np.arange(32)[:, None] - 16) ** 2) / 20),
        "repeating fade": scene()[abs(2 * T - 59) - (T > 29)] * fade,
    }[what]
    assert mended(frames).mender is None
    assert merge_copies(flat(frames), frames.shape[1:])[1] is None


def test_a_fade_still_orders_a_still_scene():
    frames = scene()[0] * np.linspace(1, 0.3, N)[:, None, None]
    frames += np.random.default_rng(0).normal(0, 0.002, frames.shape)
    assert true_links(mended(frames).table) == 1


@pytest.mark.parametrize("flickers", [False, True])
def test_light_that_follows_the_scene_of_snapshots_is_no_damage(flickers):
    rng = np.random.default_rng(0)
    season = np.linspace(0, 1, N)
    snapshots = season[:, None, None] * scene()[0] + rng.normal(0, 0.02, (N, 36, 44))
    assert mender._light_tells_time(rng.permutation(season) if flickers else season, snapshots) != flickers


def test_a_flickering_scan_is_ordered_and_sampled_as_given(slices):
    rng = np.random.default_rng(0)
    frames = slices * rng.normal(1, 0.1, (N, 1, 1)) + rng.normal(0, 0.05, (N, 1, 1))
    model = pickle.loads(pickle.dumps(orderer().fit(frames)))
    assert kendall_score(T, order=model.order_) > 0.99
    assert model.metric_ == "euclidean"
    assert model.log_likelihood(frames, model.order_) == model.log_likelihood_
    np.testing.assert_array_equal(model.transform(frames), model.order_)
    drawn = model.sample(frames[30], 1, random_state=0)
    assert np.corrcoef(drawn[0], frames[30].ravel())[0, 1] > 0.8


@pytest.mark.parametrize("wreck", ["grey", "black", "noise"])
def test_a_wrecked_frame_goes_where_its_sound_part_belongs(wreck):
    frames = scene()
    for row, line in [(9, 20), (30, 24), (41, 16)]:
        frames[row, line:] = {"grey": 0.5, "black": 0, "noise": scene(seed=row)[0, line:]}[wreck]
    found, table = mended(frames)
    assert true_links(table) == 1
    assert squared_distances(found.mend(flat(frames[9:10]), CPU), flat(scene())).argmin() == 9


def test_copies_follow_their_best_version(slices):
    copied = T[::3]
    frames = np.r_[[thumbnail(frame) for frame in slices[copied]], slices, slices[:2]]
    model = orderer().fit(frames)
    n = len(copied)
    np.testing.assert_array_equal(model.duplicate_of_, np.r_[n + copied, [-1] * N, n, n + 1])
    places = np.argsort(model.order_)
    assert set(places[:n] - places[n + copied]) <= {1, 2}
    assert kendall_score(T, position=model.position_[n:-2]) == pytest.approx(1)
    np.testing.assert_array_equal(model.transform(frames), model.order_)


def test_a_thumbnail_whose_original_is_lost_is_no_copy(slices):
    frames = np.r_[np.delete(slices, 30, axis=0), [thumbnail(frame) for frame in slices[::3]]]
    worse = merge_copies(flat(frames), frames.shape[1:])[1]
    np.testing.assert_array_equal(worse[N - 1 :], T[::3] != 30)


def test_a_still_scene_is_no_set_of_copies(slices):
    frames = slices[np.r_[:20, [20] * 5, 21:40, [40] * 16]]
    frames = frames + np.random.default_rng(0).normal(0, 0.01, frames.shape)
    assert merge_copies(flat(frames), frames.shape[1:])[1] is None


def test_equal_rows_are_copies_unless_hints_part_them():
    X = helix(12)[0]
    X = np.r_[X, X[[3, 3]]]
    np.testing.assert_array_equal(orderer().fit(X).duplicate_of_, [-1] * 12 + [3, 3])
    parted = orderer().fit(X, sequences=[0] * 13 + [1])
    np.testing.assert_array_equal(parted.duplicate_of_, [-1] * 12 + [3, -1])


def motion(n=150):
    return np.sin(np.outer(np.linspace(0, 1, n), np.linspace(3, 12, 10)) + np.arange(10))


@pytest.mark.parametrize("most_rows", [600, 100])
def test_wild_cells_and_a_noisy_column_are_discounted(most_rows, monkeypatch):
    monkeypatch.setattr(mender, "MOST_ROWS", most_rows)
    X = np.c_[motion(), np.random.default_rng(0).normal(0, 0.7, 150)]
    X[[20, 50, 90, 120], [0, 3, 3, 7]] += [4, -5, 6, 1e9]
    found, table = mended(X)
    assert found.noisy.columns.tolist() == [10]
    np.testing.assert_allclose(table[:, :10], motion(), atol=0.1)
    assert true_links(table) > 0.97


def test_a_table_keeps_its_own_likelihood_and_euclidean_keeps_its_damage():
    X = motion(60)
    X[[20, 40], [0, 3]] += 5
    model = orderer().fit(X)
    assert kendall_score(T, order=model.order_) == pytest.approx(1)
    assert model.log_likelihood(X) < model.log_likelihood(motion(60)) - 10
    assert orderer(metric="euclidean").fit(X)._model.space.mender is None


@pytest.mark.parametrize("what", ["motion", "clock", "snapshots", "noise"])
def test_clean_tables_are_left_alone(what):
    rng = np.random.default_rng(0)
    turns = np.linspace(0, 30, 150)
    X = {
        "motion": motion(),
        "clock": np.c_[np.cos(turns), np.sin(turns), np.cos(2 * turns), turns / 10],
        "snapshots": motion() + rng.standard_t(3, (150, 10)) * 0.3,
        "noise": rng.normal(size=(150, 8)),
    }[what]
    assert mended(X).mender is None
