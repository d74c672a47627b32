"""Images: overlap for photos, and pixels for frames."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from shapes import pan
from skgmn import GenerativeMarkovOrderer, load
from skgmn._common.settings import Run
from skgmn._geometry import overlap
from skgmn._geometry.keypoints import Matcher
from skgmn.datasets import load_cockatoo
from skgmn.metrics import kendall_score


def orderer(**parameters):
    return GenerativeMarkovOrderer(hidden_layer_sizes=(2,), random_state=0, **parameters)


def flat(images):
    return images.reshape(len(images), -1)


@pytest.fixture(scope="module")
def walk():
    photos, t = pan()
    return orderer().fit(photos), photos, t


def test_photos_are_ordered_by_their_overlap(walk):
    model, photos, t = walk
    assert model.metric_ == "overlap"
    assert kendall_score(t, order=model.order_) == pytest.approx(1)
    assert kendall_score(t, order=orderer(metric="euclidean").fit(photos).order_) < 0.8


def test_later_calls_repeat_the_fit(walk):
    model, photos, _ = walk
    model = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(model.transform(photos), model.order_)
    assert model.log_likelihood(photos, model.order_) == pytest.approx(model.log_likelihood_)
    placed = model.set_params(output="position").transform(photos[:3])
    np.testing.assert_allclose(placed[:, 0], model.position_[:3], atol=1e-4)


def test_a_choice_of_overlap_takes_no_method_away(walk):
    model, photos, t = walk
    before, last = model.order_[3:5]
    drawn = model.sample(photos[[before, last]], 3, random_state=0)
    assert drawn.shape == (3, photos[0].size)
    likest = np.corrcoef(drawn[0], flat(photos))[0, 1:].argmax()
    assert abs(t[likest] - t[last]) <= 2
    assert model.sample(photos[0], 0).shape == (0, photos[0].size)
    assert abs(t[model.walk(photos, last, 1)[0]] - t[last]) == 1
    assert model.transition_log_proba(photos[:2], photos).shape == (2, len(photos))
    assert np.isfinite(model.score(photos))


def test_photos_stored_in_format_2_can_be_sampled():
    folder = Path(__file__).parents[1] / "formats" / "2"
    photos = np.load(folder / "answers.npz")["photos.X"]
    drawn = load(folder / "photos.skgmn").sample(photos[0], 2, random_state=0)
    assert drawn.shape == (2, photos[0].size)
    assert photos.min() <= drawn.min() < drawn.max() <= photos.max()


def test_more_new_photos_than_can_be_matched_are_placed_among_the_fitted(walk, monkeypatch):
    model, photos, _ = walk
    monkeypatch.setattr(overlap, "LANDMARKS", 5)
    with pytest.warns(UserWarning, match="only with the fitted"):
        np.testing.assert_array_equal(model.transform(photos), model.order_)


def test_photos_of_another_walk_are_ordered(walk):
    photos, t = pan(seed=1)
    assert kendall_score(t, order=walk[0].transform(photos)) == pytest.approx(1)


def test_shuffling_units_colour_and_copies_change_nothing(walk):
    model, photos, t = walk
    rows = np.r_[np.random.default_rng(1).permutation(len(t)), 3]
    again = orderer(n_jobs=2).fit(np.repeat(1e6 + 255 * photos[rows, None], 3, axis=1))
    np.testing.assert_allclose(again.position_, model.position_[rows])


def test_hints_turn_photos_and_a_blank_one_does_no_harm(walk):
    _, photos, t = walk
    model = orderer().fit(np.r_[photos, 0 * photos[:1]], end=np.r_[t == 0, False])
    assert model.order_[-1] == t.argmin()
    assert kendall_score(-t, position=model.position_[:-1], signed=True) == pytest.approx(1)


def test_only_a_shortlist_of_pairs_is_matched(monkeypatch):
    monkeypatch.setattr(overlap, "SHORTLIST", 4)
    calls, match = [], Matcher.match
    monkeypatch.setattr(Matcher, "match", lambda *arguments: calls.append(1) or match(*arguments))
    photos, t = pan(30, step=20)
    fitted, table = overlap.Overlap.fit(flat(photos), photos.shape[1:], Run())
    assert len(calls) < 30 * 29 / 3
    assert kendall_score(t, position=table[:, 0]) > 0.95
    np.testing.assert_allclose(fitted.coordinates(flat(photos[:3]), Run()), table[:3], atol=1e-4)


def test_a_turned_photo_matches():
    photos, t = pan()
    here, beside, far = (photos[t == i][0] for i in (0, 1, 9))
    matcher = Matcher()
    here, beside, far = map(matcher.keypoints, (here, np.rot90(beside), far))
    assert matcher.match(here, beside) == matcher.match(beside, here) > 2 * overlap.CHANCE
    assert matcher.match(here, far) < overlap.CHANCE


def test_frames_keep_their_pixels_and_no_keypoints_are_sought(monkeypatch):
    monkeypatch.delattr(Matcher, "keypoints")
    frames = load_cockatoo().images[:24]
    model, literal = orderer().fit(frames), orderer(metric="euclidean").fit(frames)
    assert model.metric_ == "euclidean"
    assert model.log_likelihood_ == literal.log_likelihood_


def test_unrelated_images_keep_their_pixels():
    images = np.array([pan(1, seed)[0][0] for seed in range(6)])
    assert overlap.fit_if_photos(flat(images), images.shape[1:], Run()) is None


def test_a_flat_drawing_keeps_its_pixels_because_their_order_is_the_better(monkeypatch):
    down, across = np.mgrid[:48, :64]
    squares = (across / 64 - np.linspace(0.1, 0.87, 30)[:, None, None]) ** 2 + (down / 48 - 0.5) ** 2
    frames = np.rint(4.08 * np.exp(-squares / 0.03))
    monkeypatch.setattr(overlap, "DETAILED", 0)
    monkeypatch.setattr(overlap.PhotoIndex, "overlaps", lambda index: True)
    assert overlap.fit_if_photos(flat(frames), frames.shape[1:], Run()) is None


@pytest.mark.parametrize("side", [14, 56])
def test_a_figure_that_slides_about_keeps_its_pixels(side):
    figure, frames = pan(1)[0][0, :side, :side], np.zeros((8, 120, 120))
    for i, frame in enumerate(frames):
        frame[4 + 7 * i :, 60 - 7 * i :][:side, :side] = figure
    assert overlap.fit_if_photos(flat(frames), frames.shape[1:], Run()) is None


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.eye(5, 4096), "needs images.*shape \\(4096,\\)"),
        (np.ones((5, 8, 8)), "32 pixels a side"),
        (np.ones((3, 40, 40)) * np.arange(3)[:, None, None], "no detail"),
    ],
)
def test_overlap_needs_pictures(X, message):
    with pytest.raises(ValueError, match=message):
        orderer(metric="overlap").fit(X)


def test_too_many_photos_are_refused_at_once(monkeypatch):
    monkeypatch.setattr(overlap, "LANDMARKS", 5)
    monkeypatch.delattr(Matcher, "keypoints")
    with pytest.raises(ValueError, match="up to 5 distinct images"):
        orderer(metric="overlap").fit(pan()[0])
