"""Short paths and loops under costs that depend on direction."""

from functools import partial

import numpy as np

from skgmn._search.greedy import greedy_order, path_cost
from skgmn._search.jit import kernel, plain
from skgmn._search.momentum import Costs, anneal

EXACT_ROWS = 10
"""Up to here dynamic programming over subsets is quicker than annealing."""

GREEDY_STARTS = 64
"""The first rows from which a greedy order is tried."""
N_SUCCESSORS = 10
"""The cheapest links of each row that a move may use."""
MOST_PASSES = 20
"""Passes of local moves nearly always end sooner by themselves."""
MOVES_PER_ROW = 200
"""The length of the annealing."""
N_KICKS = 8
"""The rearrangements of whole stretches that are tried afterwards."""
HEAT = 1.0
"""In units of the costs, which are taken to be nats."""


def directed_path(
    costs: np.ndarray, *, cyclic: bool, rng: np.random.Generator, thorough: bool = True
) -> np.ndarray:
    """A cheap order under the (n, n) ``costs`` from one row to another; the cheapest for few rows.

    Unless ``thorough``, the search stops at the first local optimum.
    """
    n = len(costs)
    if n <= EXACT_ROWS:
        return _cheapest(plain(costs, np.float64), cyclic) if n > 1 else np.arange(n)
    order = _descend(
        costs, greedy_order(costs, cyclic=cyclic, starts=rng.permutation(n)[:GREEDY_STARTS]), cyclic
    )
    if not thorough:
        return order
    links = Costs(np.zeros((n, 1)), 0.0, 1.0, weight=0.0, links=costs)
    cooled, _ = anneal(
        links, cheap_links(costs), order, cyclic=cyclic, heat=HEAT, n_moves=MOVES_PER_ROW * n, rng=rng
    )
    cost = partial(path_cost, costs, cyclic=cyclic)
    order = min(order, _descend(costs, cooled, cyclic), key=cost)
    for _ in range(N_KICKS):  # reorder the stretches between some of the costliest links
        costliest = np.argsort(costs[order[:-1], order[1:]])[-6:]
        pieces = np.split(order, 1 + np.sort(rng.choice(costliest, 4, replace=False)))
        kicked = np.concatenate([pieces[i] for i in rng.permutation(5)])
        order = min(order, _descend(costs, kicked, cyclic), key=cost)
    return order


def _descend(costs: np.ndarray, order: np.ndarray, cyclic: bool) -> np.ndarray:
    """Swap adjacent stretches, which reverses no link, for as long as that gains."""
    n = len(costs)
    padded = plain(np.pad(costs, (0, int(not cyclic))), np.float64)  # a free dummy row closes a path
    ring = np.r_[order, n : len(padded)].astype(np.int64)
    successors = plain(np.argsort(padded, axis=1)[:, :N_SUCCESSORS], np.int64)
    for _ in range(MOST_PASSES):
        if not _swap_stretches(padded, successors, ring):
            break
    return ring if cyclic else np.roll(ring, -ring.argmax())[1:]


@kernel
def _swap_stretches(costs: np.ndarray, successors: np.ndarray, ring: np.ndarray) -> bool:
    """One pass over the rows, in which ``a, B, C, d`` may become ``a, C, B, d``. Returns whether any did."""
    m = len(ring)
    gained = False
    place = np.empty(m, np.int64)
    old = np.empty(m, np.int64)
    for a in range(m):
        shift = 0
        while ring[shift] != a:
            shift += 1
        for at in range(m):  # count from a
            old[at] = ring[(at + shift) % m]
            place[old[at]] = at
        best = 1e-9
        best_c = 0
        best_d = 0
        for c_first in successors[a]:
            c = place[c_first]
            for d_row in successors[old[c - 1]][: len(successors[a]) * (c > 1)]:
                d = place[d_row] or m
                gain = costs[a, old[1]] + costs[old[c - 1], c_first] + costs[old[d - 1], d_row]
                gain -= costs[a, c_first] + costs[old[c - 1], d_row] + costs[old[d - 1], old[1]]
                if d > c and gain > best:
                    best = gain
                    best_c = c
                    best_d = d
        for at in range(m if best_c else 0):
            moved = (at - 1 + best_c - 1) % (best_d - 1) + 1
            ring[at] = old[moved if 0 < at < best_d else at]
            gained = True
    return gained


def cheap_links(costs: np.ndarray, k: int = 10) -> np.ndarray:
    """For each row, the ``k`` others that are cheapest to go to or come from, beside the best on offer."""
    relative = costs + np.diag(np.full(len(costs), np.inf))
    relative -= relative.min(axis=1, keepdims=True) / 2 + relative.min(axis=0) / 2
    return np.argsort(np.minimum(relative, relative.T), axis=1)[:, : min(k, len(costs) - 1)]


@kernel
def _cheapest(costs: np.ndarray, cyclic: bool) -> np.ndarray:
    """Held and Karp's recursion: the cheapest way through each subset of rows to each last row."""
    n = len(costs)
    best = np.full((2**n, n), np.inf)
    previous = np.zeros((2**n, n), np.int64)
    for first in range(1 if cyclic else n):
        best[1 << first, first] = 0.0
    for seen in range(2**n):
        for last in range(n):
            for row in range(n if best[seen, last] < np.inf else 0):
                more = seen | 1 << row
                total = best[seen, last] + costs[last, row]
                if more != seen and total < best[more, row]:
                    best[more, row] = total
                    previous[more, row] = last
    seen = 2**n - 1
    last = 0
    lowest = np.inf
    for row in range(n):
        total = best[seen, row] + (costs[row, 0] if cyclic else 0.0)
        if total < lowest:
            last = row
            lowest = total
    order = np.empty(n, np.int64)
    for place in range(n - 1, -1, -1):
        order[place] = last
        seen, last = seen ^ 1 << last, previous[seen, last]
    return order
