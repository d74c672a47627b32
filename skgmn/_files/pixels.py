"""Arrays of pixels, of shape (height, width) or (height, width, channels)."""

import warnings
from collections.abc import Sequence

import numpy as np
from PIL import Image

Shape = tuple[int, int, int]
"""Height, width and channels."""

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
"""ITU-R 601, as in Pillow."""

BINNING_MARGIN = 3
"""Pillow's manual says that resizing from this many times the size looks the same as from the original."""

SIDEWAYS = (5, 6, 7, 8)
"""EXIF and TIFF orientations that swap height and width."""


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Undo an EXIF or TIFF orientation."""
    pixels = pixels.swapaxes(0, 1) if orientation in SIDEWAYS else pixels
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def full_scale(dtype: np.dtype) -> int:
    """The value that stands for white."""
    return (65535 if dtype.itemsize == 2 else 255) if dtype.kind in "iu" else 1


def on_white(pixels: np.ndarray, premultiplied: bool = False) -> np.ndarray:
    """Pixels whose last channel is opacity, as they look on white paper, at their own depth."""
    white = full_scale(pixels.dtype)
    colour = pixels[..., :-1]
    opacity = pixels[..., -1:] / np.float32(white)
    if (opacity == 1).all():
        return colour
    shown = colour * (1 if premultiplied else opacity) + white * (1 - opacity)
    return (shown if white == 1 else np.rint(np.minimum(shown, white))).astype(pixels.dtype)


def typical_shape(shapes: Sequence[Shape] | np.ndarray) -> Shape:
    """The median height and width, in colour if any image is."""
    table = np.asarray(shapes)
    height, width = np.sort(table[:, :2], axis=0)[len(table) // 2]
    return int(height), int(width), 3 if 3 in table[:, 2] else int(table[:, 2].max())


def shrunk(shape: Shape, side: float, shortest: int = 1) -> Shape:
    """``shape`` in proportion, with at most ``side`` squared pixels and no side under ``shortest``."""
    factor = min(1.0, side / (shape[0] * shape[1]) ** 0.5)
    height, width = (max(shortest, int(length * factor + 1e-9)) for length in shape[:2])
    return height, width, shape[2]


def binned(pixels: np.ndarray, shape: Shape) -> np.ndarray:
    """Large 8-bit pictures averaged over blocks, so that `conformed` has few floats to resize."""
    factor = min(pixels.shape[0] // shape[0], pixels.shape[1] // shape[1]) // BINNING_MARGIN
    channels = np.atleast_3d(pixels).shape[2]
    if factor < 2 or pixels.dtype != np.uint8 or channels not in (1, 3):
        return pixels
    image = Image.fromarray(pixels.reshape(pixels.shape[:2]) if channels == 1 else pixels)
    return np.asarray(image.reduce(factor))


def conformed(pixels: np.ndarray, shape: Shape, name: object) -> np.ndarray:
    """The image at ``shape``, in float32, with integers divided by their full scale."""
    if pixels.dtype.kind == "f":
        _refuse_missing(pixels, name)
    planes = [np.asarray(plane, np.float32, order="C") for plane in np.moveaxis(np.atleast_3d(pixels), 2, 0)]
    if pixels.shape[:2] != shape[:2]:
        planes = [
            np.asarray(Image.fromarray(p).resize(shape[1::-1], Image.Resampling.BILINEAR)) for p in planes
        ]
    return with_channels(np.dstack(planes) / np.float32(full_scale(pixels.dtype)), shape[2], name)


def with_channels(image: np.ndarray, channels: int, name: object) -> np.ndarray:
    """An (h, w, c) image with that many channels. Grey is repeated, and absent stains are dark."""
    if image.shape[2] in (2, 4) and channels in (1, 3) and channels < image.shape[2]:
        if (image[..., -1] != full_scale(image.dtype)).any():
            warnings.warn(
                f"Images of {image.shape[2]} channels are brought to {channels}, so the last is taken as "
                "transparency. If it is a stain, fit pixels or conv4 on such images alone.",
                UserWarning,
                stacklevel=2,
            )
        image = on_white(image)
    held = image.shape[2]
    if held == channels:
        return image
    if held == 1:
        return np.repeat(image, channels, axis=2)
    if (held, channels) == (3, 1):
        return (image * LUMA).sum(2, keepdims=True)
    if held > channels:
        raise ValueError(f"{name} has {held} channels, and the other images {channels}. Keep them apart.")
    return np.pad(image, ((0, 0), (0, 0), (0, channels - held)))


def viewable(pixels: np.ndarray, window: tuple[float, float], dtype: type = np.uint8) -> np.ndarray:
    """Grey (h, w) or RGB (h, w, 3) pixels for a screen, with ``window`` running from black to white.

    Two stains show as magenta and green. Stains after the third add to all colours.
    """
    image = np.atleast_3d(pixels)
    low, high = window
    if image.shape[2] == 2:
        image = image[..., [0, 1, 0]]
    elif image.shape[2] > 3:
        image = np.maximum(image[..., :3], image[..., 3:].max(2, keepdims=True))
    white = full_scale(np.dtype(dtype))
    if image.dtype != dtype or window != (0, white):
        shades = (image.astype(np.float32) - low) / (high - low or 1)
        image = np.rint(white * shades.clip(0, 1)).astype(dtype)
    return np.ascontiguousarray(image[..., 0] if image.shape[2] == 1 else image)


def _refuse_missing(pixels: np.ndarray, name: object) -> None:
    bad = ~(np.abs(pixels) <= np.finfo(np.float32).max)
    if bad.any():
        row, column = np.argwhere(bad)[0][:2]
        raise ValueError(
            f"{name} contains NaN, infinity or a value beyond float32, first at row {row}, column {column}. "
            "Fill such pixels, with numpy.nan_to_num or an imputer."
        )
