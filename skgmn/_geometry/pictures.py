"""Rows that are pictures: their grey levels, and whether their pixels line up."""

import numpy as np
from PIL import Image
from scipy.ndimage import uniform_filter
from sklearn.preprocessing import normalize

from skgmn._data.table import distinct_rows

Shape = tuple[int, ...]

MOST_CHANNELS = 4

SMALLEST_FRAME = 16
"""Rows with a shorter side than this are no frames to ``"auto"``, but poses or windows of a signal."""

THUMBNAIL_SIDE = 24
"""At about this size grain has averaged out, and a shift of a twentieth of the picture shows."""

PROBES = 200
"""Pictures whose likest are looked for."""


def channel_axes(shape: Shape) -> tuple[int, ...] | None:
    """Which axis of one picture holds its channels, if any does; ``None`` if it is no picture."""
    if len(shape) == 3 and min(shape[0], shape[2]) <= MOST_CHANNELS:
        return (2,) if shape[2] <= MOST_CHANNELS else (0,)
    return () if len(shape) == 2 else None


def shorter_side(shape: Shape) -> int:
    """In pixels; 0 if rows of this shape are no pictures."""
    axes = channel_axes(shape)
    return 0 if axes is None else int(np.delete(shape, list(axes)).min())


def are_frames(shape: Shape) -> bool:
    """Whether rows of this shape are taken for pictures when the user has not said so."""
    return shorter_side(shape) >= SMALLEST_FRAME


def grey(row: np.ndarray, shape: Shape) -> np.ndarray:
    """The picture as float64 levels in 0..1, whatever its units and exposure."""
    picture = row.reshape(shape).mean(axis=channel_axes(shape), dtype=np.float64)
    return (picture - picture.min()) / (np.ptp(picture) or 1)


def alignment(rows: np.ndarray, shape: Shape) -> float:
    """How well a typical picture's detail correlates with that of its second likest, pixel by pixel.

    Frames of a clip have over 0.5. Photos taken a step apart have under 0.2, as unrelated ones do.
    """
    details = details_of(rows, shape)
    details = details[distinct_rows(details)[0]]
    if len(details) < 3:
        return 1.0
    likeness = details[:: 1 + len(details) // PROBES] @ details.T
    return float(np.median(np.partition(likeness, -3, axis=1)[:, -3]))


def details_of(rows: np.ndarray, shape: Shape) -> np.ndarray:
    """Each picture's detail as a unit vector, whose product with another's is their correlation."""
    sides = np.delete(shape, list(channel_axes(shape) or ()))
    size = np.maximum(1, np.rint(THUMBNAIL_SIDE * sides / np.sqrt(sides.prod()))).astype(int).tolist()
    down, across = (resampling(*pair, Image.Resampling.BOX) for pair in zip(sides, size, strict=True))
    small = np.array([down @ grey(row, shape) @ across.T for row in rows], np.float32)
    return normalize((small - uniform_filter(small, (1, 3, 3))).reshape(len(rows), -1))


def resampling(old: int, new: int, how: Image.Resampling) -> np.ndarray:
    """The (new, old) matrix by which Pillow resizes one axis."""
    identity = Image.fromarray(np.eye(old, dtype=np.float32))
    matrix = np.asarray(identity.resize((old, new), how), np.float64)
    return matrix / matrix.sum(axis=1, keepdims=True)
