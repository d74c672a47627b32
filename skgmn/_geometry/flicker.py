"""Frames whose gain and offset jump from one to the next, and the same frames held steady.

A frame is its *levels*, the mean and the contrast, and its *pattern*, which is what remains. Flicker
changes only the levels, and is told from a fade by not lying between those of the frames on either side.
"""

import dataclasses

import numpy as np
from sklearn.linear_model import RidgeCV

from skgmn._data.table import distinct_rows
from skgmn._data.validation import Rows, as_dense, row_blocks
from skgmn._geometry.components import fit_components
from skgmn._geometry.neighbours import nearest_rows

SAMPLE_PIXELS, SAMPLE_FRAMES, FEWEST_FRAMES = 1024, 2000, 8

BETWEEN, MOVING = 1.3, 0.2
"""A pattern lies between its two nearest if theirs is this many times its own squared distance to either.

Unless this share of them do, the patterns hold no path, and the levels may be all that there is.
"""

ROUGHNESS = (0.4, 1.5)
"""Flickering levels miss the middle of their neighbours' by about 0.87 of the neighbours' difference.

Those of a fade miss it by less. Where a fading scene repeats, the neighbours are of another pass: far more.
"""

HARMFUL = 0.1
"""And that matters if they miss it by this share of a step of the pattern."""

N_COMPONENTS = 10
"""Steady levels follow from this many components of the pattern. More would learn the flicker."""


@dataclasses.dataclass
class Flicker:
    """On the ``pixels`` that vary, the steady mean and log contrast are ``pattern @ slopes + intercept``."""

    pixels: np.ndarray
    slopes: np.ndarray
    intercept: np.ndarray

    def steady(self, rows: Rows) -> np.ndarray:
        """The frames with the levels that their patterns usually have, in float64."""
        steadied = as_dense(rows).astype(np.float64)
        for block in row_blocks(*rows.shape):
            patterns = _split(steadied[block, self.pixels])[1]
            mean, log_contrast = (np.vecdot(patterns[:, None], self.slopes.T) + self.intercept).T[..., None]
            steadied[block, self.pixels] = mean + np.exp(log_contrast) * patterns
        return steadied


def find_flicker(rows: np.ndarray) -> Flicker | None:
    """How to steady these frames, or ``None`` if they do not flicker enough to matter."""
    pixels, rng = np.flatnonzero(rows.max(axis=0) > rows.min(axis=0)), np.random.default_rng(0)
    if len(pixels) < FEWEST_FRAMES:
        return None
    sample = rows[:, np.sort(rng.permutation(pixels)[:SAMPLE_PIXELS])]
    frames = distinct_rows(sample)[0]
    frames = frames[np.ptp(sample[frames].astype(np.float64), axis=1) > 0][
        :: 1 + len(frames) // SAMPLE_FRAMES
    ]
    if len(frames) < FEWEST_FRAMES or not _flickers(*_split(sample[frames]), rng):
        return None
    levels, patterns = _split(rows[np.ix_(frames, pixels)])
    components = fit_components(patterns, N_COMPONENTS, rng)
    ridge = RidgeCV(len(frames) * len(pixels) * np.logspace(-4, 1, 6), alpha_per_target=True)
    ridge.fit(components.project(patterns), np.c_[levels[:, 0], np.log(levels[:, 1])])
    slopes = components.axes @ ridge.coef_.T
    return Flicker(pixels, slopes, ridge.intercept_ - components.mean @ slopes)


def _split(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 2) levels and the patterns. A blank frame has the pattern zero."""
    values = frames.astype(np.float64)
    mean, contrast = values.mean(axis=1, keepdims=True), values.std(axis=1, keepdims=True)
    blank = np.ptp(values, axis=1, keepdims=True) == 0
    return np.c_[mean, contrast], (values - mean) / np.where(blank, np.inf, contrast)


def _flickers(levels: np.ndarray, patterns: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether the levels jump both among the frames of likest pattern and among the likest frames.

    A scene that repeats many times while it fades jumps only among the first.
    """
    near, distances = nearest_rows(patterns, 2, rng)
    across = np.linalg.norm(patterns[near[:, 0]] - patterns[near[:, 1]], axis=1)
    between = across**2 > BETWEEN * distances[:, 1] ** 2 + 1e-6
    if between.mean() < MOVING:
        return False
    levels = (levels - [levels[:, 0].mean(), 0]) / levels[:, 1].mean()

    def jumps(frames: np.ndarray, sides: np.ndarray) -> bool:
        before, after = levels[sides[frames].T]
        misses = np.linalg.norm(levels[frames] - (before + after) / 2, axis=1)
        steps = levels[frames, 1] * (patterns[frames] - patterns[sides[frames, 0]]).std(axis=1)
        least, most = np.multiply(ROUGHNESS, np.median(np.linalg.norm(after - before, axis=1)))
        return bool(least < np.median(misses) < most and np.median(misses - HARMFUL * steps) > 0)

    return jumps(np.flatnonzero(between), near) and jumps(
        np.arange(len(near)), nearest_rows(levels[:, :1] + levels[:, 1:] * patterns, 2, rng)[0]
    )
