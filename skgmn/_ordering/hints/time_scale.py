"""Dating the rows of one sequence, on a line or round a loop.

A date comes from a regression. Where the given times are ranges, it is also read off those of the most
similar rows, its analogues. Exact times are not read so, since dates would snap to them.
"""

import dataclasses

import numpy as np
from scipy.special import softmax, stdtrit
from sklearn.metrics import euclidean_distances
from sklearn.utils import gen_batches

from skgmn._data.validation import BLOCK
from skgmn._geometry.vectors import TINY
from skgmn._ordering.hints.regression import Features, GaussianProcess

COVERAGE = 0.9

FEWEST_BLIND = 20
"""Fewer dated rows cannot show that the components alone date them well."""

N_ANALOGUES = 10

SHARPNESS = 3.0
"""An analogue's weight falls by so many nats for each squared distance of the fourth nearest."""

MIXES = np.array([0.0, 0.5, 1.0])
"""The shares of a date that the analogues may have. Few dates could not tell finer steps apart."""

LEEWAY = 2.0
"""Beyond the outermost dated rows, time runs at most this many times as fast as it does between them."""

HALVINGS = 30
"""Of a bisection: to a billionth of the range."""


@dataclasses.dataclass
class TimeScale:
    """A ``process`` on times less their ``centre``, over their ``spread``; on a loop, on their phases.

    ``ranges`` (m, 2) holds the dated rows' times, and ``limits`` the earliest and latest date that any row
    gets, which on a loop are one period apart. The analogues have the share ``mix`` of a date, and those
    within the typical ``miss`` of the regression count most. An interval reaches ``quantile`` deviations.
    """

    process: GaussianProcess
    closed: bool
    centre: float
    spread: float
    ranges: np.ndarray
    limits: np.ndarray
    quantile: float
    mix: float = 0.0
    miss: float = 0.0
    n_analogues: int = N_ANALOGUES
    sharpness: float = SHARPNESS

    @classmethod
    def fit(
        cls, positions: np.ndarray, points: np.ndarray, ranges: np.ndarray, cycle: np.ndarray | None
    ) -> "TimeScale":
        """From dated rows, of which two differ. A loop has a ``cycle``: its first and last time."""
        times = ranges.mean(axis=1)
        if cycle is None:
            centre = times.mean()
            spread = times.std()
            targets = (times[:, None] - centre) / spread
            limits = _limits(positions, ranges)
        else:
            centre = cycle[0]
            spread = np.ptp(cycle) / (2 * np.pi)
            targets = _on_circle((times - centre) / spread)
            limits = cycle
        blur = (np.ptp(ranges, axis=1) / spread) ** 2 / 12
        process = GaussianProcess.fit(_features(positions, points, cycle is not None), targets, blur)
        quantile = stdtrit(len(times) - 1, (1 + COVERAGE) / 2)
        return cls(process, cycle is not None, float(centre), float(spread), ranges, limits, float(quantile))

    def calibrate(self, positions: np.ndarray, together: np.ndarray) -> np.ndarray:
        """Choose the ``mix``, and return by how much each dated row's time lies outside its interval.

        Each is dated from one of these ``positions``, and without the rows that are left out ``together``.
        Such positions are coarser than a new row's, so the components alone stand in if they do better.
        """
        features = _features(positions, self.process.points, self.closed)
        times, reach = self._decode(*self.process.held_out(features, together))
        if len(times) >= FEWEST_BLIND:
            blind = features._replace(places=0 * features.places)
            process = GaussianProcess.fit(blind, self.process.targets, self.process.blur)
            others = self._decode(*process.held_out(blind, together))[0]
            times = min(times, others, key=lambda guesses: self.errors(guesses, self.ranges).mean())
        if not self.closed and np.ptp(self.ranges, axis=1).any():
            truth = self.ranges.mean(axis=1)
            self.miss = float(np.median(np.abs(times - truth)))
            change = self._by_analogues(features.points, times, together) - times
            self.mix = float(MIXES[np.abs(times + MIXES[:, None] * change - truth).sum(axis=1).argmin()])
            times += self.mix * change
        return self.errors(times, self.ranges) - reach

    def errors(self, times: np.ndarray, ranges: np.ndarray) -> np.ndarray:
        """How far ``times`` lie from the middles of ``ranges``, by the shorter way round a loop."""
        errors = times - ranges.mean(axis=1)
        period = np.ptp(self.limits)
        return np.abs(errors - self.closed * period * np.round(errors / period))

    def predict(self, positions: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's time, and how far its interval reaches to either side."""
        features = _features(positions, points, self.closed)
        precision = self.process.precision()
        times = np.empty(len(points))
        reach = np.empty(len(points))
        for block in gen_batches(len(points), max(1, BLOCK // 8 // len(self.ranges))):
            times[block], reach[block] = self._decode(*self.process.predict(features.only(block), precision))
            if self.mix:
                times[block] += self.mix * (self._by_analogues(points[block], times[block]) - times[block])
        return times, reach

    def intervals(self, times: np.ndarray, reach: np.ndarray, doubt: np.ndarray) -> np.ndarray:
        """The (n, 2) intervals about ``times``. As ``doubt`` goes from 0 to 1, they grow to the limits."""
        first, last = self.limits
        ends = times[:, None] + reach[:, None] * [-1, 1]
        if not self.closed:
            return ends + doubt[:, None] * (np.c_[ends[:, 0].clip(max=first), ends[:, 1].clip(last)] - ends)
        period = last - first
        ends += (doubt * (period / 2 - reach))[:, None] * [-1, 1]
        whole = (doubt == 1) | (2 * reach >= period)
        return np.where(whole[:, None], self.limits, first + (ends - first) % period)

    def _decode(self, means: np.ndarray, deviations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        reach = self.quantile * self.spread * deviations
        if not self.closed:
            return (self.centre + self.spread * means[:, 0]).clip(*self.limits), reach
        angles = np.arctan2(means[:, 1], means[:, 0]) % (2 * np.pi) % (2 * np.pi)
        reach /= np.linalg.norm(means, axis=1) + TINY  # near the centre, any phase is as likely
        return self.centre + self.spread * angles, reach.clip(max=np.pi * self.spread)

    def _by_analogues(
        self, points: np.ndarray, times: np.ndarray, barred: np.ndarray | bool = False
    ) -> np.ndarray:
        """The weighted median of the nearest dated rows' ranges. Those far from ``times`` count less."""
        squares = np.where(barred, np.inf, euclidean_distances(points, self.process.points, squared=True))
        near = np.argsort(squares, axis=1, kind="stable")[:, : self.n_analogues]
        squares = np.take_along_axis(squares, near, axis=1)
        typical = np.where(np.isfinite(squares), squares, 0)[:, :4].max(axis=1, keepdims=True)
        earliest = self.ranges[near, 0]
        widths = self.ranges[near, 1] - earliest
        misses = (earliest + widths / 2 - times[:, None]) / (1.5 * self.miss + 1e-6 * self.spread)
        weights = softmax(-self.sharpness * squares / (typical + TINY) - 2 * np.log1p(misses**2 / 3), axis=1)
        low = earliest.min(axis=1)
        high = (earliest + widths).max(axis=1)
        for _ in range(HALVINGS):
            middle = (low + high) / 2
            early = np.vecdot(weights, ((middle[:, None] - earliest) / (widths + TINY)).clip(0, 1)) < 0.5
            low = np.where(early, middle, low)
            high = np.where(early, high, middle)
        return high


def _on_circle(angles: np.ndarray) -> np.ndarray:
    return np.sqrt(2) * np.c_[np.cos(angles), np.sin(angles)]


def _features(positions: np.ndarray, points: np.ndarray, closed: bool) -> Features:
    places = _on_circle(2 * np.pi * positions) if closed else np.sqrt(12) * (positions[:, None] - 0.5)
    return Features(places, points)


def _limits(positions: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """The earliest and latest times given, and some more where undated rows lie beyond the dated ones."""
    beyond = np.array([positions.min(), 1 - positions.max()])
    if np.cov(positions, ranges.mean(axis=1))[0, 1] < 0:  # as the numbers of a categorical may
        beyond = beyond[::-1]
    pace = np.ptp(ranges) / max(np.ptp(positions), 0.1)
    return np.array([ranges.min(), ranges.max()]) + LEEWAY * pace * beyond * [-1, 1]
