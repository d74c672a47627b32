"""Dating rows in the units of the times that were given for some.

A row's date is read off twice: from its position, by a monotone curve through the dated rows, and from the
dated rows that are most like it. The first is sharp where the order is right, and the second is safe where it
is not. Cross-validation on the dated rows weighs the two, and its errors give the interval.
"""

import dataclasses
from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.spatial.distance import cdist
from sklearn.utils import gen_batches

from skgmn._data.table import Dataset
from skgmn._data.times import Units
from skgmn._data.validation import BLOCK, Rows
from skgmn._geometry.landmarks import MOST_LANDMARKS, Landmarks, even_sample
from skgmn._geometry.neighbours import nearest_among

NEIGHBOURS = 3
"""The dated rows that give a date by likeness."""

FOLDS = 10

COVERAGE = 0.9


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
    n_neighbours: int = NEIGHBOURS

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

    @classmethod
    def fit(
        cls, data: Dataset, sequences: np.ndarray, chain: Any, rng: np.random.Generator
    ) -> "TimeRegression | None":
        """``None`` unless one of the input rows' ``sequences`` has two different finite times."""
        if np.isnan(data.hints.any_times).all():
            return None
        units, numbers = Units.of(data.hints.levels)
        ranks = data.hints.any_times
        labels = np.empty(len(ranks), np.int64)
        labels[data.owner] = sequences
        values = np.where(data.hints.groups == 0, data.hints.time_ranges().mean(axis=1), np.nan)
        members = dataclasses.replace(data.hints, sequences=labels).members()
        groups = [rows[np.isfinite(values[rows])] for rows in members]
        groups = [rows for rows in groups if len(np.unique(values[rows])) > 1]
        if not groups:
            return None
        rows = np.concatenate(groups)
        rows = rows[even_sample(labels[rows], MOST_LANDMARKS, rng)]
        landmarks = Landmarks.of(data.table, labels, rng)
        table = data.table[rows]
        sign = 1 if numbers[0] <= numbers[-1] else -1
        dated = DatedRows(
            labels[rows], chain.locate(table).positions, landmarks.project(table), values[rows], sign
        )
        # A dated row's own position was bent to its time. Left out, it lies between its two nearest rows.
        others = data.table[even_sample(labels, MOST_LANDMARKS, rng)]
        near = nearest_among(landmarks.project(others), dated.points, min(3, others.shape[0]))[:, 1:]
        taken_for = landmarks.label(dated.points, skip=1)
        errors = _held_out_errors(dated, taken_for, chain.locate(others).positions[near].mean(axis=1))
        squares = np.abs(errors).mean(axis=0) ** 2 + 1e-100
        weights = squares[::-1] / squares.sum()
        share = min(COVERAGE * (1 + 1 / len(errors)), 1)
        margin = float(np.quantile(np.abs(errors @ weights), share, method="higher"))
        return cls(units, landmarks, dated, weights, margin)

    def predict(self, rows: Rows, chain: Any) -> tuple[np.ndarray, np.ndarray]:
        """The times of scaled rows, and their (n, 2) intervals."""
        points = self.landmarks.project(rows)
        positions = chain.locate(rows).positions
        times = self.dated.readings(self.landmarks.label(points), positions, points) @ self.weights
        return self.units.restore(times), self.units.restore(times[:, None] + [-self.margin, self.margin])


def _held_out_errors(dated: DatedRows, taken_for: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The (n, 2) errors of both readings of each row, left out, and given this sequence and position."""
    folds = np.argsort(np.lexsort((dated.positions, dated.labels))) % FOLDS
    labels = np.where(np.isin(taken_for, dated.labels), taken_for, dated.labels)
    errors = []
    for fold in np.unique(folds):
        test = folds == fold
        dates = dated.only(~test).readings(labels[test], positions[test], dated.points[test])
        errors.append(dates - dated.times[test, None])
    return np.concatenate(errors)
