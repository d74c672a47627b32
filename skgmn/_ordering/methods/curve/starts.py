"""Rough orders of noisy rows, as unlike each other as can be. Each is a key to sort the rows by."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from skgmn._common.topology import LOOP, Topology, quantiles
from skgmn._data.validation import Rows
from skgmn._geometry.clusters import k_means
from skgmn._geometry.components import principal_scores
from skgmn._geometry.diffusion import slow_modes
from skgmn._ordering.methods.curve.tuning import CurveTuning
from skgmn._ordering.methods.snapshots import column_totals
from skgmn._search.symmetric import shortest_path


def spectral_key(affinity: np.ndarray, topology: Topology) -> np.ndarray:
    """The slowest mode of the random walk on ``affinity``; for a loop, the angle between the slowest two."""
    return topology.key(slow_modes(affinity, 2)[1])


def affinities(points: np.ndarray, n_neighbours: int) -> np.ndarray:
    """Gaussian affinities, each row reaching about as far as its ``n_neighbours``-th neighbour."""
    squared = cdist(points, points, "sqeuclidean")
    rank = min(n_neighbours, len(points) - 1)
    reach = np.sqrt(np.partition(squared, rank, axis=1)[:, rank] + 1e-12 * squared.mean() + 1e-100)
    return np.exp(-np.minimum(squared / reach / reach[:, None], 50))


def correspondence_key(X: Rows, topology: Topology) -> np.ndarray:
    """The first axis of correspondence analysis, which orders columns that rise and fall once."""
    shared = (X * (1 / column_totals(X))) @ X.T
    return spectral_key(shared.toarray() if sparse.issparse(shared) else shared, topology)


def route_key(
    points: np.ndarray, n_stops: int, topology: Topology, rng: np.random.Generator, n_rounds: int = 3
) -> np.ndarray:
    """Each row's place on a shortest path through ``n_stops`` clusters, after ``n_rounds`` of k-means."""
    stops = points
    labels = np.arange(len(points))
    if n_stops < len(points):
        stops, labels = k_means(points, n_stops, n_rounds, rng)
    route = shortest_path(cdist(stops, stops), cyclic=topology.closed, rng=rng, effort=0.1)
    # Within a cluster, rows follow the direction in which the path passes through it.
    places = np.argsort(route)[labels]
    passed = stops[route]
    heading = np.diff(passed, axis=0, prepend=passed[:1]) + np.diff(passed, axis=0, append=passed[-1:])
    return places + quantiles(np.vecdot(points - stops[labels], heading[places]))


def first_orders(
    X: Rows, scores: np.ndarray, topology: Topology, tuning: CurveTuning, rng: np.random.Generator
) -> list[np.ndarray]:
    """Starts from a table and its principal ``scores``."""
    n = len(scores)
    spread = scores.std(axis=0)
    size = np.asarray(X.sum(axis=1), np.float64).ravel()
    size -= size.mean()
    keys = [correspondence_key(X, topology)]

    # Rows often differ most in their total, as cells do in their reads: look with and without it.
    for view in (scores, scores - np.outer(size, size @ scores) / (size @ size + 1e-100)):
        view = principal_scores(view)
        if not view.shape[1]:
            continue
        keys += [topology.key(view / view.std(axis=0))] if topology.closed else list(view.T[:2])
        keys.append(
            spectral_key(affinities(view[:, : tuning.graph_components], tuning.graph_neighbours), topology)
        )

    for power in tuning.whitenings:
        points = scores / spread**power
        keys.append(route_key(points, n if n <= tuning.few_rows else tuning.few_rows // 2, topology, rng))
        keys.append(spectral_key(affinities(points, tuning.graph_neighbours), topology))
    return keys


def loop_orders(scores: np.ndarray, tuning: CurveTuning) -> list[np.ndarray]:
    """Angles round a loop, for a line that ends near where it began."""
    return [
        LOOP.key(scores / scores.std(axis=0)),
        spectral_key(affinities(scores, tuning.graph_neighbours), LOOP),
    ]


def winding_orders(
    scores: np.ndarray, topology: Topology, tuning: CurveTuning, rng: np.random.Generator
) -> list[np.ndarray]:
    """Starts for a long curve that passes close to itself, in time linear in the rows.

    They need all the components and many rows, as only the mean of a cluster is quiet enough to follow.
    """
    variance = scores.var(axis=0)
    quiet = scores * np.sqrt(1 - variance.min() / variance * 0.99)  # the weakest component is taken for noise
    counts = [n_stops for n_stops in tuning.stops if 4 * n_stops <= len(scores)]
    return [route_key(quiet, n_stops, topology, rng, 8) for n_stops in counts]
