"""Placing rows on the fitted sequences."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from skgmn._common.topology import Topology
from skgmn._data.validation import row_blocks
from skgmn._geometry.neighbours import nearest_among
from skgmn._geometry.polyline import project
from skgmn._ordering.result import Location
from skgmn._transition.evaluation import links_of

ALL_LINKS = 5000
"""Up to this many links, each is tried."""

N_CORNERS = 8
"""Beyond, only those at so many of a row's nearest fitted rows."""


@dataclasses.dataclass
class Anchors:
    """The fitted rows' ``points``, ``positions`` and ``progress``, and the row that follows each.

    At an end, that is the row itself.
    """

    points: np.ndarray
    positions: np.ndarray
    progress: np.ndarray
    following: np.ndarray
    all_links: int = ALL_LINKS
    n_corners: int = N_CORNERS

    @classmethod
    def of(
        cls,
        points: np.ndarray,
        positions: np.ndarray,
        progress: np.ndarray,
        orders: Sequence[np.ndarray],
        topology: Topology,
    ) -> "Anchors":
        links = links_of(orders, topology)
        following = np.arange(len(points))
        following[links.current] = links.following
        return cls(points, positions, progress, following)

    def locate(self, points: np.ndarray) -> Location:
        """Project each point on the nearest link, and interpolate the position and the progress there."""
        positions = np.zeros(len(points))
        progress = np.zeros(len(points))
        if not self.points.shape[1]:
            return Location.on_a_line(positions, progress)
        links = self._shortlist(points)
        for block in row_blocks(len(points), 4 * links.shape[1] * points.shape[1]):
            tails = links[block]
            heads = self.following[tails]
            origins = self.points[tails] - points[block, None]
            moves = self.points[heads] - self.points[tails]
            shares, misses = (part[:, 0] for part in project(0 * points[block, None], origins, moves))
            shares = shares.clip(0, 1).round(9)  # a fitted row takes its own position, whatever the rounding
            best = np.arange(len(tails)), misses.argmin(axis=1)
            positions[block] = _between(
                self.positions[tails[best]], self.positions[heads[best]], shares[best]
            )
            progress[block] = _between(self.progress[tails[best]], self.progress[heads[best]], shares[best])
        return Location.on_a_line(positions, progress)

    def _shortlist(self, points: np.ndarray) -> np.ndarray:
        """For each point, a few links that include its nearest, by the row that they leave."""
        n = len(self.points)
        if n > self.all_links:
            corners = nearest_among(self.points, points, self.n_corners)
            previous = np.arange(n)
            moving = self.following != np.arange(n)
            previous[self.following[moving]] = np.flatnonzero(moving)
            return np.c_[corners, previous[corners]]
        moves = self.points[self.following] - self.points
        size = min(self.n_corners, n)
        links = np.empty((len(points), size), np.int64)
        for block in row_blocks(len(points), 4 * n):
            misses = project(points[block], self.points, moves)[1]
            links[block] = np.sort(np.argpartition(misses, size - 1, axis=1)[:, :size], axis=1)
        return links


def _between(low: np.ndarray, high: np.ndarray, share: np.ndarray) -> np.ndarray:
    """A ``share`` of the way along links. One whose value falls goes round a loop."""
    reached = low + share * (high - low + (high < low))
    return np.where(share == 1, high, reached - (reached > 1))
