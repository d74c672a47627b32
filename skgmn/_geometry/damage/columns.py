"""Columns that do not move with the rest, as a loose sensor's do.

Such a column spreads a path into a sheet. A clock beside a repeating motion does not follow the other columns
either, but with it the rows already form a path, and without it they form no better one.
"""

import dataclasses

import numpy as np

from skgmn._geometry.paths import along, excess, quick_path, squared_distances, straightness

N_FOLDS = 4
"""Each column is predicted from the rows that are nearest in the columns of the other folds."""

N_NEIGHBOURS = 3

UNEXPLAINED = 0.7
"""A suspect keeps this share of the error that random rows would leave."""

EVIDENCE = 0.015
"""The log of how much longer a typical step must be with the suspects than without."""

STRAIGHTER = 0.1
"""And how much the mean cosine between successive steps must rise without them."""

JUMPS = 18.0
"""It may even fall by as much if their squared steps sum to this many variances. A random walk's sum to 6."""

SMOOTH = 0.4
"""Where no column follows the others, the rest must be straighter than this, as scattered points are not."""

CROWDED = 1.3
"""In few columns even a path through noise is straight: up to this, over their number."""

TRIM = 0.01
"""The share of a column at either end that may be wild cells, which say nothing of the column."""

LEFT = 0.1
"""Together, discounted columns keep a spread of this share of a step."""


@dataclasses.dataclass
class NoisyColumns:
    """These ``columns`` are drawn towards their ``centres``, and keep this ``weight``."""

    columns: np.ndarray
    centres: np.ndarray
    weight: float

    def discount(self, rows: np.ndarray) -> np.ndarray:
        discounted = rows.copy()
        discounted[:, self.columns] = self.centres + self.weight * (rows[:, self.columns] - self.centres)
        return discounted


def find_noisy_columns(rows: np.ndarray) -> NoisyColumns | None:
    """Those of some distinct rows, if the others hold a better path without them."""
    rows = rows.clip(*np.quantile(rows, [TRIM, 1 - TRIM], axis=0))
    unexplained = _unexplained(rows)
    noisy = unexplained > UNEXPLAINED
    if guessed := noisy.mean() >= 0.5:  # among few columns, noise in one makes all hard to predict
        noisy = unexplained == unexplained.max()
    if not noisy.any() or (~noisy).sum() < 2:
        return None
    rest = rows[:, ~noisy]
    squares = squared_distances(rest)
    path = quick_path(squares)
    if straightness(rest, path) < max(SMOOTH * guessed, CROWDED / rest.shape[1]):
        return None
    plain = quick_path(squared_distances(rows))
    gain = straightness(rest, path) - straightness(rows, plain)
    variance = rows[:, noisy].var(axis=0).sum()
    jumps = (np.diff(rows[plain][:, noisy], axis=0) ** 2).sum() / variance
    if gain < (-STRAIGHTER if jumps > JUMPS else STRAIGHTER) or excess(squares, plain, path) < EVIDENCE:
        return None
    weight = LEFT * np.sqrt(np.quantile(along(squares, path), 0.25) / variance)
    return NoisyColumns(np.flatnonzero(noisy), np.median(rows[:, noisy], axis=0), min(1.0, float(weight)))


def _unexplained(rows: np.ndarray) -> np.ndarray:
    """For each column, how far it differs between neighbours in other columns, over between any two rows."""
    folds = np.arange(rows.shape[1]) % N_FOLDS
    misses = np.empty(rows.shape[1])
    for fold in np.unique(folds):
        squares = squared_distances(rows[:, folds != fold])
        nearest = np.argpartition(squares, N_NEIGHBOURS, axis=1)[:, :N_NEIGHBOURS]
        own = rows[:, folds == fold]
        misses[folds == fold] = np.abs(own[nearest] - own[:, None]).mean(axis=(0, 1))
    ranks = 2 * np.arange(len(rows)) - len(rows) + 1
    apart = 2 * ranks @ np.sort(rows, axis=0) / (len(rows) * (len(rows) - 1))  # Gini's mean difference
    return (misses / np.where(np.ptp(rows, axis=0) > 0, apart, np.inf)) ** 2
