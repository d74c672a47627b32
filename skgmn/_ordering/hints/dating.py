"""Dating rows in the units of the times that were given for some.

Each sequence has its `TimeScale`. Its intervals are widened until they hold nine in ten of the given times,
when each is left out with all rows of that time, as a stage that was never sampled would be.
"""

import dataclasses
from typing import Any

import numpy as np
from sklearn.metrics import euclidean_distances

from skgmn._common.topology import Topology, topology_of
from skgmn._data.counts import profiles
from skgmn._data.hints import Hints
from skgmn._data.table import Dataset
from skgmn._data.times import Units
from skgmn._data.validation import Rows
from skgmn._geometry.landmarks import MOST_LANDMARKS, Landmarks, even_sample
from skgmn._geometry.neighbours import nearest_among
from skgmn._geometry.vectors import TINY
from skgmn._ordering.hints.time_scale import COVERAGE, TimeScale
from skgmn._ordering.hints.warp import Warp

MOST_DATED = 1000
"""Of one sequence. The regression's cost grows with the cube."""

SHARE_POWER = 0.5
"""Abundances are compared by Hellinger's distance."""

EVEN_TURN = 0.15
"""Times that seem to cover a loop to within this share are taken to cover it evenly."""


@dataclasses.dataclass
class Dating:
    """The ``scales`` of the sequences with these ``labels``, and the ``margin`` that all intervals gain.

    A row, or its shares to a ``power``, is projected as the ``landmarks`` were and divided by ``size``.
    Where there is a ``warp``, the scales and the margin are those of the warped times.
    """

    units: Units
    power: float | None
    landmarks: Landmarks
    size: float
    labels: np.ndarray
    scales: list[TimeScale]
    margin: float = 0.0
    warp: Warp | None = None

    @classmethod
    def fit(
        cls, data: Dataset, sequences: np.ndarray, chain: Any, as_shares: bool, rng: np.random.Generator
    ) -> "Dating | None":
        """``None`` unless one of the input rows' ``sequences`` has two different times outside the groups."""
        if np.isnan(data.hints.any_times).all():
            return None
        labels = np.empty(len(data.hints), np.int64)
        labels[data.owner] = sequences
        ranges = _closed_ranges(data.hints)
        members = _dated_members(dataclasses.replace(data.hints, sequences=labels), ranges, rng)
        if not members:
            return None
        power = SHARE_POWER if as_shares else None
        landmarks = Landmarks.of(profiles(data.table, power, np.float32), labels, rng)
        size = float(np.sqrt(2 * (landmarks.components.spread**2).sum())) or 1.0
        units = Units.of(data.hints.levels)[0]
        dating = cls(units, power, landmarks, size, labels[[rows[0] for rows in members]], [])

        rows = np.union1d(np.concatenate(members), even_sample(labels, MOST_LANDMARKS, rng))
        table = data.table[rows]
        known = _Known(labels[rows], _places(chain, table), dating._points(table), ranges[rows])
        topology = topology_of(chain.settings.cyclic)
        members = [np.searchsorted(rows, own) for own in members]
        if not topology.closed:
            times = [known.ranges[own].mean(axis=1) for own in members]
            dating.warp = Warp.fit([known.positions[own] for own in members], times)
        if dating.warp is not None:
            known.ranges = dating.warp.apply(known.ranges)
        for own in members:
            cycle = (
                _cycle(known.positions[own], known.ranges[own], data.hints, units)
                if topology.closed
                else None
            )
            dating.scales.append(
                TimeScale.fit(known.positions[own], known.points[own], known.ranges[own], cycle)
            )
        dating.margin = dating._calibrate(known, members, topology)
        return dating

    def predict(self, rows: Rows, chain: Any, strangeness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The times of scaled rows and their (n, 2) intervals. At a ``strangeness`` of 2, those hold all."""
        points = self._points(rows)
        positions = _places(chain, rows)
        labels = self.landmarks.label(points * self.size)
        times = np.full(len(points), np.nan)
        intervals = np.full((len(points), 2), np.nan)
        for number in np.flatnonzero(np.isin(self.labels, labels)):
            scale = self.scales[number]
            own = labels == self.labels[number]
            times[own], reach = scale.predict(positions[own], points[own])
            intervals[own] = scale.intervals(
                times[own], reach + self.margin, (strangeness[own] - 1).clip(0, 1)
            )
        if self.warp is not None:
            times = self.warp.undo(times)
            intervals = self.warp.undo(intervals)
        return self.units.restore(times), self.units.restore(intervals)

    def _points(self, rows: Rows) -> np.ndarray:
        return self.landmarks.project(profiles(rows, self.power, np.float32)) / self.size

    def _calibrate(self, known: "_Known", members: list[np.ndarray], topology: Topology) -> float:
        """The margin by which the intervals of left-out rows must grow to hold enough of their times."""
        excess = np.full(len(known.labels), np.nan)
        for scale, own in zip(self.scales, members, strict=True):
            excess[own] = scale.calibrate(*known.left_out(own, topology))
        if len(self.scales) > 1:  # a row that lies nearest to another sequence is dated by that one
            dated = np.concatenate(members)
            beside = nearest_among(known.points, known.points[dated], 2)[:, 1]
            astray = known.labels[beside] != known.labels[dated]
            for number in np.flatnonzero(np.isin(self.labels, known.labels[beside[astray]])):
                taken = astray & (known.labels[beside] == self.labels[number])
                own = dated[taken]
                times, reach = self.scales[number].predict(known.positions[beside[taken]], known.points[own])
                excess[own] = self.scales[number].errors(times, known.ranges[own]) - reach
        # The rows of one time err together, so the correction for a small sample counts the times.
        n_times = sum(len(np.unique(known.ranges[own], axis=0)) for own in members)
        share = min(COVERAGE * (1 + 1 / n_times), 1)
        excess = excess[~np.isnan(excess)]
        return max(float(np.quantile(excess, share, method="higher")), 0.0)


@dataclasses.dataclass
class _Known:
    """The dated rows and some others: their sequences, positions, points and ranges."""

    labels: np.ndarray
    positions: np.ndarray
    points: np.ndarray
    ranges: np.ndarray

    def left_out(self, dated: np.ndarray, topology: Topology) -> tuple[np.ndarray, np.ndarray]:
        """Where these rows of one sequence would lie if left out, and which of them are left out together.

        Their own positions were bent to their times. Left out, each lies by its two nearest remaining rows.
        """
        rows = np.flatnonzero(self.labels == self.labels[dated[0]])
        exact = np.where(self.ranges[:, 0] == self.ranges[:, 1], self.ranges[:, 0], np.nan)
        together = (exact[dated, None] == exact[rows]) | (dated[:, None] == rows)
        distances = np.where(together, np.inf, euclidean_distances(self.points[dated], self.points[rows]))
        near = np.argpartition(distances, 1, axis=1)[:, :2]
        weights = 1 / (np.take_along_axis(distances, near, axis=1) + TINY)
        means = np.average(topology.encode(self.positions[rows[near]]), axis=1, weights=weights)
        return topology.decode(means), together[:, np.searchsorted(rows, dated)]


def _places(chain: Any, rows: Rows) -> np.ndarray:
    """The frames of a path are evenly timed. Snapshots are not, and their progress leaves room for gaps."""
    location = chain.locate(rows)
    return location.positions if location.keys is None else location.progress


def _closed_ranges(hints: Hints) -> np.ndarray:
    """The ascending (n, 2) times of rows outside the labelled groups. An open end reaches as far as any."""
    ranges = hints.time_ranges()
    ranges[hints.groups != 0] = np.nan
    known = ~np.isnan(ranges).all(axis=1)
    if not known.any():
        return ranges
    numbers = Units.of(hints.levels)[1]
    outermost = np.array([np.nanmin(ranges), np.nanmax(ranges)])[:: 1 if numbers[0] <= numbers[-1] else -1]
    return np.sort(np.where(np.isnan(ranges) & known[:, None], outermost, ranges), axis=1)


def _dated_members(hints: Hints, ranges: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """The dated rows of each sequence that has two different times. Of many, some of each time in turn."""
    times = ranges.mean(axis=1)
    members = [rows[~np.isnan(times[rows])] for rows in hints.members()]
    stages = [np.unique(times[rows], return_inverse=True)[1] for rows in members]
    return [
        rows[_spread_sample(stage, rng)] for rows, stage in zip(members, stages, strict=True) if stage.any()
    ]


def _spread_sample(stages: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Up to `MOST_DATED` rows, from the first stage to the last."""
    if stages.max() >= MOST_DATED:
        stages = np.ceil(stages * (MOST_DATED - 1) / stages.max())
    return even_sample(stages, MOST_DATED, rng)


def _cycle(positions: np.ndarray, ranges: np.ndarray, hints: Hints, units: Units) -> np.ndarray:
    """The times at which a loop begins and ends. With no period, the pace of the dated rows tells it."""
    if hints.period is not None:
        return np.array([0, hints.period])
    if units.names is not None:
        return np.array([0, len(units.names)]) - 0.5
    times, stages = np.unique(ranges.mean(axis=1), return_inverse=True)
    turns = np.bincount(stages, np.cos(2 * np.pi * positions)) + 1j * np.bincount(
        stages, np.sin(2 * np.pi * positions)
    )
    steps = (np.diff(np.angle(turns)) / (2 * np.pi) + 0.25) % 1 - 0.25
    pace = np.polyfit(times - times[0], np.r_[0, steps.cumsum()], 1)[0]
    even = np.ptp(times) * len(times) / (len(times) - 1)
    return times[0] + np.array([0, 1 / pace if 0 < pace * even < 1 - EVEN_TURN else even])
