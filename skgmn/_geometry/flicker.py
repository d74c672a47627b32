"""Frames whose gain and offset jump from one to the next, and the same frames held steady.

A frame is its *levels*, the mean and the contrast, and its *pattern*, which is what remains. Flicker
changes only the levels, and is told from a fade by not lying between those of the frames on either side.
"""

import dataclasses

import numpy as np

from skgmn._data.table import distinct_rows
from skgmn._data.validation import Rows, as_dense, row_blocks
from skgmn._geometry.neighbours import nearest_rows

SAMPLE_PIXELS, SAMPLE_FRAMES, FEWEST_FRAMES = 1024, 2000, 8

BETWEEN, MOVING = 1.14, 0.2
"""A pattern lies between its two nearest if they are this many times as far from each other as from it.

Unless this share of them do, the patterns hold no path, and the levels may be all that there is.
"""

SMOOTH, REPEATING = 0.4, 1.5
"""Flickering levels miss the middle of their neighbours' by about 0.87 of the neighbours' difference.

Those of a fade miss it by less. Where a fading scene repeats, the neighbours are of another pass: far more.
"""

HARMFUL = 0.1
"""And that matters if they miss it by this share of a step of the pattern."""

FAINTEST = 0.25
"""Frames are amplified as if they had at least this share of the usual contrast: the rest is mostly grain."""

CLIPPED_FRAMES = 0.95
"""Clipping is matched up to that of this share of the frames. The last few may be blank."""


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


def find_flicker(rows: np.ndarray) -> Flicker | None:
    """How to steady these frames, or ``None`` if they do not flicker enough to matter."""
    pixels = np.flatnonzero(rows.max(axis=0) > rows.min(axis=0))
    rng = np.random.default_rng(0)
    if len(pixels) < FEWEST_FRAMES:
        return None
    sample = rows[:, np.sort(rng.permutation(pixels)[:SAMPLE_PIXELS])]
    frames = distinct_rows(sample)[0]
    sample = sample[frames[:: 1 + len(frames) // SAMPLE_FRAMES]].astype(np.float64)
    sample = sample[np.ptp(sample, axis=1) > 0]
    if len(sample) < FEWEST_FRAMES:
        return None
    quantiles = _clipping(sample, rng)
    levels, patterns = _split(_clip(sample, quantiles))
    if not _flickers(levels, patterns, rng):
        return None
    mean, contrast = np.median(levels, axis=0)
    return Flicker(pixels, quantiles, float(mean), float(contrast), FAINTEST)


def _clipping(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The quantiles to clip at. A black background is no clipping: the straightest path decides."""
    shares = [(frames == end).mean(axis=1) for end in (frames.min(), frames.max())]
    black, white = np.quantile(shares, CLIPPED_FRAMES, axis=1).round(2)
    choices = np.unique([[0, 1], [black, 1], [0, 1 - white], [black, 1 - white]], axis=0)
    if len(choices) == 1:
        return choices[0]
    return max(choices, key=lambda ends: _straightness(_split(_clip(frames, ends))[1], rng)[1].mean())


def _clip(frames: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    return frames.clip(*np.quantile(frames, quantiles, axis=1, keepdims=True))


def _straightness(patterns: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each pattern's two nearest, and their distance from each other over the farther one's from it."""
    near, distances = nearest_rows(patterns, 2, rng)
    across = np.linalg.norm(patterns[near[:, 0]] - patterns[near[:, 1]], axis=1)
    return near, across / (distances[:, 1] + 1e-3)  # equal patterns differ by less, in float32


def _split(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 2) levels and the patterns. A blank frame has the pattern zero."""
    mean = frames.mean(axis=1, keepdims=True)
    contrast = frames.std(axis=1, keepdims=True)
    blank = np.ptp(frames, axis=1, keepdims=True) == 0
    return np.c_[mean, contrast], (frames - mean) / np.where(blank, np.inf, contrast)


def _flickers(levels: np.ndarray, patterns: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether the levels jump both among the frames of likest pattern and among the likest frames.

    A scene that repeats many times while it fades jumps only among the first.
    """
    near, straightness = _straightness(patterns, rng)
    between = straightness > BETWEEN
    if between.mean() < MOVING:
        return False
    levels = (levels - [levels[:, 0].mean(), 0]) / levels[:, 1].mean()

    def jumps(frames: np.ndarray, sides: np.ndarray, least: float) -> bool:
        before, after = levels[sides[frames].T]
        misses = np.linalg.norm(levels[frames] - (before + after) / 2, axis=1)
        steps = levels[frames, 1] * (patterns[frames] - patterns[sides[frames, 0]]).std(axis=1)
        across = np.median(np.linalg.norm(after - before, axis=1))
        rough = least * across < np.median(misses) < REPEATING * across
        return bool(rough and np.median(misses - HARMFUL * steps) > 0)

    # The less of a path the patterns hold, as in a time-lapse, the more the levels are needed.
    if not jumps(np.flatnonzero(between), near, max(SMOOTH, 1 - between.mean())):
        return False
    near = nearest_rows(levels[:, :1] + levels[:, 1:] * patterns, 2, rng)[0]
    return jumps(np.arange(len(near)), near, SMOOTH)
