"""Branches, and the links between rows that follow them. A line or a loop is one branch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skgmn._transition.evaluation import Links


class Branches(NamedTuple):
    """Each row's branch among ``labels``, each branch's among ``parents``, and each row's ``fates``."""

    labels: np.ndarray
    parents: np.ndarray
    fates: np.ndarray

    @classmethod
    def single(cls, n_rows: int) -> "Branches":
        return cls(np.zeros(n_rows, np.int64), np.array([-1]), np.ones((n_rows, 1)))

    def only(self, rows: np.ndarray | slice) -> "Branches":
        return Branches(self.labels[rows], self.parents, self.fates[rows])


def ancestry(parents: np.ndarray) -> np.ndarray:
    """The mask, in each branch's row, of the branches on its way from the root, itself included."""
    ways = np.eye(len(parents), dtype=bool)
    for branch in range(1, len(parents)):
        ways[branch] |= ways[parents[branch]]
    return ways


def tips_of(parents: np.ndarray) -> np.ndarray:
    return np.setdiff1d(np.arange(len(parents)), parents)


def places_before(labels: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """For rows in order, the place of the last earlier row on each one's way from the root.

    A row that has none follows the first row, which gets -1.
    """
    places = np.arange(len(labels))
    before = np.zeros(len(labels), np.int64)
    for branch, way in enumerate(ancestry(parents)):
        latest = np.r_[-1, np.maximum.accumulate(places * way[labels])[:-1]]
        before[labels == branch] = latest[labels == branch]
    return before


def links_along(orders: Sequence[np.ndarray], branches: Branches) -> Links:
    """The transition into each row of these orders, but for the first of each."""
    current = [order[places_before(branches.labels[order], branches.parents)[1:]] for order in orders]
    owner = np.repeat(np.arange(len(orders)), [len(order) - 1 for order in orders])
    following = np.concatenate([order[1:] for order in orders])
    return Links(np.full_like(following, -1), np.concatenate(current), following, owner)
