"""The paper's Algorithm 1: follow the cheapest link from every start, and keep the best walk."""

import numpy as np

from skgmn._search.jit import kernel, plain

WORK = 2 * 10**8
"""Worst-case steps in one call of the kernel: a fraction of a second."""


def path_cost(costs: np.ndarray, order: np.ndarray, cyclic: bool = False) -> float:
    """The sum of ``costs`` over the links of ``order``."""
    closing = costs[order[-1], order[0]] if cyclic and len(order) > 1 else 0.0
    return float(costs[order[:-1], order[1:]].sum() + closing)


def greedy_order(
    costs: np.ndarray,
    *,
    cyclic: bool = False,
    incumbent: np.ndarray | None = None,
    starts: np.ndarray | None = None,
) -> np.ndarray:
    """The cheapest greedy walk under the (n, n) ``costs`` of going from one row to another.

    A greedy walk can be worse than the last order, so the ``incumbent`` stays unless it is beaten.
    """
    costs = plain(costs, np.float64)
    n = len(costs)
    ranked = np.argsort(costs, axis=1).astype(np.int32)
    starts = np.arange(n) if starts is None else starts
    best = np.arange(n) if incumbent is None else incumbent.copy()
    lowest = np.inf if incumbent is None else path_cost(costs, incumbent, cyclic)
    chunk = max(1, WORK // n**2)
    for first in range(0, len(starts), chunk):
        lowest = _best_walk(costs, ranked, starts[first : first + chunk], cyclic, best, lowest)
    return best


@kernel
def _best_walk(
    costs: np.ndarray, ranked: np.ndarray, starts: np.ndarray, cyclic: bool, best: np.ndarray, lowest: float
) -> float:
    n = len(costs)
    walk = np.empty(n, np.int64)
    visited = np.empty(n, np.bool_)
    for start in starts:
        visited[:] = False
        walk[0] = start
        visited[start] = True
        total = 0.0
        for step in range(1, n):
            for row in ranked[walk[step - 1]]:
                if not visited[row]:
                    walk[step] = row
                    visited[row] = True
                    total += costs[walk[step - 1], row]
                    break
        if cyclic and n > 1:
            total += costs[walk[n - 1], start]
        if total < lowest:
            lowest = total
            for step in range(n):
                best[step] = walk[step]
    return lowest
