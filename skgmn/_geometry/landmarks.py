"""Some fitted rows, kept to tell which group a later row belongs to."""

import dataclasses

import numpy as np

from skgmn._data.validation import Rows
from skgmn._geometry.components import Components, fit_components
from skgmn._geometry.neighbours import nearest_among

MOST_LANDMARKS = 5000
"""More rows would only make a stored model larger."""

COMPONENTS = 50
"""Enough to tell groups apart."""


@dataclasses.dataclass
class Landmarks:
    """Rows as ``points`` in principal ``components``, and the group of each."""

    components: Components
    points: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, table: Rows, labels: np.ndarray, rng: np.random.Generator) -> "Landmarks":
        rows = even_sample(labels, MOST_LANDMARKS, rng)
        components = fit_components(table, COMPONENTS, rng)
        return cls(components, _project(components, table[rows]), labels[rows])

    def project(self, X: Rows) -> np.ndarray:
        return _project(self.components, X)

    def label(self, points: np.ndarray, skip: int = 0) -> np.ndarray:
        """The group of the landmark nearest to each point, leaving out the ``skip`` nearest."""
        return self.labels[nearest_among(self.points, points, min(skip + 1, len(self.points)))[:, -1]]


def even_sample(labels: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Up to ``size`` ascending row numbers, from the groups in turn, so that small ones stay whole."""
    rows = rng.permutation(len(labels))
    rows = rows[np.argsort(labels[rows], kind="stable")]
    turn = np.arange(len(rows)) - np.searchsorted(labels[rows], labels[rows])
    return np.sort(rows[np.argsort(turn, kind="stable")[:size]])


def _project(components: Components, X: Rows) -> np.ndarray:
    return components.project(X) if components.axes.shape[1] else np.zeros((X.shape[0], 1))
