"""A first order: a walk along a spanning tree.

Rows along a trajectory have a tree that is one long trunk with short twigs. Walking the trunk, and taking
each twig on the way, is right in the large, which is what local moves could not mend.
"""

import numpy as np

from skgmn._search.candidates import Edges, listed_pairs, priced, together
from skgmn._search.jit import lean_helper, lean_kernel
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
    leader = np.arange(n, dtype=np.int32)
    tree = Edges(*(column[:0] for column in edges))
    bridges: list[Edges] = []
    while True:
        taken = np.zeros(len(edges.a), np.bool_)
        _kruskal(edges.a, edges.b, np.argsort(edges.costs), leader, taken)
        tree = together(tree, Edges(*(column[taken] for column in edges)))
        order, tips = _walk(n, tree)
        if len(tree.a) == n - 1:
            return together(tree, *bridges), order
        a, b = listed_pairs(_nearest_among(prices, tips, rng))
        edges = priced(prices, tips[a], tips[b])
        bridges.append(edges)


def _nearest_among(prices: Prices, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    k = min(END_NEIGHBOURS, len(rows) - 1)
    if not len(prices.matrix):
        return approximate_neighbours(prices.points[rows], k, rng)[0]
    costs = prices.matrix[np.ix_(rows, rows)]
    np.fill_diagonal(costs, np.inf)
    return np.argpartition(costs, k - 1, axis=1)[:, :k]


@lean_helper
def _find(leader: np.ndarray, row: int) -> int:
    while leader[row] != row:
        leader[row] = leader[leader[row]]
        row = leader[row]
    return row


@lean_kernel
def _kruskal(a: np.ndarray, b: np.ndarray, by: np.ndarray, leader: np.ndarray, taken: np.ndarray) -> None:
    for i in by:
        one, other = _find(leader, a[i]), _find(leader, b[i])
        if one != other:
            leader[max(one, other)] = min(one, other)
            taken[i] = True


def _walk(n: int, tree: Edges) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each tree of a forest, from one tip to the other, and those tips."""
    rows = np.concatenate([tree.a, tree.b])
    others = np.concatenate([tree.b, tree.a])[np.argsort(rows, kind="stable")]
    bounds = np.concatenate([[0], np.cumsum(np.bincount(rows, minlength=n))])
    order, tips = np.empty(n, np.int32), np.zeros(n, np.bool_)
    _walk_forest(bounds, others, order, tips, np.full((4, n), -1, np.int32))
    return order, np.flatnonzero(tips)


@lean_kernel
def _walk_forest(
    bounds: np.ndarray, others: np.ndarray, order: np.ndarray, tips: np.ndarray, work: np.ndarray
) -> None:
    parent, queue, size, place = work[0], work[1], work[2], work[3]
    done = 0
    for root in range(len(order)):
        if parent[root] >= 0:
            continue
        count = 1
        for _ in range(2):  # the row farthest from any row is a tip, and the row farthest from that the other
            queue[0], parent[root], head, count = root, root, 0, 1
            while head < count:
                row = queue[head]
                size[row] = 1
                head += 1
                for i in range(bounds[row], bounds[row + 1]):
                    if others[i] != parent[row]:
                        queue[count], parent[others[i]] = others[i], row
                        count += 1
            root = queue[count - 1]
            tips[root] = True
        for head in range(count - 1, 0, -1):
            size[parent[queue[head]]] += size[queue[head]]
        place[queue[0]] = done
        for head in range(count):  # a row, then its branches, the largest last
            row, largest = queue[head], -1
            order[place[row]] = row
            free = place[row] + 1
            for i in range(bounds[row], bounds[row + 1]):
                child = others[i]
                if child != parent[row]:
                    if largest < 0 or size[child] > size[largest]:
                        child, largest = largest, child
                    if child >= 0:
                        place[child] = free
                        free += size[child]
            if largest >= 0:
                place[largest] = free
        done += count


def breadth_first(near: np.ndarray) -> np.ndarray:
    """The rows, each soon after one that lists it."""
    rows = np.empty(len(near), np.int64)
    _breadth_first(near, rows, np.zeros(len(near), np.bool_))
    return rows


@lean_kernel
def _breadth_first(near: np.ndarray, rows: np.ndarray, seen: np.ndarray) -> None:
    count = root = 0
    for head in range(len(near)):
        if head == count:
            while seen[root]:
                root += 1
            rows[count], seen[root] = root, True
            count += 1
        for other in near[rows[head]]:
            if not seen[other]:
                rows[count], seen[other] = other, True
                count += 1
