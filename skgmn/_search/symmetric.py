"""Short paths and loops under symmetric costs."""

import itertools
from functools import cache

import numpy as np

from skgmn._search.candidates import Edges, candidate_lists, listed_pairs, priced, row_potentials
from skgmn._search.jit import plain
from skgmn._search.lin_kernighan import improve
from skgmn._search.links import Prices, link_costs, matrix_prices, point_prices
from skgmn._search.tree import neighbours_together, spanning_tree

EXACT_ROWS = 8
"""Up to here every order is tried."""
SMALL_ROWS = 32
"""Up to here kicks mend any first order sooner than a spanning tree is found."""
SHORTLIST = 20
"""Links of each row of a dense matrix that may become candidates."""
KICKS_PER_ROW = 0.5
"""In one round, at ``effort=1``."""
EXTRA_KICKS = 50
"""Few rows need more kicks each, and can afford them."""
FULL_EFFORT_ROWS = 2000
"""Beyond this the kicks grow with the root of the rows."""
CACHED_ROWS = 20_000
"""More rows overflow the processor's cache, and are first renumbered to bring neighbours together."""


def shortest_path(
    costs: np.ndarray,
    *,
    cyclic: bool,
    rng: np.random.Generator,
    start: np.ndarray | None = None,
    effort: float = 1.0,
) -> np.ndarray:
    """A short path with free ends, or a short loop, under symmetric (n, n) ``costs`` of any sign.

    The result is never longer than ``start``, an order to improve. ``effort`` scales the number of kicks:
    with 0 the search stops at the first local optimum.
    """
    prices = matrix_prices(costs)
    if prices.n <= EXACT_ROWS:
        return _best_of_all(prices, cyclic)
    shifted = prices.matrix.astype(np.float32)  # enough for a shortlist, and sorted twice as fast
    np.fill_diagonal(shifted, np.inf)
    k = min(SHORTLIST, prices.n - 1)
    shifted -= np.partition(shifted, 2, axis=1)[:, 2] / 2
    near = np.argpartition(shifted, k - 1, axis=1)[:, :k]
    return _search(prices, priced(prices, *listed_pairs(near)), cyclic, rng, start, effort)


def shortest_path_through(
    points: np.ndarray,
    near: np.ndarray,
    *,
    cyclic: bool,
    rng: np.random.Generator,
    start: np.ndarray | None = None,
    effort: float = 1.0,
    near_costs: np.ndarray | None = None,
) -> np.ndarray:
    """`shortest_path` under Euclidean distance, in memory linear in the rows.

    ``near`` (n, k) lists each row's neighbours, whose graph may fall into pieces. ``near_costs`` holds what
    those links cost in place of their distance; the lower, if both rows list a link. Any other link then
    costs more than all of these, and the more the longer it is.
    """
    n = len(points)
    near = plain(near, np.int32)
    if n <= EXACT_ROWS:
        return _best_of_all(point_prices(points, near, near_costs), cyclic)
    rows = neighbours_together(near) if n > CACHED_ROWS else np.arange(n)
    name = np.empty(n, np.int32)
    name[rows] = np.arange(n)
    near = name[near[rows]]
    prices = point_prices(points[rows], near, None if near_costs is None else near_costs[rows])
    edges = priced(prices, *listed_pairs(near))
    return rows[_search(prices, edges, cyclic, rng, None if start is None else name[start], effort)]


def _search(
    prices: Prices,
    edges: Edges,
    cyclic: bool,
    rng: np.random.Generator,
    start: np.ndarray | None,
    effort: float,
) -> np.ndarray:
    n = prices.n
    small = n <= SMALL_ROWS and len(prices.matrix)
    bridges, walk = (edges, np.arange(n)) if small else spanning_tree(prices, edges, rng)
    lists = candidate_lists(edges, bridges, row_potentials(n, edges), cyclic)
    order = np.asarray(walk if start is None else start, np.int64)
    kicks = int(np.ceil(effort * (EXTRA_KICKS + KICKS_PER_ROW * min(n, np.sqrt(n * FULL_EFFORT_ROWS)))))
    if cyclic:
        return improve(prices, order, *lists, kicks, rng)
    order = improve(prices, np.append(order, n), *lists, kicks, rng)
    return np.roll(order, -int(np.argmax(order)))[1:]


def _best_of_all(prices: Prices, cyclic: bool) -> np.ndarray:
    n = prices.n
    if n < 3:
        return np.arange(n, dtype=np.int64)
    orders, links = _all_orders(n, cyclic)
    costs = link_costs(prices, *np.divmod(np.arange(n * n), n))
    return orders[np.argmin(costs[links].sum(axis=0))].astype(np.int64)


@cache
def _all_orders(n: int, cyclic: bool) -> tuple[np.ndarray, np.ndarray]:
    """Every path, or loop, in one direction; and in a column for each, its links as flat indices."""
    orders = np.array(list(itertools.permutations(range(n))))
    if cyclic:
        orders = orders[(orders[:, 0] == 0) & (orders[:, 1] < orders[:, -1])]
    else:
        orders = orders[orders[:, 0] < orders[:, -1]]
    links = orders * n + np.roll(orders, -1, axis=1)
    return orders, np.ascontiguousarray(links.T[: n if cyclic else n - 1])
