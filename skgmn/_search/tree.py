"""A first order: a walk along a spanning tree.

Rows along a trajectory have a tree that is one long trunk with short twigs. Walking the trunk, and taking
each twig on the way, is right in the large, which is what local moves could not mend.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from skgmn._search.candidates import Edges, listed_pairs, priced, together
from skgmn._search.links import Prices
from skgmn._search.nearby import approximate_neighbours

END_NEIGHBOURS = 6
"""Neighbours sought for the tip of each tree, where the neighbour graph falls apart."""


def spanning_tree(prices: Prices, edges: Edges, rng: np.random.Generator) -> tuple[Edges, np.ndarray]:
    """The links that hold all rows together, and the walk along a short tree among them.

    The tree takes ``edges`` as far as they reach. Its pieces are then joined at their tips, and all the
    bridges considered for that are returned with it.
    """
    n = prices.n
    by = np.argsort(edges.costs)
    bridges: list[Edges] = []
    while True:
        forest = csgraph.minimum_spanning_tree(_graph(n, edges, by), overwrite=True).tocoo()
        tree = Edges(*(column[by[forest.data.astype(np.int64) - 1]] for column in edges))
        both_ways = together(tree, Edges(tree.b, tree.a, tree.costs))
        graph = _graph(n, both_ways, np.arange(len(both_ways.a)))
        pieces = np.zeros(n, np.int32)
        if len(tree.a) < n - 1:
            pieces = csgraph.connected_components(graph, connection="strong")[1]
        first = _farthest(_hops(graph, np.unique(pieces, return_index=True)[1]), pieces)
        onward = _hops(graph, first)
        last = _farthest(onward, pieces)
        if len(first) == 1:  # the rows of a twig share one difference between their distances from the tips
            visited = csgraph.depth_first_order(graph, first[0], return_predecessors=False)
            along = onward - _hops(graph, last)
            return together(tree, *bridges), visited[np.argsort(along[visited], kind="stable")]
        tips = np.union1d(first, last)
        a, b = listed_pairs(_nearest_among(prices, tips, rng))
        bridges.append(priced(prices, tips[a], tips[b]))
        apart = pieces[tips[a]] != pieces[tips[b]]
        fresh = Edges(*(column[apart] for column in bridges[-1]))
        edges = together(tree, fresh)
        by = np.r_[: len(tree.a), len(tree.a) + np.argsort(fresh.costs)]


def _graph(n: int, edges: Edges, by: np.ndarray) -> sparse.csr_array:
    """The links, each weighing its place in ``by``, from 1. A cost may be zero or less, and a weight not."""
    return sparse.csr_array((np.arange(1.0, len(by) + 1), (edges.a[by], edges.b[by])), (n, n))


def _hops(graph: sparse.csr_array, roots: np.ndarray) -> np.ndarray:
    return csgraph.dijkstra(graph, indices=roots, unweighted=True, min_only=True)


def _farthest(hops: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """In each piece, the row with the most hops. That farthest from any row is a tip."""
    return np.lexsort((hops, pieces))[np.cumsum(np.bincount(pieces)) - 1]


def _nearest_among(prices: Prices, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    k = min(END_NEIGHBOURS, len(rows) - 1)
    if not len(prices.matrix):
        return approximate_neighbours(prices.points[rows], k, rng)[0]
    costs = prices.matrix[np.ix_(rows, rows)]
    np.fill_diagonal(costs, np.inf)
    return np.argpartition(costs, k - 1, axis=1)[:, :k]


def neighbours_together(near: np.ndarray) -> np.ndarray:
    """The rows, each close to those that it lists."""
    n, k = near.shape
    graph = sparse.csr_array((np.ones(n * k, np.bool_), near.ravel(), np.arange(0, n * k + 1, k)), (n, n))
    return csgraph.reverse_cuthill_mckee(graph)
