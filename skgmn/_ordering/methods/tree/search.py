"""Spanning clusters of the rows by a tree, and cutting it back: to its clear tips, or to given ones."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from skgmn._geometry.clusters import k_means
from skgmn._ordering.branches import ancestry
from skgmn._ordering.methods.tree.skeleton import Skeleton
from skgmn._ordering.methods.tree.tree import Tree
from skgmn._ordering.methods.tree.tuning import TreeTuning

K_MEANS_ROUNDS = 10
"""Clusters only have to cover the rows."""

PROBES = 40
"""So many of a tip's rows tell what lies around it."""


class Clusters(NamedTuple):
    """The ``root`` and the ``centres``, where the scatter within clusters is a unit sphere.

    ``whiten`` takes points there. The root stands for the clusters that are not ``free``.
    """

    whiten: np.ndarray
    root: np.ndarray
    centres: np.ndarray
    free: np.ndarray


def cluster_counts(n_rows: int, tuning: TreeTuning) -> list[int]:
    """How many clusters each tree spans. Few miss short branches, and many wind through noise."""
    most = max(min(n_rows // tuning.rows_per_cluster, tuning.most_clusters), min(n_rows, 4))
    fewest = min(tuning.fewest_clusters, (most + 1) // 2)
    return np.geomspace(fewest, most, tuning.n_trees).round().astype(int).tolist()


def cluster(
    points: np.ndarray, start: np.ndarray, size: int, tuning: TreeTuning, rng: np.random.Generator
) -> Clusters:
    """Up to ``size`` clusters. One of mostly marked rows is the root's own, and a lone row is no cluster."""
    centres, labels = k_means(points, size, K_MEANS_ROUNDS, rng, spread_out=True)
    whiten = whitening(points - centres[labels], tuning)
    sizes = np.bincount(labels)
    free = (sizes >= min(2, np.median(sizes))) & (np.bincount(labels, start) <= sizes / 2)
    return Clusters(whiten, points[start].mean(axis=0) @ whiten, centres @ whiten, free)


def whitening(residuals: np.ndarray, tuning: TreeTuning) -> np.ndarray:
    """The matrix that makes the noise a unit sphere, once it has been pulled towards a sphere.

    What varies within every cluster, such as a cell's size, then counts for little.
    """
    levels, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    rounded = (1 - tuning.roundness) * levels + tuning.roundness * levels.mean()
    return axes / np.sqrt(rounded + tuning.least_noise**2)


def clear_tree(points: np.ndarray, clusters: Clusters, tuning: TreeTuning) -> Tree:
    """Span the clusters, and cut the least clear tip at each fork until all tips are clear."""
    rows = points @ clusters.whiten
    skeleton = _span(clusters.root, clusters.centres[clusters.free | ~clusters.free.any()], tuning)
    while len(tips := rows_of_tips(skeleton, rows)) > 1:
        strangers = np.array([_strangers(rows, own, tuning) for _, own in tips])
        if strangers.max() <= tuning.most_strangers:
            break
        cuts: dict[int, list[int]] = {}  # one at each fork: the others may be clear without it
        for number in np.argsort(-strangers, kind="stable")[:-1]:
            if strangers[number] > tuning.most_strangers:
                nodes = tips[number][0]
                cuts.setdefault(nodes[0], nodes[1:])
        skeleton = skeleton.without([node for nodes in cuts.values() for node in nodes])
    return Tree.of(skeleton, clusters.whiten, points)


def tree_to(ends: np.ndarray, points: np.ndarray, clusters: Clusters, tuning: TreeTuning) -> Tree:
    """The tree whose tips are the ``ends``, in their order.

    An end takes the place of a cluster in which it is the only one, and moves halfway to its centre.
    """
    ends = ends @ clusters.whiten
    homes = cdist(ends, clusters.centres).argmin(axis=1)
    alone = (np.bincount(homes)[homes] == 1) & clusters.free[homes]
    ends[alone] = (ends[alone] + clusters.centres[homes[alone]]) / 2
    free = clusters.free.copy()
    free[homes[alone]] = False
    inner = _span(clusters.root, clusters.centres[free], tuning)
    grown = Skeleton(np.r_[inner.nodes, ends], np.r_[inner.parents, _nodes_before(ends, inner)])
    needed = ancestry(grown.parents)[-len(ends) :].any(axis=0)
    skeleton = grown.without(np.flatnonzero(~needed).tolist())
    return Tree.of(skeleton.fitted_to(points @ clusters.whiten), clusters.whiten, points)


def rows_of_tips(skeleton: Skeleton, rows: np.ndarray) -> list[tuple[list[int], np.ndarray]]:
    """For each branch that ends in a tip: its nodes, and the numbers of its rows, from the fork outward."""
    ends, shares, _ = skeleton.nearest(rows)
    outward = np.argsort(ends + shares.clip(0, 1), kind="stable")
    tips = [stretch.nodes for stretch in skeleton.stretches() if stretch.is_tip]
    return [(nodes, outward[np.isin(ends[outward], nodes[1:])]) for nodes in tips]


def outer_rows(own: np.ndarray, tuning: TreeTuning) -> np.ndarray:
    """The last third of a branch's rows, which are its tip."""
    return own[-max(tuning.fewest_rows, len(own) // 3) :]


def _nodes_before(ends: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """The last node that each end has passed. From a later one, the way to it would turn back."""
    if len(skeleton.nodes) == 1:
        return np.zeros(len(ends), np.int64)
    nodes, shares, _ = skeleton.nearest(ends)
    return np.where(shares < 1, skeleton.parents[nodes], nodes)


def _span(root: np.ndarray, centres: np.ndarray, tuning: TreeTuning) -> Skeleton:
    nodes = np.r_[[root], centres]
    lengths = cdist(nodes, nodes)
    around = np.sort(lengths, axis=1)[:, :4].sum(axis=1) + 1e-12
    return Skeleton.spanning(nodes, lengths / np.outer(around, around) ** (tuning.local_scale / 2))


def _strangers(rows: np.ndarray, own: np.ndarray, tuning: TreeTuning) -> float:
    """The share of other branches' rows among those nearest to a tip, taking over half as many as its own.

    It is high where a branch only divides a broad cell type, and over 1 for a branch with too few rows.
    """
    if len(own) < tuning.fewest_rows:
        return 2 - len(own) / tuning.fewest_rows
    last = outer_rows(own, tuning)
    away = cdist(rows[last[:: 1 + len(last) // PROBES]], rows)
    n_near = min(len(own) // 2 + tuning.fewest_rows, len(rows))
    near = np.argpartition(away, n_near - 1)[:, :n_near]
    return float(1 - np.isin(near, own).mean())
