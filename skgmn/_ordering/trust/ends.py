"""What the rows behind two ends of stretches say of joining them. No feature depends on direction or units.

Stretches that truly follow each other approach their join, and have no nearer rows elsewhere. Two ends that
merely look alike meet like mirror images, or side by side.
"""

import numpy as np

from skgmn._common.topology import Topology
from skgmn._geometry.cloud import Cloud
from skgmn._geometry.vectors import TINY, distances
from skgmn._ordering.trust.evidence import Features

METRICS = ("plain", "whitened")
"""Each distance is measured as it is, and in the steps' own metric."""

DEPTH = 8
"""The rows behind an end that are looked at."""

CORNER = 4
"""The rows of each side among which all distances are compared."""

SLACK = 0.02
"""No distance counts as less than this share of a typical step."""

CHANCE_AFFINITY = 0.05
"""Partial correlations count by their log beyond about this."""


class Ends:
    """Measures joins at the links of a path that are ``examined``, and at its two ends.

    An end is a place in the path, and the way that leads back into its stretch: 1 or -1.
    """

    def __init__(
        self, cloud: Cloud, whitened: np.ndarray, order: np.ndarray, examined: np.ndarray, topology: Topology
    ) -> None:
        self._n_rows = len(order)
        self._topology = topology
        near = np.r_[examined, 0, len(order) - 1][:, None] + np.arange(-DEPTH, DEPTH + 2)
        self._places = np.arange(len(order)) if cloud.dense else np.unique(self._within(near))
        rows = order[self._places]
        self._distances = dict(
            zip(METRICS, (distances(cloud.points[rows]), distances(whitened[rows])), strict=True)
        )
        if cloud.dense:
            self._affinities = np.mean(cloud.affinities, axis=0)[np.ix_(rows, rows)]
        else:
            self._affinities = np.mean(Cloud(cloud.points[rows], cloud.seed).all_affinities(), axis=0)

    def windows(self, places: np.ndarray, ways: np.ndarray | int) -> np.ndarray:
        """Each end's row and those behind it, as `measure` takes them."""
        behind = places[:, None] + np.reshape(ways, (-1, 1)) * np.arange(DEPTH + 1)
        return np.searchsorted(self._places, self._within(behind))

    def measure(self, these: np.ndarray, those: np.ndarray) -> Features:
        """The evidence on joining each of ``these`` windows to its one of ``those``."""
        features: Features = {}
        for name, apart in self._distances.items():
            slack = SLACK * np.median(apart.diagonal(1)) + TINY
            one = _seen_from(these, those[:, 0], apart, slack)
            other = _seen_from(those, these[:, 0], apart, slack)
            features |= {f"{name} {key}": (one[key] + other[key]) / 2 for key in one}
            features |= {f"{name} {key}": value for key, value in _across(these, those, apart, slack).items()}
        corner = self._affinities[these[:, : CORNER - 1, None], those[:, None, : CORNER - 1]]
        features["affinity"] = corner[:, 0, 0]
        features["affinity behind"] = np.arcsinh(corner.sum(axis=(1, 2)) / CHANCE_AFFINITY)
        return features

    def _within(self, places: np.ndarray) -> np.ndarray:
        return places % self._n_rows if self._topology.closed else places.clip(0, self._n_rows - 1)


def _seen_from(windows: np.ndarray, targets: np.ndarray, apart: np.ndarray, slack: float) -> Features:
    """How each end's own stretch relates to the row that it would join."""
    own = apart[windows[:, :1], windows]
    to_target = apart[targets[:, None], windows]
    length = to_target[:, 0]
    n_nearer = (apart[windows[:, 0]] < length[:, None]).sum(axis=1)
    n_own_nearer = ((own < length[:, None]) & (np.diff(windows, prepend=-1) != 0)).sum(axis=1)
    return {
        "rank": np.log(np.maximum(n_nearer, 1)),
        "rivals": np.log1p(np.maximum(n_nearer - n_own_nearer, 0)),
        "approach": np.tanh(2 * (to_target[:, 1] - length) / (own[:, 1] + slack)),
    }


def _across(these: np.ndarray, those: np.ndarray, apart: np.ndarray, slack: float) -> Features:
    """How the distances between the two stretches grow with the depth behind the join."""
    corner = apart[these[:, :CORNER, None], those[:, None, :CORNER]]
    depth = np.add.outer(np.arange(CORNER), np.arange(CORNER)) - (CORNER - 1)
    twist = corner[:, -1, -1] ** 2 + corner[:, 0, 0] ** 2 - corner[:, -1, 0] ** 2 - corner[:, 0, -1] ** 2
    spans = [apart[windows[:, 0], windows[:, CORNER - 1]] + slack for windows in (these, those)]
    return {
        "length": np.log(corner[:, 0, 0] + slack),
        "slope": (corner * depth).mean(axis=(1, 2)) / (depth.std() * (corner.std(axis=(1, 2)) + slack)),
        "shortcut": np.log((corner[:, 0, 0] + slack) / (corner.min(axis=(1, 2)) + slack)).clip(max=2),
        "parallel": (twist / (2 * spans[0] * spans[1])).clip(-1, 1),
    }
