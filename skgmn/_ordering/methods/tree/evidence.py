"""Whether ``"auto"`` should prefer a tree to a curve: by how well each explains rows left out of its fit."""

import enum

import numpy as np
from scipy.stats import kendalltau

from skgmn._common.topology import quantiles
from skgmn._ordering.branches import tips_of
from skgmn._ordering.methods.snapshots import in_the_middle
from skgmn._ordering.methods.tree.fitting import TreeFit
from skgmn._ordering.methods.tree.search import cluster, cluster_counts, tree_to, whitening
from skgmn._ordering.methods.tree.skeleton import Skeleton
from skgmn._ordering.methods.tree.tuning import TUNING, TreeTuning


class Shape(enum.Enum):
    LINE = enum.auto()
    TREE = enum.auto()
    DISPUTED = enum.auto()  # the rows branch, but a curve that needs no branches orders them otherwise


def shape_of(
    found: TreeFit, start: np.ndarray, keys: np.ndarray, rng: np.random.Generator, tuning: TreeTuning = TUNING
) -> Shape:
    """What the fitted rows lie on, given their marks and their ``keys`` along the best curve.

    A curve that explains the rows as well as the tree runs through one branch after another. One that does
    not takes the branches for noise, as it should where they are sites or batches. If it also begins at the
    marked rows, it is as good an account of time, and the tree has to agree with it.
    """
    places = found.forest.place(found.points)
    parents = places.branches.parents
    sizes = np.bincount(places.branches.labels, minlength=len(parents))[tips_of(parents)]
    if (sizes >= tuning.fork_rows).sum() < 2:
        return Shape.LINE
    halves = rng.permutation(len(start)) % 2
    scores = [_scores(found, start, keys, halves == half, tuning, rng) for half in (0, 1)]
    tree, line, curve = np.mean(scores, axis=0)
    if tree - line < tuning.fork_gain:
        return Shape.LINE
    marked = np.median(quantiles(keys)[start])
    at_an_end = not in_the_middle(min(marked, 1 - marked), start.mean())
    agreed = abs(kendalltau(keys, places.distances).statistic) > tuning.agreement
    return Shape.DISPUTED if tree - curve > tuning.curve_loss and at_an_end and not agreed else Shape.TREE


def _scores(
    found: TreeFit,
    start: np.ndarray,
    keys: np.ndarray,
    left_out: np.ndarray,
    tuning: TreeTuning,
    rng: np.random.Generator,
) -> np.ndarray:
    """The log-likelihood per left-out row: of a tree, of the best line from root to tip, and of the curve."""
    left_out[start.argmax()] = False
    seen = found.points[~left_out]
    clusters = cluster(
        seen, start[~left_out], int(np.median(cluster_counts(len(start), tuning))), tuning, rng
    )
    rows = found.points @ clusters.whiten
    stretches = np.array_split(np.argsort(keys[~left_out]), len(clusters.centres))
    nodes = np.array([seen[stretch].mean(axis=0) for stretch in stretches]) @ clusters.whiten
    skeletons = [
        tree_to(ends, seen, clusters, tuning).skeleton for ends in [found.ends, *found.ends[:, None]]
    ]
    skeletons.append(Skeleton(nodes, np.arange(len(nodes)) - 1).fitted_to(rows[~left_out]))
    back = np.linalg.inv(clusters.whiten)
    tree, *lines, curve = (_score(one, rows[~left_out], rows[left_out], back, tuning) for one in skeletons)
    return np.array([tree, max(lines), curve])


def _score(
    skeleton: Skeleton, seen: np.ndarray, unseen: np.ndarray, back: np.ndarray, tuning: TreeTuning
) -> float:
    """The mean log-likelihood of ``unseen`` rows, which lie anywhere along the skeleton, plus Gaussian noise.

    The noise has a full covariance, so that a line is not blamed for what varies all along it. It is
    estimated among the components, to which ``back`` leads.
    """
    ends, shares, _ = skeleton.nearest(seen)
    places = skeleton.origins[ends - 1] + shares.clip(0, 1)[:, None] * skeleton.moves[ends - 1]
    whiten = back @ whitening((seen - places) @ back, tuning)
    skeleton = skeleton.mapped(whiten)
    misses = skeleton.nearest(unseen @ whiten)[2]
    extent = 1 + skeleton.lengths.sum() / np.sqrt(2 * np.pi)
    return float(np.linalg.slogdet(whiten)[1] - (misses**2).mean() / 2 - np.log(extent))
