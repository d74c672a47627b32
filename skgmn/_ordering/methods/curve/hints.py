"""How known times and marked ends propose, judge and mend orders of noisy rows."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from skgmn._common.topology import Topology
from skgmn._data.hints import Hints
from skgmn._ordering.methods.curve.starts import affinities

MOST_TIMES = 60
"""Known times count as at most this many independent witnesses, so that several orders keep a vote."""

END_SCALES = (0.03, 0.25)
"""How far from its end a marked row may lie: next to it, or anywhere in a stage of like rows."""

HINT_VOTE = 2.5
"""The weight in the vote of a nat of evidence from the hints. They are surer than the rest of it."""

RIDGES = (0.03, 0.5)
"""Penalties of the regressions on known times: one that follows them closely, one that trusts them little."""


class HintEvidence:
    """The hints, in the form that the curve uses.

    ``rows`` are the rows whose time says something, ``labels`` their sequences, numbered afresh, and
    ``times`` their quantiles among the known times of their sequence. A loop has no ends, and ignores marks.
    """

    def __init__(self, hints: Hints, topology: Topology) -> None:
        self.topology = topology
        self.start, self.end = (
            np.flatnonzero(marks & (not topology.closed)) for marks in (hints.start, hints.end)
        )
        times = hints.any_times
        self.strict = hints.timed
        known = np.flatnonzero(~np.isnan(times))
        self.rows = np.zeros(0, int)
        self.labels = np.zeros(0, int)
        self.times = np.zeros(0)
        groups = [known[rows] for rows in hints[known].members()]
        groups = [rows for rows in groups if len(np.unique(times[rows])) > 1 + topology.closed]
        if groups:
            self.rows = np.concatenate(groups)
            self.labels = np.repeat(np.arange(len(groups)), [len(rows) for rows in groups])
            self.times = np.concatenate([(rankdata(times[rows]) - 0.5) / len(rows) for rows in groups])

    def first_orders(self, scores: np.ndarray) -> list[np.ndarray]:
        """Starts: regressions on the known times, and distances from the marked rows."""
        keys = []
        if len(self.rows):
            squared = cdist(scores, scores[self.rows], "sqeuclidean")
            kernel = np.exp(-squared / (squared.mean() + 1e-100))
            target = self.topology.encode(self.times)
            for ridge in RIDGES:
                inverse = np.linalg.inv(kernel[self.rows] + ridge * np.eye(len(target)))
                guess = kernel @ (inverse @ target)
                # Each known row is guessed from the others, or this start would win the hints' vote by rote.
                guess[self.rows] = target - inverse @ target / inverse.diagonal()
                keys.append(self.topology.decode(guess))
        if len(self.start) or len(self.end):
            for power in (0, 0.5):
                points = scores / scores.std(axis=0) ** power
                keys += [self._from_ends(places) for places in (_diffusion_map(points), points)]
        return keys

    def _from_ends(self, places: np.ndarray) -> np.ndarray:
        key = np.zeros(len(places))
        for marked, sign in ((self.start, 1), (self.end, -1)):
            if len(marked):
                key += sign * np.linalg.norm(places - places[marked].mean(axis=0), axis=1)
        return key

    def orient(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (s, n) quantiles, each turned the way that the hints prefer, and their (s,) votes."""
        forward = self._votes(places)
        backward = self._votes(1 - places)
        return np.where((backward > forward)[:, None], 1 - places, places), np.maximum(forward, backward)

    def _votes(self, places: np.ndarray) -> np.ndarray:
        votes = np.zeros(len(places))
        for away in (places[:, self.start], 1 - places[:, self.end]):
            if away.size:
                away = away.mean(axis=1) - away.shape[1] / places.shape[1] / 2
                votes += np.log(
                    sum(np.exp(-0.5 * (away / scale) ** 2) / np.sqrt(scale) for scale in END_SCALES)
                )
        if len(self.rows):
            fit = np.array([self._correlation(known) for known in places[:, self.rows]])
            witnesses = np.clip(len(self.rows) - self.labels[-1] - 2 - self.topology.closed, 0.1, MOST_TIMES)
            votes -= np.sign(fit) * witnesses / 2 * np.log1p(-0.98 * fit**2)
        return HINT_VOTE * votes

    def _correlation(self, known: np.ndarray) -> float:
        if self.topology.closed:
            return float(np.abs(self._phases(known)).sum() / len(known))
        known = known - (np.bincount(self.labels, known) / np.bincount(self.labels))[self.labels]
        return float(known @ (self.times - 0.5) / np.linalg.norm(known) / np.linalg.norm(self.times - 0.5))

    def _phases(self, known: np.ndarray) -> np.ndarray:
        """For each sequence, the sum of unit vectors that point to where on the loop its times begin."""
        angles = 2 * np.pi * (known - self.times)
        return np.bincount(self.labels, np.cos(angles)) + 1j * np.bincount(self.labels, np.sin(angles))

    def mend(self, places: np.ndarray) -> np.ndarray:
        """One order's quantiles, with the rows of known time dealt their own places again, in time order."""
        places = places.copy()
        if len(self.rows) and self.strict:
            known = places[self.rows]
            origin = np.angle(self._phases(known))[self.labels] / (2 * np.pi) * self.topology.closed
            known = (known - origin) % 1
            dealt = known[np.lexsort((known, self.labels))]
            places[self.rows[np.lexsort((known, self.times, self.labels))]] = (dealt + origin) % 1
        return places


def _diffusion_map(points: np.ndarray) -> np.ndarray:
    """Coordinates whose distances follow the rows, summed over random walks of every length."""
    affinity = affinities(points, 5)
    affinity += 1e-4 * affinity.mean()
    scale = affinity.sum(axis=1) ** -0.5
    values, modes = np.linalg.eigh(affinity * scale * scale[:, None])
    values = values[-11:-1]
    modes = modes[:, -11:-1]
    return modes * scale[:, None] * values / (1 - values + 1e-12)
