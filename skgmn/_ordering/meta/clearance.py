"""How clearly groups of rows lie apart: the gap between two, in long steps of the one that moves faster."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.metrics import euclidean_distances

from skgmn._data.validation import Rows
from skgmn._geometry.vectors import TINY

LEAST_CLEARANCE = 1.2
"""A smaller gap is no more than a step. Unrelated clips have over 1.7 nineteen times in twenty."""

APPROACH = 0.55
"""Stretches of one clip come nearer to each other than this share of their usual distance. Others do not."""

LONG_STEP = 0.9
"""The quantile, of the distances to a row's second nearest, that is a long step."""

PROBES = 200
"""The rows of a group that are enough to measure it."""

SHARPNESS = 4.0
"""What an e-fold of clearance adds to the log odds that groups are rightly told apart."""


class Gaps(NamedTuple):
    """Each group's ``clearance`` from the ``nearest`` other, and the gap's ``share`` of their distance."""

    clearance: np.ndarray
    nearest: np.ndarray
    share: np.ndarray

    @property
    def slight(self) -> np.ndarray:
        """A very fast clip is a mere step from anything, so the groups must also approach each other."""
        return (self.clearance < LEAST_CLEARANCE) & (self.share < APPROACH)


def gaps_between(table: Rows, groups: list[np.ndarray]) -> Gaps:
    """For several groups of row numbers."""
    labels = np.full(table.shape[0], -1)
    for label, rows in enumerate(groups):
        labels[rows] = label
    gaps, steps, usual = np.empty((3, len(groups)))
    nearest = np.empty(len(groups), np.int64)
    for label, rows in enumerate(groups):
        apart = euclidean_distances(table[rows[:: 1 + len(rows) // PROBES]], table)
        steps[label] = np.quantile(np.sort(apart[:, rows], axis=1)[:, min(2, len(rows) - 1)], LONG_STEP)
        outsider = np.where((labels >= 0) & (labels != label), apart.min(axis=0), np.inf).argmin()
        nearest[label] = labels[outsider]
        inward = euclidean_distances(table[[outsider]], table[rows])[0]
        outward = apart[apart[:, outsider].argmin(), groups[nearest[label]]]
        gaps[label] = inward.min()
        usual[label] = max(np.median(inward), np.median(outward))
    return Gaps(gaps / (np.maximum(steps, steps[nearest]) + TINY), nearest, gaps / (usual + TINY))


def sureness(clearance: np.ndarray) -> np.ndarray:
    """The share of its reliability that a group keeps. One that is wrongly parted is still half in order."""
    return (1 + expit(SHARPNESS * np.log(clearance / LEAST_CLEARANCE + TINY))) / 2
