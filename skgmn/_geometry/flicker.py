"""Frames held at one mean and contrast, as models stored in format 2 hold them."""

import dataclasses

import numpy as np

from skgmn._data.validation import Rows, as_dense, row_blocks


@dataclasses.dataclass
class Flicker:
    """Steady frames have one ``mean`` and ``contrast`` over the ``pixels`` that vary.

    Flicker pushes more of some frames than of others into black or white. So each is first clipped to its
    own ``quantiles``, as the worst ones already are.
    """

    pixels: np.ndarray
    quantiles: np.ndarray
    mean: float
    contrast: float
    faintest: float

    def steady(self, rows: Rows) -> np.ndarray:
        """The frames without their flicker, in float64."""
        steadied = as_dense(rows).astype(np.float64)
        for block in row_blocks(*rows.shape):
            levels, patterns = _split(_clip(steadied[block, self.pixels], self.quantiles))
            steadied[block, self.pixels] = (
                self.mean + np.minimum(self.contrast, levels[:, 1:] / self.faintest) * patterns
            )
        return steadied


def _clip(frames: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    return frames.clip(*np.quantile(frames, quantiles, axis=1, keepdims=True))


def _split(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 2) levels and the patterns. A blank frame has the pattern zero."""
    mean = frames.mean(axis=1, keepdims=True)
    contrast = frames.std(axis=1, keepdims=True)
    blank = np.ptp(frames, axis=1, keepdims=True) == 0
    return np.c_[mean, contrast], (frames - mean) / np.where(blank, np.inf, contrast)
