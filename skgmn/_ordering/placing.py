"""Placing rows on the fitted sequences."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from sklearn.neighbors import NearestNeighbors

from skgmn._data.validation import row_blocks
from skgmn._transition.evaluation import links_of

ALL_LINKS = 5000
"""Up to this many links each is tried. Beyond, only those at a row's `N_CORNERS` nearest fitted rows."""

N_CORNERS = 8


@dataclasses.dataclass
class Anchors:
    """The fitted rows' ``points`` and ``positions``, and the row that follows each: itself, at an end."""

    points: np.ndarray
    positions: np.ndarray
    following: np.ndarray

    @classmethod
    def of(
        cls, points: np.ndarray, positions: np.ndarray, orders: Sequence[np.ndarray], cyclic: bool
    ) -> "Anchors":
        links, following = links_of(orders, cyclic), np.arange(len(points))
        following[links.current] = links.following
        return cls(points, positions, following)

    def place(self, points: np.ndarray) -> np.ndarray:
        """Project each point on the nearest link, and interpolate the position there."""
        if not self.points.shape[1]:
            return np.zeros(len(points))
        links = self._shortlist(points)
        places = np.empty(len(points))
        for block in row_blocks(len(points), 4 * links.shape[1] * points.shape[1]):
            tails = links[block]
            heads = self.following[tails]
            offsets, moves = points[block, None] - self.points[tails], self.points[heads] - self.points[tails]
            shares = np.clip(np.vecdot(offsets, moves) / (np.vecdot(moves, moves) + 1e-300), 0, 1)
            shares = shares.round(9)  # a fitted row takes its own position, whatever the rounding
            misses = np.linalg.norm(offsets - shares[..., None] * moves, axis=-1)
            best = np.arange(len(tails)), misses.argmin(axis=1)
            low, high, share = self.positions[tails[best]], self.positions[heads[best]], shares[best]
            places[block] = np.where(share == 1, high, low + share * (np.where(high < low, 1, high) - low))
        return places

    def _shortlist(self, points: np.ndarray) -> np.ndarray:
        """For each point, a few links that include its nearest, by the row that they leave."""
        n = len(self.points)
        if n > ALL_LINKS:
            corners = NearestNeighbors(n_neighbors=N_CORNERS).fit(self.points).kneighbors(points)[1]
            previous, moving = np.arange(n), self.following != np.arange(n)
            previous[self.following[moving]] = np.flatnonzero(moving)
            return np.c_[corners, previous[corners]]
        moves = self.points[self.following] - self.points
        lengths, size = np.vecdot(moves, moves) + 1e-300, min(N_CORNERS, n)
        links = np.empty((len(points), size), np.int64)
        for block in row_blocks(len(points), 4 * n):
            along = points[block] @ moves.T - np.vecdot(self.points, moves)
            shares = np.clip(along, 0, lengths) / lengths
            misses = np.vecdot(self.points, self.points) - 2 * points[block] @ self.points.T
            misses -= shares * (2 * along - shares * lengths)
            links[block] = np.sort(np.argpartition(misses, size - 1, axis=1)[:, :size], axis=1)
        return links
