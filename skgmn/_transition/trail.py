"""The fitted rows in their order, as leading components: what forecasts learn from and samples stay near."""

import dataclasses

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min

from skgmn._data.validation import Rows, as_dense
from skgmn._geometry.components import ROWS_PER_COMPONENT, Components, fit_components
from skgmn._transition.evaluation import Links

N_COMPONENTS = 64
"""About as many as a frame needs to be recognised."""

AXIS_ROWS = 400
"""The axes come from this many evenly spaced rows, which keeps their cost a small part of a fit."""

MOST_LINKS = 10_000
"""Of more links, evenly spaced stretches are kept."""

STRETCH = 100
"""Links in such a stretch: several times the rows that a forecast reads and predicts at once."""


@dataclasses.dataclass
class Trail:
    """Scaled rows as ``points`` in principal ``components``, and the ``previous`` of each, or -1.

    Each column of the rows lay between ``low`` and ``high``. Rows that were not kept lie within about
    ``gap`` of one that was. The columns are ``pixels`` if they are those of frames, or bits.
    """

    components: Components
    points: np.ndarray
    previous: np.ndarray
    low: np.ndarray
    high: np.ndarray
    gap: float = 0.0
    pixels: bool = False

    @classmethod
    def of(cls, table: Rows, links: Links, pixels: bool, rng: np.random.Generator) -> "Trail":
        """The trail of the rows of ``table`` that these ``links`` join."""
        n = table.shape[0]
        kept = links.only(_stretches(len(links.current)))
        rows = _in_order(kept) if len(kept.current) else np.arange(1)
        numbers = np.empty(n, np.int64)
        numbers[rows] = np.arange(len(rows))
        previous = np.full(len(rows), -1)
        previous[numbers[kept.following]] = numbers[kept.current]

        n_components = min(N_COMPONENTS, max(2, n // ROWS_PER_COMPONENT))
        components = fit_components(table[evenly(rows, AXIS_ROWS)], n_components, rng)
        components.axes = components.axes.astype(np.float32)  # for frames they are most of a saved model
        points = components.project(table[rows])
        gap = 0.0
        if len(links.current) > MOST_LINKS and points.size:
            probes = components.project(table[rng.integers(n, size=AXIS_ROWS)])
            gap = float(pairwise_distances_argmin_min(probes, points)[1].max())
        low = np.ravel(as_dense(table.min(axis=0))) if table.shape[1] else np.zeros(0)
        high = np.ravel(as_dense(table.max(axis=0))) if table.shape[1] else np.zeros(0)
        return cls(components, points, previous, low, high, gap, pixels)

    @property
    def moves(self) -> bool:
        """Whether there is any step to learn from."""
        return bool(self.points.size and self.previous.max() >= 0)

    def split(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coordinates of ``rows``, and the remainder that lies outside the components."""
        points = self.components.project(rows)
        return points, rows - self.restore(points)

    def restore(self, points: np.ndarray) -> np.ndarray:
        """The rows that have these coordinates and no remainder."""
        return self.components.mean + points @ self.components.axes.T

    def histories(self, length: int) -> np.ndarray:
        """For each point, its own number and those before it, ``length`` in all; -1 before a first row."""
        numbers = [np.arange(len(self.points))]
        for _ in range(length - 1):
            numbers.append(np.where(numbers[-1] < 0, -1, self.previous[numbers[-1]]))
        return np.stack(numbers, axis=1)

    def bounds(self, past: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The range of each column, among the fitted rows and ``past``."""
        return np.minimum(self.low, past.min(axis=0)), np.maximum(self.high, past.max(axis=0))


def _stretches(n_links: int) -> np.ndarray:
    if n_links <= MOST_LINKS:
        return np.arange(n_links)
    firsts = np.linspace(0, n_links - STRETCH, MOST_LINKS // STRETCH).astype(int)
    return np.add.outer(firsts, np.arange(STRETCH)).ravel()


def _in_order(links: Links) -> np.ndarray:
    """The rows that ``links`` join, as they first appear."""
    rows = np.c_[links.current, links.following].ravel()
    return rows[np.sort(np.unique(rows, return_index=True)[1])]


def evenly(rows: np.ndarray, size: int) -> np.ndarray:
    """At most ``size`` of ``rows``, evenly spaced."""
    return rows[np.linspace(0, len(rows) - 1, min(size, len(rows))).astype(int)]
