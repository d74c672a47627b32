"""Each row's nearest rows."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import gen_batches

from skgmn._common.threads import allowed_threads
from skgmn._search.nearby import approximate_neighbours

ALL_PAIRS_ROWS = 4000
"""Up to here comparing all pairs takes no longer than approximating."""
TREE_COLUMNS = 32
"""A k-d tree cuts along one column at a time, which separates less and less as the columns grow."""
TREE_DIMENSION = 4.5
"""The intrinsic dimension up to which a k-d tree is the fastest."""
PROBES = 64
"""Rows at which that dimension is measured."""
FEW_QUERIES = 500
"""Up to here building a tree takes longer than comparing each query with all points."""
FEW_PAIRS = 2500
"""Up to here sorting all distances takes less time than scikit-learn's checks."""
BATCH = 2**13
"""Queries between two chances for Ctrl-C."""


def nearest_rows(points: np.ndarray, k: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The (n, k) numbers and float32 distances of each row's nearest other rows, nearest first.

    ``k`` is lowered to ``n - 1`` if need be. Exact for few rows, and for rows near a curve or surface in few
    columns; otherwise approximate, in time near linear in the rows.
    """
    points = np.asarray(points, np.float32)
    n = len(points)
    k = min(k, len(points) - 1)
    if k < 1:
        return np.empty((n, 0), np.int32), np.empty((n, 0), np.float32)
    if n <= ALL_PAIRS_ROWS:
        return _from_all_pairs(points, k)
    if points.shape[1] <= TREE_COLUMNS:
        tree = KDTree(points, balanced_tree=False)
        if _suits_a_tree(tree, rng):
            return _from_tree(tree, k)
        del tree
    return approximate_neighbours(points, k, rng)


def nearest_among(points: np.ndarray, queries: np.ndarray, k: int) -> np.ndarray:
    """The (m, k) numbers of the ``points`` nearest to each query."""
    if len(points) * len(queries) <= FEW_PAIRS:
        return np.argsort(cdist(queries, points, "sqeuclidean"), axis=1, kind="stable")[:, :k]
    algorithm = "brute" if len(queries) <= FEW_QUERIES else "auto"
    return (
        NearestNeighbors(n_neighbors=k, algorithm=algorithm)
        .fit(points)
        .kneighbors(queries, return_distance=False)
    )


def _from_all_pairs(points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    n = len(points)
    centred = points - points.mean(axis=0, dtype=np.float64)
    indices = np.empty((n, k), np.int32)
    distances = np.empty((n, k), np.float32)
    halves = np.vecdot(centred, centred) / 2
    for batch in (slice(first, first + 256) for first in range(0, n, 256)):
        away = halves - centred[batch] @ centred.T
        np.fill_diagonal(away[:, batch], np.inf)
        indices[batch] = np.argpartition(away, k - 1, axis=1)[:, :k]
        offsets = (
            centred[indices[batch]] - centred[batch, None]
        )  # a difference of squares loses short lengths
        distances[batch] = np.sqrt(np.vecdot(offsets, offsets))
    by = np.lexsort((indices, distances))
    return np.take_along_axis(indices, by, axis=1), np.take_along_axis(distances, by, axis=1)


def _suits_a_tree(tree: KDTree, rng: np.random.Generator) -> bool:
    """Whether the rows have a low dimension, by the Levina–Bickel estimate, and no heaps of copies."""
    distances = tree.query(tree.data[rng.integers(tree.n, size=PROBES)], 21)[0][:, 1:]
    if not distances[:, -1].all():  # a tree cannot split copies, and would compare all their pairs
        return False
    ratios = distances[:, :-1] / distances[:, -1:]
    logs = -np.log(ratios[ratios > 0])
    return bool(len(logs) <= TREE_DIMENSION * logs.sum())


def _from_tree(tree: KDTree, k: int) -> tuple[np.ndarray, np.ndarray]:
    indices = np.empty((tree.n, k), np.int32)
    distances = np.empty((tree.n, k), np.float32)
    for batch in gen_batches(tree.n, BATCH):
        rows = tree.indices[batch]  # leaf by leaf: three times as fast as in a random order
        lengths, found = tree.query(tree.data[rows], k + 1, workers=allowed_threads())
        other = found != rows[:, None]
        other[other.all(axis=1), -1] = False  # copies may have crowded the row itself out
        indices[rows] = found[other].reshape(-1, k)
        distances[rows] = lengths[other].reshape(-1, k)
    return indices, distances
