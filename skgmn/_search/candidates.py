"""The few links of each row that the search tries to add."""

from typing import NamedTuple

import numpy as np

from skgmn._search.jit import lean_helper, lean_kernel, plain
from skgmn._search.links import Prices, link_costs

WIDTH = 8
"""Candidates of a row."""
BRIDGES = 4
"""Further candidates, for links between clusters, which would never be among the cheapest."""
ROUNDS = 8
"""Rounds in which the potentials settle."""


class Edges(NamedTuple):
    """Undirected links."""

    a: np.ndarray  # int32
    b: np.ndarray
    costs: np.ndarray


def priced(prices: Prices, a: np.ndarray, b: np.ndarray) -> Edges:
    """The links ``a[i]``, ``b[i]`` with their costs."""
    a = a.astype(np.int32, copy=False)
    b = b.astype(np.int32, copy=False)
    return Edges(a, b, link_costs(prices, a, b))


def together(*parts: Edges) -> Edges:
    """All the links of ``parts``."""
    return Edges(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def listed_pairs(near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The links in lists of neighbours, each taken once however often it is listed."""
    near = plain(near, np.int32)
    keep = np.empty(near.shape, np.bool_)
    _first_mentions(near, keep)
    return np.repeat(np.arange(len(near), dtype=np.int32), keep.sum(axis=1)), near[keep]


@lean_kernel
def _first_mentions(near: np.ndarray, keep: np.ndarray) -> None:
    for row in range(len(near)):
        for i in range(near.shape[1]):
            other = near[row, i]
            first = other != row
            for j in range(i):
                first &= near[row, j] != other
            if other < row:
                for j in range(near.shape[1]):
                    first &= near[other, j] != row
            keep[row, i] = first


def row_potentials(n: int, edges: Edges) -> np.ndarray:
    """Potentials u under which each row has about two links with C_ij − u_i − u_j below zero.

    In many dimensions a few rows are near to all others. A tour can give them two links only, and the
    potentials keep them out of most lists.
    """
    potentials = np.zeros(n)
    least = np.empty((n, 3))
    for step in range(ROUNDS):
        _settle(*edges, potentials, least, 0.7 if step else 0.5)
    return potentials


@lean_kernel
def _settle(
    a: np.ndarray, b: np.ndarray, costs: np.ndarray, potentials: np.ndarray, least: np.ndarray, rate: float
) -> None:
    for row in range(len(least)):
        least[row, 0] = least[row, 1] = least[row, 2] = np.inf
    for i in range(len(a)):
        cost = costs[i] - potentials[a[i]] - potentials[b[i]]
        for row in (a[i], b[i]):
            least[row, 2] = min(least[row, 2], max(least[row, 1], cost))
            least[row, 1] = min(least[row, 1], max(least[row, 0], cost))
            least[row, 0] = min(least[row, 0], cost)
    for row in range(len(least)):
        if least[row, 2] < np.inf:
            potentials[row] += rate * (least[row, 1] + least[row, 2]) / 2


def candidate_lists(
    edges: Edges, bridges: Edges, potentials: np.ndarray, cyclic: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Potentials, candidates and their reduced costs, the dummy's included unless ``cyclic``.

    A row gets its cheapest ``edges``, its cheapest ``bridges``, and the dummy.
    """
    n = len(potentials)
    near = np.repeat(np.arange(n + (not cyclic), dtype=np.int32)[:, None], WIDTH + BRIDGES + 1, axis=1)
    costs = np.full(near.shape, np.inf)
    _offer(*edges, potentials, near, costs, WIDTH)
    _offer(*bridges, potentials, near, costs, WIDTH + BRIDGES)
    if not cyclic:
        potentials = np.append(potentials, -np.partition(potentials, -2)[-2])
        to_dummy = Edges(np.arange(n, dtype=np.int32), np.full(n, n, np.int32), np.zeros(n))
        _offer(*to_dummy, potentials, near, costs, near.shape[1])
    return potentials, near, costs


@lean_kernel
def _offer(
    a: np.ndarray,
    b: np.ndarray,
    costs: np.ndarray,
    potentials: np.ndarray,
    near: np.ndarray,
    near_costs: np.ndarray,
    width: int,
) -> None:
    for i in range(len(a)):
        cost = costs[i] - (potentials[a[i]] + potentials[b[i]])
        insert(near, near_costs, width, a[i], b[i], cost)
        insert(near, near_costs, width, b[i], a[i], cost)


@lean_helper
def insert(near: np.ndarray, costs: np.ndarray, width: int, row: int, other: int, cost: float) -> None:
    """Put ``other`` among the first ``width`` of a row's sorted list, unless it is there or too dear."""
    if cost >= costs[row, width - 1]:
        return
    for i in range(width):
        if near[row, i] == other:
            return
    i = width - 1
    while i and costs[row, i - 1] > cost:
        near[row, i] = near[row, i - 1]
        costs[row, i] = costs[row, i - 1]
        i -= 1
    near[row, i] = other
    costs[row, i] = cost
