"""Rough orders of noisy rows, as unlike each other as can be. Each is a key to sort the rows by."""

import numpy as np
from scipy import linalg, sparse
from scipy.spatial.distance import cdist

from skgmn._data.validation import Rows
from skgmn._ordering.curve.model import quantiles
from skgmn._search.symmetric import shortest_path

GRAPHS = ((3, 5), (6, 3), (12, 4))
"""Components and neighbours of the spectral orders: from a coarse view of the rows to a detailed one."""

WHITENINGS = (0.0, 0.0, 0.3, 0.5, 0.7, 0.9)
"""Powers of their spread by which components are divided. Time often hides behind the strongest."""

STOPS = (12, 18, 27, 40, 60, 90, 140, 210, 400)
"""Numbers of clusters along a winding curve. Too few cut its corners, and too many thread its noise."""

JITTER = 0.3
"""The log-scale spread of the random weights that make starts differ."""

FEW_ROWS = 40
"""Up to here every row is a stage of its own. A path through more would thread the noise."""


def column_totals(X: Rows) -> np.ndarray:
    """The sum of each column, to divide by: infinite for an empty one, which thus drops out."""
    totals = np.asarray(X.sum(axis=0), np.float64).ravel()
    return np.where(totals > 0, totals, np.inf)


def spectral_key(affinity: np.ndarray, cyclic: bool) -> np.ndarray:
    """The slowest mode of the random walk on ``affinity``; for a loop, the angle between the slowest two."""
    affinity = affinity + 1e-4 * affinity.mean()  # connects a graph that is in pieces
    scale, n = affinity.sum(axis=1) ** -0.5, len(affinity)
    walk = affinity * scale * scale[:, None]
    modes = linalg.eigh(walk, subset_by_index=[n - 3, n - 2], check_finite=False)[1]
    if modes.shape[1] < 2:  # the partial solver can return nothing where eigenvalues repeat
        modes = np.linalg.eigh(walk)[1][:, -3:-1]
    return np.arctan2(modes[:, 0], modes[:, 1]) if cyclic else modes[:, 1] * scale


def affinities(points: np.ndarray, n_neighbours: int) -> np.ndarray:
    """Gaussian affinities, each row reaching about as far as its ``n_neighbours``-th neighbour."""
    squared = cdist(points, points, "sqeuclidean")
    rank = min(n_neighbours, len(points) - 1)
    reach = np.sqrt(np.partition(squared, rank, axis=1)[:, rank] + 1e-12 * squared.mean() + 1e-100)
    return np.exp(-np.minimum(squared / reach / reach[:, None], 50))


def correspondence_key(X: Rows, cyclic: bool) -> np.ndarray:
    """The first axis of correspondence analysis, which orders columns that rise and fall once."""
    shared = (X * (1 / column_totals(X))) @ X.T
    return spectral_key(shared.toarray() if sparse.issparse(shared) else shared, cyclic)


def route_key(
    points: np.ndarray, n_stops: int, cyclic: bool, rng: np.random.Generator, n_rounds: int = 3
) -> np.ndarray:
    """Each row's place on a shortest path through ``n_stops`` clusters, after ``n_rounds`` of k-means."""
    n, stops, labels = len(points), points, np.arange(len(points))
    if n_stops < n:  # setting up scikit-learn's KMeans would take longer than all of this
        stops = points[rng.choice(n, n_stops, replace=False)]
        for _ in range(n_rounds):
            nearest = (points @ stops.T - np.vecdot(stops, stops) / 2).argmax(axis=1)
            _, labels, sizes = np.unique(nearest, return_inverse=True, return_counts=True)
            stops = np.add.reduceat(points[np.argsort(labels)], np.cumsum(sizes) - sizes) / sizes[:, None]
    route = shortest_path(cdist(stops, stops), cyclic=cyclic, rng=rng, effort=0.1)
    # Within a cluster, rows follow the direction in which the path passes through it.
    places, passed = np.argsort(route)[labels], stops[route]
    heading = np.diff(passed, axis=0, prepend=passed[:1]) + np.diff(passed, axis=0, append=passed[-1:])
    return places + quantiles(np.vecdot(points - stops[labels], heading[places]))


def first_orders(X: Rows, scores: np.ndarray, cyclic: bool, rng: np.random.Generator) -> list[np.ndarray]:
    """Starts from a table and its principal ``scores``."""
    n, k = scores.shape
    spread = scores.std(axis=0)
    size = np.asarray(X.sum(axis=1), np.float64).ravel()
    size -= size.mean()
    keys = [correspondence_key(X, cyclic)]

    # Rows often differ most in their total, as cells do in their reads: look with and without it.
    for view in (scores, scores - np.outer(size, size @ scores) / (size @ size + 1e-100)):
        left, lengths, _ = np.linalg.svd(view, full_matrices=False)
        keys += [np.arctan2(left[:, 0], left[:, 1 % k])] if cyclic else list(left.T[:2])
        keys += [spectral_key(affinities((left * lengths)[:, :used], near), cyclic) for used, near in GRAPHS]

    for number, power in enumerate(WHITENINGS):
        points = scores * rng.lognormal(0, JITTER, k) / spread**power
        keys.append(route_key(points, n if n <= FEW_ROWS else FEW_ROWS // 2, cyclic, rng))
        if number % 3 != 1:
            keys.append(spectral_key(affinities(points, 3), cyclic))
    return keys


def loop_orders(scores: np.ndarray) -> list[np.ndarray]:
    """Angles round a loop, for a line that ends near where it began."""
    first, second = (scores / scores.std(axis=0))[:, [0, 1 % scores.shape[1]]].T
    return [np.arctan2(first, second), spectral_key(affinities(scores, GRAPHS[0][1]), True)]


def winding_orders(scores: np.ndarray, cyclic: bool, rng: np.random.Generator) -> list[np.ndarray]:
    """Starts for a long curve that passes close to itself, in time linear in the rows.

    They need all the components and many rows, as only the mean of a cluster is quiet enough to follow.
    """
    variance = scores.var(axis=0)
    quiet = scores * np.sqrt(1 - variance.min() / variance * 0.99)  # the weakest component is taken for noise
    counts = [n_stops for n_stops in STOPS if 4 * n_stops <= len(scores)]
    return [route_key(quiet, n_stops, cyclic, rng, 8) for n_stops in counts]


def rejoined(places: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each of the (s, n) orders cut at two random places and put together differently, as EM never would."""
    s = len(places)
    pieces = (places[..., None] > rng.random((s, 1, 2))).sum(axis=2)
    turned = np.take_along_axis(rng.random((s, 3)) < 0.5, pieces, axis=1)
    slots = np.take_along_axis(rng.random((s, 3)).argsort(), pieces, axis=1)
    return quantiles(slots + np.where(turned, 1 - places, places))
