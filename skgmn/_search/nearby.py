"""Approximate nearest neighbours in near-linear time.

Rows that share a leaf of a random projection tree give the first lists. Neighbours of neighbours then
improve them (NN-descent).
"""

from typing import Any

import numpy as np

from skgmn._search.candidates import insert
from skgmn._search.jit import SEEDS, lean_helper, lean_kernel, next_seed, plain, wide
from skgmn._search.links import squared_distance

TREES = 6
"""More trees save rounds of descent, at about the same cost."""
LEAF = 64
"""All pairs of a leaf are compared."""
MIN_WIDTH = 14
"""Shorter lists leave the descent too few ways forward."""
MAX_ROUNDS = 4
"""Only noise in many dimensions needs more, and there the nearest rows are hardly nearer than others."""
SETTLED = 0.02
"""The descent stops once a round changes a smaller share of the entries."""
WORK = 2**28
"""Columns compared in one call of a kernel: a fraction of a second."""
OVERHEAD = 100
"""What fetching a row costs, in columns."""

ZERO = np.float32(0)
FARTHEST: Any = np.finfo(np.float32).max


def approximate_neighbours(
    points: np.ndarray, k: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """``(n, k)`` indices of distinct other rows, nearest first, and their distances; ``0 < k < n``."""
    points = plain(points, np.float32)
    n = len(points)
    width = min(max(k, MIN_WIDTH), len(points) - 1)
    # A tree without lists numbers the rows so that neighbours lie together in memory.
    rows = _grow_tree(points, np.empty((n, 0), np.int32), np.empty((n, 0), np.float32), rng)
    points = points[rows]
    near = np.full((n, width), -1, np.int32)
    squares = np.full((n, width), np.inf, np.float32)
    for _ in range(TREES if n > LEAF else 1):
        _grow_tree(points, near, squares, rng)
    before = np.full_like(near, -1)
    lists = np.empty((n, 2 * width), np.int32)
    fresh = np.empty(lists.shape, np.bool_)
    sizes = np.empty(n, np.int32)
    for _ in range(MAX_ROUNDS):
        if _list_both_ways(near, before, lists, fresh, sizes) < SETTLED * near.size:
            break
        before[:] = near
        seen = np.full(n, -1, np.int32)
        row = 0
        while row < n:
            row = _descend(points, near, squares, lists, fresh, sizes, seen, row)
    back = np.argsort(rows)
    return rows[near[back, :k]], np.sqrt(squares[back, :k])


def _grow_tree(
    points: np.ndarray, near: np.ndarray, squares: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Offer the pairs of each leaf of one tree to the lists. Returns the rows, leaf by leaf."""
    n = len(points)
    rows = np.arange(n, dtype=np.int32)
    heights = np.empty(n, np.float32)
    stack = np.empty((64, 2), np.int64)
    depth = 1
    stack[0] = 0, n
    while depth:
        depth = _split(points, near, squares, rows, heights, stack, depth, int(rng.integers(1, SEEDS)))
    return rows


@lean_kernel
def _split(
    points: np.ndarray,
    near: np.ndarray,
    squares: np.ndarray,
    rows: np.ndarray,
    heights: np.ndarray,
    stack: np.ndarray,
    depth: int,
    seed: int,
) -> int:
    """Work on the stack of unsplit ranges of ``rows``, and return its new depth."""
    width = near.shape[1]
    budget = WORK // (points.shape[1] + OVERHEAD)
    while depth and budget > 0:
        depth -= 1
        low = stack[depth, 0]
        high = stack[depth, 1]
        if high - low <= LEAF:
            for i in range(low, high if width else low):
                for j in range(low, i):
                    _compare(points, near, squares, wide(rows[i]), wide(rows[j]))
                j = i
                while near[rows[i], width - 1] < 0:  # a small leaf cannot fill a list
                    j = (j + 1) % len(rows)
                    _compare(points, near, squares, wide(rows[i]), wide(rows[j]))
            budget -= (high - low) ** 2 // 2
            continue
        one = rows[low + seed % (high - low)]
        other = rows[low + next_seed(seed) % (high - low)]
        seed = next_seed(next_seed(seed))
        total = 0.0
        for i in range(low, high):
            heights[i] = squared_distance(points, rows[i], one, ZERO)
            heights[i] -= squared_distance(points, rows[i], other, ZERO)
            total += heights[i]
        middle = low
        level = total / (high - low)
        for i in range(low, high):
            rows[i], rows[middle] = rows[middle], rows[i]
            middle += heights[i] < level
        if middle in (low, high):  # copies of one row
            middle = (low + high) // 2
        small = 1 if middle - low < high - middle else 0  # taken first, which keeps the stack short
        stack[depth + small, 0] = low
        stack[depth + small, 1] = middle
        stack[depth + 1 - small, 0] = middle
        stack[depth + 1 - small, 1] = high
        depth += 2
        budget -= high - low
    return depth


@lean_helper
def _compare(points: np.ndarray, near: np.ndarray, squares: np.ndarray, a: int, b: int) -> None:
    width = near.shape[1]
    square = squared_distance(points, a, b, ZERO)
    square = square if square < FARTHEST else FARTHEST  # even an overflow must displace an empty entry
    if square < squares[a, width - 1]:
        insert(near, squares, width, a, b, square)
    if square < squares[b, width - 1]:
        insert(near, squares, width, b, a, square)


@lean_kernel
def _list_both_ways(
    near: np.ndarray, before: np.ndarray, lists: np.ndarray, fresh: np.ndarray, sizes: np.ndarray
) -> int:
    """List each row's neighbours and some rows whose neighbour it is. Flags and counts what is new."""
    n, width = near.shape
    changes = 0
    for row in range(n):
        sizes[row] = width
        for i in range(width):
            new = True
            for j in range(width):
                new &= before[row, j] != near[row, i]
            lists[row, i] = near[row, i]
            fresh[row, i] = new
            changes += new
    for i in range(width):
        for row in range(n):
            other = near[row, i]
            if sizes[other] < 2 * width:
                lists[other, sizes[other]] = row
                fresh[other, sizes[other]] = fresh[row, i]
                sizes[other] += 1
    return changes


@lean_kernel
def _descend(
    points: np.ndarray,
    near: np.ndarray,
    squares: np.ndarray,
    lists: np.ndarray,
    fresh: np.ndarray,
    sizes: np.ndarray,
    seen: np.ndarray,
    row: int,
) -> int:
    """Compare rows, from ``row`` on, with their neighbours' neighbours. Returns the row to go on from."""
    budget = WORK // (points.shape[1] + OVERHEAD)
    while row < len(near) and budget > 0:
        for i in range(sizes[row]):
            seen[lists[row, i]] = row
        for i in range(sizes[row]):
            via = lists[row, i]
            for j in range(sizes[via]):
                other = lists[via, j]
                if (other > row) & (fresh[row, i] | fresh[via, j]) and seen[other] != row:
                    seen[other] = row
                    _compare(points, near, squares, wide(row), wide(other))
                    budget -= 1
        budget -= sizes[row]
        row += 1
    return row
