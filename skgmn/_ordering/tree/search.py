"""Choosing a tree's shape: span clusters, coarse and fine, and cut off the least clear tips in turn."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skgmn._geometry.clusters import k_means
from skgmn._ordering.tree.model import Mixture, em_round, rounded, whitening
from skgmn._ordering.tree.skeleton import Skeleton, Stretch
from skgmn._ordering.tree.tuning import TreeTuning


class Shape(NamedTuple):
    """A fitted tree, its ``merit`` in nats per row, and the ``clearances`` of its tips, if it forks."""

    mixture: Mixture
    merit: float
    clearances: np.ndarray


def find_shapes(
    points: np.ndarray, start: np.ndarray, tuning: TreeTuning, rng: np.random.Generator
) -> list[Shape]:
    """The best tree that each start leads to, the best of all first."""
    most = max(len(points) // tuning.rows_per_cluster, min(len(np.unique(points, axis=0)), 4))
    shapes = [
        max(_prunings(points, start, _spanning(points, start, size, tuning, rng), tuning), key=_merit)
        for size in sorted({min(size, most) for size in tuning.starts})
    ]
    return sorted(shapes, key=_merit, reverse=True)


def _merit(shape: Shape) -> float:
    return shape.merit


def _spanning(
    points: np.ndarray, start: np.ndarray, n_clusters: int, tuning: TreeTuning, rng: np.random.Generator
) -> Mixture:
    """The shortest tree through the root and some clusters, spanned again once the noise is known."""
    centres, labels = k_means(points, n_clusters, 10, rng, spread_out=True)
    residuals = points - centres[labels]
    noise = rounded(residuals.T @ residuals / len(points), 3 * tuning.roundness, tuning)
    sizes = np.bincount(labels, minlength=len(centres))
    nodes = np.r_[[points[start].mean(axis=0)], centres[sizes >= min(2, np.median(sizes))]]
    mixture = _fitted(points, start, Skeleton.spanning(nodes, whitening(noise)), noise, tuning)
    skeleton = Skeleton.spanning(mixture.skeleton.nodes, mixture.whiten)
    return _fitted(points, start, _behind_marks(points, start, skeleton), mixture.noise, tuning)


def _behind_marks(points: np.ndarray, start: np.ndarray, skeleton: Skeleton) -> Skeleton:
    """Move the root back to the end of an arm of marked rows: they are a stage, with a length of its own."""
    ends = skeleton.nearest(points)[0]
    arms = [stretch for stretch in skeleton.stretches() if stretch.parent < 0]
    marked = [start[np.isin(ends, arm.nodes[1:])] for arm in arms]
    leads = [(2 * marks.sum() - len(marks)) * arm.is_tip for marks, arm in zip(marked, arms, strict=True)]
    behind = len(arms) > 1 and max(leads) > 0
    return skeleton.rooted_at(arms[np.argmax(leads)].nodes[-1]) if behind else skeleton


def _fitted(
    points: np.ndarray, start: np.ndarray, skeleton: Skeleton, noise: np.ndarray, tuning: TreeTuning
) -> Mixture:
    mixture = Mixture.on(skeleton, noise, tuning)
    for _ in range(tuning.rounds):
        mixture = em_round(points, start, mixture, tuning)
    return mixture


def _prunings(points: np.ndarray, start: np.ndarray, mixture: Mixture, tuning: TreeTuning) -> Iterator[Shape]:
    """Each tree whose tips are all clear enough, on the way to one whose tips are beyond doubt."""
    while True:
        rows, skeleton = points @ mixture.whiten, mixture.skeleton.mapped(mixture.whiten)
        tips = [stretch for stretch in skeleton.stretches() if stretch.is_tip]
        tips = tips if len(tips) > 1 else []
        ends, shares, _ = skeleton.nearest(rows)
        clearances = np.array([_clearance(rows, ends, shares, skeleton, tip, tuning) for tip in tips])
        least = clearances.min(initial=np.inf)
        if least > tuning.least_clearance:
            gain = tuning.tip_gain * (clearances.clip(max=tuning.clear) - tuning.tip_par).sum()
            merit = mixture.fit - tuning.parameter_cost * mixture.freedom / len(points) + gain
            yield Shape(mixture, merit, clearances)
        if least > tuning.clear:
            return
        cuts: dict[int, list[int]] = {}  # one at each fork: the rest may be clear without it
        for number in np.argsort(clearances)[:-1]:
            if not cuts or clearances[number] < tuning.slight:
                cuts.setdefault(tips[number].nodes[0], tips[number].nodes[1:])
        pruned = mixture.skeleton.without([node for nodes in cuts.values() for node in nodes])
        mixture = _fitted(points, start, _behind_marks(points, start, pruned), mixture.noise, tuning)


def _clearance(
    rows: np.ndarray,
    ends: np.ndarray,
    shares: np.ndarray,
    skeleton: Skeleton,
    tip: Stretch,
    tuning: TreeTuning,
) -> float:
    """By how many noise deviations the last rows of a branch lie off the rest of the tree."""
    own = np.flatnonzero(np.isin(ends, tip.nodes[1:]))
    if len(own) < tuning.fewest_rows:
        return len(own) / tuning.fewest_rows
    last = own[np.argsort(ends[own] + shares[own].clip(0, 1))]
    last = last[-max(tuning.fewest_rows, int(tuning.tip_share * len(own))) :]
    distance = skeleton.without(tip.nodes[1:]).nearest(rows[last].mean(axis=0, keepdims=True))[2][0]
    return float(distance * np.sqrt(len(own) / (len(own) + tuning.tip_rows)))
