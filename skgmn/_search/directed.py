"""Short paths and loops under costs that depend on direction."""

import numpy as np

from skgmn._search.greedy import greedy_order
from skgmn._search.jit import kernel, plain
from skgmn._search.momentum import Costs, anneal

EXACT_ROWS = 10
"""Up to here dynamic programming over subsets is quicker than annealing."""

GREEDY_STARTS = 64
MOVES_PER_ROW = 300
HEAT = 1.0
"""In units of the costs, which are taken to be nats."""


def directed_path(costs: np.ndarray, *, cyclic: bool, rng: np.random.Generator) -> np.ndarray:
    """A cheap order under the (n, n) ``costs`` from one row to another; the cheapest for few rows."""
    n = len(costs)
    if n <= EXACT_ROWS:
        return _cheapest(plain(costs, np.float64), cyclic) if n > 1 else np.arange(n)
    order = greedy_order(costs, cyclic=cyclic, starts=rng.permutation(n)[:GREEDY_STARTS])
    links = Costs(np.zeros((n, 1)), 0.0, 1.0, weight=0.0, links=costs)
    cooled, change = anneal(
        links, cheap_links(costs), order, cyclic=cyclic, heat=HEAT, n_moves=MOVES_PER_ROW * n, rng=rng
    )
    return cooled if change < 0 else order


def cheap_links(costs: np.ndarray, k: int = 10) -> np.ndarray:
    """For each row, the ``k`` others that are cheapest to go to or come from, beside the best on offer."""
    relative = costs + np.diag(np.full(len(costs), np.inf))
    relative -= relative.min(axis=1, keepdims=True) / 2 + relative.min(axis=0) / 2
    return np.argsort(np.minimum(relative, relative.T), axis=1)[:, : min(k, len(costs) - 1)]


@kernel
def _cheapest(costs: np.ndarray, cyclic: bool) -> np.ndarray:
    """Held and Karp's recursion: the cheapest way through each subset of rows to each last row."""
    n = len(costs)
    best, previous = np.full((2**n, n), np.inf), np.zeros((2**n, n), np.int64)
    for first in range(1 if cyclic else n):
        best[1 << first, first] = 0.0
    for seen in range(2**n):
        for last in range(n):
            for row in range(n if best[seen, last] < np.inf else 0):
                more, total = seen | 1 << row, best[seen, last] + costs[last, row]
                if more != seen and total < best[more, row]:
                    best[more, row], previous[more, row] = total, last
    seen, last, lowest = 2**n - 1, 0, np.inf
    for row in range(n):
        total = best[seen, row] + (costs[row, 0] if cyclic else 0.0)
        if total < lowest:
            last, lowest = row, total
    order = np.empty(n, np.int64)
    for place in range(n - 1, -1, -1):
        order[place] = last
        seen, last = seen ^ 1 << last, previous[seen, last]
    return order
