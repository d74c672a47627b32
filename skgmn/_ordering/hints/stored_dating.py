"""The dates of a model that was stored in format 2, which must stay what they were.

A row's date is read off twice: from its position, by a monotone curve through the dated rows, and from the
dated rows that are most like it. Stored weights mix the two.
"""

import dataclasses
from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.spatial.distance import cdist
from sklearn.utils import gen_batches

from skgmn._data.times import Units
from skgmn._data.validation import BLOCK, Rows
from skgmn._geometry.landmarks import Landmarks


@dataclasses.dataclass
class DatedRows:
    """Rows of known ``times`` with their ``labels``, ``positions`` and ``points``.

    Times rise along the order if ``sign`` is 1, and fall if it is -1, as a categorical's numbers may.
    """

    labels: np.ndarray
    positions: np.ndarray
    points: np.ndarray
    times: np.ndarray
    sign: int
    n_neighbours: int

    def only(self, kept: np.ndarray) -> "DatedRows":
        columns = {name: getattr(self, name)[kept] for name in ("labels", "positions", "points", "times")}
        return dataclasses.replace(self, **columns)

    def readings(self, labels: np.ndarray, positions: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The (n, 2) dates by position and by likeness; NaN in a sequence that has no dated row."""
        dates = np.full((len(labels), 2), np.nan)
        for label in np.intersect1d(labels, self.labels):
            rows = np.flatnonzero(labels == label)
            own = self.only(self.labels == label)
            dates[rows, 0] = self.sign * _rising(own.positions, self.sign * own.times, positions[rows])
            for block in gen_batches(len(rows), max(1, BLOCK // len(own.times))):
                dates[rows[block], 1] = own._by_likeness(points[rows[block]])
        return dates

    def _by_likeness(self, points: np.ndarray) -> np.ndarray:
        """The mean time of the nearest dated rows, weighted by their inverse squared distances."""
        squares = cdist(points, self.points, "sqeuclidean") + 1e-100
        k = min(self.n_neighbours, len(self.times))
        near = np.argpartition(squares, k - 1, axis=1)[:, :k]
        return np.average(self.times[near], axis=1, weights=1 / np.take_along_axis(squares, near, axis=1))


def _rising(positions: np.ndarray, times: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Centred isotonic regression: a line through the middle of each step, continued at the mean pace."""
    places, which, counts = np.unique(positions, return_inverse=True, return_counts=True)
    fit = isotonic_regression(np.bincount(which, times) / counts, weights=counts)
    knots = np.add.reduceat(places * counts, fit.blocks[:-1]) / fit.weights
    values = fit.x[fit.blocks[:-1]]
    pace = np.ptp(values) / np.ptp(knots) if len(knots) > 1 else 0.0
    return np.interp(at, knots, values) + pace * (at - at.clip(places[0], places[-1]))


@dataclasses.dataclass
class TimeRegression:
    """The ``dated`` rows, the ``weights`` of their two readings, and half the width of an interval."""

    units: Units
    landmarks: Landmarks
    dated: DatedRows
    weights: np.ndarray
    margin: float

    def predict(self, rows: Rows, chain: Any, strangeness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The times of scaled rows, and their (n, 2) intervals, which take no account of ``strangeness``."""
        points = self.landmarks.project(rows)
        positions = chain.locate(rows).positions
        times = self.dated.readings(self.landmarks.label(points), positions, points) @ self.weights
        return self.units.restore(times), self.units.restore(times[:, None] + [-self.margin, self.margin])
