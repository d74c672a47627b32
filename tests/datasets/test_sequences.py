from importlib.resources import files

import numpy as np
import pytest
from scipy.ndimage import center_of_mass

from skgmn.datasets import load_cockatoo, load_mri, make_moving_digits


@pytest.mark.parametrize(("load", "shape"), [(load_cockatoo, (280, 45, 80)), (load_mri, (181, 53, 64))])
def test_a_shipped_set_is_in_its_true_order(load, shape):
    clip = load()
    assert clip.images.shape == shape
    assert (clip.data == clip.images.reshape(shape[0], -1)).all()
    assert clip.data.min() >= 0
    assert 0.9 < clip.data.max() <= 1
    assert (clip.times == np.arange(shape[0])).all()
    gaps = [np.linalg.norm(clip.data[lag:] - clip.data[:-lag], axis=1).mean() for lag in (1, 2, 4, 8)]
    assert gaps == sorted(gaps)
    assert "BSD" in clip.DESCR


def test_the_notices_ship_with_the_data():
    notice = (files("skgmn.datasets") / "data" / "NOTICE").read_text()
    assert "imageio contributors" in notice
    assert "Chris Rorden" in notice


def test_moving_digits_are_labelled_and_repeatable():
    clips = make_moving_digits(3, n_frames=5, size=24, random_state=0)
    assert clips.images.shape == (15, 24, 24)
    assert (clips.data == clips.images.reshape(15, -1)).all()
    assert clips.data.min() == 0
    assert 0.5 < clips.data.max() <= 1
    assert list(clips.times) == [0, 1, 2, 3, 4] * 3
    assert list(clips.sequences) == [0] * 5 + [1] * 5 + [2] * 5
    assert (make_moving_digits(3, n_frames=5, size=24, random_state=0).data == clips.data).all()
    assert (make_moving_digits(3, n_frames=5, size=24, random_state=1).data != clips.data).any()


def test_a_digit_keeps_its_ink_and_its_speed_and_bounces():
    frames = make_moving_digits(1, n_frames=100, n_digits=1, random_state=0).images
    np.testing.assert_allclose(frames.sum(axis=(1, 2)), frames[0].sum())
    steps = np.diff([center_of_mass(frame) for frame in frames], axis=0)
    speeds = np.linalg.norm(steps, axis=1)
    assert np.median(speeds) == pytest.approx(0.1 * (32 - 14))
    assert speeds.max() == pytest.approx(np.median(speeds))
    assert (np.sign(steps.min(axis=0)) == -np.sign(steps.max(axis=0))).all()


def test_own_digits_may_be_flat_and_in_any_range():
    digits = np.random.default_rng(0).integers(256, size=(4, 28, 28), dtype=np.uint8)
    expected = make_moving_digits(2, digits=digits, random_state=0).data
    for form in (digits.reshape(4, -1), digits / 255, list(digits)):
        np.testing.assert_allclose(make_moving_digits(2, digits=form, random_state=0).data, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_sequences": 0}, "n_sequences"),
        ({"n_frames": 0}, "n_frames"),
        ({"size": 2}, "size"),
        ({"digits": np.ones((3, 10))}, "digits has shape"),
        ({"digits": np.ones((3, 8, 8))}, "blank"),
        ({"digits": np.full((3, 8, 8), np.nan)}, "digits contains NaN"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        make_moving_digits(**options)
