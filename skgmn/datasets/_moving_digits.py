"""Simulated clips of bouncing digits."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from PIL import Image
from sklearn.utils import Bunch, check_scalar

from skgmn._data.validation import as_frames, check_rows, draw_seed

DIGIT_SHARE = 7 / 16
"""A digit's side over the frame's: Moving MNIST has 28 pixels in 64."""


def make_moving_digits(
    n_sequences: int = 100,
    *,
    n_frames: int = 20,
    n_digits: int = 2,
    size: int = 32,
    speed: float = 0.1,
    digits: Any = None,
    random_state: Any = None,
) -> Bunch:
    """Make clips in which digits move at constant speed and bounce off the walls, as in Moving MNIST.

    Each digit starts at a random place, in a random direction. Where digits overlap the brighter pixel
    shows. A clip played backwards is as likely as the clip, so nothing tells which way time runs.

    Parameters
    ----------
    n_sequences : int, default=100
        The number of clips.
    n_frames : int, default=20
        The frames in each.
    n_digits : int, default=2
        The digits in each.
    size : int, default=32
        The side of a frame in pixels, at least 4. A digit takes 7/16 of it.
    speed : float, default=0.1
        The distance moved in one frame, over the range in which a digit can move. Faster is harder to order.
    digits : array-like of shape (n_images, height, width), default=None
        The pictures to draw from, bright on a dark ground, in any range of values. Square ones may be
        flattened. By default, those of :func:`sklearn.datasets.load_digits`.
    random_state : int, RandomState, Generator or None, default=None
        Pass an integer to get the same clips again.

    Returns
    -------
    clips : :class:`~sklearn.utils.Bunch`
        data : ndarray of shape (n_sequences * n_frames, size * size)
            The flattened frames, clip after clip in true order, with values in 0..1.
        images : ndarray of shape (n_sequences * n_frames, size, size)
            The same values as pictures.
        times : ndarray of shape (n_sequences * n_frames,)
            Each frame's number within its clip.
        sequences : ndarray of shape (n_sequences * n_frames,)
            Each frame's clip.
        DESCR : str
            A description.

    Examples
    --------
    >>> from skgmn.datasets import make_moving_digits
    >>> clips = make_moving_digits(2, n_frames=3, random_state=0)
    >>> clips.images.shape
    (6, 32, 32)
    >>> clips.sequences
    array([0, 0, 0, 1, 1, 1])
    """
    for name, count in {"n_sequences": n_sequences, "n_frames": n_frames, "n_digits": n_digits}.items():
        check_scalar(count, name, Integral, min_val=1)
    check_scalar(size, "size", Integral, min_val=4)
    check_scalar(speed, "speed", Real, min_val=0)
    pictures = _check_digits(digits)
    darkest = float(pictures.min())
    brightest = float(pictures.max())
    rng = np.random.default_rng(draw_seed(random_state))
    side = round(DIGIT_SHARE * size)
    clips = np.zeros((n_sequences, n_frames, size, size))
    for clip in clips:
        for index in rng.integers(len(pictures), size=n_digits):
            picture = (pictures[index].astype(np.float64) - darkest) / (brightest - darkest)
            small = Image.fromarray(picture.astype(np.float32)).resize(
                (side, side), Image.Resampling.BILINEAR
            )
            down, across = (_shifts(track, side, size) for track in _bounce(n_frames, speed, rng))
            np.maximum(clip, down @ np.asarray(small) @ across.mT, out=clip)
    images = clips.clip(0, 1, out=clips).reshape(-1, size, size)
    return Bunch(
        data=images.reshape(len(images), -1),
        images=images,
        times=np.tile(np.arange(n_frames, dtype=np.float64), n_sequences),
        sequences=np.repeat(np.arange(n_sequences), n_frames),
        DESCR=f"{n_sequences} simulated clips of {n_frames} frames, {size} x {size} pixels. In each, "
        f"{n_digits} digit(s) move at constant speed and bounce off the walls.",
    )


def _check_digits(digits: Any) -> np.ndarray:
    if digits is None:
        from sklearn.datasets import load_digits  # slow to import

        return load_digits().images
    pictures = np.asarray(as_frames(digits, "digits"))
    side = round(pictures.shape[-1] ** 0.5) if pictures.ndim == 2 else 0
    if side > 1 and side**2 == pictures.shape[-1]:
        pictures = pictures.reshape(-1, side, side)
    if pictures.ndim != 3:
        raise ValueError(
            f"digits has shape {pictures.shape}. Give grey pictures, shaped (n_images, height, width)."
        )
    pictures = check_rows(None, pictures, name="digits").reshape(pictures.shape)
    if pictures.min() == pictures.max():
        raise ValueError("digits is blank: all its pixels are equal. Give pictures that show something.")
    return pictures


def _bounce(n_frames: int, speed: float, rng: np.random.Generator) -> np.ndarray:
    """``(2, n_frames)`` coordinates of a point that bounces in the unit square."""
    angle = rng.uniform(0, 2 * np.pi)
    straight = rng.random((2, 1)) + speed * np.outer([np.sin(angle), np.cos(angle)], np.arange(n_frames))
    return 1 - np.abs(straight % 2 - 1)


def _shifts(track: np.ndarray, side: int, size: int) -> np.ndarray:
    """``(n_frames, size, side)`` weights that put a digit's pixels at a place between the frame's."""
    places = (size - side) * track[:, None, None] + np.arange(side)
    return np.maximum(0, 1 - np.abs(np.arange(size)[:, None] - places))
