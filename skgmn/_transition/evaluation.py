"""Reading a transition along orders and across tables, a block of rows at a time."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from skgmn._common.device import as_tensor
from skgmn._common.topology import Topology
from skgmn._data.validation import BLOCK, Rows, row_blocks

WORKING_WIDTH = 256
"""Numbers that evaluating one row or one pair may hold, besides the row itself."""


class Links(NamedTuple):
    """Transitions as row numbers. ``before`` is -1 at a first step, and ``owner`` numbers the orders."""

    before: np.ndarray
    current: np.ndarray
    following: np.ndarray
    owner: np.ndarray

    def only(self, kept: np.ndarray) -> "Links":
        return Links(*(column[kept] for column in self))


def links_of(orders: Sequence[np.ndarray], topology: Topology) -> Links:
    """Every transition of these orders. A loop of n rows has n, and none of them is a first step."""
    sizes = np.array([len(order) for order in orders])
    rows = np.concatenate(orders)
    owner = np.repeat(np.arange(len(orders)), sizes)
    first = (np.cumsum(sizes) - sizes)[owner]
    size = sizes[owner]
    place = np.arange(len(rows)) - first
    before = rows[first + (place - 1) % size]
    following = rows[first + (place + 1) % size]
    if topology.closed:
        return Links(before, rows, following, owner).only(size > 1)
    return Links(np.where(place > 0, before, -1), rows, following, owner).only(place < size - 1)


class Likelihood:
    """A transition on its device, and a table whose rows ``prepare`` brings to the transition's scale."""

    def __init__(self, transition: Any, X: Rows, prepare: Callable[[Rows], Rows] | None = None) -> None:
        self.transition = transition
        self.X = X
        self.prepare = prepare
        self.device = next(transition.buffers()).device

    def rows(self, which: np.ndarray | slice) -> torch.Tensor:
        rows = self.X[which]
        return as_tensor(rows if self.prepare is None else self.prepare(rows), self.device)

    def blocks(self, n_rows: int) -> list[slice]:
        return row_blocks(n_rows, 2 * self.X.shape[1] + WORKING_WIDTH)

    def triples(self, links: Links) -> Iterator[tuple[np.ndarray, tuple[Any, Any, Any]]]:
        """Blocks of links: their numbers, and their current, following and earlier rows."""
        for first in (True, False):
            numbers = np.flatnonzero((links.before < 0) == first)
            for block in self.blocks(len(numbers)):
                part = links.only(numbers[block])
                before = None if first else self.rows(part.before)
                yield numbers[block], (self.rows(part.current), self.rows(part.following), before)

    def log_probs(self, links: Links, **options: float) -> np.ndarray:
        """The log density of each link."""
        values = np.empty(len(links.current))
        for numbers, rows in self.triples(links):
            values[numbers] = self.transition.log_prob(*rows, **options).cpu().numpy()
        return values

    def totals(
        self, orders: Sequence[np.ndarray], topology: Topology, alike: bool = False, **options: float
    ) -> np.ndarray:
        """The log-likelihood of each order. If they are ``alike``, a step that several share is read once."""
        links = distinct = links_of(orders, topology)
        copies: Any = slice(None)
        if alike:
            pairs = np.unique(links.current * self.X.shape[0] + links.following, return_inverse=True)[1]
            keys = pairs * (self.X.shape[0] + 1) + links.before
            _, firsts, copies = np.unique(keys, return_index=True, return_inverse=True)
            distinct = links.only(firsts)
        return np.bincount(links.owner, self.log_probs(distinct, **options)[copies], len(orders))

    def pairwise(
        self, targets: "Likelihood", before: "Likelihood | None" = None, **options: float
    ) -> np.ndarray:
        """The log density of each row of ``targets`` after each row here."""
        n = self.X.shape[0]
        m = targets.X.shape[0]
        values = np.empty((n, m))
        room = BLOCK * (16 if self.device.type == "cuda" else 1)
        side = int(np.sqrt(room / self.transition.pair_width))
        width = min(m, max(side, side**2 // n), max(1, room // max(1, self.X.shape[1])))
        height = max(1, min(side**2 // width, room // (self.X.shape[1] + WORKING_WIDTH)))
        for left in range(0, m, width):
            y = targets.rows(slice(left, left + width))
            for top in range(0, n, height):
                block = slice(top, top + height)
                earlier = None if before is None else before.rows(block)
                densities = self.transition.pairwise(self.rows(block), y, earlier, **options)
                values[block, left : left + width] = densities.cpu().numpy()
        return values

    def embedded(self) -> np.ndarray:
        """The rows in the transition's own coordinates."""
        blocks = self.blocks(self.X.shape[0])
        return np.concatenate([self.transition.embed(self.rows(block)).cpu().numpy() for block in blocks])
