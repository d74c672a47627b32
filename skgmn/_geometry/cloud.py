"""The rows of one sequence as a point cloud, and what is measured on it once."""

import dataclasses
import enum
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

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

STRAY_STEPS = 1.75
"""A stray lies so many long steps from every other row,"""

STRAY_WIDTH = 0.7
"""and this share of a long distance between any two rows."""

FEWEST_ROWS = 12
"""Among fewer rows, none is taken for a stray."""


class Stream(enum.IntEnum):
    """Each step draws from its own stream, so that no step's draws depend on which others ran."""

    NEIGHBOURS = 0
    PAIRS = enum.auto()
    PROPOSALS = enum.auto()
    ANNEALING = enum.auto()
    STEERED_PATH = enum.auto()
    STEERED_ANNEALING = enum.auto()
    PLAUSIBLE_ORDERS = enum.auto()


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

    def rng(self, stream: Stream, *keys: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream, *keys])

    @cached_property
    def near(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest rows, and their distances."""
        return nearest_rows(self.points, N_NEAR // 2 if self.huge else N_NEAR, self.rng(Stream.NEIGHBOURS))

    @cached_property
    def spacing(self) -> float:
        """The typical distance to the nearest other row."""
        return typical(self.near[1][:, 0])

    @cached_property
    def width(self) -> float:
        """The typical distance between any two rows."""
        return typical(self._apart)

    @cached_property
    def strays(self) -> np.ndarray:
        """The mask of rows that lie far beyond a step from all others, and about as far as any rows do."""
        if len(self) < FEWEST_ROWS:
            return np.zeros(len(self), bool)
        nearest, second = self.near[1][:, :2].T
        return nearest > max(
            STRAY_STEPS * np.quantile(second, 0.85), STRAY_WIDTH * np.quantile(self._apart, 0.75)
        )

    @cached_property
    def _apart(self) -> np.ndarray:
        a, b = self.rng(Stream.PAIRS).integers(len(self), size=(2, 2000))
        return np.linalg.norm(self.points[a] - self.points[b], axis=1)

    @cached_property
    def affinities(self) -> list[np.ndarray]:
        """Partial correlations under each of `RIDGES`: (n, n), or (n, `N_NEAR`) for the rows in `near`.

        A chain's precision matrix is tridiagonal, so given all other rows only true neighbours correlate.
        """
        if self.dense:
            return self.all_affinities()
        columns = self._precisions(np.arange(len(self)))
        scales = np.sqrt(np.abs(columns[..., 0]))
        return list(np.clip(-columns[..., 1:] / (scales[..., None] * scales[:, self.near[0]]), -1, 1))

    def all_affinities(self) -> list[np.ndarray]:
        """`affinities` as whole matrices, whatever the size."""
        gram = np.exp(-((distances(self.points) / self.width) ** 2))
        return [partial_correlations(gram + ridge * np.eye(len(self))) for ridge in self._ridges()]

    def partners(self, rows: np.ndarray) -> np.ndarray:
        """The weights with which the rows in `near` predict each of ``rows``."""
        columns = self._precisions(rows)
        return np.clip(-columns[..., 1:] / columns[..., :1], -1, 1).mean(axis=0)

    def _ridges(self) -> list[float]:
        return [ridge * (self.spacing / self.width) ** 2 + 1e-10 for ridge in RIDGES]

    def _precisions(self, rows: np.ndarray) -> np.ndarray:
        """Each row's column of the precision matrix, given its neighbours, which screen it from the rest."""
        groups = np.c_[rows, self.near[0][rows]]
        k = groups.shape[1]
        columns = np.empty((len(RIDGES), *groups.shape))
        for block in row_blocks(len(rows), k * max(k, self.points.shape[1])):
            offsets = (self.points[groups[block]] - self.points[rows[block], None]) / self.width
            inner = offsets @ offsets.mT
            squares = np.einsum("ijj->ij", inner)
            gram = np.exp(np.minimum(2 * inner - squares[:, None] - squares[:, :, None], 0))
            for column, ridge in zip(columns, self._ridges(), strict=True):
                column[block] = np.linalg.solve(gram + ridge * np.eye(k), np.eye(k)[0])
        return columns


def partial_correlations(gram: np.ndarray) -> np.ndarray:
    factor, failed = lapack.dpotrf(gram)
    if failed:  # rounding outweighs the ridge
        precision = np.linalg.inv(gram)
        precision += precision.T
    else:
        precision = lapack.dpotri(factor, overwrite_c=True)[0]  # its upper half, in a third of the time
        precision += np.triu(precision, 1).T
    scale = np.sqrt(np.abs(precision.diagonal()))
    return np.clip(-precision / (scale * scale[:, None]), -1, 1)
