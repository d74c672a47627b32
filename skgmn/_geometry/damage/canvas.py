"""Frames at the one size and in the one range at which damage is looked for."""

import dataclasses

import numpy as np
from PIL import Image

from skgmn._data.validation import Rows, as_dense, row_blocks
from skgmn._geometry.pictures import Shape, channel_axes, resampling

AREA = 64 * 72
"""Larger frames are shrunk to this many pixels, which order them as well as more do."""

TILES = 8
"""A frame is cut into this many tiles a side, each of which is sound or wrecked as a whole."""


@dataclasses.dataclass
class Canvas:
    """Rows of this ``shape`` become (n, channels, *``size``) frames, in which ``low`` is 0 and ``high`` 1."""

    shape: Shape
    size: tuple[int, int]
    low: float
    high: float

    @classmethod
    def of(cls, rows: np.ndarray, shape: Shape) -> "Canvas":
        sides = np.delete(shape, list(channel_axes(shape) or ()))
        zoom = min(1, np.sqrt(AREA / sides.prod()))
        height, width = np.maximum(np.rint(zoom * sides), TILES).astype(int).tolist()
        return cls(tuple(shape), (height, width), float(rows.min()), float(rows.max()))

    def frames(self, rows: Rows) -> np.ndarray:
        parts = []
        for block in row_blocks(*rows.shape):
            pictures = self._channels_first(as_dense(rows[block]).astype(np.float64))
            parts.append(_resize((pictures - self.low) / (self.high - self.low), self.size))
        return np.concatenate(parts)

    def rows(self, frames: np.ndarray) -> np.ndarray:
        """The inverse of `frames`, but for the detail that shrinking lost."""
        rows = np.empty((len(frames), np.prod(self.shape)))
        for block in row_blocks(*rows.shape):
            pictures = self._channels_first(rows[block])
            pictures[:] = self.low + (self.high - self.low) * _resize(frames[block], pictures.shape[2:])
        return rows

    def tiles(self, n_channels: int) -> np.ndarray:
        """The number of the tile that each value of a flattened frame lies in."""
        down, across = (np.arange(side) * TILES // side for side in self.size)
        return np.tile(np.add.outer(TILES * down, across).ravel(), n_channels)

    def _channels_first(self, rows: np.ndarray) -> np.ndarray:
        pictures = rows.reshape(-1, *self.shape)
        axes = channel_axes(self.shape)
        return np.moveaxis(pictures, 1 + axes[0], 1) if axes else pictures[:, None]


def _resize(frames: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    if frames.shape[2:] == size:
        return frames
    down, across = map(resampling, frames.shape[2:], size, [Image.Resampling.BILINEAR] * 2)
    return down @ frames @ across.T
