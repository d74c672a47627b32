"""Telling paths from noisy snapshots, for ``method="auto"``.

A search can make any rows look close to the next one, but it cannot make them keep moving away. So the test
is whether distance still grows from two links to three and four. Only its sign counts, which grain on the
frames of a video does not change.
"""

import numpy as np
from sklearn.metrics import euclidean_distances

from skgmn._data.table import Batch
from skgmn._ordering.path.linear import CandidateOrders

CHANCE, CHANCE_IN_FEW_DIMENSIONS = 0.57, 0.3
"""A path through noise recedes less often than the first, plus the second over the root of its dimension.

In a plane even a path through noise seldom turns back on itself.
"""

SHORT = 12
"""In a sequence of fewer rows, four links span too much of the motion to be expected to recede."""

SHORT_CHANCE = 0.75
"""Among several short sequences two links are tested. A path through noise recedes less often than this."""

CLIP = 50
"""Sequences of up to this many rows that keep to themselves are clips: no one curve passes through them all.

Longer ones are taken for batches of snapshots, whose offsets the curve's noise can absorb.
"""

APART = 0.15
"""Longer sequences that differ in shape too need to recede this much less often."""

COMPARED_ROWS, SURPRISE = 1000, 4.0
"""The rows on which that is counted, and the standard deviations by which the count must exceed chance."""

WINDOWS = 5000
"""Stretches of one sequence that are looked at."""


def prefers_curve(batch: Batch, own: list[CandidateOrders]) -> bool:
    """Whether noise outweighs the step, so that the paths only thread the noise.

    ``batch.table`` is the canonical table, with at least four rows. ``own`` has an entry per sequence:
    ``ranked[0]`` is its best path, and ``cloud.points`` holds its rows as principal components. Sequences
    whose times dictate their whole order never come here.
    """
    length = np.median([len(found.cloud) for found in own]) if len(own) > 1 else np.inf
    apart = len(own) > 1 and _keep_apart(batch, centred=length > CLIP)
    if apart and length <= CLIP:
        return False
    margins = [np.zeros(0)]
    for found in own:
        points, path = found.cloud.points, found.ranked[0]
        if length < SHORT:
            margins.append(recedes(points, path, 2) - SHORT_CHANCE)
        elif len(path) > 3:
            chance = CHANCE + CHANCE_IN_FEW_DIMENSIONS / np.sqrt(step_dimension(points, path))
            margins += [recedes(points, path, n_links) - chance for n_links in (3, 4)]
    return bool((np.concatenate(margins) + APART * apart).sum() < 0)


def recedes(points: np.ndarray, path: np.ndarray, n_links: int) -> np.ndarray:
    """For stretches of ``n_links`` links: are the ends farther apart than with either end link dropped?"""
    first = _windows(len(path) - n_links)

    def apart(a: int, b: int) -> np.ndarray:
        return np.linalg.norm(points[path[first + a]] - points[path[first + b]], axis=1)

    return apart(0, n_links) > np.maximum(apart(0, n_links - 1), apart(1, n_links))


def step_dimension(points: np.ndarray, path: np.ndarray) -> float:
    """Over how many directions the steps of ``path`` spread: the participation ratio of their scatter."""
    first = _windows(len(path) - 1)
    steps = points[path[first + 1]] - points[path[first]]
    steps /= np.linalg.norm(steps, axis=1, keepdims=True) + 1e-100
    return max(1.0, len(steps) ** 2 / max(float(((steps.T @ steps) ** 2).sum()), 1.0))


def _keep_apart(batch: Batch, centred: bool) -> bool:
    """Whether a row's nearest row is in its own sequence, far more often than if all sampled one curve.

    With ``centred``, each sequence's mean is removed first, and long sequences are thinned.
    """
    some = slice(None, None, 1 + len(batch.hints) // COMPARED_ROWS) if centred else slice(COMPARED_ROWS)
    labels, distances = batch.hints.sequences[some], euclidean_distances(batch.table[some], squared=True)
    if centred:
        same = labels[:, None] == labels
        centring = np.eye(len(labels)) - same / same.sum(axis=1)
        gram = -centring @ distances @ centring
        distances = gram.diagonal() - 2 * gram
    np.fill_diagonal(distances, np.inf)
    chance = (np.bincount(labels)[labels] - 1).sum() / (len(labels) - 1)
    return bool((labels[distances.argmin(axis=1)] == labels).sum() > chance + SURPRISE * np.sqrt(chance))


def _windows(count: int) -> np.ndarray:
    return np.arange(0, count, 1 + max(count, 0) // WINDOWS)
