"""A closed tour in which reversing a stretch costs O(√n).

Each row has a slot: its place when the tour was last laid flat. Reversals cut the slots into blocks, and
never move a row: they change where its block lies and which way it runs. When the blocks run out, the
tour is laid flat again.
"""

from typing import NamedTuple

import numpy as np

from skgmn._search.jit import lean_helper

BLOCKS_PER_ROOT = 6
"""Blocks, over √n. Every reversal scans them all, and they are laid flat in O(n) when used up."""


class Tour(NamedTuple):
    links: np.ndarray  # (n, 2): a row's neighbours, on the side of the lower and of the higher slot
    lengths: np.ndarray  # (n, 2): the costs of those links
    slot: np.ndarray  # (n,)
    block: np.ndarray  # (n,), by slot
    low: np.ndarray  # by block: its first slot
    high: np.ndarray  # one past its last slot
    origin: np.ndarray  # a row's place is origin + sign * slot
    sign: np.ndarray
    used: np.ndarray  # (1,): how many blocks there are


def make_tour(order: np.ndarray, lengths: np.ndarray) -> Tour:
    """The tour through ``order``, in which ``lengths[i]`` is the cost of the link leaving ``order[i]``."""
    n = len(order)
    slot = np.empty(n, np.int64)
    slot[order] = np.arange(n)
    links = np.column_stack([order[slot - 1], order[slot + 1 - n]]).astype(np.uint32)
    low, high, origin, sign = np.zeros((4, 4 + int(BLOCKS_PER_ROOT * n**0.5)), np.int32)
    high[0] = n
    sign[0] = 1
    both = np.column_stack([lengths[slot - 1], lengths[slot]])
    # unsigned indices need no wrapping
    slot = slot.astype(np.uint32)
    block = np.zeros(n, np.uint32)
    return Tour(links, both, slot, block, low, high, origin, sign, np.ones(1, np.int64))


def visiting_order(tour: Tour) -> np.ndarray:
    """The rows, by place."""
    block = tour.block[tour.slot]
    order = np.empty(len(block), np.int64)
    order[tour.origin[block] + tour.sign[block] * tour.slot] = np.arange(len(block))
    return order


@lean_helper
def locate(tour: Tour, row: int) -> tuple[int, int]:
    """A row's place, and the side of it on which the next place lies."""
    slot = tour.slot[row]
    block = tour.block[slot]
    return tour.origin[block] + tour.sign[block] * slot, (tour.sign[block] + 1) >> 1


@lean_helper
def exchange(tour: Tour, a: int, b: int, c: int, d: int, ac: float, bd: float) -> tuple[float, float]:
    """Turn ``a b … c d`` into ``a c … b d``, given the new links' costs. Returns the old links' costs."""
    if b == c or a == d:
        return ac, bd
    if tour.used[0] + 2 > len(tour.sign):
        _lay_flat(tour)
    one = _cut(tour, a, b)
    other = _cut(tour, c, d)
    first = np.int32(min(one, other))
    last = np.int32(max(one, other) - 1)
    low = tour.low
    origin = tour.origin
    sign = tour.sign
    for block in range(tour.used[0]):
        place = np.int32(origin[block] + sign[block] * low[block])
        inside = (place >= first) & (place <= last)
        origin[block] = first + last - origin[block] if inside else origin[block]
        sign[block] = -sign[block] if inside else sign[block]
    _relink(tour, b, a, d, bd)
    _relink(tour, d, c, b, bd)
    return _relink(tour, a, b, c, ac), _relink(tour, c, d, a, ac)


@lean_helper
def _relink(tour: Tour, row: int, old: int, new: int, length: float) -> float:
    side = 1 if tour.links[row, 1] == old else 0
    before = tour.lengths[row, side]
    tour.links[row, side] = new
    tour.lengths[row, side] = length
    return before


@lean_helper
def _cut(tour: Tour, a: int, b: int) -> int:
    """Put a block's border between two neighbours, and return the place that follows it."""
    place_a = locate(tour, a)[0]
    place_b = locate(tour, b)[0]
    if abs(place_a - place_b) > 1:  # the link from the last place to the first
        return 0
    old = tour.block[tour.slot[a]]
    new = tour.used[0]
    if old == tour.block[tour.slot[b]]:
        border = max(tour.slot[a], tour.slot[b])
        if border - tour.low[old] < tour.high[old] - border:
            tour.low[new] = tour.low[old]
            tour.high[new] = border
            tour.low[old] = border
        else:
            tour.low[new] = border
            tour.high[new] = tour.high[old]
            tour.high[old] = border
        tour.origin[new] = tour.origin[old]
        tour.sign[new] = tour.sign[old]
        for slot in range(np.uint32(tour.low[new]), np.uint32(tour.high[new])):
            tour.block[slot] = new
        tour.used[0] += 1
    return max(place_a, place_b)


@lean_helper
def _lay_flat(tour: Tour) -> None:
    links = tour.links
    lengths = tour.lengths
    n = len(tour.slot)
    for row in range(n):
        tour.slot[row], ahead = locate(tour, row)
        links[row, 0], links[row, 1] = links[row, 1 - ahead], links[row, ahead]
        lengths[row, 0], lengths[row, 1] = lengths[row, 1 - ahead], lengths[row, ahead]
    for slot in range(n):
        tour.block[slot] = 0
    tour.low[0] = 0
    tour.high[0] = n
    tour.origin[0] = 0
    tour.sign[0] = 1
    tour.used[0] = 1
