"""Choosing a tree's shape: span clusters, coarse and fine, and cut off the least clear tips in turn."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from skgmn._data.hints import Hints
from skgmn._geometry.clusters import k_means
from skgmn._geometry.vectors import unit
from skgmn._ordering.methods.tree.model import Mixture, em_round, rounded, whitening
from skgmn._ordering.methods.tree.named import leading_to, named_means
from skgmn._ordering.methods.tree.skeleton import Skeleton
from skgmn._ordering.methods.tree.tuning import TreeTuning


class Shape(NamedTuple):
    """A fitted tree, its ``merit`` in nats per row, and each row's distance from the root.

    If it forks, each tip has an entry in ``clearances``, and the number of rows on its branch in ``sizes``.
    """

    mixture: Mixture
    merit: float
    distances: np.ndarray
    clearances: np.ndarray
    sizes: np.ndarray


def find_shapes(
    points: np.ndarray, hints: Hints, tuning: TreeTuning, rng: np.random.Generator
) -> list[Shape]:
    """The best tree that each start leads to, the best of all first.

    A tree gains by ranking the rows as the others do, and as any known times do.
    """
    start = hints.start
    known = ~np.isnan(hints.any_times)
    most = max(len(points) // tuning.rows_per_cluster, min(len(np.unique(points, axis=0)), 4))
    if len(hints.tip_names):
        mixture = _spanning(points, start, min(tuning.starts[2], most), tuning, rng)
        skeleton = leading_to(mixture.skeleton, named_means(points, hints), mixture.whiten)
        mixture = _fitted(points, start, skeleton, mixture.noise, tuning)
        return [Shape(mixture, 0.0, np.zeros(0), np.zeros(0), np.zeros(0))]
    shapes = [
        max(_prunings(points, start, _spanning(points, start, size, tuning, rng), tuning), key=_merit)
        for size in sorted({min(size, most) for size in tuning.starts})
    ]
    distances = np.array([shape.distances for shape in shapes])
    votes = _correlations(distances, distances).mean(axis=1)
    if known.any():
        votes += _correlations(distances[:, known], hints.any_times[None, known])[:, 0]
    shapes = [
        shape._replace(merit=shape.merit + tuning.vote * vote)
        for shape, vote in zip(shapes, votes, strict=True)
    ]
    return sorted(shapes, key=_merit, reverse=True)


def _correlations(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """Spearman's, of each row with each. A constant row has none."""
    a, b = (unit(rankdata(keys, axis=1) - (keys.shape[1] + 1) / 2) for keys in (these, those))
    return a @ b.T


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
        rows = points @ mixture.whiten
        skeleton = mixture.skeleton.mapped(mixture.whiten)
        tips = [stretch for stretch in skeleton.stretches() if stretch.is_tip]
        tips = tips if len(tips) > 1 else []
        ends, shares, _ = skeleton.nearest(rows)
        outward = np.argsort(ends + shares.clip(0, 1))
        members = [outward[np.isin(ends[outward], tip.nodes[1:])] for tip in tips]
        rests = [skeleton.without(tip.nodes[1:]) for tip in tips]
        clearances = np.array([_clearance(rows, *tip, tuning) for tip in zip(members, rests, strict=True)])
        least = clearances.min(initial=np.inf)
        if least > tuning.least_clearance:
            gain = tuning.tip_gain * (np.sort(clearances)[:-1].clip(max=tuning.clear) - tuning.tip_par).sum()
            merit = mixture.fit - tuning.parameter_cost * mixture.freedom / len(points) + gain
            distances = mixture.skeleton.distances()
            times = distances[ends] - (1 - shares.clip(0, 1)) * mixture.skeleton.lengths[ends - 1]
            yield Shape(mixture, merit, times, clearances, np.array([len(own) for own in members]))
        if least > tuning.clear:
            return
        cuts: dict[int, list[int]] = {}  # one at each fork: the rest may be clear without it
        for number in np.argsort(clearances)[:-1]:
            if not cuts or clearances[number] < tuning.slight:
                cuts.setdefault(tips[number].nodes[0], tips[number].nodes[1:])
        pruned = mixture.skeleton.without([node for nodes in cuts.values() for node in nodes])
        mixture = _fitted(points, start, _behind_marks(points, start, pruned), mixture.noise, tuning)


def _clearance(rows: np.ndarray, own: np.ndarray, rest: Skeleton, tuning: TreeTuning) -> float:
    """By how many noise deviations the last of a branch's ``own`` rows lie off the ``rest`` of the tree.

    Where many of their nearest rows are not its own, no gap parts them from the rest. The branch then only
    divides a broad cell type, and does not count as clear.
    """
    if len(own) < tuning.fewest_rows:
        return len(own) / tuning.fewest_rows
    last = rows[own[-max(tuning.fewest_rows, int(tuning.tip_share * len(own))) :]]
    distance = rest.nearest(last.mean(axis=0, keepdims=True))[2][0]
    clearance = distance * np.sqrt(len(own) / (len(own) + tuning.tip_rows))
    near = np.argpartition(cdist(last[:: 1 + len(last) // 40], rows), len(own) // 2)[:, : 1 + len(own) // 2]
    strangers = 1 - np.isin(near, own).mean()
    if strangers > tuning.most_strangers:
        return min(clearance, tuning.least_clearance * (1 - strangers))
    return clearance
