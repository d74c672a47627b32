"""The rows of one sequence as a point cloud, and what is measured on it once."""

import dataclasses
from functools import cached_property

import numpy as np

from skgmn._data.validation import Rows, row_blocks
from skgmn._geometry.components import fit_components
from skgmn._geometry.neighbours import nearest_rows
from skgmn._geometry.vectors import distances, typical

DENSE_ROWS = 1500
"""Up to here costs are whole matrices. Beyond, inverting one takes longer than all the rest."""

THOROUGH_ROWS = 30_000
"""Beyond this each search takes many seconds, and so few are made."""

COMPONENTS = (512, 128, 50)
"""Components kept in each of the three sizes. Weak ones carry the slow drift that tells two passes apart."""

N_NEAR = 24
"""Neighbours of each row that a sparse cost lists."""

RIDGES = (0.3, 0.03)
"""Noise allowed for in the partial correlations, in squared distances to the nearest row."""


@dataclasses.dataclass
class Cloud:
    """Rows as principal components ``points``."""

    points: np.ndarray
    seed: int

    @classmethod
    def of(cls, rows: Rows, n_components: int | None, seed: int) -> "Cloud":
        n = rows.shape[0]
        most = n_components or COMPONENTS[(n > DENSE_ROWS) + (n > THOROUGH_ROWS)]
        points = fit_components(rows, most, np.random.default_rng(seed)).project(rows)
        return cls(points if points.shape[1] else np.zeros((n, 1)), seed)

    def __len__(self) -> int:
        return len(self.points)

    @property
    def dense(self) -> bool:
        """Whether matrices of all pairs may be held."""
        return len(self) <= DENSE_ROWS

    @property
    def huge(self) -> bool:
        return len(self) > THOROUGH_ROWS

    def rng(self, *keys: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *keys])

    @cached_property
    def near(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest rows, and their distances."""
        return nearest_rows(self.points, N_NEAR // 2 if self.huge else N_NEAR, self.rng(0))

    @cached_property
    def spacing(self) -> float:
        """The typical distance to the nearest other row."""
        return typical(self.near[1][:, 0])

    @cached_property
    def affinities(self) -> list[np.ndarray]:
        """Partial correlations under each of `RIDGES`: (n, n), or (n, `N_NEAR`) for the rows in `near`.

        A chain's precision matrix is tridiagonal, so given all other rows only true neighbours correlate.
        """
        a, b = self.rng(1).integers(len(self), size=(2, 2000))
        width = typical(np.linalg.norm(self.points[a] - self.points[b], axis=1))
        ridges = [ridge * (self.spacing / width) ** 2 + 1e-10 for ridge in RIDGES]
        if not self.dense:
            return _local_affinities(self.points / width, self.near[0], ridges)
        gram = np.exp(-((distances(self.points) / width) ** 2))
        return [partial_correlations(gram + ridge * np.eye(len(self))) for ridge in ridges]


def partial_correlations(gram: np.ndarray) -> np.ndarray:
    precision = np.linalg.inv(gram)
    scale = np.sqrt(np.abs(precision.diagonal()))
    return np.clip(-(precision + precision.T) / (2 * scale * scale[:, None]), -1, 1)


def _local_affinities(points: np.ndarray, near: np.ndarray, ridges: list[float]) -> list[np.ndarray]:
    """Partial correlations given only each row's neighbours, which screen it from the rest."""
    n, k = near.shape
    columns = np.empty((len(ridges), n, k + 1))
    for block in row_blocks(n, (k + 1) * max(k + 1, points.shape[1])):
        offsets = points[np.c_[np.arange(n)[block], near[block]]] - points[block, None]
        inner = offsets @ offsets.transpose(0, 2, 1)
        squares = np.einsum("ijj->ij", inner)
        gram = np.exp(2 * inner - squares[:, None] - squares[:, :, None])
        for column, ridge in zip(columns, ridges, strict=True):
            column[block] = np.linalg.solve(gram + ridge * np.eye(k + 1), np.eye(k + 1)[0])
    scales = np.sqrt(np.abs(columns[..., 0]))
    return [np.clip(-c[:, 1:] / (s[:, None] * s[near]), -1, 1) for c, s in zip(columns, scales, strict=True)]
