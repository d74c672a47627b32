"""How far a row lies from its nearest fitted row, beside how far those lie from each other."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from skgmn._common.messages import numbered_rows, warn
from skgmn._data.counts import shares
from skgmn._data.validation import Rows, as_dense
from skgmn._geometry.neighbours import nearest_among, nearest_rows

MOST_ROWS = 2000
"""So many fitted rows stand for all."""

WIDTH = 128
"""Columns are summed into so many, with random signs. That keeps a distance to within about 6%."""

FENCE = 3.0
"""The limit lies so many times as far above the distances' 95th percentile as that is above their median."""

LEAST_LIMIT = 1.25
"""Of the median distance. Evenly spaced rows have no scatter, and the next one in line is no stranger."""


class NoAnalogueWarning(UserWarning):
    """Some rows that were dated are like no fitted row."""

    def __init__(self, message: str, rows: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.rows = rows


def warn_of_strangers(strangeness: np.ndarray) -> None:
    rows = np.flatnonzero(strangeness > 1)
    if len(rows):
        message = (
            f"No fitted row is like {numbered_rows(rows)} of X. Such a date is a guess, and its interval is "
            "widened. score_samples(X) is below -1 for these rows."
        )
        warn(NoAnalogueWarning(message, rows.tolist()))


@dataclasses.dataclass
class Novelty:
    """Some fitted rows as ``points``, and the distance beyond which a row has no analogue among them.

    Column j is added to coordinate ``buckets[j]``, times ``signs[j]``. Unlike principal components, that also
    sees a departure in a direction in which no fitted row varied. Rows may be compared ``as_shares``.
    """

    as_shares: bool
    buckets: np.ndarray
    signs: np.ndarray
    points: np.ndarray
    limit: float

    @classmethod
    def fit(cls, table: Rows, as_shares: bool, rng: np.random.Generator) -> "Novelty":
        n_rows, n_columns = table.shape
        buckets = (rng.permutation(n_columns) % WIDTH).astype(np.int16)
        signs = rng.choice(np.array([-1, 1], np.int8), n_columns)
        novelty = cls(as_shares, buckets, signs, np.zeros(0), 1.0)
        novelty.points = novelty._sketch(table[:: 1 + (n_rows - 1) // MOST_ROWS]).astype(np.float32)
        distances = nearest_rows(novelty.points, 1, rng)[1]
        if distances.any():
            median, high = np.quantile(distances[distances > 0], [0.5, 0.95])
            novelty.limit = float(max(high + FENCE * (high - median), LEAST_LIMIT * median))
        return novelty

    def strangeness(self, rows: Rows) -> np.ndarray:
        """Each scaled row's distance from the nearest fitted one. Above 1, it has no analogue."""
        points = self._sketch(rows)
        fitted = self.points.astype(np.float64)
        return np.linalg.norm(points - fitted[nearest_among(fitted, points, 1)[:, 0]], axis=1) / self.limit

    def _sketch(self, rows: Rows) -> np.ndarray:
        rows = shares(rows * (rows > 0), 0.5) if self.as_shares else rows
        n_columns = len(self.buckets)
        shape = n_columns, int(np.clip(n_columns, 1, WIDTH))
        sums = sparse.csr_array((self.signs.astype(np.float64), (np.arange(n_columns), self.buckets)), shape)
        return as_dense(rows @ sums)
