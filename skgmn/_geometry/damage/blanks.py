"""The area of one level that a file cut short leaves in its frame."""

import dataclasses

import numpy as np
from scipy import ndimage


@dataclasses.dataclass(frozen=True)
class Blanks:
    """What counts as a blank area. A model keeps these numbers, since its answers depend on them."""

    level: float = 1e-4  # pixels that differ by less than this share of the range have one level
    least_area: float = 0.04  # as a share of the frame
    most_frames: float = 0.25  # where more of the frames have such areas, that is how they are drawn
    glance: int = 4  # areas are first looked for at every so many pixels
    n_compared: int = 24  # the frames that show which levels are usual at each pixel

    def areas(self, rows: np.ndarray, references: np.ndarray) -> np.ndarray:
        """For each frame, the flattened mask of its blank area. The rows of a table have none."""
        blank = np.zeros(rows.shape, bool)
        if rows.ndim == 4:
            usual = references[:: 1 + len(references) // self.n_compared, 0]
            shares = self._rarely_level(rows[:, 0], usual, self.glance).mean(axis=(1, 2))
            for i in np.flatnonzero(shares >= self.least_area):
                blank[i] = self._area(rows[i, 0], usual)
        return blank.reshape(len(rows), -1)

    def _area(self, pixels: np.ndarray, usual: np.ndarray) -> np.ndarray:
        rare = np.pad(self._rarely_level(pixels[None], usual, 1)[0], ((0, 1), (0, 1)), "edge")
        levels = pixels / self.level
        values, counts = np.unique(np.rint(levels[rare]), return_counts=True)
        area = rare & (np.abs(levels - values[counts.argmax()]) < 1)
        large = ndimage.binary_erosion(area, border_value=1).mean() >= self.least_area
        return ndimage.binary_dilation(area, iterations=2) & large

    def _rarely_level(self, frames: np.ndarray, usual: np.ndarray, stride: int) -> np.ndarray:
        """Where frames are level, at a value that few of the ``usual`` frames have there."""
        here = np.s_[:, :-1:stride, :-1:stride]
        pixels = frames[here]
        below = frames[:, 1::stride, :-1:stride]
        beside = frames[:, :-1:stride, 1::stride]
        slope = np.abs(below - pixels) + np.abs(beside - pixels)
        shared = sum(np.abs(pixels - other) < self.level for other in usual[here])
        return (slope < self.level) & (shared < self.most_frames * len(usual))


BLANKS = Blanks()
