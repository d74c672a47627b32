"""A line and a loop: all that differs between them, for orders of rows and for times between 0 and 1."""

from typing import Any

import numpy as np


class Line:
    """An order with two ends."""

    closed = False
    padding = "mirror"  # how scipy's filters go on past the last link

    def n_links(self, n_rows: int) -> int:
        return n_rows - 1

    def links(self, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The row that each link leaves, and the row that it enters."""
        return order[:-1], order[1:]

    def steps(self, points: np.ndarray, order: np.ndarray) -> np.ndarray:
        tails, heads = self.links(order)
        return points[heads] - points[tails]

    def shared_links(self, order: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Whether each link of ``order`` is also one of ``other``, in either direction."""
        place = np.empty(len(other), np.int64)
        place[other] = np.arange(len(other))
        return self.apart(self.steps(place, order), len(order)) == 1

    def positions(self, ranks: np.ndarray) -> np.ndarray:
        """Ascending ranks, scaled to 0..1."""
        return ranks / max(self.n_links(ranks[-1] + 1), 1)

    def apart(self, differences: np.ndarray, period: int = 1) -> np.ndarray:
        """Differences of times as distances."""
        return np.abs(differences)

    def chords(self, times: np.ndarray) -> np.ndarray:
        """Distances among ``times`` on which any kernel is positive definite."""
        return np.abs(times[:, None] - times)

    def encode(self, times: np.ndarray) -> np.ndarray:
        """Times as centred numbers that may be averaged."""
        return times - 0.5

    def decode(self, means: np.ndarray) -> np.ndarray:
        """The times of averages of `encode`."""
        return means + 0.5

    def key(self, modes: np.ndarray) -> np.ndarray:
        """What to sort rows by, given their (n, k) slowest modes or leading components."""
        return modes[:, 0]

    def wrap(self, times: np.ndarray) -> np.ndarray:
        return times

    def moved(self, times: np.ndarray, others: np.ndarray) -> np.ndarray:
        """How far each of ``others`` lies beyond its time, once they are turned to agree best."""
        return (others if (times - 0.5) @ (others - 0.5) >= 0 else 1 - others) - times

    def bounded(self, positions: np.ndarray, reach: np.ndarray) -> np.ndarray:
        """The (n, 2) ends of intervals that ``reach`` down and up from ``positions``."""
        return np.clip(positions[:, None] + reach, 0, 1)


class Loop(Line):
    """An order whose last row leads to its first."""

    closed = True
    padding = "wrap"

    def n_links(self, n_rows: int) -> int:
        return n_rows * (n_rows > 1)

    def links(self, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (order, np.roll(order, -1)) if len(order) > 1 else super().links(order)

    def apart(self, differences: np.ndarray, period: int = 1) -> np.ndarray:
        return np.abs(differences - period * np.round(differences / period))

    def chords(self, times: np.ndarray) -> np.ndarray:
        return np.sin(np.pi * super().chords(times)) / np.pi

    def encode(self, times: np.ndarray) -> np.ndarray:
        return np.exp(2j * np.pi * times)

    def decode(self, means: np.ndarray) -> np.ndarray:
        return self.wrap(np.angle(means) / (2 * np.pi))

    def key(self, modes: np.ndarray) -> np.ndarray:
        return np.arctan2(modes[:, 1 % modes.shape[1]], modes[:, 0])

    def wrap(self, times: np.ndarray) -> np.ndarray:
        return times % 1 % 1  # a tiny negative time rounds to 1 at first

    def moved(self, times: np.ndarray, others: np.ndarray) -> np.ndarray:
        turns = max(
            (self.encode(way - times) for way in (others, -others)), key=lambda turns: abs(turns.sum())
        )
        return (np.angle(turns * turns.sum().conjugate()) / (2 * np.pi)).round(6)

    def bounded(self, positions: np.ndarray, reach: np.ndarray) -> np.ndarray:
        return np.where(np.ptp(reach, axis=1)[:, None] < 1, self.wrap(positions[:, None] + reach), [0, 1])


Topology = Line
LINE = Line()
LOOP = Loop()


def topology_of(cyclic: Any) -> Topology:
    return LOOP if cyclic else LINE


def even_times(n: int) -> np.ndarray:
    """``n`` evenly spaced times between 0 and 1."""
    return (np.arange(n) + 0.5) / n


def quantiles(keys: np.ndarray) -> np.ndarray:
    """Ranks along the last axis, as `even_times`."""
    return even_times(keys.shape[-1])[np.argsort(np.argsort(keys, kind="stable"))]
