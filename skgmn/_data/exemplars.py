"""How like some labelled row a query is, without a model.

A model of a few classes keeps what tells them apart and drops the rest, which is where a stranger differs.
"""

import dataclasses
from typing import Self

import numpy as np
from sklearn.preprocessing import normalize

from skgmn._common.device import as_tensor
from skgmn._data.labels import distinct_rows_by_class, rows_by_class
from skgmn._data.table import Scaling
from skgmn._data.validation import Rows, row_blocks
from skgmn._data.variances import swamped

MOST_ROWS = 4000
"""Large classes are thinned to keep about so many rows."""

MOST_VALUES = 2**21
"""Wide ones are thinned to keep about so many values."""

FEWEST_PER_CLASS = 3
"""No class is thinned below this."""

# Chosen on digits, and on Omniglot's, MNIST's and miniImageNet's pixels or features. Both are flat.
HEIGHT = 0.5
"""Angles are seen from this far above the centre, in root mean square lengths, so that length counts too."""

POOLING = 0.5
"""How far each row is moved to its class's mean. Rows suit a class with several modes; the mean, noise."""


@dataclasses.dataclass
class Exemplars:
    """Unit ``directions`` to the labelled rows, from a point at ``height`` above their ``centre``.

    Rows are divided by ``scale``. The directions span the ``columns`` that varied, and then the height.
    """

    centre: np.ndarray
    scale: np.ndarray
    columns: np.ndarray
    height: float
    directions: np.ndarray

    @classmethod
    def fit(cls, X: Rows, codes: np.ndarray, centre: np.ndarray | None = None) -> Self:
        """``centre`` is that of a wider population, where one is known."""
        n_rows = min(MOST_ROWS, MOST_VALUES // X.shape[1])
        X, codes = _thinned(X, codes, max(FEWEST_PER_CLASS, n_rows // (codes.max() + 1)))
        first = as_tensor(X[:1]).numpy()[0]
        columns = Scaling.fit(X, rescale=False).columns
        if centre is not None:
            columns = np.union1d(columns, np.flatnonzero(first != centre))
        middle = first if centre is None else centre
        points = as_tensor(X[:, columns]).numpy() - middle[columns]
        span = float(np.abs(points).max(initial=0)) or 1.0
        points /= span
        if centre is None:
            middle[columns] += span * points.mean(axis=0)
            points -= points.mean(axis=0)
        scale = np.full(X.shape[1], span)
        variances = np.mean(points**2, axis=0)
        if swamped(variances):
            spreads = np.sqrt(variances).clip(min=1e-100)
            points /= spreads
            scale *= np.median(spreads)
            scale[columns] = span * spreads
        height = HEIGHT * float(np.sqrt((points**2).sum() / len(points))) or 1.0
        directions = normalize(np.c_[points, np.full(len(points), height)])
        for rows in rows_by_class(codes):
            directions[rows] += POOLING * (directions[rows].mean(axis=0) - directions[rows])
        return cls(middle, scale, columns, height, normalize(directions).astype(np.float32))

    def score(self, X: Rows) -> np.ndarray:
        """The cosine between each row and its nearest exemplar."""
        directions = normalize(self.directions.astype(np.float64))
        scores = np.empty(X.shape[0])
        for block in row_blocks(X.shape[0], X.shape[1] + len(directions)):
            with np.errstate(over="ignore"):
                points = ((as_tensor(X[block]).numpy() - self.centre) / self.scale).clip(-1e100, 1e100)
            products = points[:, self.columns] @ directions[:, :-1].T + self.height * directions[:, -1]
            scores[block] = products.max(axis=1) / np.sqrt(np.vecdot(points, points) + self.height**2)
        return scores


def _thinned(X: Rows, codes: np.ndarray, most: int) -> tuple[Rows, np.ndarray]:
    """At most ``most`` rows of each class, whatever their order."""
    if np.bincount(codes).max() <= most:
        return X, codes
    groups = distinct_rows_by_class(X, codes)
    kept = np.concatenate([g[np.unique(np.linspace(0, len(g) - 1, most).astype(int))] for g in groups])
    return X[kept], codes[kept]
