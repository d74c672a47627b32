"""Coordinates for rows under a distance other than the Euclidean one."""

import dataclasses
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from scipy import sparse
from sklearn.metrics import pairwise_distances

from skgmn._common.messages import InputError
from skgmn._common.settings import Run
from skgmn._common.sklearn_private import BOOLEAN_METRICS
from skgmn._data.counts import shares
from skgmn._data.distances import check_distances, check_square
from skgmn._data.table import distinct_rows
from skgmn._data.validation import Rows, as_dense, row_blocks
from skgmn._geometry.embedding import LANDMARKS, Embedding, embed_distances


class Metric(Protocol):
    """A distance, fitted to some rows. Each class's ``fit`` also returns their coordinates."""

    def coordinates(self, rows: Rows, run: Run) -> Rows:
        """A table whose Euclidean distances stand for the rows'. Each row's depends on that row alone."""


@dataclasses.dataclass
class Hellinger:
    """The square roots of each row's shares. A sparse table stays sparse, and an empty row zero."""

    def coordinates(self, rows: Rows, run: Run) -> Rows:
        if rows.min() < 0:
            raise InputError(
                "metric='hellinger' compares counts or shares, but {} has a negative value. "
                "Give the table before it was centred or logged, or use another metric.",
                (rows < 0).nonzero()[0][:1],
            )
        return shares(rows, 0.5)


@dataclasses.dataclass
class Precomputed:
    """Rows are distances to the fitted rows, of which those numbered ``landmarks`` are read."""

    landmarks: np.ndarray
    embedding: Embedding

    @classmethod
    def fit(cls, distances: Rows, run: Run) -> tuple["Precomputed", np.ndarray]:
        check_square(distances, "metric='precomputed'")
        blocks = row_blocks(*distances.shape)
        remoteness = np.concatenate([np.sort(distances[b]).sum(axis=1, dtype=np.float64) for b in blocks])
        landmarks = np.argsort(remoteness, kind="stable")[_spaced(len(distances))]
        metric = cls(landmarks, embed_distances(distances[np.ix_(landmarks, landmarks)]))
        return metric, metric.coordinates(distances, run)

    def coordinates(self, rows: Rows, run: Run) -> np.ndarray:
        check_distances(rows, "metric='precomputed'")
        distances = rows[:, self.landmarks]
        first, owner = distinct_rows(distances)
        return self.embedding.project(distances[first])[owner]


@dataclasses.dataclass
class Pairwise:
    """A ``metric`` of scikit-learn's, with its ``options``, measured to the ``landmarks``.

    Those are rows, or the data, indices and pointers of sparse ones.
    """

    metric: str | Callable[..., float]
    options: dict[str, np.ndarray]
    landmarks: Any
    embedding: Embedding

    @classmethod
    def fit(cls, metric: str | Callable[..., float], rows: Rows, run: Run) -> tuple["Pairwise", np.ndarray]:
        first, owner = distinct_rows(rows)
        chosen = first[_spaced(len(first))]
        landmarks = rows[chosen]
        options = _options(metric, landmarks)
        distances = _measure(metric, options, landmarks, landmarks)
        (check_square if callable(metric) else check_distances)(distances, _name(metric), chosen)
        parts = (landmarks.data, landmarks.indices, landmarks.indptr) if sparse.issparse(rows) else landmarks
        fitted = cls(metric, options, parts, embed_distances(distances))
        if len(chosen) < len(first):
            return fitted, fitted.coordinates(rows, run)
        return fitted, fitted.embedding.project(distances)[owner]

    def coordinates(self, rows: Rows, run: Run) -> np.ndarray:
        landmarks = self.landmarks
        if isinstance(landmarks, tuple):
            landmarks = sparse.csr_array(landmarks, shape=(len(self.embedding.offsets), rows.shape[1]))

        def place(numbers: np.ndarray) -> np.ndarray:
            distances = _measure(self.metric, self.options, rows[numbers], landmarks)
            check_distances(distances, _name(self.metric), numbers)
            return self.embedding.project(distances)

        first, owner = distinct_rows(rows)
        tasks = [(first[block],) for block in row_blocks(len(first), landmarks.shape[0])]
        return np.concatenate(run.map(place, tasks, "distances"))[owner]


def distances_among(metric: str | Callable[..., float], rows: Rows) -> np.ndarray:
    """The checked distances of all pairs of ``rows``."""
    distances = _measure(metric, _options(metric, rows), rows, rows)
    check_square(distances, _name(metric))
    return distances


def _spaced(n_rows: int) -> np.ndarray:
    return np.linspace(0, n_rows - 1, min(n_rows, LANDMARKS)).round().astype(int)


def _name(metric: Any) -> str:
    return f"metric={metric!r}" if isinstance(metric, str) else "The metric function"


def _dense(rows: Rows) -> np.ndarray:
    return as_dense(rows).astype(np.float64)


def _options(metric: Any, rows: Rows) -> dict[str, np.ndarray]:
    """What scikit-learn would estimate afresh from the rows of each call."""
    if metric not in ("seuclidean", "mahalanobis"):
        return {}
    rows = _dense(rows)
    variances = np.where(np.ptp(rows, axis=0) > 0, rows.var(axis=0, ddof=int(len(rows) > 1)), np.inf)
    if metric == "seuclidean":
        return {"V": variances}
    if len(rows) <= rows.shape[1] + 1:
        raise ValueError(
            f"metric='mahalanobis' needs more distinct rows than columns, but X has {len(rows)} and "
            f"{rows.shape[1]}. Put a PCA in front, or use metric='seuclidean'."
        )
    scales = np.outer(variances, variances) ** -0.5
    return {"VI": scales * np.linalg.pinv(scales * np.cov(rows.T), rtol=1e-10, hermitian=True)}


def _measure(metric: Any, options: dict[str, np.ndarray], rows: Rows, landmarks: Rows) -> np.ndarray:
    """All distances from ``rows`` to ``landmarks``. Sparse ones are made dense a block at a time."""
    read = (lambda part: _dense(part) != 0) if metric in BOOLEAN_METRICS else _dense
    distances = np.empty((rows.shape[0], landmarks.shape[0]))
    for down in row_blocks(*rows.shape):
        for across in row_blocks(*landmarks.shape):
            distances[down, across] = pairwise_distances(
                read(rows[down]), read(landmarks[across]), metric, **options
            )
    return distances
