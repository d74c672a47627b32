"""Whatever holds a user's images, as batches of one size and one scale."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from scipy import sparse
from sklearn.utils import gen_batches
from torch import Tensor
from torch.nn import functional

from skgmn._common.progress import progress
from skgmn._data.validation import as_frames
from skgmn._vision.files import read_pixels, read_shape

Shape = tuple[int, int, int]
"""Height, width and channels."""

BATCH_PIXELS = 2**18
"""Pixels in one batch. A network's first layer holds some 64 numbers for each."""

LUMA = (0.299, 0.587, 0.114)
"""ITU-R 601, as in Pillow."""

_READ = str | os.PathLike | Image.Image


class Images:
    """A checked sequence of arrays, files or Pillow images. Files are decoded one at a time, on demand."""

    def __init__(self, X: Any) -> None:
        self.items = _as_items(X)
        self.shapes = np.array([self._shape(index) for index in range(len(self.items))])

    def __len__(self) -> int:
        return len(self.items)

    def typical_shape(self) -> Shape:
        """The median height and width, in colour if any image is."""
        height, width = np.sort(self.shapes[:, :2], axis=0)[len(self) // 2]
        return int(height), int(width), int(self.shapes[:, 2].max())

    def batches(self, shape: Shape, verbose: int = 0) -> Iterator[tuple[slice, Tensor]]:
        """Each batch's place, and its float32 images of shape (n, channels, height, width)."""
        blocks = list(gen_batches(len(self), max(1, BATCH_PIXELS // (shape[0] * shape[1]))))
        for block in progress(blocks, "images", verbose):
            yield block, torch.cat([self.read(index, shape) for index in range(block.start, block.stop)])

    def read(self, index: int, shape: Shape) -> Tensor:
        """One image, of shape (1, channels, height, width)."""
        item, name = self.items[index], f"X[{index}]"
        pixels = read_pixels(item, name, shape[:2]) if isinstance(item, _READ) else _as_array(item, name)
        if pixels.dtype.kind == "f":
            _refuse_missing(pixels, f"{name}, {item}," if isinstance(item, str | os.PathLike) else name)
        image = torch.from_numpy(np.array(np.atleast_3d(pixels), np.float32, order="C"))
        if pixels.dtype.kind in "iu":
            image /= 65535 if pixels.dtype.itemsize == 2 else 255
        if image.shape[2] in (2, 4):  # what is transparent shows white
            image = torch.lerp(image.new_ones(()), image[..., :-1], image[..., -1:])
        image = image.permute(2, 0, 1)[None]
        if image.shape[2:] != shape[:2]:
            image = functional.interpolate(image, shape[:2], mode="bilinear", antialias=True)
        if image.shape[1] > shape[2]:
            image = (image * image.new_tensor(LUMA)[:, None, None]).sum(1, keepdim=True)
        return image.expand(-1, shape[2], -1, -1)

    def _shape(self, index: int) -> Shape:
        item, name = self.items[index], f"X[{index}]"
        if isinstance(item, _READ):
            return read_shape(item, name)
        height, width, channels = np.atleast_3d(_as_array(item, name)).shape
        return height, width, 1 if channels < 3 else 3


def _as_items(X: Any) -> Sequence[Any]:
    if hasattr(X, "iloc"):
        X = (X.iloc[:, 0] if X.shape[1:] == (1,) else X).to_numpy()
    if (
        isinstance(X, _READ)
        or sparse.issparse(X)
        or not (hasattr(X, "__len__") and hasattr(X, "__getitem__"))
    ):
        raise TypeError(
            f"X must be an array of images, or a list of images or files, got {type(X).__name__}. "
            "For a folder, pass sorted(Path(folder).glob('*.png'))."
        )
    if not len(X):
        raise ValueError("X holds no images. Check the folder and the pattern that listed them.")
    return X


def _as_array(item: Any, name: str) -> np.ndarray:
    """An image as (h, w) or (h, w, c). One whose channels can only be its first axis is turned."""
    pixels = np.asarray(as_frames(item) if isinstance(item, Tensor) else item)
    if pixels.dtype.kind not in "biuf":
        raise TypeError(
            f"{name} must be an array of numbers, a file's path or a Pillow image, got {item!r:.60}."
        )
    if pixels.ndim == 3 and pixels.shape[2] > 4 >= pixels.shape[0]:
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim not in (2, 3) or not pixels.size or np.atleast_3d(pixels).shape[2] > 4:
        raise ValueError(
            f"{name} has shape {pixels.shape}, but an image is (height, width) or (height, width, channels), "
            "with at most 4 channels. Reshape flat rows, and put a single image in a list."
        )
    return pixels


def _refuse_missing(pixels: np.ndarray, name: str) -> None:
    bad = ~(np.abs(pixels) <= np.finfo(np.float32).max)
    if bad.any():
        row, column = np.argwhere(bad)[0][:2]
        raise ValueError(
            f"{name} contains NaN, infinity or a value beyond float32, first at row {row}, column {column}. "
            "Fill such pixels, with numpy.nan_to_num or an imputer."
        )


def shrunk(shape: Shape, side: int, shortest: int = 1) -> Shape:
    """``shape`` in proportion, with at most ``side`` squared pixels and no side under ``shortest``."""
    factor = min(1.0, side / (shape[0] * shape[1]) ** 0.5)
    height, width = (max(shortest, int(length * factor + 1e-9)) for length in shape[:2])
    return height, width, shape[2]
