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

from skgmn._common.progress import progress
from skgmn._data.validation import as_frames
from skgmn._files.image import read_pixels, read_shape
from skgmn._files.pixels import Shape, conformed, shrunk, typical_shape

__all__ = ["Images", "Shape", "shrunk"]

BATCH_PIXELS = 2**18
"""Pixels in one batch. A network's first layer holds some 64 numbers for each."""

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
        return typical_shape(self.shapes)

    def batches(self, shape: Shape, verbose: int = 0) -> Iterator[tuple[slice, Tensor]]:
        """Each batch's place, and its float32 images of shape (n, channels, height, width)."""
        blocks = list(gen_batches(len(self), max(1, BATCH_PIXELS // (shape[0] * shape[1]))))
        for block in progress(blocks, "images", verbose):
            yield block, torch.cat([self.read(index, shape) for index in range(block.start, block.stop)])

    def read(self, index: int, shape: Shape) -> Tensor:
        """One image, of shape (1, channels, height, width)."""
        item = self.items[index]
        name = f"X[{index}]"
        pixels = read_pixels(item, name, shape[:2]) if isinstance(item, _READ) else _as_array(item, name)
        image = conformed(pixels, shape, f"{name}, {item}," if isinstance(item, str | os.PathLike) else name)
        return torch.from_numpy(image).permute(2, 0, 1)[None]

    def _shape(self, index: int) -> Shape:
        item = self.items[index]
        name = f"X[{index}]"
        if isinstance(item, _READ):
            return read_shape(item, name)
        height, width, channels = np.atleast_3d(_as_array(item, name)).shape
        return height, width, channels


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
