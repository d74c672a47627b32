"""How clearly groups of rows lie apart: the gap between two, in long steps of the one that moves faster."""

import numpy as np
from scipy.special import expit
from sklearn.metrics import euclidean_distances, pairwise_distances_argmin_min

from skgmn._data.validation import Rows
from skgmn._geometry.vectors import TINY

LEAST_CLEARANCE = 1.2
"""A smaller gap is no more than a step. Unrelated clips have over 1.7 nineteen times in twenty."""

LONG_STEP = 0.9
"""The quantile, of the distances to a row's second nearest, that is a long step."""

PROBES = 200
"""The rows of a group that are enough to measure it."""

SHARPNESS = 4.0
"""What an e-fold of clearance adds to the log odds that groups are rightly told apart."""


def clearances(table: Rows, groups: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """For each of several groups of row numbers, its clearance from the nearest other, and which that is."""
    labels = np.full(table.shape[0], -1)
    for label, rows in enumerate(groups):
        labels[rows] = label
    gaps = np.empty(len(groups))
    steps = np.empty(len(groups))
    nearest = np.empty(len(groups), np.int64)
    for label, rows in enumerate(groups):
        apart = euclidean_distances(table[rows[:: 1 + len(rows) // PROBES]], table)
        steps[label] = np.quantile(np.sort(apart[:, rows], axis=1)[:, min(2, len(rows) - 1)], LONG_STEP)
        outsider = np.where((labels >= 0) & (labels != label), apart.min(axis=0), np.inf).argmin()
        gaps[label] = pairwise_distances_argmin_min(table[[outsider]], table[rows])[1][0]
        nearest[label] = labels[outsider]
    return gaps / (np.maximum(steps, steps[nearest]) + TINY), nearest


def sureness(clearance: np.ndarray) -> np.ndarray:
    """The share of its reliability that a group keeps. One that is wrongly parted is still half in order."""
    return (1 + expit(SHARPNESS * np.log(clearance / LEAST_CLEARANCE + TINY))) / 2
