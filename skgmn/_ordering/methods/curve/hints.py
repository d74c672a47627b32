"""How marked ends propose and judge orders of noisy rows, and how known times mend the one chosen."""

import dataclasses

import numpy as np

from skgmn._common.topology import Topology
from skgmn._data.hints import Hints
from skgmn._geometry.diffusion import slow_modes
from skgmn._ordering.hints.constraints import keep_times
from skgmn._ordering.methods.curve.starts import affinities

END_SCALES = (0.03, 0.25)
"""How far from its end a marked row may lie: next to it, or anywhere in a stage of like rows."""

HINT_VOTE = 2.5
"""The weight in the vote of a nat of evidence from the hints. They are surer than the rest of it."""


class HintEvidence:
    """The rows marked ``start`` and ``end``, as the vote uses them. A loop has no ends, and ignores marks."""

    def __init__(self, hints: Hints, topology: Topology) -> None:
        self.topology = topology
        self.start, self.end = (
            np.flatnonzero(marks & (not topology.closed)) for marks in (hints.start, hints.end)
        )

    def first_orders(self, scores: np.ndarray) -> list[np.ndarray]:
        """Starts: distances from the marked rows."""
        keys = []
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
        return HINT_VOTE * votes


def mend(places: np.ndarray, hints: Hints, topology: Topology) -> np.ndarray:
    """Quantiles that run with time, with the timed rows dealt their own places again, in time order."""
    if not hints.timed:
        return places
    scales = np.unique(hints.scales, return_inverse=True)[1]
    origins = np.zeros(len(places))
    if topology.closed:  # where on the loop the times of each group begin
        turns = np.nan_to_num(topology.encode(places - hints.time_quantiles().mean(axis=1)))
        origins = topology.decode(np.bincount(scales, turns.real) + 1j * np.bincount(scales, turns.imag))[
            scales
        ]
    dealt = keep_times(topology.wrap(places - origins)[None], dataclasses.replace(hints, groups=scales))
    return topology.wrap(dealt[0] + origins)


def _diffusion_map(points: np.ndarray) -> np.ndarray:
    """Coordinates whose distances follow the rows, summed over random walks of every length."""
    values, modes = slow_modes(affinities(points, 5), 10)
    return modes * values / (1 - values + 1e-12)
