"""Candidate orders of one sequence: short paths under several costs, none of which needs an order."""

import dataclasses
from functools import cached_property

import numpy as np
from scipy import linalg

from skgmn._common.settings import Run
from skgmn._data.validation import Rows, row_blocks
from skgmn._geometry.components import fit_components
from skgmn._geometry.neighbours import nearest_rows
from skgmn._geometry.vectors import TINY, steps, typical, unit
from skgmn._search.symmetric import shortest_path, shortest_path_through

DENSE_ROWS = 1500
"""Up to here costs are whole matrices. Beyond, inverting one takes longer than all the rest."""

THOROUGH_ROWS = 30_000
"""Beyond this only the Euclidean path is proposed, and refined: each proposal then takes many seconds."""

DENSE_COMPONENTS, SPARSE_COMPONENTS, HUGE_COMPONENTS = 512, 128, 50
"""Components kept in each of the three sizes. Weak ones carry the slow drift that tells two passes apart."""

WHITENED_COMPONENTS = 96
"""Whitening costs the cube of this; weaker components are only rescaled."""

SHRINKAGE = 0.05
"""The share of a typical step variance that is added in every direction before whitening."""

RIDGES = (0.3, 0.03)
"""Noise allowed for in the partial correlations, in squared distances to the nearest row."""

N_NEAR = 24
"""Neighbours of each row that a sparse cost lists."""

EFFORT = 0.25
"""A proposal need not be the shortest path: annealing follows, on a better objective."""


@dataclasses.dataclass
class Cloud:
    """The rows of one sequence as principal components ``points``, and what is derived from them once."""

    points: np.ndarray
    cyclic: bool
    seed: int

    @classmethod
    def of(cls, rows: Rows, n_components: int | None, cyclic: bool, seed: int) -> "Cloud":
        n = rows.shape[0]
        most = (
            DENSE_COMPONENTS
            if n <= DENSE_ROWS
            else SPARSE_COMPONENTS
            if n <= THOROUGH_ROWS
            else HUGE_COMPONENTS
        )
        points = fit_components(rows, n_components or most, np.random.default_rng(seed)).project(rows)
        return cls(points if points.shape[1] else np.zeros((n, 1)), cyclic, seed)

    def __len__(self) -> int:
        return len(self.points)

    @property
    def dense(self) -> bool:
        """Whether matrices of all pairs may be held."""
        return len(self) <= DENSE_ROWS

    def rng(self, *keys: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *keys])

    @cached_property
    def distances(self) -> np.ndarray:
        """All pairwise distances; only for up to `DENSE_ROWS` rows."""
        return _distances(self.points)

    @cached_property
    def near(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest rows, and their distances."""
        return neighbours(self.points, N_NEAR if len(self) <= THOROUGH_ROWS else N_NEAR // 2, self.rng(0))

    @cached_property
    def spacing(self) -> float:
        """The typical distance to the nearest other row."""
        return typical(self.near[1][:, 0])

    @cached_property
    def width(self) -> float:
        """The typical distance between any two rows."""
        a, b = self.rng(1).integers(len(self), size=(2, 2000))
        return typical(np.linalg.norm(self.points[a] - self.points[b], axis=1))

    @cached_property
    def affinities(self) -> list[np.ndarray]:
        """Partial correlations under each of `RIDGES`: (n, n), or (n, `N_NEAR`) for the rows in `near`.

        A chain's precision matrix is tridiagonal, so given all other rows only true neighbours correlate.
        """
        ridges = [ridge * (self.spacing / self.width) ** 2 + 1e-10 for ridge in RIDGES]
        if not self.dense:
            return _local_affinities(self.points / self.width, self.near[0], ridges)
        gram = np.exp(-((self.distances / self.width) ** 2))
        return [_affinity(gram + ridge * np.eye(len(self))) for ridge in ridges]


def neighbours(points: np.ndarray, k: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """`nearest_rows`, without its set-up cost on a short sequence."""
    if len(points) > 400:
        return nearest_rows(points, k, rng)
    distances = _distances(points)
    np.fill_diagonal(distances, np.inf)
    near = np.argsort(distances, axis=1)[:, : min(k, len(points) - 1)]
    return near, np.take_along_axis(distances, near, axis=1)


def propose(cloud: Cloud, run: Run) -> list[np.ndarray]:
    """Short paths under each cost, each followed by its refinement. The Euclidean one comes first."""
    kinds = range(3 + len(RIDGES) if len(cloud) <= THOROUGH_ROWS else 1)
    if len(kinds) > 1:
        _ = cloud.affinities  # computed once, not in each job
    pairs = run.map(_propose, [(cloud, kind) for kind in kinds], "proposing")
    return [order for pair in pairs for order in pair]


def _propose(cloud: Cloud, kind: int) -> tuple[np.ndarray, np.ndarray]:
    points, rng = cloud.points, cloud.rng(2, kind)
    if kind == 0:
        order = _path_through(points, cloud, rng, near=cloud.near[0])
    elif kind == 1:
        order = _path_through(points / np.sqrt(points.std(axis=0) + TINY), cloud, rng)
    elif kind == 2:
        local = points[cloud.near[0][:, :3], :WHITENED_COMPONENTS] - points[:, None, :WHITENED_COMPONENTS]
        order = _path_through(_whiten(points, np.concatenate(local)), cloud, rng)
    elif cloud.dense:
        order = shortest_path(-cloud.affinities[kind - 3], cyclic=cloud.cyclic, rng=rng, effort=EFFORT)
    else:
        costs = -cloud.affinities[kind - 3]
        order = shortest_path_through(
            points, cloud.near[0], cyclic=cloud.cyclic, rng=rng, effort=EFFORT, near_costs=costs
        )
    whitened = _whiten(points, steps(points[:, :WHITENED_COMPONENTS], order, cloud.cyclic))
    return order, _path_through(whitened, cloud, rng, start=order)


def _path_through(
    points: np.ndarray,
    cloud: Cloud,
    rng: np.random.Generator,
    near: np.ndarray | None = None,
    start: np.ndarray | None = None,
) -> np.ndarray:
    if cloud.dense:
        return shortest_path(_distances(points), cyclic=cloud.cyclic, rng=rng, start=start, effort=EFFORT)
    near = nearest_rows(points, N_NEAR // 2, rng)[0] if near is None else near
    effort = EFFORT * (len(cloud) <= THOROUGH_ROWS)
    return shortest_path_through(points, near, cyclic=cloud.cyclic, rng=rng, start=start, effort=effort)


def _whiten(points: np.ndarray, differences: np.ndarray) -> np.ndarray:
    """``points`` in the metric that makes the directions of ``differences`` equally likely."""
    directions = unit(differences)
    scatter, k = directions.T @ directions, differences.shape[1]
    ridge = SHRINKAGE * (scatter**2).sum() / (np.trace(scatter) + TINY) + 1e-12
    factor = np.linalg.cholesky(scatter + ridge * np.eye(k))
    strong = linalg.solve_triangular(factor, points[:, :k].T, lower=True, check_finite=False).T
    return np.c_[strong, points[:, k:] / np.sqrt(ridge)]


def _distances(points: np.ndarray) -> np.ndarray:
    gram = points @ points.T
    squares = gram.diagonal().copy()
    return np.sqrt(np.maximum(squares[:, None] + squares - 2 * gram, 0))


def _affinity(gram: np.ndarray) -> np.ndarray:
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
